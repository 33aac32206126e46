package sibling

import (
	"maps"
	"slices"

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
	canary, _ = Expose(canary, stable, e)
	return canary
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
	labels := traffic.Leave()
	if e.Shared && e.InProxy && !Stopped(canary) {
		share := traffic.Share{Percent: e.Weight, CanaryTasks: spec.Replicas(canary), StableTasks: e.StableTasks}
		labels = traffic.Join(stable, canary, share)
	}
	for key, value := range canary.Labels {
		if !traffic.IsProxyLabel(key) {
			labels[key] = value
		}
	}
	exposed := spec.Clone(canary)
	exposed.Labels = labels
	return exposed, !maps.Equal(labels, canary.Labels)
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
