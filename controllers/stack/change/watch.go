package change

import (
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Watch follows a change from its write until it is done or has failed.
var Watch = Event{"Watch", func(m *machine) {
	if !m.Is(Converging) || m.Overwritten() {
		return
	}
	if m.Held {
		m.explainHold()
		return
	}
	// Swarm's own rollback can return to a stop. Any other was committed in a lost Status, and has landed late.
	if m.Stopped() && m.Live.LastRollback() == "" && m.Kind() != v1alpha1.ChangeRun {
		m.stopWatching() // The write is made again.
		m.requeue(assess.FastPoll)
		return
	}
	assessment := m.watchTasks()
	m.explain(assessment.Detail)
	m.requeue(assessment.RequeueAfter)
	switch {
	case assessment.Failed():
		m.stopWatching()
		m.fail(prerequisite.WithAddressProblem(m.withRegistryError(assessment.Detail), m.Swarm.Stack, m.Live))
	case assessment.Passed():
		m.moveTo(v1alpha1.StageDone)
		if m.needsBake() {
			m.startBake()
		}
		m.stopWatching()
		// The new version may have migrated its data, so from here there is no way back.
		if m.mayHaveMigrated() {
			m.forgetWayBack()
		}
	}
}}

// Delete tells a service that its stack is being deleted, so that nothing is put back or waited for any more.
var Delete = Event{"Delete", func(m *machine) {
	m.forgetWayBack()
	m.stopWatching()
}}

// watchTasks assesses the last write, notes its progress, and resumes an update that a lost node has stopped.
func (m *machine) watchTasks() (assessment assess.Assessment) {
	base := m.Baseline()
	if m.Live == nil || base == nil {
		if m.Status.Run != nil {
			m.setRun(v1alpha1.ResultFailed, "the service was removed")
		}
		return assess.Fail("someone removed the service")
	}
	// The spec is the one that was written, but the deadline is that of the revision which waits for it.
	want := *base
	if current := m.Want(); current != nil {
		want.ServiceSettings = current.ServiceSettings
	} else if target := m.Records[m.Target].Stack; target != nil && store.IsLiveKey(m.Status.From) {
		want.Rollout.Deadline = target.LongestDeadline() // No manifest is left to give it one of its own.
	}
	if m.Kind() == v1alpha1.ChangeRun {
		*m.Status.Watch, assessment = assess.Run(*m.Status.Watch, m.Live, &want, m.Now)
		if assessment.Passed() {
			m.setRun(v1alpha1.ResultPassed, "")
			return assessment
		}
		return m.doubtOneShot(&want, assessment)
	}
	*m.Status.Watch, assessment = assess.Update(*m.Status.Watch, m.Live, &want, m.mayFinish(&want), m.Now)
	if assessment.Passed() && m.Status.Watch.Steady.Since != 0 && m.Live.Tasks.Any(m.Live.Serves) {
		m.noteStayedUp(&want)
	}
	stopped := m.Live.UpdateLostNode() || assess.Stalled(*m.Status.Watch, m.Live, m.Now)
	if assessment.Pending() && (stopped || (m.Is(PuttingBack) && m.Live.UpdatePausedByChance())) {
		m.resumeUpdate()
	}
	return assessment
}

// resumeUpdate makes Swarm start its update afresh. The write leaves the spec's
// meaning as it is, so an abort has nothing to fence, and it is not committed first.
func (m *machine) resumeUpdate() { m.write(m.Live, spec.Nudged(m.Live.Spec), op.ForResuming) }

// startWatching follows the committed write.
func (m *machine) startWatching() {
	m.Status.Watch = new(assess.NewWatch(m.Live, m.committedSpec(), m.Now))
}

// limitFailures has a new service that takes over fail with its first task, as an update does, since its giver
// is down meanwhile. It gets a few tries if it may only be waiting for another new service.
func (m *machine) limitFailures() {
	if !m.TakesOver() {
		return
	}
	m.Status.Watch.MaxFailures = 1
	for name, status := range m.Statuses {
		isNew := status.Change != nil && status.Change.Kind == v1alpha1.ChangeCreate
		if name != m.Name && isNew && status.Change.Wave == m.Status.Change.Wave && StateOf(*status) != Done {
			m.Status.Watch.MaxFailures = observed.MaxTries * max(spec.Replicas(m.Want().Spec), 1)
		}
	}
}

// watchPuttingBack waits for the old version's tasks, and not for the update to succeed:
// Swarm may have paused it or rolled it back, and there is nowhere further to go.
func (m *machine) watchPuttingBack() {
	m.startWatching()
	m.Status.Watch.Replaces = false
	if m.Live != nil && !m.Live.Health().Full() {
		m.Status.Watch.NewTasks = true
	}
}

// watchUnwritten follows the tasks of a service that needs no write.
func (m *machine) watchUnwritten() { m.Status.Watch = new(assess.NewWatch(m.Live, m.Live.Spec, m.Now)) }

// watchEarlierWrite follows a write of an earlier rollout, with a new deadline.
func (m *machine) watchEarlierWrite() {
	if m.Status.Watch == nil {
		m.Status.Watch = &v1alpha1.Watch{NewTasks: m.Kind() != v1alpha1.ChangeRun}
	}
	m.restartDeadline()
}

// watchForgottenWrite follows a write whose Watch was lost with the Status.
func (m *machine) watchForgottenWrite(replaces bool) {
	revision := store.RevisionIndex(m.Status.From)
	manifest, _ := m.Swarm.Revision(revision)
	began := revision
	for _, action := range manifest.Actions() {
		if action.Verb == v1alpha1.VerbRetry {
			began = action.Index
		}
	}
	notOfTheWrite := func(t observed.Task) bool {
		return t.Exited() && (t.Version.Index < began || t.CreatedAt.Before(manifest.CreatedAt))
	}
	m.Status.Watch = &v1alpha1.Watch{
		NewTasks: true, Replaces: replaces, Progress: m.Now, Ended: m.Live.Tasks.Where(notOfTheWrite).IDs(),
	}
}

func (m *machine) restartDeadline() {
	if m.Status.Watch != nil {
		m.Status.Watch.Progress = m.Now
	}
}

func (m *machine) stopWatching() { m.Status.Watch = nil }
