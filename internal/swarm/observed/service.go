// Package observed is a live service and its tasks as plain data, and what can be
// read from them: which tasks are up, how a one-shot's run went, and what Swarm's
// updater is doing. It is pure.
package observed

import (
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/spec"
)

// Service is a live service, with its networks named, and its tasks.
type Service struct {
	swarm.Service
	Tasks Tasks
	// LastLogLine is that of a check that failed, if it could be read.
	LastLogLine string
	// Unreached is set on a canary whose soak has just ended, if its nodes have not all answered since.
	Unreached bool
	// StillFor is how long UpdateStandsStill has been seen to hold.
	StillFor time.Duration
}

// RunsCurrentSpec reports whether a task was made from the service's template as it is now.
func (s *Service) RunsCurrentSpec(t Task) bool { return spec.SameTask(t.Spec, s.Spec.TaskTemplate) }

// Serves reports whether a task is up on the service's current spec.
func (s *Service) Serves(t Task) bool { return t.Up() && s.RunsCurrentSpec(t) }

// SpecBeforeStop is the live spec, or if we have stopped the service, as it was. Where another write has
// come since, the ports are taken from base, which may be nil.
func (s *Service) SpecBeforeStop(base *spec.Service) swarm.ServiceSpec {
	switch previous := s.PreviousSpec; {
	case !spec.Stopped(s.Spec):
		return s.Spec
	case previous != nil && !spec.Stopped(*previous) && !spec.Restarts(spec.Stop(*previous), s.Spec):
		return spec.Unstopped(s.Spec, *previous)
	case base != nil:
		return spec.Unstopped(s.Spec, base.Spec)
	default:
		return spec.Unstopped(s.Spec, swarm.ServiceSpec{})
	}
}

// Deferred reports whether Swarm leaves a task as it is until its node is active again.
// It neither updates nor starts a global service's task on a paused node.
func (s *Service) Deferred(t Task) bool {
	return spec.IsGlobal(s.Spec) && t.Node.Paused && !s.Serves(t)
}

// DeferredNodes names the paused nodes that still run an earlier spec of the service.
func (s *Service) DeferredNodes() []string { return s.OnPausedNodes().Where(s.Deferred).NodeNames() }

// OnPausedNodes returns the tasks of a global service that are up where no update reaches them.
func (s *Service) OnPausedNodes() Tasks {
	return s.Tasks.Where(func(t Task) bool { return spec.IsGlobal(s.Spec) && t.Up() && t.Node.Paused })
}

// UpdateState is empty if Swarm has no update on record. Every write to the service clears it.
func (s *Service) UpdateState() swarm.UpdateState {
	if s.UpdateStatus == nil {
		return ""
	}
	return s.UpdateStatus.State
}

// Updating reports whether Swarm has an update under way or paused. Any write would hurry or resume it.
func (s *Service) Updating() bool {
	state := s.UpdateState()
	return state != "" && state != swarm.UpdateStateCompleted && state != swarm.UpdateStateRollbackCompleted
}

// LastRollback identifies Swarm's own rollback of the service, or is empty if its last update was not one.
func (s *Service) LastRollback() string {
	switch s.UpdateState() {
	case swarm.UpdateStateRollbackStarted, swarm.UpdateStateRollbackPaused, swarm.UpdateStateRollbackCompleted:
		if started := s.UpdateStatus.StartedAt; started != nil {
			return started.UTC().Format(time.RFC3339Nano)
		}
		return "rollback"
	default:
		return ""
	}
}

// UpdateLeftOldTasks reports whether a paused update has left old tasks beside a full set of
// new ones, as start-first does when it loses a new task. Resuming it only stops the old ones.
func (s *Service) UpdateLeftOldTasks() bool {
	return s.UpdateState() == swarm.UpdateStatePaused && s.Count(s.Serves).Full() &&
		(s.Tasks.Any(s.isOutdated) || s.HasSpareTask())
}

// HasSpareTask reports whether too many tasks serve. An old one that is restarted in an update gets the new spec.
func (s *Service) HasSpareTask() bool {
	return len(s.Tasks.Where(s.Serves)) > s.Count(s.Serves).Desired
}

// UpdatePausedByChance reports whether an update has paused for a failure or two that has not come
// back, as after a killed task, and has left some tasks on the spec before.
func (s *Service) UpdatePausedByChance() bool {
	failures := s.Tasks.Where(func(t Task) bool { return t.Exited() && s.RunsCurrentSpec(t) })
	return s.UpdateState() == swarm.UpdateStatePaused && s.Health().Full() && s.Tasks.Any(s.Serves) &&
		countMishaps(failures) < MaxTries && s.Tasks.Any(s.isOutdated)
}

// countMishaps counts failures, where the tasks that one restart of an engine has ended are one.
func countMishaps(failures Tasks) (count int) {
	const endedByRestart = 255
	inSlot, restarts := map[int]int{}, 0
	for _, t := range failures {
		if status := t.Status.ContainerStatus; status != nil && status.ExitCode == endedByRestart {
			inSlot[t.Slot]++
			restarts = max(restarts, inSlot[t.Slot])
		} else {
			count++
		}
	}
	return count + restarts
}

// UpdateIdle reports whether Swarm's update has old tasks left, and is neither starting nor stopping any.
func (s *Service) UpdateIdle() bool {
	// A write of the same spec clears the update's status. It then goes on, stalls or is given up in silence.
	unreported := s.UpdateStatus == nil && s.Tasks.Any(func(t Task) bool {
		return s.RunsCurrentSpec(t) && !t.Exited() && t.Version.Index > s.Version.Index
	})
	return (s.UpdateState() == swarm.UpdateStateUpdating || unreported) && s.Tasks.Any(s.isOutdated) && !s.isMoving()
}

// UpdateStandsStill reports whether Swarm's update is idle, or has only a spare task left and is not stopping it.
func (s *Service) UpdateStandsStill() bool {
	return s.UpdateIdle() || (s.UpdateState() == swarm.UpdateStateUpdating && s.HasSpareTask() && !s.isMoving())
}

func (s *Service) isMoving() bool {
	return s.Tasks.Any(func(t Task) bool { return t.Alive() && !t.Up() })
}

func (s *Service) isOutdated(t Task) bool { return t.Up() && !s.RunsCurrentSpec(t) && !s.Deferred(t) }

// UpdateLostNode reports whether Swarm's update has stopped because a node went away, with
// no fault in the new version. Its updater waits for ever on a task whose node
// died or was paused before it started, and pauses if Swarm itself has stopped a new task.
func (s *Service) UpdateLostNode() bool {
	update := s.UpdateStatus
	if update == nil || update.StartedAt == nil {
		return false
	}
	return slices.ContainsFunc(s.Tasks, func(t Task) bool {
		if t.Exited() || t.CreatedAt.Before(*update.StartedAt) {
			return false
		}
		if t.Wanted() {
			unplaced := t.Status.State == swarm.TaskStatePending
			return update.State == swarm.UpdateStateUpdating && unplaced && s.Deferred(t)
		}
		if update.State == swarm.UpdateStatePaused {
			return s.UpdatePausedBy(t.ID)
		}
		return update.State == swarm.UpdateStateUpdating && t.Node.State == NodeDown &&
			!t.Ended() && t.Status.State != swarm.TaskStateRunning
	})
}

// UpdatePausedBy reports whether the end of a task has paused the update. Swarm names it only in its message.
func (s *Service) UpdatePausedBy(taskID string) bool {
	return s.UpdateState() == swarm.UpdateStatePaused && strings.Contains(s.UpdateStatus.Message, taskID)
}
