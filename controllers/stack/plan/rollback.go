package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/store"
)

// isPendingRollback reports whether a verdict is that of a rollback whose revision is yet to
// be made. It has no phase until then.
func isPendingRollback(v v1alpha1.Verdict) bool { return v.Phase == "" }

// acceptRollback picks the revision to restore. advanceRollback then has it copied.
func (s state) acceptRollback(request v1alpha1.ActionSpec) v1alpha1.Verdict {
	number := request.Revision
	if number == 0 {
		for _, r := range s.status.Revisions {
			if r.WasReady && (r.Number < s.status.Revision || s.target() == nil) {
				number = r.Number
			}
		}
	}
	switch source := s.revision(number); {
	case number == 0:
		return rejected("no earlier revision that reached Ready is kept; apply the files that you want instead")
	case source == nil:
		return s.noSuchRevision(number)
	case !source.WasReady:
		return rejected(fmt.Sprintf("revision %d never reached Ready; `stackop history %s` shows those that did",
			number, s.snap.Name))
	case request.ImagesOnly && s.target() == nil:
		return rejected("the newest manifest has been removed, so there is none to put the images into; " +
			"roll back the whole revision")
	case s.record(source.Record) == nil:
		return rejected(fmt.Sprintf("the Record of revision %d has been removed, so its digests are not known; "+
			"apply its manifest again", number))
	default:
		return v1alpha1.Verdict{Restores: number, Now: request.Now, ImagesOnly: request.ImagesOnly}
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
		if verdict.ImagesOnly {
			verdict.Message += "'s images"
		}
		return false
	}
	if len(queued) > 0 && queued[0].Index <= index {
		return false
	}
	refusal := p.in.Outcomes.Refusal(op.Config(store.RollbackName(p.snap.Name, index)))
	if refusal == "" {
		config, err := p.rollbackRevision(*verdict, index)
		if err == nil {
			p.plan.Rollback = &config
			p.requeue(assess.FastPoll)
			return true
		}
		refusal = err.Error()
	}
	verdict.Phase = v1alpha1.PhaseRejected
	verdict.Message = fmt.Sprintf("revision %d could not be copied: %s", verdict.Restores, refusal)
	return false
}

// rollbackRevision is the one that an accepted rollback makes. index is its action's.
func (s state) rollbackRevision(verdict v1alpha1.Verdict, index uint64) (swarm.ConfigSpec, error) {
	source := s.revision(verdict.Restores)
	copied := source
	if verdict.ImagesOnly {
		copied = s.target()
	}
	if source == nil || copied == nil || (verdict.ImagesOnly && s.record(source.Record) == nil) {
		return swarm.ConfigSpec{}, errRemoved
	}
	manifest, found := s.snap.Revision(copied.Index)
	if !found {
		return swarm.ConfigSpec{}, errRemoved
	}
	action, _ := s.snap.Action(verdict.ID)
	return store.Rollback{
		Stack: s.snap.Name, Index: index, Restores: store.Record{Key: source.Record, Stack: s.record(source.Record)},
		Manifest: manifest, Now: verdict.Now, ImagesOnly: verdict.ImagesOnly, By: action.Provenance(),
	}.Config()
}

var errRemoved = errors.New("it has been removed")

// RollbackRevision returns the revision that a rollback would make now, and the number
// of the one that it restores. The error says why the action would be Rejected.
func RollbackRevision(snap *snapshot.Stack, request v1alpha1.ActionSpec) (swarm.ConfigSpec, int, error) {
	s := newPlanner(Input{Snapshot: snap}).state
	verdict := s.acceptRollback(request)
	if !isPendingRollback(verdict) {
		return swarm.ConfigSpec{}, 0, errors.New(verdict.Message)
	}
	config, err := s.rollbackRevision(verdict, 0)
	return config, verdict.Restores, err
}
