package controllers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stackop/stackop/controllers/image"
	"github.com/stackop/stackop/controllers/source"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/internal/heap"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	dockerengine "github.com/stackop/stackop/internal/swarm/docker"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/webhook"
)

// ServeOptions are the settings of `stackop controller`.
type ServeOptions struct {
	// Listen is the address of /metrics, /healthz and /readyz.
	Listen string
	// HookListen is the address of push webhooks. If it is empty, none are taken.
	HookListen string
	// SecretsDir holds the key, the registry logins and the webhook's URL.
	SecretsDir           string
	Image, Node, Version string
	Log                  logr.Logger
}

// Serve runs a replica against the engine that DOCKER_HOST names, until ctx ends.
func Serve(ctx context.Context, o ServeOptions) error {
	const idLength = 10
	id := strings.ToLower(rand.Text()[:idLength])
	log := o.Log.WithValues("controller", id)
	log.Info("starting", "version", o.Version, "node", o.Node)

	metrics := newMetrics(o.Version)
	docker, err := dockerengine.FromEnv(metrics.observeCall)
	if err != nil {
		return err
	}
	defer func() { _ = docker.Close() }()
	info, err := docker.Info(ctx)
	if err != nil {
		return fmt.Errorf("cannot get an answer from the Docker engine: %w", err)
	}
	if !info.InSwarm {
		return errors.New("the engine is not in a swarm; run `docker swarm init`")
	}

	options := withSecrets(o, metrics.registry, log)
	options.Manager.Engine, options.Manager.Replica.ID = docker, id
	replica := New(options)

	server := &http.Server{Handler: endpoints(replica.Manager, metrics.registry), ReadHeaderTimeout: 10 * time.Second}
	defer func() { _ = server.Close() }()
	if err := listen(server, o.Listen, log); err != nil {
		return err
	}
	if o.HookListen != "" {
		hooks := replica.Sources.Hooks(ctx, log).Server()
		defer func() { _ = hooks.Close() }()
		if err := listen(hooks, o.HookListen, log); err != nil {
			return err
		}
	}
	heap.AddHeadroom(heap.ForController)
	go heap.ReleaseAtRest(ctx)
	return replica.Run(ctx)
}

// withSecrets gives each controller its settings. A bad secret costs its own feature, and must not stop the rollouts.
func withSecrets(o ServeOptions, metrics prometheus.Registerer, log logr.Logger) Options {
	var atStart lease.Notes
	keyring, err := secrets.LoadKeyring(o.SecretsDir)
	if err != nil {
		log.Error(err, "some keys or registry credentials cannot be used")
		atStart.Logins = text.Line(err.Error())
	}
	options := Options{
		Stack:  stack.Options{Image: o.Image, Keyring: keyring, Metrics: metrics},
		Source: source.Options{Keyring: keyring, Metrics: metrics},
		Image:  image.Options{Keyring: keyring, Metrics: metrics},
	}
	hook, err := loadWebhook(o.SecretsDir)
	if err != nil {
		log.Error(err, "no notifications will be sent")
		atStart.Webhook = text.Line(err.Error())
	} else if hook != nil {
		options.Stack.Notify, options.Source.Notify = hook.Post, hook.Post
	}
	notes := func() lease.Notes { return withWebhook(atStart, hook) }
	options.Manager = manager.Options{
		Log: log, Metrics: metrics, Replica: lease.Controller{Version: o.Version, Node: o.Node, Notes: notes},
	}
	return options
}

// listen serves in the background, until the server is closed.
func listen(server *http.Server, address string, log logr.Logger) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error(err, "a listener has stopped", "address", address)
		}
	}()
	return nil
}

// loadWebhook returns nil if the controllers have none.
func loadWebhook(secretsDir string) (*webhook.Webhook, error) {
	secret, err := os.ReadFile(filepath.Join(secretsDir, secrets.WebhookTarget))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return webhook.Parse(string(secret))
}

// withWebhook adds how the calls to hook have gone. hook may be nil.
func withWebhook(notes lease.Notes, hook *webhook.Webhook) lease.Notes {
	if hook == nil {
		return notes
	}
	health := hook.Health()
	if notes.Webhook = health.Failure; notes.Webhook == "" {
		notes.EarlierRefusal = health.Refusal
	}
	return notes
}

func endpoints(m *manager.Manager, metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(m.Alive))
	mux.Handle("GET /readyz", probe(m.Ready))
	return mux
}

func probe(test func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := test(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
