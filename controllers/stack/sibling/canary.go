package sibling

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Exposure is how much real traffic a canary takes. The zero value is none.
type Exposure struct {
	// Shared gives the canary the service's aliases and hostname. It is fixed at creation.
	Shared bool
	// Weight is the canary's share of the proxy's requests in percent, or 0 for an equal share per task.
	Weight int
	// InProxy gives a Shared canary the stable service's proxy labels.
	InProxy bool
	// StableTasks is how many tasks take the rest of the traffic.
	StableTasks int

	// Ports are published by the canary. They are fixed at creation.
	Ports []v1alpha1.Port
	// Preview, if it has routes, gives the canary routers of its own. Switched gives it all requests instead.
	Preview  *v1alpha1.Preview
	Switched bool
	// Next is the spec to be promoted, which those routers need.
	Next swarm.ServiceSpec
	// CopyLabels are the stable service's other labels that the canary has while it is in a proxy.
	CopyLabels []string
}

// Canary returns a service that runs next, the spec to be promoted, beside the live stable one.
func Canary(id Identity, name string, next, stable swarm.ServiceSpec, canaries int, e Exposure) swarm.ServiceSpec {
	next = spec.Clone(next)
	template := next.TaskTemplate
	template.Networks = spec.Networks(next)
	if !e.Shared {
		template.Networks = anonymous(next)
		template.ContainerSpec.Hostname = "" // It is a DNS name on every network.
	}
	canary := service(id, name, canaries, template)
	if reference, present := next.Labels[v1alpha1.LabelImage]; present {
		canary.Labels[v1alpha1.LabelImage] = reference
	}
	canary.EndpointSpec = Endpoint(e.Ports)
	canary, _ = Expose(canary, stable, e)
	return canary
}

// Endpoint is that of a sibling which publishes some ports, or none.
func Endpoint(ports []v1alpha1.Port) *swarm.EndpointSpec {
	// A VIP would stay in DNS while its only task drains, so there is one only where the routing mesh needs it.
	endpoint := &swarm.EndpointSpec{Mode: swarm.ResolutionModeDNSRR}
	for _, port := range ports {
		config := swarm.PortConfig{
			TargetPort: uint32(port.Target), PublishedPort: uint32(port.Published),
			Protocol:    cmp.Or(swarm.PortConfigProtocol(port.Protocol), swarm.PortConfigProtocolTCP),
			PublishMode: cmp.Or(swarm.PortConfigPublishMode(port.Mode), swarm.PortConfigPublishModeIngress),
		}
		if config.PublishMode == swarm.PortConfigPublishModeIngress {
			endpoint.Mode = swarm.ResolutionModeVIP
		}
		endpoint.Ports = append(endpoint.Ports, config)
	}
	return endpoint
}

// IsShared reports whether a sibling is a Shared canary. No other has an alias.
func IsShared(s swarm.ServiceSpec) bool {
	return slices.ContainsFunc(spec.Networks(s), func(n swarm.NetworkAttachmentConfig) bool {
		return len(n.Aliases) > 0
	})
}

// Expose returns the canary with the proxy labels that e calls for, and whether
// those differ from the ones it has. It changes no task. A stopped canary stays out.
func Expose(canary, stable swarm.ServiceSpec, e Exposure) (swarm.ServiceSpec, bool) {
	exposed := spec.Clone(canary)
	copiedBefore := append(strings.Split(canary.Labels[v1alpha1.LabelCopied], ","), v1alpha1.LabelCopied)
	maps.DeleteFunc(exposed.Labels, func(key, _ string) bool {
		return traffic.IsProxyLabel(key) || slices.Contains(copiedBefore, key)
	})
	maps.Copy(exposed.Labels, e.proxyLabels(canary, stable))
	if traffic.Joined(exposed) {
		e.copyLabels(exposed.Labels, stable)
	}
	return exposed, !maps.Equal(exposed.Labels, canary.Labels)
}

func (e Exposure) proxyLabels(canary, stable swarm.ServiceSpec) map[string]string {
	labels := traffic.Leave()
	switch {
	case Stopped(canary):
		return labels
	case e.Switched:
		return traffic.Switch(stable, e.Next)
	case e.Shared && e.InProxy:
		share := traffic.Share{Percent: e.Weight, CanaryTasks: spec.Replicas(canary), StableTasks: e.StableTasks}
		labels = traffic.Join(stable, canary, share)
	}
	if e.Preview.HasRoutes() {
		return traffic.WithPreview(labels, stable, e.Next, *e.Preview)
	}
	return labels
}

// copyLabels prefers the stable service's value, which the proxy is known to accept.
func (e Exposure) copyLabels(labels map[string]string, stable swarm.ServiceSpec) {
	var copied []string
	for _, key := range e.CopyLabels {
		value, found := stable.Labels[key]
		if !found {
			value, found = e.Next.Labels[key]
		}
		if _, own := labels[key]; found && !own && !traffic.IsProxyLabel(key) {
			labels[key], copied = value, append(copied, key)
		}
	}
	if len(copied) > 0 {
		labels[v1alpha1.LabelCopied] = strings.Join(copied, ",")
	}
}

// Unexpose returns the canary with the labels that keep it out of every proxy.
func Unexpose(canary swarm.ServiceSpec) swarm.ServiceSpec {
	out, _ := Expose(canary, swarm.ServiceSpec{}, Exposure{})
	return out
}

// Retire is Unexpose for a canary that is about to be removed.
func Retire(canary swarm.ServiceSpec) swarm.ServiceSpec {
	out := Unexpose(canary)
	out.Labels[v1alpha1.LabelRetired] = "true"
	return out
}

// Retired reports whether the canary's spec is one that Retire made.
func Retired(canary swarm.ServiceSpec) bool { return canary.Labels[v1alpha1.LabelRetired] != "" }
