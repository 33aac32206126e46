package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/versions"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

// The variables that tell a controller about itself.
const (
	// EnvImage is its own image. One that starts with "sha256:" is only on its own node.
	EnvImage = "STACKOP_IMAGE"
	// EnvNode is its node's hostname.
	EnvNode = "STACKOP_NODE"
	// EnvHookListen is the address at which it takes push webhooks.
	EnvHookListen = "STACKOP_GIT_WEBHOOK_LISTEN"
)

const (
	// labelPushedTo remembers --push for the next upgrade.
	labelPushedTo = "stackop.pushed-to"

	socketPath      = "/var/run/docker.sock"
	onManagers      = "node.role==manager"
	onNode          = "node.id=="
	defaultReplicas = 3
	monitor         = 5 * time.Second
)

// wanted is our part of the service's spec.
type wanted struct {
	image      imageSource
	replicas   uint64 // zero keeps the current number, or takes the default
	managers   uint64 // those that can run a task now
	secrets    []*swarm.SecretReference
	network    string
	apiVersion string
	hookPort   *uint32 // nil keeps what there is
}

func secretAt(target, name, id string) *swarm.SecretReference {
	return &swarm.SecretReference{
		SecretID: id, SecretName: name,
		File: &swarm.SecretReferenceFileTarget{Name: target, UID: "0", GID: "0", Mode: 0o400},
	}
}

// applyTo returns a live spec, or an empty one, with our part set. What the user added by hand stays. Each value is
// spelt as Swarm stores it, so that an unchanged spec compares equal to the live one.
func (w wanted) applyTo(live swarm.ServiceSpec) swarm.ServiceSpec {
	spec := live
	spec.Name = v1alpha1.ControllerService
	spec.Labels = map[string]string{v1alpha1.LabelRole: string(v1alpha1.RoleController)}
	maps.Copy(spec.Labels, live.Labels)
	delete(spec.Labels, labelPushedTo)
	if w.image.pushedTo != "" {
		spec.Labels[labelPushedTo] = w.image.pushedTo
	}
	var replicas uint64
	if live.Mode.Global == nil {
		replicas = w.replicasFor(live)
		spec.Mode.Replicated = &swarm.ReplicatedService{Replicas: &replicas}
	}

	// Of several replicas, each stops first, so that its successor can take its node.
	// A single one runs until its successor does. Swarm rolls back a release that fails.
	order := swarm.UpdateOrderStopFirst
	if replicas == 1 {
		order = swarm.UpdateOrderStartFirst
	}
	spec.UpdateConfig = &swarm.UpdateConfig{
		Parallelism: 1, Order: order, FailureAction: swarm.UpdateFailureActionRollback, Monitor: monitor,
	}
	spec.RollbackConfig = &swarm.UpdateConfig{
		Parallelism: 1, Order: order, FailureAction: swarm.UpdateFailureActionContinue, Monitor: monitor,
	}

	task := &spec.TaskTemplate
	task.ContainerSpec = w.container(ptr.Deref(task.ContainerSpec, swarm.ContainerSpec{}))
	w.place(task, runsLocalImage(live), w.network)
	task.Placement.MaxReplicas = w.maxPerNode(replicas)
	if w.hookPort != nil {
		setHookPort(&spec, *w.hookPort)
	}
	return spec
}

// place has tasks run on the managers that have the image, for good, and join a network if one is given.
func (w wanted) place(task *swarm.TaskSpec, wasLocal bool, network string) {
	task.Placement = w.placement(ptr.Deref(task.Placement, swarm.Placement{}), wasLocal)
	task.RestartPolicy = &swarm.RestartPolicy{
		Condition: swarm.RestartPolicyConditionAny, Delay: ptr.To(2 * time.Second), MaxAttempts: ptr.To[uint64](0),
	}
	isWanted := func(n swarm.NetworkAttachmentConfig) bool { return n.Target == network }
	if network != "" && !slices.ContainsFunc(task.Networks, isWanted) {
		task.Networks = append(slices.Clone(task.Networks), swarm.NetworkAttachmentConfig{Target: network})
	}
}

// setHookPort publishes the listener for push webhooks, or with 0 turns it off.
func setHookPort(spec *swarm.ServiceSpec, port uint32) {
	const target = 9000
	setVariable(spec.TaskTemplate.ContainerSpec, EnvHookListen, text.When(port != 0, fmt.Sprint(":", target)))
	publish(spec, target, port)
}

// publish has the routing mesh serve a target at a port, or with 0 at none.
func publish(spec *swarm.ServiceSpec, target, port uint32) {
	endpoint := ptr.Deref(spec.EndpointSpec, swarm.EndpointSpec{})
	if port == 0 {
		endpoint.Ports = slices.DeleteFunc(slices.Clone(endpoint.Ports), func(p swarm.PortConfig) bool {
			return p.TargetPort == target
		})
	} else {
		endpoint.Mode = cmp.Or(endpoint.Mode, swarm.ResolutionModeVIP)
		endpoint.Ports = upsert(endpoint.Ports, swarm.PortConfig{
			Protocol: swarm.PortConfigProtocolTCP, TargetPort: target, PublishedPort: port,
			PublishMode: swarm.PortConfigPublishModeIngress,
		}, func(p swarm.PortConfig) string { return fmt.Sprint(p.TargetPort) })
	}
	if spec.EndpointSpec != nil || port != 0 {
		spec.EndpointSpec = &endpoint
	}
}

