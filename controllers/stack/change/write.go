package change

import (
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// This file reads a committed write: what it sends, whether it has landed, and what it would run into.

// toRemove finds the service that a committed removal is for. Another of the same name is not it.
func (in Input) toRemove() *observed.Service {
	if in.Status.Removal == nil {
		return nil
	}
	if live := in.Swarm.Service(in.Name); live != nil && live.ID == in.Status.Removal.ID {
		return live
	}
	return nil
}

// committedSpec is the spec that completes the committed write.
func (in Input) committedSpec() swarm.ServiceSpec {
	if in.Status.Write.Stop {
		return spec.Stop(in.Live.Spec)
	}
	next := in.specFrom(in.Status.Write.Record)
	next.TaskTemplate.ForceUpdate = max(next.TaskTemplate.ForceUpdate, in.Status.Write.Force)
	return next
}

// specFrom is what to write so that the service runs its spec from a record.
func (in Input) specFrom(key v1alpha1.RecordKey) swarm.ServiceSpec {
	want := in.specToWrite(key)
	if in.Is(PuttingBack) || (in.Stopped() && !in.inRollout()) {
		return strategy.EarlierSpec(in.Live, in.Baseline(), want)
	}
	return in.nextSpec(in.Baseline(), want, want.DeclaredOneShot() || in.Kind() == v1alpha1.ChangeRun)
}

func (in Input) nextSpec(base, want *spec.Service, oneShot bool) swarm.ServiceSpec {
	next := strategy.NextSpec(in.Live, base, want, oneShot)
	if change := in.Status.Change; change != nil && change.StopFirst {
		return strategy.StoppingFirst(next, want)
	}
	return next
}

// showsWrite reports whether the committed write has reached the live service.
func (in Input) showsWrite() bool {
	write := in.Status.Write
	if in.Live == nil || write.Stop {
		return write.Stop && (in.Live == nil || in.Stopped())
	}
	// Swarm's own rollback restores the labels too, so a new rollback is the only trace of the write.
	if rollback := in.Live.LastRollback(); rollback != "" && rollback != write.PriorRollback {
		return true
	}
	if in.liveHash() != write.SpecHash || in.Live.Spec.TaskTemplate.ForceUpdate < write.Force {
		return false
	}
	want := in.specIn(write.Record)
	if in.Stopped() {
		return false
	}
	// A leader that is older than the other managers drops recent fields, and the write must still end.
	return !write.ByContent || len(spec.Drifted(in.Live.Spec, want)) == 0 ||
		len(spec.Drifted(in.Live.Spec, spec.WithoutRecentFields(want))) == 0
}

// wouldMeetOldTasks reports whether the committed write would start a task beside one that has yet to exit.
func (in Input) wouldMeetOldTasks(next swarm.ServiceSpec) bool {
	if in.Live == nil {
		return in.obstacleToCreating(in.specIn(in.Status.Write.Record)).Reason != ""
	}
	return strategy.WouldOverlap(in.Live, next)
}

// obstacleToCreating keeps a new service from meeting the tasks of a removed one on a volume or a port.
func (in Input) obstacleToCreating(want *spec.Service) prerequisite.Obstacle {
	if other := in.Swarm.HolderOfName(want.Spec.Name); other != nil {
		isSibling := other.Spec.Labels[v1alpha1.LabelSiblingOf] != ""
		return prerequisite.Obstacle{Reason: "service " + other.Spec.Name + " has its name", Permanent: !isSibling}
	}
	if in.Swarm.Leftovers.Any(func(t observed.Task) bool { return t.Alive() && !isSiblingTask(t) }) {
		return prerequisite.Obstacle{Reason: "waiting for the tasks of a removed service to exit"}
	}
	return prerequisite.Obstacle{}
}

func isSiblingTask(t observed.Task) bool { return sibling.OfTask(t.Task) != "" }

// longestDrain is the longest grace period of the tasks that a write may wait for.
func (in Input) longestDrain() time.Duration {
	if in.Live == nil {
		return in.Swarm.Leftovers.LongestGrace()
	}
	return in.Live.Tasks.LongestGrace()
}
