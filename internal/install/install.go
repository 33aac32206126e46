// Package install runs the controllers as a swarm service, upgrades them and removes them.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/versions"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// DefaultTimeout is how long Install and Uninstall wait for the controllers' tasks.
const DefaultTimeout = 5 * time.Minute

// Engine is a manager that can also be given an image.
type Engine interface {
	engine.Engine
	Images
}

// Images are the images of the node at the other end.
type Images interface {
	ImageID(ctx context.Context, reference string) (string, error)
	LoadImage(ctx context.Context, archive io.Reader) error
	PushImage(ctx context.Context, id, reference, auth string) error
}

// Options say how to install. What they leave unset, an upgrade keeps.
type Options struct {
	// Replicas is by default one for each manager that can have the image, up to three.
	Replicas int

	// Push is where to push the image that is built, and Image is one to run
	// instead of building any. With neither, an upgrade pushes where the last
	// install did, and otherwise the image stays on the node at the other end.
	Push, Image string
	// Binaries are static Linux builds of stackop, one for each architecture.
	// The default is the running program.
	Binaries []string
	// Auth returns the encoded credential for an image's registry, or nothing.
	// It is used to push, and is stored with the service so that the nodes can pull.
	Auth func(image string) (string, error)
	// Transport reaches the registry for a multi-architecture image, which an engine cannot push.
	Transport http.RoundTripper

	// RegistryAuthSecret and WebhookSecret name existing secrets: a Docker config.json, and a URL.
	RegistryAuthSecret, WebhookSecret string
	// KeysSecret names an existing secret with more private keys.
	KeysSecret string
	// HookPort is published for push webhooks. With 0, none are taken.
	HookPort *uint32
	// Network is an existing network to join, over which Prometheus can scrape the replicas.
	Network string

	// UI is the team's page.
	UI UIOptions
	// Timeout is DefaultTimeout if zero.
	Timeout time.Duration
	// Report, if set, is given a sentence for the user before each stage of the work.
	Report func(message string)
}

type installer struct {
	Options
	engine engine.Engine
	images Images
	info   engine.Info
}

// Install creates or upgrades the controllers' service, and waits until its
// replicas run and have a heartbeat. If nothing has changed it writes nothing to the swarm.
func Install(ctx context.Context, e Engine, options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	in, err := connect(ctx, e, options)
	if err != nil {
		return err
	}
	live, err := controllerService.find(ctx, in.engine)
	if err != nil {
		return err
	}
	page, err := in.prepareUI(ctx)
	if err != nil {
		return err
	}
	want, err := in.prepare(ctx, live)
	if err != nil {
		return err
	}
	before, err := lease.Controllers(ctx, in.engine)
	if err != nil {
		return err
	}
	oldTasks, err := controllerService.tasks(ctx, in.engine)
	if err != nil {
		return err
	}
	wrote, err := in.write(ctx, controllerService, want.image.auth, want.applyTo)
	if err != nil {
		return err
	}
	if err := in.awaitReplicas(ctx, newPriorState(before, oldTasks, wrote)); err != nil {
		return err
	}
	return in.installUI(ctx, page, want)
}

func (o Options) validate() error {
	switch {
	case o.Replicas < 0:
		return errors.New("--replicas must be at least 1")
	case o.Push != "" && o.Image != "":
		return errors.New("give --push or --image, not both")
	case o.Image != "" && len(o.Binaries) > 0:
		return errors.New("--image builds nothing, so it takes no --binary")
	}
	return o.UI.validate()
}

func connect(ctx context.Context, e Engine, options Options) (*installer, error) {
	in := &installer{Options: options, engine: e, images: e}
	in.Timeout = cmp.Or(in.Timeout, DefaultTimeout)
	var err error
	in.info, err = in.engine.Info(ctx)
	switch {
	case err != nil:
		return nil, err
	case !in.info.InSwarm:
		return nil, errors.New("this engine is not in a swarm: " +
			"run `docker swarm init`, or point DOCKER_HOST at a manager")
	case !in.info.Manager:
		return nil, errors.New("this node is a worker: run the command on a manager, or point DOCKER_HOST at one")
	case versions.LessThan(in.info.APIVersion, engine.OldestAPI):
		return nil, fmt.Errorf("stackop needs Docker Engine 20.10 or newer (API %s), and this is %s (API %s)",
			engine.OldestAPI, in.info.Version, in.info.APIVersion)
	}
	return in, nil
}

func (in *installer) report(format string, args ...any) {
	if in.Report != nil {
		in.Report(fmt.Sprintf(format, args...))
	}
}

// prepare checks what the options name before it creates anything.
func (in *installer) prepare(ctx context.Context, live *swarm.Service) (wanted, error) {
	want := wanted{replicas: uint64(in.Replicas), apiVersion: in.info.APIVersion, hookPort: in.HookPort}
	for _, mount := range []struct{ target, name string }{
		{secrets.RegistryAuthTarget, in.RegistryAuthSecret},
		{secrets.WebhookTarget, in.WebhookSecret},
		{secrets.KeysTarget, in.KeysSecret},
	} {
		if mount.name == "" {
			continue
		}
		id, err := in.findSecret(ctx, mount.name)
		if err != nil {
			return want, err
		}
		want.secrets = append(want.secrets, secretAt(mount.target, mount.name, id))
	}
	var err error
	if want.network, err = in.findNetwork(ctx, in.Network); err != nil {
		return want, err
	}
	nodes, err := in.engine.Nodes(ctx)
	if err != nil {
		return want, err
	}
	for _, node := range nodes {
		if node.Spec.Role == swarm.NodeRoleManager && node.Spec.Availability == swarm.NodeAvailabilityActive &&
			node.Status.State != swarm.NodeStateDown {
			want.managers++
		}
	}
	if want.managers == 0 {
		return want, errors.New("the controllers run on managers, and every manager is drained or paused: " +
			"run `docker node update --availability active NODE`")
	}
	if want.image, err = in.provideImage(ctx, live, len(nodes)); err != nil {
		return want, err
	}

	// The controllers do not read the salt's secret. They mount it so that nobody can remove it.
	saltID, err := secrets.SaltSecret(ctx, in.engine)
	if err != nil {
		return want, err
	}
	want.secrets = append(want.secrets, secretAt("salt", secrets.SaltName, saltID))
	key, err := secrets.EnsureKey(ctx, in.engine)
	want.secrets = append(want.secrets, secretAt(secrets.KeyTarget, secrets.KeyName, key.SecretID))
	return want, err
}

func (in *installer) findSecret(ctx context.Context, name string) (id string, err error) {
	secrets, err := in.engine.Secrets(ctx, engine.Filter{NamePrefixes: []string{name}})
	if err != nil {
		return "", err
	}
	for _, secret := range secrets {
		if secret.Spec.Name == name {
			return secret.ID, nil
		}
	}
	return "", fmt.Errorf("there is no secret %[1]s: run `docker secret create %[1]s FILE`", name)
}

// findNetwork returns no ID for no name.
func (in *installer) findNetwork(ctx context.Context, name string) (id string, err error) {
	if name == "" {
		return "", nil
	}
	network, err := in.engine.Network(ctx, name)
	if errors.Is(err, engine.ErrNotFound) {
		err = fmt.Errorf("there is no network %[1]s: run `docker network create -d overlay %[1]s`", name)
	}
	return network.ID, err
}
