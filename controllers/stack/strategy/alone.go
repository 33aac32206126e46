package strategy

import (
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// This file says when an old task and a new one must not run at once, and when Swarm would let them.

// longDrain is the grace period above which Swarm may start a new task before the old one has exited. Even
// stop-first it waits for only a minute, and a task gets its stop signal some seconds into that.
const longDrain = 45 * time.Second

// MustRunAlone reports whether the old and the new version must not run at once.
func MustRunAlone(want *spec.Service, live swarm.ServiceSpec) bool {
	return whyMustRunAlone(want, live) != ""
}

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
	case spec.TaskUsesTemplate(want.Spec, ".Task.Slot"):
		return "each task is known by its slot, and a second copy would have the same"
	case hasNodeToItself(want.Spec) && spec.TaskUsesTemplate(want.Spec, ".Node.ID", ".Node.Hostname"):
		return "each task is known by its node, and a second copy could have the same"
	default:
		return ""
	}
}

// hasNodeToItself reports whether no two tasks of s ever share a node. A global service counts 0 replicas.
func hasNodeToItself(s swarm.ServiceSpec) bool {
	limits := s.TaskTemplate.Placement
	return spec.Replicas(s) <= 1 || spec.HasHostPorts(s) || (limits != nil && limits.MaxReplicas == 1)
}

// Replaces reports whether writing next makes Swarm replace a task that runs.
// It keeps one through a change of placement alone, if its node still fits.
func Replaces(live *observed.Service, next swarm.ServiceSpec) bool {
	samePlace := spec.Clone(next)
	samePlace.TaskTemplate.Placement = live.Spec.TaskTemplate.Placement
	replacesAll := spec.Restarts(live.Spec, samePlace) || spec.ModeChanges(live.Spec, next) ||
		next.TaskTemplate.ForceUpdate > live.Spec.TaskTemplate.ForceUpdate
	return replacesAll || slices.ContainsFunc(live.Tasks, func(t observed.Task) bool {
		return t.MayRun() && t.Wanted() && t.NodeID != "" &&
			(!placement.Admits(t.Node, next.TaskTemplate) || !live.RunsCurrentSpec(t))
	})
}

// MustStopBeforeUpdate reports whether a service's one task has to be stopped, and seen to exit, before next is
// written. Several tasks are left to Swarm, as stopping them all at once would do more harm.
func MustStopBeforeUpdate(want *spec.Service, live *observed.Service, next swarm.ServiceSpec) bool {
	return outlastsSwarmsWait(want, live, next) && live.Health().Desired <= 1 && !onPausedNode(live)
}

func outlastsSwarmsWait(want *spec.Service, live *observed.Service, next swarm.ServiceSpec) bool {
	slow := live.Tasks.Any(func(t observed.Task) bool { return t.MayRun() && spec.Grace(t.Spec) > longDrain })
	// A service that has just been created has no task yet, and will by the time of the write.
	slowToCome := len(live.Tasks) == 0 && spec.Replicas(live.Spec) > 0 && spec.Grace(live.Spec.TaskTemplate) > longDrain
	return spec.StopsFirst(next) && (slow || slowToCome) && MustRunAlone(want, live.Spec) && Replaces(live, next)
}

// onPausedNode reports whether a global service has a task that no update reaches, and that could not come back.
func onPausedNode(live *observed.Service) bool { return len(live.OnPausedNodes()) > 0 }

// OverlapNote says how the update from live to next keeps a service's tasks apart, where that is not Swarm's
// ordinary stop-first, or that it cannot.
func OverlapNote(want *spec.Service, live *observed.Service, next swarm.ServiceSpec) string {
	grace := spec.Grace(live.Spec.TaskTemplate).String()
	switch {
	case !MustRunAlone(want, live.Spec) || !Replaces(live, next):
		return ""
	case !spec.StopsFirst(next):
		return "its update order is start-first, so two tasks run at once although " + whyMustRunAlone(want, live.Spec)
	case onPausedNode(live):
		return "when a paused node is active again, Swarm starts the new task there without waiting for the old one, " +
			"so two run at once; activate the node first"
	case MustStopBeforeUpdate(want, live, next):
		return "it is stopped first, and updated once its task has exited, which may take its grace period of " + grace
	case outlastsSwarmsWait(want, live, next):
		return "Swarm waits only a minute for an old task, so two may run at once within its grace period of " + grace +
			"; that is prevented only for a service of one task"
	default:
		return ""
	}
}

// WouldOverlap reports whether writing next now could start a task of a stateful
// service beside one that is still stopping. Even stop-first, Swarm has a new
// task wait only for the one that it replaces, which may never have started.
func WouldOverlap(live *observed.Service, next swarm.ServiceSpec) bool {
	if live == nil || !spec.Stateful(live.Spec) || !spec.Restarts(live.Spec, next) || spec.Stopped(next) {
		return false
	}
	begun := live.Tasks.Where(func(t observed.Task) bool { return t.Wanted() && live.RunsCurrentSpec(t) })
	// An update that Swarm has yet to begin, or that a later write hid, shows no state.
	imminent := live.UpdateState() == "" || live.UpdateState() == swarm.UpdateStateUpdating
	return live.Tasks.Any(observed.Task.Draining) ||
		(imminent && len(begun) == 0 && live.Tasks.Any(observed.Task.Alive))
}
