package change

import (
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Reschedule writes the target's spec to a cron service, if it is between two runs. It holds no rollout up.
var Reschedule = Event{"Reschedule", func(m *machine) { m.reschedule(m.Target) }}

func (m *machine) setRun(state v1alpha1.Result, message string) {
	m.Status.Run = &v1alpha1.Run{State: state, Message: text.Line(message)}
}

func (m *machine) forgetRun() { m.Status.Run = nil }

// RunFailed reports whether the last run that we started has failed.
func (in Input) RunFailed() bool {
	return in.Status.Run != nil && in.Status.Run.State == v1alpha1.ResultFailed
}

func (in Input) runPassed() bool {
	return in.Status.Run != nil && in.Status.Run.State == v1alpha1.ResultPassed
}

// followRun remembers how a one-shot ended, before Swarm forgets its tasks.
func (m *machine) followRun() {
	if m.Baseline().Cron() {
		m.forgetRun()
		return
	}
	if m.Live == nil || m.Started() || m.runPassed() {
		return
	}
	switch run := m.Live.Run(); {
	case m.Status.Run == nil:
		// Only a run that we started can fail a revision, but a finished one must not be started again.
		if run.Finished() {
			m.setRun(v1alpha1.ResultPassed, "")
		}
	case run.Passed():
		m.setRun(v1alpha1.ResultPassed, "")
	case m.RunFailed():
	case run.Failed():
		m.setRun(v1alpha1.ResultFailed, run.Failure)
	default:
		m.requeue(3 * assess.SlowPoll)
	}
}

// parkFailedJob stops a job whose run has failed, and reports whether it wrote. Swarm
// would otherwise run it again at each leader change, or even in a loop.
func (m *machine) parkFailedJob() bool {
	if !m.RunFailed() || m.Live == nil || m.Started() || !m.mayWrite() || m.refused(m.Live) {
		return false
	}
	parked, needed := spec.Park(m.Live.Spec)
	if !needed {
		return false
	}
	m.requeue(assess.SlowPoll)
	if m.Live.OnFirstTry() {
		return false // Parking would stop a task that may yet succeed.
	}
	return m.write(m.Live, parked, op.ForParking) == ""
}

// cronOutstanding reports whether the revision in force changed a cron service that was busy at the time.
func (in Input) cronOutstanding() bool {
	want := in.specIn(in.Stable)
	return in.Rollout == NoRollout && want != nil && want.Cron() && in.Status.Skipped == "" &&
		store.RevisionIndex(in.Status.From) < store.RevisionIndex(in.Stable)
}

func (m *machine) reschedule(key v1alpha1.RecordKey) {
	if m.Status.Write != nil || m.Held || m.correctionWait() > 0 {
		return
	}
	m.requeue(assess.SlowPoll)
	if m.Live != nil && m.Live.RunUnderWay() {
		m.warn(m.Name + ": its new spec is written when the run under way has ended")
	} else if obstacle := m.commit(key); obstacle.Reason != "" {
		m.warn(m.Name + ": " + obstacle.Reason)
	}
}

// oneShotWarnings say how a one-shot is not as the manifest has it.
func (in Input) oneShotWarnings() []string {
	var warnings []string
	if in.Status.Skipped != "" {
		warnings = append(warnings, in.Name+": a one-shot is never written by a rollback, so it keeps its later spec")
	}
	if in.RunFailed() && !in.Is(Failed, Waiting) && !in.Started() {
		warnings = append(warnings, in.Name+": its last run failed: "+in.Status.Run.Message)
	}
	switch {
	case in.Live == nil || !spec.IsJob(in.Live.Spec) || spec.Parked(in.Live.Spec) || in.inRollout():
	case (!in.RunFailed() || !in.mayWrite()) && in.Live.Run().Failed():
		warnings = append(warnings, in.Name+": Swarm itself runs a failed job again, at each leader change at least, "+
			"and this one is not ours to stop")
	case spec.IsGlobal(in.Live.Spec) && !in.RunFailed():
		warnings = append(warnings, in.Name+": Swarm itself runs a global job on each node that joins, "+
			"and may run it again on one that returns")
	}
	return warnings
}

// aWriteWouldRun reports whether the service is a one-shot by its spec s, or is in a job mode whatever that says.
func (in Input) aWriteWouldRun(s *spec.Service) bool {
	return in.isOneShot(s) || (in.Live != nil && spec.IsJob(in.Live.Spec))
}
