package change

import (
	"cmp"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// A service is stopped where Swarm itself would not keep two tasks apart: for another
// service to take over, and ahead of its own update if its task drains for longer than
// Swarm waits. It stays in the swarm, so that a version fences its way back.

// Stop commits the write that stops a service for another. It comes back if the rollout fails.
var Stop = Event{"Stop", func(m *machine) {
	if m.Rollout == RolloutUnderWay {
		m.keepWayBack(m.Status.From)
	}
	m.stopWatching()
	m.commitStop()
}}

// StopIntruder is for a service whose create has landed late. It is stopped if another has its storage or port by now.
var StopIntruder = Event{"StopIntruder", func(m *machine) {
	claims := claim.Of(m.Live.Spec).Between()
	if len(claims) == 0 || !m.Is(Idle) || m.Held || m.Stopped() || m.runsOnce() {
		return
	}
	for other := range m.others("") {
		if other.Status.From != "" || other.Status.Write != nil {
			if len(m.unshared(claims.Among(other.claimsBySpec()), other, m.Target)) > 0 {
				m.commitStop()
				return
			}
		}
	}
}}

// Stopped reports whether we have stopped the service, and it has not been started since.
func (in Input) Stopped() bool { return in.Live != nil && spec.Stopped(in.Live.Spec) }

// obstacleToStarting says which tasks must exit before the service is given its spec from a
// record. It commits a stop if Swarm would not wait for the service's own.
func (m *machine) obstacleToStarting(key v1alpha1.RecordKey) prerequisite.Obstacle {
	if obstacle := m.obstacleFromOthers(key); obstacle.Reason != "" || m.Live == nil {
		return obstacle
	}
	want, next := m.specIn(key), m.specFrom(key)
	oldTask := prerequisite.Obstacle{Reason: "waiting for its old task to exit"}
	switch {
	case m.Stopped():
		if strategy.MustRunAlone(want, m.Live.Spec) && len(m.tasksInTheWayOf(next.TaskTemplate)) > 0 {
			return m.timed(oldTask, m.Live)
		}
	case m.Status.From == "" || m.runsOnce() || m.Kind() == v1alpha1.ChangeRun || spec.ModeChanges(m.Live.Spec, next):
	case !strategy.MustStopBeforeUpdate(want, m.Live, next):
	case m.refused(m.Live):
		return prerequisite.Obstacle{Reason: "the engine refused to stop its old task", Permanent: true}
	default:
		m.commitStop()
		return oldTask
	}
	return prerequisite.Obstacle{}
}

func (m *machine) obstacleFromOthers(key v1alpha1.RecordKey) prerequisite.Obstacle {
	holders := m.Holders(key)
	for _, h := range holders {
		if why := cmp.Or(h.WhyItKeeps(), h.whyItKeepsData(m.specIn(key))); why != "" {
			return prerequisite.Obstacle{Reason: why, Permanent: true}
		}
	}
	if len(holders) == 0 {
		if canary := m.canaryWithPortOf(m.specIn(key).Spec); canary != nil {
			waiting := prerequisite.Obstacle{Reason: "waiting for " + canary.Spec.Name + " to give up its preview port"}
			return m.timed(waiting, canary)
		}
		if len(m.Swarm.Leftovers) > 0 && m.leftoversHold(m.specFrom(key)) {
			return prerequisite.Obstacle{Reason: "waiting for the tasks of a removed service to exit"}
		}
		return prerequisite.Obstacle{}
	}
	first := holders[0]
	obstacle := prerequisite.Obstacle{Reason: "waiting for " + first.Name + " to let go of " + first.what()}
	if first.Held {
		obstacle.Reason += "; a person holds it"
	}
	behindRemoved := first.Is(Blocked) && first.leftoversHold(first.specFrom(first.Target))
	if first.Held || first.Live == nil || (first.Status.Watch != nil && !first.Is(Idle)) || behindRemoved {
		m.setBlocked(0) // That has a deadline of its own, or none.
		return obstacle
	}
	return m.timed(obstacle, first.Live)
}

// timed makes an obstacle permanent once a service's tasks have had their grace period, and the deadline besides.
func (m *machine) timed(obstacle prerequisite.Obstacle, exiting *observed.Service) prerequisite.Obstacle {
	if !m.inRollout() {
		return obstacle
	}
	m.setBlocked(cmp.Or(m.Status.Change.Blocked, m.Now))
	limit := exiting.Tasks.LongestGrace() + cmp.Or(m.Want(), m.Baseline()).Rollout.Deadline.Duration + evictionSlack
	if m.Now.Sub(m.Status.Change.Blocked) > limit {
		obstacle.Reason, obstacle.Permanent = "after "+limit.String()+" it is still "+obstacle.Reason, true
	}
	return obstacle
}

// evictionSlack is how long after Swarm's decision a task may get its stop signal.
const evictionSlack = 10 * time.Second

func (m *machine) observeEviction() {
	evicted := m.Stopped() && m.Live.Tasks.Any(func(t observed.Task) bool {
		return t.Evicted() && m.Live.RunsCurrentSpec(t)
	})
	if !evicted {
		m.Status.Evicted = 0
		return
	}
	m.Status.Evicted = cmp.Or(m.Status.Evicted, m.Now)
	m.requeue(m.evictionWait())
}

// evictionWait is how long a task that reads as rejected may still be running.
func (in Input) evictionWait() time.Duration {
	if in.Status.Evicted == 0 {
		return 0
	}
	return max(spec.Grace(in.Live.Spec.TaskTemplate)+evictionSlack-in.Now.Sub(in.Status.Evicted), 0)
}

// maintainStopped starts a service that is still wanted, whatever the drift policy, as it is we who stopped it.
func (m *machine) maintainStopped() {
	waitsForRollout := m.Rollout != NoRollout && (m.Want() == nil || m.Status.Back != "")
	// If the revision in force is lost, no service is known to be unwanted.
	wanted := m.specIn(m.Stable) != nil || (m.Orphaned && m.Records[m.Stable].Stack == nil)
	if !wanted || waitsForRollout {
		m.setUnhealthy(nil)
		return
	}
	why := "a person holds it"
	if !m.Held {
		why = m.commit(m.Status.From).Reason
		m.requeue(assess.SlowPoll)
	}
	if why != "" {
		m.setUnhealthy(&v1alpha1.Unhealthy{Message: "it is stopped: " + why})
	}
}
