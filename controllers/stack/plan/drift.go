package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

const (
	// After freeCorrections that each come within driftMemory of the last,
	// some other tool is taken to be undoing them, and each waits twice as long.
	freeCorrections = 3
	firstBackoff    = 30 * time.Second
	driftMemory     = 10 * time.Minute

	// fieldRemoved stands for every field of a service that someone removed.
	fieldRemoved = "(the service was removed)"
)

// owner is what drift is measured against: the spec that we last wrote, with
// the fields that the newest manifest leaves to others.
func (p *planner) owner(s service) *spec.Service {
	base := p.base(s)
	if want := p.governing(s).Service(s.name); want != nil && p.status.Rollout != nil && s.Change == nil && s.Skipped == "" &&
		p.status.Rollout.Failure == "" && p.status.Rollout.Digest != "" {
		return want
	}
	return base
}

// checkDrift reports whether s has drifted, and corrects it where that is safe.
func (p *planner) checkDrift(s service, oneShot bool) bool {
	owner := p.owner(s)
	fields := []string{fieldRemoved}
	if s.live != nil {
		fields = spec.Fields(spec.Drifted(s.live.Spec, owner))
	}
	if len(fields) == 0 {
		p.rememberCorrections(s)
		return false
	}
	s.Drift = cmp.Or(s.Drift, &v1alpha1.Drift{})
	if !slices.Equal(s.Drift.Fields, fields) && !p.status.Holds(s.name) {
		p.notify(v1alpha1.EventDrift, s.name+" has drifted: "+text.List(fields))
	}
	s.Drift.Fields = fields

	why := p.whyNotCorrected(s, owner, oneShot)
	if why == "" {
		why = p.correct(s, owner)
	}
	if why != "" {
		p.warn(fmt.Sprintf("%s has drifted in %s, and is left so: %s", s.name, text.List(fields), why))
	}
	return true
}

func (p *planner) whyNotCorrected(s service, owner *spec.Service, oneShot bool) string {
	switch wait := p.backoff(s.Drift); {
	case p.status.Holds(s.name):
		return "a person holds it"
	case !p.mayWrite(s):
		return "the stack has no manifest in force"
	case p.governing(s).Drift == v1alpha1.DriftReport:
		return "spec.drift is Report"
	case oneShot, s.live != nil && spec.IsJob(s.live.Spec):
		return "a write could run it"
	case s.live == nil && p.record(p.status.Stable).Service(s.name) == nil:
		return "it is not in the revision in force"
	case s.live != nil && spec.ModeChanges(s.live.Spec, owner.Spec):
		return "Swarm cannot change its mode; remove the service to have it created again"
	case s.live != nil && owner.Unresolved != "" && s.live.Spec.Labels[v1alpha1.LabelSpecHash] != owner.SpecHash &&
		slices.Contains(s.Drift.Fields, "image"):
		return "its digest is not known"
	case wait > 0:
		p.again(wait)
		return fmt.Sprintf("it has been corrected %d times in a row, so the next correction waits; "+
			"if another tool owns these fields, list them in x-stackop.ignore", s.Drift.Corrections)
	default:
		return ""
	}
}

// correct returns what keeps it from writing, if anything does.
func (p *planner) correct(s service, owner *spec.Service) (obstacle string) {
	p.again(rollout.Patiently)
	if s.live == nil {
		if obstacle, _ = p.commit(s, s.From); obstacle == "" {
			p.countCorrection(s)
		}
		return obstacle
	}
	if missing, _ := p.provide(p.record(s.From), s.name); missing != "" {
		return missing
	}
	next := rollout.Back(s.live, owner, owner)
	if rollout.Overtakes(s.live, next) {
		return "its old task has yet to exit"
	}
	return p.write(s.live, next, ForDrift)
}

func (p *planner) countCorrection(s service) {
	s.Drift = cmp.Or(s.Drift, &v1alpha1.Drift{})
	if len(s.Drift.Fields) > 0 {
		s.Drift.Corrected = s.Drift.Fields
	}
	s.Drift.Corrections++
	s.Drift.Last = p.now
}

// backoff is how long the next correction must still wait.
func (p *planner) backoff(d *v1alpha1.Drift) time.Duration {
	if d.Corrections < freeCorrections {
		return 0
	}
	const mostDoublings = 5
	return min(firstBackoff<<min(d.Corrections-freeCorrections, mostDoublings), driftMemory) - p.now.Sub(d.Last)
}

// rememberCorrections keeps a correction in the status for a while, so that people see it.
func (p *planner) rememberCorrections(s service) {
	if s.Drift == nil {
		return
	}
	left := driftMemory - p.now.Sub(s.Drift.Last)
	if s.Drift.Corrections == 0 || left <= 0 {
		s.Drift = nil
		return
	}
	s.Drift.Fields = nil
	p.again(left)
	if len(s.Drift.Corrected) > 0 {
		p.warn(s.name + " had drifted in " + text.List(s.Drift.Corrected) + ", and was corrected")
	}
}
