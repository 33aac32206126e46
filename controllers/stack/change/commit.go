package change

import (
	"cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// A service's version cannot fence an abort, which writes to the Status. So a
// write is committed there first, and no request is read until the service
// shows it. By then the service's version has moved, and any copy of the write
// that a frozen controller still holds will be refused.

// Start commits a change whose turn has come, or the removal that has to come before it.
var Start = Event{"Start", func(m *machine) {
	if m.Held {
		m.explainHold()
	} else if m.Appeared() {
		m.explain("it has appeared meanwhile, so the changes are worked out again")
	} else if m.Status.Watch == nil && m.Status.Write == nil {
		m.start()
	}
}}

// Remove commits the removal of a service that exists.
var Remove = Event{"Remove", (*machine).commitRemoval}

// Observe opens every pass. It takes note of how the last pass's writes went, and of the commits that are complete.
var Observe = Event{"Observe", func(m *machine) {
	m.observeOutcome()
	m.observeProxy()
	m.observeLateScale()
	m.observeEviction()
	if write := m.Status.Write; write != nil && write.Stop {
		m.observeStop()
	} else if write != nil {
		m.observeWrite()
	}
	// A removal lasts until the tasks have exited. A node that is down cannot say so, and is not waited for.
	if removal := m.Status.Removal; removal != nil && m.toRemove() == nil &&
		!m.Swarm.Leftovers.Any(func(t observed.Task) bool { return t.ServiceID == removal.ID && t.Alive() }) {
		m.Status.Removal = nil
	}
}}

// Perform closes every pass. It turns a committed write or removal into an operation.
var Perform = Event{"Perform", func(m *machine) {
	if live := m.toRemove(); live != nil {
		m.remove(live, op.ForRemoval)
	}
	if m.Status.Removal != nil || m.Status.Write != nil {
		m.requeue(assess.FastPoll)
	}
	if m.Status.Write != nil && !m.showsWrite() {
		m.performWrite()
	}
}}

// HasOpenCommit reports whether a committed write or removal has yet to reach the service.
func (in Input) HasOpenCommit() bool { return in.Status.Write != nil || in.toRemove() != nil }

// Appeared reports whether a service that was to be created exists after all, as when an older create lands late.
// Writing to it now would be an update with no trial.
func (in Input) Appeared() bool {
	return in.Kind() == v1alpha1.ChangeCreate && in.Live != nil && in.Is(Waiting, InTrial, Blocked)
}

// Overwritten reports whether a write whose commit was lost has landed on a spec that is yet to prove itself.
// The tasks that come up then say nothing of that spec.
func (in Input) Overwritten() bool {
	base := in.Baseline()
	watched := in.Status.Watch != nil && in.Status.Write == nil && in.Live != nil
	if !watched || base == nil || store.IsLiveKey(in.Status.From) {
		return false
	}
	return in.liveHash() != "" && in.liveHash() != base.SpecHash && in.Live.LastRollback() == "" &&
		!in.aWriteWouldRun(base) && !in.Stopped() && len(spec.Drifted(in.Live.Spec, base)) > 0
}

// Vanished reports whether a long-running service has been removed while its tasks were coming up.
func (in Input) Vanished() bool {
	want := in.Want()
	return in.Live == nil && want != nil && in.Is(Converging) && in.Kind() != v1alpha1.ChangeRun && !in.mayFinish(want)
}

func (m *machine) start() {
	m.moveTo(v1alpha1.StageWritten)
	m.oweBake()
	// A service that someone removed is created, but is not new: it has a version to go back to.
	stable := m.specIn(m.Stable)
	isNew := m.Kind() == v1alpha1.ChangeCreate && (stable == nil || stable.Cron())
	if m.Kind() == v1alpha1.ChangeRun {
		m.forgetWayBack()
	} else if !isNew {
		m.keepWayBack(m.Status.From)
	}

	switch obstacle := m.commit(m.Target); {
	case obstacle.Permanent:
		m.fail(obstacle.Reason)
	case obstacle.Reason != "":
		m.explain(obstacle.Reason)
		m.requeue(assess.FastPoll)
	case m.Live == nil:
		m.explain("creating")
		m.startWatching()
		m.limitFailures()
	default:
		m.explain("updating")
		m.startWatching()
	}
}

// commit decides that the service is to run its spec from a record, unless something is in the way.
func (m *machine) commit(key v1alpha1.RecordKey) prerequisite.Obstacle {
	want := m.specIn(key)
	if obstacle := m.provide(key); obstacle.Reason != "" {
		return obstacle
	}
	// Building the spec is costly, and only a service with a canary needs it here.
	if m.wouldDropRoute(want) || (m.Live != nil && len(m.Siblings()) > 0 && m.wouldRaiseShare(m.specFrom(key))) {
		return prerequisite.Obstacle{Reason: waitsForProxy}
	}
	if obstacle := m.obstacleToStarting(key); obstacle.Reason != "" {
		return obstacle
	}
	m.setBlocked(0)
	if m.Live != nil && spec.ModeChanges(m.Live.Spec, want.Spec) {
		m.commitRemoval()
	}
	if m.Status.Removal != nil {
		return prerequisite.Obstacle{Reason: "waiting for its old tasks to exit"}
	}
	write := v1alpha1.Write{Record: key, SpecHash: want.SpecHash, Since: m.Now}
	if m.Live == nil {
		if obstacle := m.obstacleToCreating(want); obstacle.Reason != "" {
			return obstacle
		}
	} else {
		write.ByContent, write.PriorRollback = m.liveHash() == want.SpecHash, m.Live.LastRollback()
		// Swarm runs a failed task again only if its template changes.
		if m.Kind() == v1alpha1.ChangeRun && (m.Live.Run().Failed() || m.RunFailed()) {
			write.Force = m.Live.Spec.TaskTemplate.ForceUpdate + 1
		}
	}
	m.Status.Write = &write
	return prerequisite.Obstacle{}
}

func (m *machine) commitStop() {
	m.Status.Write = &v1alpha1.Write{Record: m.Status.From, SpecHash: m.Baseline().SpecHash, Stop: true, Since: m.Now}
}

func (m *machine) commitRemoval() {
	if m.Status.Removal == nil {
		m.Status.Removal = &v1alpha1.Removal{ID: m.Live.ID}
	}
}

func (m *machine) dropWrite() { m.Status.Write = nil }

// observeStop only ends the commit. Whoever needs the service stopped sees whether it is, and why not.
func (m *machine) observeStop() {
	outcome, _ := m.outcome()
	overdue := m.Now.Sub(m.Status.Write.Since) > v1alpha1.DefaultDeadline
	if m.showsWrite() || outcome.Refused || (outcome.Error != "" && overdue) {
		m.dropWrite()
	}
}

func (m *machine) observeWrite() {
	want := m.specIn(m.Status.Write.Record)
	outcome, _ := m.outcome()
	// Giving up leaves any copy that is still on its way unfenced, so a short deadline does not hurry it.
	overdue := m.Now.Sub(m.Status.Write.Since) > max(want.Rollout.Deadline.Duration, v1alpha1.DefaultDeadline)
	switch {
	case m.showsWrite():
		m.completeWrite()
	case outcome.Refused && len(m.Holders(m.Status.Write.Record)) > 0:
		// A create has landed late, and taken its port. The write waits for that service to let go.
	case outcome.Refused:
		m.abandonWrite("the engine refused the write: " + outcome.Error)
	case outcome.Error != "" && overdue:
		m.abandonWrite("the engine would not take the write: " + outcome.Error)
	case m.Live == nil && m.Swarm.HolderOfName(want.Spec.Name) != nil:
		m.abandonWrite("a service that is not this stack's has taken its name")
	case m.Live != nil && spec.ModeChanges(m.Live.Spec, want.Spec):
		m.abandonWrite("someone has created it again in another mode")
	case m.Live != nil && m.Is(Committed) && m.Kind() == v1alpha1.ChangeCreate:
		// Another create came first. Its name fences ours.
		m.dropWrite()
		m.stopWatching()
	case m.Live != nil && want.Cron() && !m.Is(Committed, PuttingBack) && m.Live.RunUnderWay():
		m.dropWrite() // The cron tool's own write has fenced ours, which now waits for the run to end.
	case m.Status.Write.SpecHash != want.SpecHash:
		// The Record was rebuilt, and differs. Its spec completes the commit, and so still fences the first.
		m.Status.Write.SpecHash = want.SpecHash
		m.Status.Write.ByContent = m.Live != nil && m.liveHash() == want.SpecHash
	}
}

func (m *machine) completeWrite() {
	m.setBaseline(m.Status.Write.Record)
	m.dropWrite()
	m.setUnhealthy(nil)
	if m.Status.From == m.Status.Back {
		m.forgetWayBack()
	}
	m.restartDeadline()
	switch m.Kind() {
	case "":
	case v1alpha1.ChangeRun:
		m.setRun(v1alpha1.ResultPending, "")
		m.forgetServer()
	case v1alpha1.ChangeSchedule:
		m.moveTo(v1alpha1.StageDone)
	default:
		m.forgetRun()
	}
}

// abandonWrite gives up a committed write that cannot be made.
func (m *machine) abandonWrite(why string) {
	m.dropWrite()
	m.stopWatching()
	switch {
	case m.Is(PuttingBack):
		m.keep("it could not be put back: " + why)
	case m.inRollout():
		if m.Status.Back == m.Status.From && m.Live != nil {
			m.forgetWayBack()
		}
		m.fail(why)
	default:
		m.countCorrection()
		m.warn(m.Name + ": " + why)
	}
}

func (m *machine) performWrite() {
	write := m.Status.Write
	if write.Stop {
		m.writeWithCredential(m.Live, m.committedSpec(), op.ForRollout, "")
		return
	}
	waited, deadline := m.Now.Sub(write.Since), m.specIn(write.Record).Rollout.Deadline.Duration
	obstacle := m.provide(write.Record)
	if obstacle.NeedsContent && m.Is(Committed) {
		// The engine refuses any copy that names what has gone, so requests need not wait behind this write.
		m.dropWrite()
		m.stopWatching()
		return
	}
	if holders := m.Holders(write.Record); obstacle.Reason == "" && len(holders) > 0 {
		obstacle.Reason = holders[0].Name + " has taken " + holders[0].what() + " meanwhile"
	}
	if obstacle.Reason == "" {
		next := m.committedSpec()
		// Requests wait behind the write, so it waits for old tasks only until they are overdue.
		if m.wouldMeetOldTasks(next) && waited <= deadline+m.longestDrain() {
			return
		}
		obstacle.Reason = m.write(m.Live, next, op.ForRollout)
		m.setCredential(cmp.Or(m.credentialFor(next), m.Status.Credential))
	}
	if obstacle.Permanent || (obstacle.Reason != "" && waited > deadline) {
		m.abandonWrite(obstacle.Reason)
	}
}