// setVariable removes one whose value is empty.
func setVariable(c *swarm.ContainerSpec, name, value string) {
	if value == "" {
		c.Env = slices.DeleteFunc(slices.Clone(c.Env), func(entry string) bool { return variableName(entry) == name })
	} else {
		c.Env = upsert(c.Env, name+"="+value, variableName)
	}
}

func variableName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

func (w wanted) replicasFor(live swarm.ServiceSpec) uint64 {
	var current uint64
	if live.Mode.Replicated != nil {
		current = ptr.Deref(live.Mode.Replicated.Replicas, 0)
	}
	spread := min(w.managers, defaultReplicas)
	switch {
	case w.image.node != "":
		return cmp.Or(w.replicas, current, 1)
	case runsLocalImage(live):
		return cmp.Or(w.replicas, max(current, spread))
	default:
		return cmp.Or(w.replicas, current, spread)
	}
}

func (w wanted) container(c swarm.ContainerSpec) *swarm.ContainerSpec {
	if len(c.Args) == 0 {
		c.Args = []string{"controller"}
	}
	setVariable(&c, EnvImage, w.image.reference)
	setVariable(&c, EnvNode, "{{.Node.Hostname}}")
	return w.confined(c, w.secrets, "controller", "--probe")
}

// confined gives a container the image, some secrets and the manager's socket, and as little else as can be.
// probe are the arguments of its health check.
func (w wanted) confined(
	c swarm.ContainerSpec, secrets []*swarm.SecretReference, probe ...string,
) *swarm.ContainerSpec {
	c.Image = w.image.reference
	for _, secret := range secrets {
		c.Secrets = upsert(c.Secrets, secret, func(s *swarm.SecretReference) string { return s.File.Name })
	}
	if !slices.ContainsFunc(c.Mounts, func(m mount.Mount) bool { return m.Target == socketPath }) {
		c.Mounts = append(slices.Clone(c.Mounts), mount.Mount{
			Type: mount.TypeBind, Source: socketPath, Target: socketPath,
		})
	}
	c.ReadOnly = true
	c.CapabilityDrop = []string{"ALL"}
	c.StopGracePeriod = ptr.To(30 * time.Second)
	c.Healthcheck = &container.HealthConfig{
		Test:     append([]string{"CMD", binaryPath}, probe...),
		Interval: 5 * time.Second, Timeout: 10 * time.Second, Retries: 6, StartPeriod: time.Minute,
	}
	if versions.GreaterThanOrEqualTo(w.apiVersion, "1.44") {
		c.Healthcheck.Interval, c.Healthcheck.StartInterval = 10*time.Second, time.Second
		privileges := ptr.Deref(c.Privileges, swarm.Privileges{})
		privileges.NoNewPrivileges = true
		c.Privileges = &privileges
	}
	return &c
}

func (w wanted) placement(p swarm.Placement, wasLocal bool) *swarm.Placement {
	p.Constraints = upsert(p.Constraints, onManagers, func(c string) string { return c })
	if wasLocal {
		p.Constraints = slices.DeleteFunc(p.Constraints, func(c string) bool {
			return strings.HasPrefix(c, onNode) && c != onNode+w.image.node
		})
	}
	if w.image.node != "" {
		p.Constraints = upsert(p.Constraints, onNode+w.image.node, func(c string) string { return c })
	}
	p.Platforms = w.image.platforms
	return &p
}

// maxPerNode keeps the replicas spread. Without a limit, Swarm would move a
// lost manager's replica next to another one, and never move it back.
func (w wanted) maxPerNode(replicas uint64) uint64 {
	if replicas < 2 || w.managers < 2 || w.image.node != "" {
		return 0
	}
	return (replicas + w.managers - 1) / w.managers
}

func runsLocalImage(spec swarm.ServiceSpec) bool {
	c := spec.TaskTemplate.ContainerSpec
	return c != nil && strings.HasPrefix(c.Image, "sha256:")
}

// upsert returns a copy of list with item in place of the one that has its key, or else at the end.
func upsert[T any](list []T, item T, key func(T) string) []T {
	list = slices.Clone(list)
	if i := slices.IndexFunc(list, func(other T) bool { return key(other) == key(item) }); i >= 0 {
		list[i] = item
		return list
	}
	return append(list, item)
}

// sameJSON compares as the engine would see it, where nil and empty lists are alike.
func sameJSON[T any](a, b T) bool {
	first, errFirst := json.Marshal(a)
	second, errSecond := json.Marshal(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}
