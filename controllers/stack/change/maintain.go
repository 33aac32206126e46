package change

import (
	"cmp"
	"fmt"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Maintain looks after a person's count of replicas and, for a service that no rollout is changing, its
// last run, its health, drift, its hash labels and its registry login. It makes at most one write.
var Maintain = Event{"Maintain", func(m *machine) {
	base := m.Baseline()
	if base == nil || m.Status.Write != nil || m.Status.Removal != nil {
		return
	}
	if busy := m.maintainScale(); busy {
		return
	}
	base = m.Baseline() // The scale may have ended.
	m.watchForServer(base)
	oneShot := m.isOneShot(base)
	if oneShot {
		m.followRun()
	}
	if parked := m.parkFailedJob(); parked || m.inRollout() {
		return
	}
	if m.Stopped() && !oneShot {
		m.maintainStopped()
		return
	}
	if m.Governing() == nil {
		m.forgetDrift()
		m.setUnhealthy(nil)
		return
	}
	m.checkHealth(oneShot)
	if m.Status.Restart != nil {
		return
	}
	if drifted := m.checkDrift(oneShot); drifted || m.Live == nil || !m.mayWrite() {
		return
	}
	stalled, requeueAfter := assess.StalledUnwatched(m.Live)
	m.requeue(requeueAfter)
	switch {
	case m.cronOutstanding():
		m.reschedule(m.Stable)
	case m.NeedsHashLabels():
		m.write(m.Live, spec.Stamp(m.Live.Spec, base), op.ForAdoption)
	case !oneShot && m.needsResuming(stalled):
		m.resumeUpdate()
	case m.needsCredential(oneShot):
		m.write(m.Live, m.Live.Spec, op.ForCredentials)
	}
}}

// observeOutcome takes in the writes that leave no trace on a service.
func (m *machine) observeOutcome() {
	outcome, found := m.outcome()
	if !found || outcome.Purpose == op.ForTrial || (outcome.Error != "" && !outcome.Refused) {
		return
	}
	m.setCredential(cmp.Or(outcome.Credential, m.Status.Credential))
	if outcome.Purpose == op.ForDrift {
		m.countCorrection()
	}
	if outcome.Refused && outcome.Purpose != op.ForRollout {
		m.warn(fmt.Sprintf("%s: the engine refused a write for %s: %s", m.Name, outcome.Purpose, outcome.Error))
	}
}

func (m *machine) checkHealth(oneShot bool) {
	switch {
	case oneShot:
		m.setUnhealthy(nil)
	case m.Live == nil:
		m.setUnhealthy(&v1alpha1.Unhealthy{Message: "the service does not exist"})
	default:
		unhealthy, requeueAfter := assess.Recovery(m.Status.Unhealthy, m.Live, m.Now)
		if advice := m.adviceOnExit(); advice != "" {
			unhealthy, requeueAfter = &v1alpha1.Unhealthy{Message: advice}, 0
		}
		m.setUnhealthy(unhealthy)
		m.requeue(requeueAfter)
	}
}

func (m *machine) setUnhealthy(unhealthy *v1alpha1.Unhealthy) { m.Status.Unhealthy = unhealthy }

func (m *machine) setCredential(fingerprint string) { m.Status.Credential = fingerprint }

// NeedsHashLabels reports whether an adopted service lacks its hash labels, and
// can be given them now. Any write reruns a job, and hurries or resumes an update.
func (in Input) NeedsHashLabels() bool {
	if in.Live == nil || in.Stopped() || in.liveHash() != "" || in.Baseline() == nil || in.Governing() == nil {
		return false
	}
	free := !in.inRollout() && in.Status.Removal == nil && in.mayWrite() && !in.refused(in.Live)
	harmless := !in.isOneShot(in.Baseline()) && !spec.IsJob(in.Live.Spec) && !in.Live.Updating()
	return free && harmless && len(spec.Drifted(in.Live.Spec, in.driftReference())) == 0
}

// needsResuming reports whether an update of ours that no rollout watches, such
// as a correction of drift, has stopped short through no fault of its spec.
func (in Input) needsResuming(stalled bool) bool {
	// A spec that is not in force may be the very cause of the pause.
	byChance := in.Status.From == in.Stable && (stalled || in.Live.UpdatePausedByChance())
	return in.liveHash() != "" && (in.Live.UpdateLostNode() || in.Live.UpdateLeftOldTasks() || byChance) &&
		!in.refused(in.Live)
}

// needsCredential reports whether the service has another registry login than the newest, and can safely be given it.
func (in Input) needsCredential(oneShot bool) bool {
	live, current := in.Live.Spec, in.credentialFor(in.Live.Spec)
	idle := !spec.IsGlobal(live) && spec.Replicas(live) == 0
	return current != "" && current != in.Status.Credential && !spec.IsJob(live) && (!oneShot || idle) &&
		!in.Live.Updating()
}
