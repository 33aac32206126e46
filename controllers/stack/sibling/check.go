package sibling

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/check/protocol"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

const (
	binary = "/stackop"
	nobody = "65534"
)

// Subject is what a check is to judge.
type Subject struct {
	// Canary runs the new version. In a bake it is the stable service.
	Canary, Stable Side
	// JobNode is the ID of a node that has one of the canary's tasks and takes new tasks, if any does.
	JobNode string
	// Image is the controller's own, with the stackop binary at /stackop, and Node its node's hostname, if known.
	Image, Node string
	// SecretName gives the name in the swarm of a secret that a check names.
	SecretName func(string) string
	// ProxyDelay is 0 for a canary that waits for no proxy.
	Soak, Deadline, ProxyDelay time.Duration
}

// Side is a service and its running tasks.
type Side struct {
	Spec  swarm.ServiceSpec
	Tasks []swarm.Task
}

// CheckName is how status refers to a check: "http :8080/".
func CheckName(c v1alpha1.Check) string {
	switch {
	case c.HTTP != nil:
		return text.Line(fmt.Sprintf("http :%d%s", c.HTTP.Port, pathOf(c.HTTP)))
	case c.Job != nil:
		image, _, _ := strings.Cut(c.Job.Image, "@")
		return abridged("job " + image + " " + strings.Join(c.Job.Command, " "))
	case c.Prometheus != nil:
		return abridged("prometheus " + c.Prometheus.Query)
	default:
		return "empty check"
	}
}

func abridged(name string) string {
	const most = 72
	line := []rune(strings.Join(strings.Fields(text.Line(name)), " "))
	if len(line) > most {
		return string(line[:most-len("...")]) + "..."
	}
	return string(line)
}

func pathOf(c *v1alpha1.HTTPCheck) string {
	return "/" + strings.TrimPrefix(c.Path, "/")
}

// Check returns the one-task service that runs c in the canary's networks, or
// the reason why c cannot run.
//
// A job check has passed when its task completes. The task of any other is
// starting until the check first passes, and running while it keeps passing.
// It fails with the reason as its last line of log.
func Check(id Identity, name string, c v1alpha1.Check, s Subject) (swarm.ServiceSpec, error) {
	template, err := checkTemplate(c, s)
	if err != nil {
		return swarm.ServiceSpec{}, err
	}
	template.Networks = anonymous(s.Canary.Spec)
	// Whatever the engines' default driver is, the reason must be there to read.
	template.LogDriver = &swarm.Driver{Name: "json-file", Options: map[string]string{"max-size": "1m"}}
	return service(id, name, 1, template), nil
}

func checkTemplate(c v1alpha1.Check, s Subject) (swarm.TaskSpec, error) {
	// A check gives up shortly before the rollout does, so that its reason is the one reported.
	patience := cmp.Or(s.Deadline, v1alpha1.DefaultDeadline) * 9 / 10
	switch {
	case c.Job != nil:
		return jobTemplate(c.Job, s)
	case c.HTTP != nil:
		urls, err := taskURLs(c.HTTP, s.Canary.Tasks)
		if err != nil {
			return swarm.TaskSpec{}, err
		}
		return watcherTemplate(s, c.HTTP.CheckRequest, protocol.HTTPArgs(*c.HTTP, urls, patience))
	case c.Prometheus != nil:
		// A rate needs the canary to be discovered and scraped twice: 2m at the default soak.
		patience = min(patience, max(4*s.Soak, 15*time.Second)+s.ProxyDelay)
		// The soak goes on while the server is silent, so that may be only a part of it.
		outage := min(max(s.Soak/3, 5*time.Second), time.Minute)
		expanded := *c.Prometheus
		expanded.Query = c.Prometheus.Expand(s.placeholder)
		return watcherTemplate(s, expanded.CheckRequest, protocol.PrometheusArgs(expanded, patience, outage))
	default:
		return swarm.TaskSpec{}, errors.New("it has none of http, job and prometheus")
	}
}

var errNoNetwork = errors.New("the canary is on no overlay network, so nothing can reach it; " +
	"add one to the service, or remove the check")

// CanBeReached reports whether a service is on a network that its checks can join.
func CanBeReached(s swarm.ServiceSpec) bool { return slices.ContainsFunc(spec.Networks(s), hasDNS) }

