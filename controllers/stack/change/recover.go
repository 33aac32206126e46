package change

import (
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// These events rebuild a status after someone has removed the Status config or a Record.

// DropLostRecords forgets whatever refers to a record that is lost.
var DropLostRecords = Event{"DropLostRecords", func(m *machine) {
	if m.specIn(m.Status.Back) == nil {
		m.forgetWayBack()
	}
	if write := m.Status.Write; write != nil && !write.Stop && m.specIn(write.Record) == nil {
		if m.Live != nil && !write.ByContent && m.liveHash() == write.SpecHash {
			m.setBaseline("") // It has landed, so the old baseline would make drift of it.
		}
		m.dropWrite()
		m.stopWatching()
	}
	if m.Baseline() == nil {
		m.setBaseline("")
	}
}}

// Recover restores what a lost Status must have said of a live service that runs the spec of
// the record from, which is empty if none matches. rollingOut says that a rollout was in flight.
func Recover(from v1alpha1.RecordKey, rollingOut bool) Event {
	return Event{"Recover", func(m *machine) {
		m.setBaseline(from)
		m.setCredential(m.credentialFor(m.Live.Spec))
		want := m.Want()
		if m.Rollout != NoRollout && want != nil && traffic.Wanted(want.Rollout) {
			m.noteInProxy() // It may have had a canary there until just now.
		}
		base, stable := m.Baseline(), m.specIn(m.Stable)
		ahead := store.RevisionIndex(from) > store.RevisionIndex(m.Stable)
		switch {
		case from == "" || base.Cron():
		case assess.IsOneShot(base, m.Live, false):
			if ahead || m.ourRunHasNotPassed() {
				m.setRun(v1alpha1.ResultPending, "")
			}
			if !ahead && stable != nil && from != m.Stable {
				m.setSkipped(stable.SpecHash)
			}
		case ahead && rollingOut:
			updated := m.wasUpdatedSince(store.RevisionIndex(from))
			if !m.Stopped() {
				m.watchForgottenWrite(stable != nil || updated)
			}
			if updated {
				m.oweBakeOf(m.Recorded(from))
			}
			if stable != nil {
				m.keepWayBack(m.Stable)
			}
		case rollingOut && m.hasSwitchedCanary() && m.Live.Updating():
			m.watchUnwritten() // It is returning to the version in force, and green must keep the routes until then.
		}
	}}
}

// wasUpdatedSince needs no revision in force to show that a service is not new, as an adopted one has none.
// Any later write, such as a scaling, replaces the previous spec, and then only the tasks show the update.
func (in Input) wasUpdatedSince(index uint64) bool {
	previous := in.Live.PreviousSpec
	replaced := func(t observed.Task) bool { return !in.Live.RunsCurrentSpec(t) && t.Version.Index > index }
	return in.Live.Version.Index > index && previous != nil &&
		(spec.Restarts(*previous, in.Live.Spec) || in.Live.Tasks.Any(replaced))
}

// RecoverRun is for a service of ours that no record matched, or that a late create made, once its live spec is its
// baseline. A rollout must wait for a run that we started.
var RecoverRun = Event{"RecoverRun", func(m *machine) {
	base := m.Baseline()
	if base != nil && !base.Cron() && assess.IsOneShot(base, m.Live, false) && m.ourRunHasNotPassed() {
		m.setRun(v1alpha1.ResultPending, "")
	}
}}

// ourRunHasNotPassed goes by our labels, which a one-shot has only if we have run it.
func (in Input) ourRunHasNotPassed() bool {
	return in.liveHash() != "" && (in.Live.Run().Failed() || in.Live.RunUnderWay())
}

// RecoverRemoved restores what a lost Status must have said of a service that the revision in force has, and that
// someone has removed. That is drift, and a one-shot among such services must not run again.
var RecoverRemoved = Event{"RecoverRemoved", func(m *machine) {
	stable := m.specIn(m.Stable)
	if stable.DeclaredOneShot() && m.Records[m.Stable].Stack.Rollback {
		m.setSkipped(stable.SpecHash)
	} else {
		m.setBaseline(m.Stable)
	}
}}

// AwaitCreatedAgain has a new rollout wait for a service that drift correction has created again, if it is not up yet.
var AwaitCreatedAgain = Event{"AwaitCreatedAgain", func(m *machine) {
	comingUp := m.Live != nil && !m.Stopped() && !m.Live.Health().Full()
	if store.CreatedAgain(m.Status) && m.Status.Watch == nil && comingUp && !m.Held {
		m.watchForgottenWrite(false)
	}
}}

// MoveRecord follows a record to its new key.
func MoveRecord(from, to v1alpha1.RecordKey) Event {
	return Event{"MoveRecord", func(m *machine) {
		keys := []*v1alpha1.RecordKey{&m.Status.From, &m.Status.Back}
		if m.Status.Write != nil {
			keys = append(keys, &m.Status.Write.Record)
		}
		for _, key := range keys {
			if *key == from {
				*key = to
			}
		}
	}}
}

// RecoverSharedCanary assumes that a canary which takes traffic has only just left the proxy, if it is not in it.
var RecoverSharedCanary = Event{"RecoverSharedCanary", (*machine).noteInProxy}

// RecoverFailedCanary keeps the canary of a revision that had failed when the Status was lost.
func RecoverFailedCanary(trialID string) Event {
	return Event{"RecoverFailedCanary", func(m *machine) {
		m.setChange(&v1alpha1.Change{
			Kind: v1alpha1.ChangeUpdate, Strategy: v1alpha1.StrategyCanary, Stage: v1alpha1.StageFailed,
			Trial: &v1alpha1.Trial{ID: trialID},
		})
	}}
}
