package strategy

import (
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// whyMustRunAlone says why the old and the new version must not run at once.
func whyMustRunAlone(want *spec.Service, live swarm.ServiceSpec) string {
	switch config := want.Spec.UpdateConfig; {
	case spec.MountsDockerSocket(want.Spec):
		return "it mounts the Docker socket"
	case spec.Stateful(want.Spec), spec.Stateful(live):
		return "it has a writable volume or bind mount"
	case spec.OnHostNetwork(want.Spec):
		return "it is on the host network"
	case config != nil && config.Order == swarm.UpdateOrderStopFirst:
		return "its update order is stop-first"
	default:
		return ""
	}
}

// WouldOverlap reports whether writing next now could start a task of a stateful
// service beside one that is still stopping. Even stop-first, Swarm has a new
// task wait only for the one that it replaces, which may never have started.
func WouldOverlap(live *observed.Service, next swarm.ServiceSpec) bool {
	if live == nil || !spec.Stateful(live.Spec) || !spec.Restarts(live.Spec, next) {
		return false
	}
	stopping := live.Tasks.Where(func(t observed.Task) bool { return t.Alive() && !t.Wanted() })
	begun := live.Tasks.Where(func(t observed.Task) bool { return t.Wanted() && live.RunsCurrentSpec(t) })
	// An update that Swarm has yet to begin, or that a later write hid, shows no state.
	imminent := live.UpdateState() == "" || live.UpdateState() == swarm.UpdateStateUpdating
	return len(stopping) > 0 || (imminent && len(begun) == 0 && live.Tasks.Any(observed.Task.Alive))
}

// NextSpec is the spec to write so that live, which may be nil, runs want. base is its baseline.
func NextSpec(live *observed.Service, base, want *spec.Service, oneShot bool) swarm.ServiceSpec {
	if live == nil || spec.ModeChanges(live.Spec, want.Spec) {
		return spec.Fresh(want)
	}
	next := spec.Merge(live.Spec, base, want)
	switch {
	case spec.IsJob(next):
	case oneShot:
		next.UpdateConfig = forOneShot(want.Spec.UpdateConfig)
	case want.Spec.UpdateConfig == nil:
		next.UpdateConfig = &swarm.UpdateConfig{
			Parallelism:   1,
			FailureAction: swarm.UpdateFailureActionPause,
			Order:         order(want, live, next),
		}
	default:
	}
	return next
}

// EarlierSpec is NextSpec for a return to an earlier spec. Where Swarm still has that
// spec's bytes they are used, so that the old tasks which are left stay up.
func EarlierSpec(live *observed.Service, base, want *spec.Service) swarm.ServiceSpec {
	next := NextSpec(live, base, want, false)
	if live == nil || live.PreviousSpec == nil || !spec.Restarts(live.Spec, next) {
		return next
	}
	previous := spec.Clone(*live.PreviousSpec)
	if !spec.Restarts(previous, next) && previous.TaskTemplate.ForceUpdate == next.TaskTemplate.ForceUpdate &&
		len(previous.TaskTemplate.Networks) == len(next.TaskTemplate.Networks) {
		next.TaskTemplate, next.EndpointSpec = previous.TaskTemplate, previous.EndpointSpec
	}
	return next
}

// forOneShot keeps Swarm from taking an early exit 0 for a failed update, and pausing.
func forOneShot(given *swarm.UpdateConfig) *swarm.UpdateConfig {
	// All at once, as its first run was. One by one, a node event can start a
	// global service's task ahead of its turn, and the updater then starts it again.
	var config swarm.UpdateConfig
	if given != nil {
		config = *given
	}
	config.Order, config.FailureAction = swarm.UpdateOrderStopFirst, swarm.UpdateFailureActionContinue
	config.Monitor = time.Millisecond // There is nothing to watch for, and zero means the default.
	return &config
}

func order(want *spec.Service, live *observed.Service, next swarm.ServiceSpec) string {
	if whyMustRunAlone(want, live.Spec) != "" || spec.HasHostPorts(next) || spec.HasHostPorts(live.Spec) ||
		!hasRoom(live, next) {
		return swarm.UpdateOrderStopFirst
	}
	return swarm.UpdateOrderStartFirst
}

// hasRoom reports whether max_replicas_per_node surely allows one more task.
// Only the nodes that run one now are known to fit.
func hasRoom(live *observed.Service, next swarm.ServiceSpec) bool {
	placement := next.TaskTemplate.Placement
	if placement == nil || placement.MaxReplicas == 0 {
		return true
	}
	nodes := map[string]bool{}
	for _, t := range live.Tasks.Where(observed.Task.Up) {
		nodes[t.NodeID] = true
	}
	return uint64(len(nodes))*placement.MaxReplicas > uint64(spec.Replicas(next))
}
