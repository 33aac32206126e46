package change

import (
	"cmp"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Cancel ends a service's part in a rollout that another takes the place of.
// What has been written stays, and so does the way back.
var Cancel = Event{"Cancel", func(m *machine) {
	if m.Is(PuttingBack) {
		m.stopWatching()
	}
	m.setChange(nil)
	m.forgetUndone()
}}

// Finish ends a service's part in a rollout that has succeeded.
var Finish = Event{"Finish", func(m *machine) {
	// A cron service that is busy keeps its old baseline, and is written later.
	upToDate := m.Status.Skipped == "" && m.Is(Idle, Done)
	if m.Want() != nil && m.Status.From != "" && upToDate {
		m.setBaseline(m.Target)
	}
	m.setChange(nil)
	m.settleScale()
	m.forgetBake()
	m.forgetWayBack()
	m.stopWatching()
}}

// Abort fails a service whose canary is running, so that the canary is kept for a person to look at.
func Abort(cause string) Event {
	return Event{"Abort", func(m *machine) {
		if m.HasCanary() {
			m.moveTo(v1alpha1.StageFailed)
			m.explain(cause)
		}
	}}
}

func (m *machine) setChange(change *v1alpha1.Change) { m.Status.Change = change.DeepCopy() }

func (m *machine) moveTo(stage v1alpha1.Stage) { m.Status.Change.Stage = stage }

// explain says what the service is waiting for, or why it has ended as it has.
func (m *machine) explain(detail string) { m.Status.Change.Detail = detail }

func (m *machine) setTrial(trial *v1alpha1.Trial) { m.Status.Change.Trial = trial }

func (m *machine) setBlocked(since v1alpha1.Instant) {
	if m.Status.Change != nil {
		m.Status.Change.Blocked = since
	}
}

// fail fails the service, and with it the rollout.
func (m *machine) fail(cause string) {
	m.moveTo(v1alpha1.StageFailed)
	m.explain(cause)
	m.out.Failure = cmp.Or(m.out.Failure, cause)
}

// Kind is empty for a service that has no part in a rollout.
func (in Input) Kind() v1alpha1.ChangeKind {
	if in.Status.Change == nil {
		return ""
	}
	return in.Status.Change.Kind
}

func (in Input) trial() *v1alpha1.Trial {
	if in.Status.Change == nil {
		return nil
	}
	return in.Status.Change.Trial
}
