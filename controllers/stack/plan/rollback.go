package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/store"
)

// isPendingRollback reports whether a verdict is that of a rollback whose revision is yet to
// be made. It has no phase until then.
func isPendingRollback(v v1alpha1.Verdict) bool { return v.Phase == "" }

// acceptRollback picks the revision to restore. advanceRollback then has it copied.
func (s state) acceptRollback(number int) v1alpha1.Verdict {
	if number == 0 {
		for _, r := range s.status.Revisions {
			if r.WasReady && (r.Number < s.status.Revision || s.target() == nil) {
				number = r.Number
			}
		}
	}
	switch source := s.revision(number); {
	case number == 0:
		return rejected("no earlier revision that reached Ready is kept")
	case source == nil:
		return rejected(fmt.Sprintf("there is no revision %d; `stackop history %s` lists those that are kept",
			number, s.snap.Name))
	case !source.WasReady:
		return rejected(fmt.Sprintf("revision %d never reached Ready", number))
	case s.record(source.Record) == nil:
		return rejected(fmt.Sprintf("the Record of revision %d has been removed, so its digests are not known; "+
			"apply its manifest again", number))
	default:
		return v1alpha1.Verdict{Restores: number}
	}
}

// advanceRollback has the revision of an accepted rollback created, and reports
// whether that is still to happen. queued are the manifests yet to be numbered.
func (p *planner) advanceRollback(queued []store.Revision) (waiting bool) {
	i := slices.IndexFunc(p.status.Verdicts, isPendingRollback)
	if i < 0 {
		return false
	}
	// Nothing is answered while it waits, so the mark is still the index of its action.
	verdict, index := &p.status.Verdicts[i], p.status.Marks.ActionIndex
	if made := store.RevisionByIndex(p.status, index); made != nil {
		verdict.Phase = v1alpha1.PhaseDone
		verdict.Message = fmt.Sprintf("revision %d restores revision %d", made.Number, verdict.Restores)
		return false
	}
	if len(queued) > 0 && queued[0].Index <= index {
		return false
	}
	refusal := p.in.Outcomes.Refusal(op.Config(store.RollbackName(p.snap.Name, index)))
	if source := p.revision(verdict.Restores); source != nil && refusal == "" {
		if manifest, found := p.snap.Revision(source.Index); found {
			p.plan.Rollback = new(manifest.Rollback(p.snap.Name, source.Record, index))
			p.requeue(assess.FastPoll)
			return true
		}
	}
	verdict.Phase = v1alpha1.PhaseRejected
	verdict.Message = fmt.Sprintf("revision %d could not be copied: %s",
		verdict.Restores, cmp.Or(refusal, "it has been removed"))
	return false
}
