package change

import (
	"cmp"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// A service's version cannot fence an abort, which writes to the Status. So a
// write is committed there first, and no request is read until the service
// shows it. By then the service's version has moved, and any copy of the write
// that a frozen controller still holds will be refused.

// Start commits a change whose turn has come, or the removal that has to come before it.
var Start = Event{"Start", func(m *machine) {
	if m.Held {
		m.explainHold()
	} else if m.Status.Watch == nil {
		m.start()
	}
}}

// Remove commits the removal of a service that exists.
var Remove = Event{"Remove", (*machine).commitRemoval}

// Observe opens every pass. It takes note of how the last pass's writes went, and of the commits that are complete.
var Observe = Event{"Observe", func(m *machine) {
	m.observeOutcome()
	m.observeProxy()
	if m.Status.Write != nil {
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

func (m *machine) start() {
	m.moveTo(v1alpha1.StageWritten)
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
	if m.wouldDropRoute(want) {
		return prerequisite.Obstacle{Reason: "waiting for the proxy to drop its canary"}
	}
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

func (m *machine) commitRemoval() {
	if m.Status.Removal == nil {
		m.Status.Removal = &v1alpha1.Removal{ID: m.Live.ID}
	}
}

func (m *machine) dropWrite() { m.Status.Write = nil }

func (m *machine) observeWrite() {
	want := m.specIn(m.Status.Write.Record)
	outcome := m.Outcomes[op.Service(want.Spec.Name)]
	// Giving up leaves any copy that is still on its way unfenced, so a short deadline does not hurry it.
	overdue := m.Now.Sub(m.Status.Write.Since) > max(want.Rollout.Deadline.Duration, v1alpha1.DefaultDeadline)
	switch {
	case m.showsWrite():
		m.completeWrite()
	case outcome.Refused:
		m.abandonWrite("the engine refused the write: " + outcome.Error)
	case outcome.Error != "" && overdue:
		m.abandonWrite("the engine would not take the write: " + outcome.Error)
	case m.Live == nil && m.Swarm.HolderOfName(want.Spec.Name) != nil:
		m.abandonWrite("a service that is not this stack's has taken its name")
	case m.Live != nil && spec.ModeChanges(m.Live.Spec, want.Spec):
		m.abandonWrite("someone has created it again in another mode")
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
	overdue := m.Now.Sub(write.Since) > m.specIn(write.Record).Rollout.Deadline.Duration
	obstacle := m.provide(write.Record)
	if obstacle.Reason == "" {
		next := m.committedSpec()
		// Requests wait behind the write, so it waits for old tasks only until the deadline.
		if !overdue && m.wouldMeetOldTasks(next) {
			return
		}
		obstacle.Reason = m.write(m.Live, next, op.ForRollout)
		m.setCredential(cmp.Or(m.credentialFor(next), m.Status.Credential))
	}
	if obstacle.Permanent || (obstacle.Reason != "" && overdue) {
		m.abandonWrite(obstacle.Reason)
	}
}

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
	want := in.specIn(in.Status.Write.Record)
	if in.Is(PuttingBack) {
		return strategy.EarlierSpec(in.Live, in.Baseline(), want)
	}
	next := strategy.NextSpec(in.Live, in.Baseline(), want, want.DeclaredOneShot() || in.Kind() == v1alpha1.ChangeRun)
	next.TaskTemplate.ForceUpdate = max(next.TaskTemplate.ForceUpdate, in.Status.Write.Force)
	return next
}

// showsWrite reports whether the committed write has reached the live service.
func (in Input) showsWrite() bool {
	write := in.Status.Write
	if in.Live == nil {
		return false
	}
	// Swarm's own rollback restores the labels too, so a new rollback is the only trace of the write.
	if rollback := in.Live.LastRollback(); rollback != "" && rollback != write.PriorRollback {
		return true
	}
	if in.liveHash() != write.SpecHash || in.Live.Spec.TaskTemplate.ForceUpdate < write.Force {
		return false
	}
	// A leader that is older than the other managers drops recent fields, and the write must still end.
	want := in.specIn(write.Record)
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
	if in.Swarm.Leftovers.Any(func(t observed.Task) bool { return t.Alive() && sibling.OfTask(t.Task) == "" }) {
		return prerequisite.Obstacle{Reason: "waiting for the tasks of a removed service to exit"}
	}
	return prerequisite.Obstacle{}
}