func jobTemplate(job *v1alpha1.JobCheck, s Subject) (swarm.TaskSpec, error) {
	if !CanBeReached(s.Canary.Spec) {
		return swarm.TaskSpec{}, errNoNetwork
	}
	template := swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{
		Image: job.Image,
		Args:  slices.Clone(job.Command),
		Env:   []string{"CANARY_HOST=" + s.Canary.Spec.Name},
		// The image is often the service's own, whose health check a test would fail.
		Healthcheck: noHealthcheck(),
	}}
	// A job tries once, and other nodes can learn a new task's name and address half a minute late.
	if s.JobNode != "" {
		template.Placement = &swarm.Placement{Constraints: []string{"node.id==" + s.JobNode}}
	}
	return template, nil
}

func hasDNS(n swarm.NetworkAttachmentConfig) bool {
	return n.Target != network.NetworkHost && n.Target != network.NetworkBridge && n.Target != network.NetworkNone
}

func noHealthcheck() *container.HealthConfig {
	return &container.HealthConfig{Test: []string{"NONE"}}
}

// CheckConstraints say where a check runs. Only the controller's own node is sure to have
// its image, which may be in no registry, or in one that needs a login.
func CheckConstraints(node string) []string {
	if node == "" {
		return []string{"node.role==manager"}
	}
	return []string{"node.role==manager", "node.hostname==" + node}
}

// watcherTemplate runs `stackop check`.
func watcherTemplate(s Subject, request v1alpha1.CheckRequest, args []string) (swarm.TaskSpec, error) {
	if s.Image == "" {
		return swarm.TaskSpec{}, errors.New("it runs from the controller's image, " +
			"and this controller is not a swarm service; run `stackop install`")
	}
	return swarm.TaskSpec{
		ContainerSpec: &swarm.ContainerSpec{
			Image:           s.Image,
			Command:         []string{binary, "check"},
			Args:            args,
			User:            nobody + ":" + nobody,
			Secrets:         secretsOf(request, s.SecretName),
			ReadOnly:        true,
			CapabilityDrop:  []string{"ALL"},
			StopGracePeriod: new(2 * time.Second),
			// The probe waits for the first pass, which makes up for 20.10's lack of
			// start_interval. It must never be what ends the task: that would lose the reason.
			Healthcheck: &container.HealthConfig{
				Test:     append([]string{"CMD", binary, "check"}, protocol.ProbeArgs()...),
				Interval: time.Second,
				Timeout:  2 * protocol.ProbePatience,
				Retries:  1 << 20,
			},
		},
		Placement: &swarm.Placement{Constraints: CheckConstraints(s.Node)},
	}, nil
}

func secretsOf(request v1alpha1.CheckRequest, secretName func(string) string) (secrets []*swarm.SecretReference) {
	for _, mount := range [][2]string{
		{protocol.TokenFile, request.TokenSecret}, {protocol.HeadersFile, request.HeadersSecret},
	} {
		if file, name := mount[0], mount[1]; name != "" {
			secrets = append(secrets, &swarm.SecretReference{
				SecretName: secretName(name),
				File:       &swarm.SecretReferenceFileTarget{Name: file, UID: nobody, GID: nobody, Mode: 0o400},
			})
		}
	}
	return secrets
}

// taskURLs goes by address, because a name would reach only some of the tasks.
func taskURLs(c *v1alpha1.HTTPCheck, tasks []swarm.Task) ([]string, error) {
	if len(tasks) == 0 {
		return nil, errors.New("the canary has no running task")
	}
	urls := make([]string, len(tasks))
	for i, task := range tasks {
		addresses := addressesOf(task)
		if len(addresses) == 0 {
			return nil, errNoNetwork
		}
		urls[i] = "http://" + netip.AddrPortFrom(addresses[0], uint16(c.Port)).String() + pathOf(c)
	}
	slices.Sort(urls)
	return urls, nil
}

// addressesOf lists those that Swarm gave out. It gives none on a network that is local to a node.
func addressesOf(task swarm.Task) (addresses []netip.Addr) {
	for _, attachment := range task.NetworksAttachments {
		for _, address := range attachment.Addresses {
			if prefix, err := netip.ParsePrefix(address); err == nil && !attachment.Network.Spec.Ingress {
				addresses = append(addresses, prefix.Addr())
			}
		}
	}
	return addresses
}
