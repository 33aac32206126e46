package change

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

const (
	// After freeCorrections that each come within driftMemory of the last,
	// some other tool is taken to be undoing them, and each waits twice as long.
	freeCorrections = 3
	firstBackoff    = 30 * time.Second
	driftMemory     = 10 * time.Minute
)

// Drifted reports whether the service differed from what we wrote when it was last checked.
func (in Input) Drifted() bool { return in.Status.Drift != nil && len(in.Status.Drift.Fields) > 0 }

// driftReference is what drift is measured against: the baseline, or during a rollout that
// does not change the service, the target's spec, which may leave other fields to other tools.
func (in Input) driftReference() *spec.Service {
	if want := in.Want(); want != nil && in.Rollout == RolloutUnderWay && in.Is(Idle) && in.Status.Skipped == "" {
		return want
	}
	return in.Baseline()
}

// checkDrift reports whether the service has drifted, and corrects it where that is safe.
func (m *machine) checkDrift(oneShot bool) bool {
	reference := m.driftReference()
	differences := []spec.Difference{{Field: store.FieldRemoved}}
	if m.Live != nil {
		differences = spec.Drifted(m.Live.Spec, reference)
	}
	fields := spec.Fields(differences)
	if len(fields) == 0 {
		m.rememberCorrections()
		return false
	}
	m.Status.Drift = cmp.Or(m.Status.Drift, &v1alpha1.Drift{})
	if !slices.Equal(m.Status.Drift.Fields, fields) && !m.Held {
		m.out.DriftNotice = m.Name + " has drifted: " + text.List(fields)
	}
	m.Status.Drift.Fields = fields

	why := m.whyNotCorrect(reference, oneShot)
	if why == "" {
		m.Status.Drift.Undone = m.describeUndoing(differences)
		if why = m.correct(reference); why != "" {
			why += m.scaleAdvice(differences)
		}
	}
	if why != "" {
		m.warn(fmt.Sprintf("%s has drifted in %s, and is left so: %s", m.Name, text.List(fields), why))
	}
	return true
}

func (in Input) whyNotCorrect(reference *spec.Service, oneShot bool) string {
	switch {
	case in.Held:
		return "a person holds it"
	case !in.mayWrite():
		return "the stack has no manifest in force"
	case in.Governing().Drift == v1alpha1.DriftReport:
		return "spec.drift is Report"
	case oneShot, in.Live != nil && spec.IsJob(in.Live.Spec):
		return "a write could run it"
	case in.Live == nil && in.specIn(in.Stable) == nil:
		return "it is not in the revision in force"
	case in.Live == nil:
		return ""
	case spec.ModeChanges(in.Live.Spec, reference.Spec):
		return "Swarm cannot change its mode; remove the service to have it created again"
	case reference.Unresolved != "" && !in.liveHashIsKnown() && slices.Contains(in.Status.Drift.Fields, "image"):
		return "its digest is not known"
	default:
		return ""
	}
}

// liveHashIsKnown reports whether some record has the spec that the live labels name. If none does, a
// record was rebuilt without its digest, and the tag may no longer stand for the image that we deployed.
func (in Input) liveHashIsKnown() bool {
	for key := range in.Records {
		if s := in.specIn(key); s != nil && s.SpecHash == in.liveHash() {
			return true
		}
	}
	return false
}

// correct returns what keeps it from writing, if anything does.
func (m *machine) correct(reference *spec.Service) string {
	if wait := m.correctionWait(); wait > 0 {
		m.requeue(wait)
		return fmt.Sprintf("it has been corrected %d times in a row, so the next correction waits; "+
			"if another tool owns these fields, list them in x-stackop.ignore", m.Status.Drift.Corrections)
	}
	m.requeue(assess.SlowPoll)
	if m.Live == nil {
		obstacle := m.commit(m.Status.From)
		if obstacle.Reason == "" {
			m.countCorrection()
		}
		return obstacle.Reason
	}
	if obstacle := m.provide(m.Status.From); obstacle.Reason != "" {
		return obstacle.Reason
	}
	next := strategy.EarlierSpec(m.Live, reference, reference)
	if m.wouldRaiseShare(next) {
		return waitsForProxy
	}
	if m.wouldStopInVain(next) {
		return "no node could take its new task"
	}
	if obstacle := m.obstacleToStarting(m.Status.From); obstacle.Reason != "" {
		if m.Status.Write != nil {
			m.countCorrection() // It is being stopped, and is then started as it should be.
		}
		return obstacle.Reason
	}
	if strategy.WouldOverlap(m.Live, next) {
		return "its old task has yet to exit"
	}
	return m.write(m.Live, next, op.ForDrift)
}

// wouldStopInVain reports whether writing next would stop a task while every node for it is down, drained or paused.
func (in Input) wouldStopInVain(next swarm.ServiceSpec) bool {
	return len(in.Nodes) > 0 && len(in.Nodes.Available(next.TaskTemplate)) == 0 && in.Live.Health().Up > 0 &&
		spec.StopsFirst(next) && strategy.Replaces(in.Live, next)
}

func (m *machine) countCorrection() {
	m.Status.Drift = cmp.Or(m.Status.Drift, &v1alpha1.Drift{})
	if m.Drifted() {
		m.Status.Drift.Corrected, m.Status.Drift.Time = m.Status.Drift.Fields, metav1.NewTime(m.Time).Rfc3339Copy()
	}
	m.Status.Drift.Corrections++
	m.Status.Drift.Last = m.Now
}

// correctionWait is how long the next correction must still wait.
func (in Input) correctionWait() time.Duration {
	d := in.Status.Drift
	if d == nil || d.Corrections < freeCorrections {
		return 0
	}
	const mostDoublings = 5
	return min(firstBackoff<<min(d.Corrections-freeCorrections, mostDoublings), driftMemory) - in.Now.Sub(d.Last)
}

// rememberCorrections keeps a correction in the status for a while, so that people see it.
func (m *machine) rememberCorrections() {
	d := m.Status.Drift
	if d == nil {
		return
	}
	left := driftMemory - m.Now.Sub(d.Last)
	if d.Corrections == 0 || left <= 0 {
		m.forgetDrift()
		return
	}
	m.Status.Drift.Fields = nil
	m.requeue(left)
	if len(d.Corrected) > 0 && d.Undone != "" && !d.Time.IsZero() {
		m.warn(fmt.Sprintf("%s had drifted in %s, and was corrected at %s: %s",
			m.Name, text.List(d.Corrected), text.Time(d.Time.Time), d.Undone))
	}
}

// forgetUndone ends the warning of a correction, which is old news once a person has done something else.
func (m *machine) forgetUndone() {
	if m.Status.Drift != nil {
		m.Status.Drift.Undone, m.Status.Drift.Time = "", metav1.Time{}
	}
}

func (m *machine) forgetDrift() { m.Status.Drift = nil }
