package rollout

import (
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Choose picks the strategy for replacing live's tasks with next's, and says why.
func Choose(want *spec.Service, live, next swarm.ServiceSpec) (v1alpha1.Strategy, string) {
	if asked := want.Rollout.Strategy; asked != v1alpha1.StrategyAuto {
		return asked, "the manifest asks for it"
	}
	if harm := harmOfTwo(want, live); harm != "" {
		return v1alpha1.StrategyRolling, harm
	}
	if !spec.IsGlobal(next) && spec.Replicas(next) == 0 {
		return v1alpha1.StrategyRolling, "it has no replicas"
	}
	return v1alpha1.StrategyCanary, "a second copy can run beside it"
}

// harmOfTwo says why the old and the new version must not run at once.
func harmOfTwo(want *spec.Service, live swarm.ServiceSpec) string {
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

// Overtakes reports whether writing next now could start a task of a stateful
// service beside one that is still stopping. Even stop-first, Swarm has a new
// task wait only for the one that it replaces, which may never have started.
func Overtakes(live *observed.Service, next swarm.ServiceSpec) bool {
	if live == nil || !spec.Stateful(live.Spec) || !spec.Restarts(live.Spec, next) {
		return false
	}
	stopping := tasks(live.Tasks).where(func(t observed.Task) bool { return Alive(t) && !wanted(t) })
	begun := tasks(live.Tasks).where(func(t observed.Task) bool { return wanted(t) && spec.SameTask(t.Spec, live.Spec.TaskTemplate) })
	// An update that Swarm has yet to begin, or that a later write hid, shows no state.
	imminent := updateState(live) == "" || updateState(live) == swarm.UpdateStateUpdating
	return len(stopping) > 0 || (imminent && len(begun) == 0 && slices.ContainsFunc(live.Tasks, Alive))
}

// Next is the spec to write so that live, which may be nil, runs want. base is what we last wrote.
func Next(live *observed.Service, base, want *spec.Service, oneShot bool) swarm.ServiceSpec {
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

// Back is Next for a return to an earlier spec. Where Swarm still has that
// spec's bytes they are used, so that the old tasks which are left stay up.
func Back(live *observed.Service, base, want *spec.Service) swarm.ServiceSpec {
	next := Next(live, base, want, false)
	if live == nil || live.PreviousSpec == nil || !spec.Restarts(live.Spec, next) {
		return next
	}
	if previous := spec.Clone(*live.PreviousSpec); !spec.Restarts(previous, next) &&
		previous.TaskTemplate.ForceUpdate == next.TaskTemplate.ForceUpdate && len(previous.TaskTemplate.Networks) == len(next.TaskTemplate.Networks) {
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
	if harmOfTwo(want, live.Spec) != "" || spec.HasHostPorts(next) || spec.HasHostPorts(live.Spec) || !hasRoom(live, next) {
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
	for _, t := range tasks(live.Tasks).where(up) {
		nodes[t.NodeID] = true
	}
	return uint64(len(nodes))*placement.MaxReplicas > uint64(spec.Replicas(next))
}
