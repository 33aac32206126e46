package strategy

import (
	"cmp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// NextSpec is the spec to write so that live, which may be nil, runs want. base is its baseline.
func NextSpec(live *observed.Service, base, want *spec.Service, oneShot bool) swarm.ServiceSpec {
	if live == nil || spec.ModeChanges(live.Spec, want.Spec) {
		return spec.Fresh(want)
	}
	next := spec.Merge(live.SpecBeforeStop(base), base, want)
	if !oneShot && overlooksEndpoint(live, next) {
		next.TaskTemplate.ForceUpdate++
	}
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

// overlooksEndpoint reports whether Swarm would keep a task on its old ports. It keeps any
// task whose template differs from the service's only in placement, and looks no further.
func overlooksEndpoint(live *observed.Service, next swarm.ServiceSpec) bool {
	sameTemplate := next
	sameTemplate.TaskTemplate = live.Spec.TaskTemplate
	return !spec.Stopped(live.Spec) && live.Tasks.Any(func(t observed.Task) bool {
		return t.MayRun() && t.Wanted() && spec.SameTask(t.Spec, next.TaskTemplate) &&
			!equality.Semantic.DeepEqual(t.Spec.Placement, next.TaskTemplate.Placement)
	}) && spec.Restarts(live.Spec, sameTemplate)
}

// EarlierSpec is NextSpec for a return to an earlier spec. Where Swarm still has that
// spec's bytes they are used, so that the old tasks which are left stay up.
func EarlierSpec(live *observed.Service, base, want *spec.Service) swarm.ServiceSpec {
	next := NextSpec(live, base, want, false)
	// Room is looked for only when a rollout begins, so a service that reserves any keeps a stop-first order.
	if live != nil && spec.StopsFirst(live.Spec) && !placement.DemandOf(next.TaskTemplate, nil).None() {
		next = StoppingFirst(next, want)
	}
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

// RestartSpec is the live spec, with what makes Swarm replace its tasks in the order that an update would.
func RestartSpec(live *observed.Service, base *spec.Service, forceUpdate uint64) swarm.ServiceSpec {
	next := spec.Clone(live.Spec)
	next.TaskTemplate.ForceUpdate = forceUpdate
	if base.Spec.UpdateConfig == nil {
		next.UpdateConfig = EarlierSpec(live, base, base).UpdateConfig
	}
	return next
}

// StoppingFirst returns next with the order stop-first, unless want has an update config of its own.
func StoppingFirst(next swarm.ServiceSpec, want *spec.Service) swarm.ServiceSpec {
	if want.Spec.UpdateConfig == nil && next.UpdateConfig != nil {
		next.UpdateConfig = new(*next.UpdateConfig)
		next.UpdateConfig.Order = swarm.UpdateOrderStopFirst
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
		!hasRoom(live, next) || endpointMode(live.Spec) != endpointMode(next) {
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

func endpointMode(s swarm.ServiceSpec) swarm.ResolutionMode {
	return cmp.Or(cmp.Or(s.EndpointSpec, &swarm.EndpointSpec{}).Mode, swarm.ResolutionModeVIP)
}

// DNSNote says how the update from live to next leaves a name with a dead address, or what is done against it.
// A node drops a service's old records only if it has none of its tasks for a moment.
func DNSNote(live, next swarm.ServiceSpec) string {
	switch changesMode := endpointMode(live) != endpointMode(next); {
	case changesMode && !spec.StopsFirst(next):
		return "changing endpoint_mode start-first can leave its DNS name with a dead address; " +
			"set deploy.update_config.order: stop-first for this revision"
	case changesMode && spec.Replicas(next) != 1:
		return "changing endpoint_mode while it has several tasks can leave its DNS name with a dead address; " +
			"scaling it to 0 and back clears that"
	case changesMode:
		return "its task is stopped first, as changing endpoint_mode would otherwise leave a dead address in DNS"
	case endpointMode(next) == swarm.ResolutionModeVIP && dropsAlias(live, next):
		return "before Engine 29.5 an alias that it gives up can stay in DNS with its virtual IP"
	default:
		return ""
	}
}

func dropsAlias(live, next swarm.ServiceSpec) bool {
	for _, was := range spec.Networks(live) {
		for _, is := range spec.Networks(next) {
			dropped := func(alias string) bool { return !slices.Contains(is.Aliases, alias) }
			if is.Target == was.Target && slices.ContainsFunc(was.Aliases, dropped) {
				return true
			}
		}
	}
	return false
}
