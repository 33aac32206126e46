package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// takeRequests answers new revisions and actions in Raft order. It stops behind
// a delete, and behind a rollback whose revision does not exist yet.
func (p *planner) takeRequests() {
	p.forgetRemovedRevisions()
	manifests := p.snap.Unnumbered()
	actions := slices.DeleteFunc(slices.Clone(p.snap.Actions), p.isAnswered)
	for p.status.Deletion == nil {
		if waiting := p.advanceRollback(manifests); waiting {
			return
		}
		switch {
		case p.awaitsMoreCopies(manifests, actions):
			return
		case len(manifests) > 0 &&
			(p.deletedSince(manifests[0].Index) || p.isOutdatedFollow(manifests[0], len(manifests)+len(actions) > 1)):
			p.rejected = append(p.rejected, manifests[0].Config)
			manifests = manifests[1:]
		case len(manifests) > 0 && (len(actions) == 0 || manifests[0].Index <= actions[0].Index):
			p.accept(manifests[0])
			manifests = manifests[1:]
		case len(actions) > 0:
			p.answer(actions[0])
			actions = actions[1:]
		default:
			return
		}
	}
}

// deletedSince reports whether a delete newer than index is done. A manifest
// that it missed, or a rollback's that landed late, must not bring the stack back.
func (s state) deletedSince(index uint64) bool {
	return slices.ContainsFunc(s.snap.Actions, func(a store.Action) bool {
		return a.Request.Verb == v1alpha1.VerbDelete && a.Phase() == v1alpha1.PhaseDone && a.Index > index
	})
}

// accept numbers a revision and, if it is valid, makes it the target.
func (p *planner) accept(manifest store.Revision) {
	marks := &p.status.Marks
	marks.Revision++
	marks.FirstIndex = cmp.Or(marks.FirstIndex, manifest.Index)
	revision := v1alpha1.RevisionStatus{
		Number: marks.Revision, ID: manifest.ID, Name: manifest.Spec.Name, Index: manifest.Index,
	}

	switch invalid, shown := p.in.Drafts[manifest.ID].Invalid, manifest.Status(); {
	case shown.Phase == v1alpha1.PhaseInvalid:
		revision.Phase, revision.Message = shown.Phase, shown.Message // Its author has been told that it is ignored.
	case invalid != "":
		revision.Phase, revision.Message = v1alpha1.PhaseInvalid, text.Line(invalid)
	case p.isHistory(manifest):
		revision.Phase, revision.Message = v1alpha1.PhaseSuperseded, partOfAHistory
	case manifest.Index <= marks.TargetIndex:
		revision.Phase, revision.Message = v1alpha1.PhaseSuperseded, "a newer revision came first"
	default:
		p.supersede(fmt.Sprintf("superseded by revision %d", revision.Number))
		p.tell(p.where(func(s change.Input) bool { return store.CreatedAgain(s.Status) }), change.AwaitCreatedAgain)
		revision.Phase, revision.Now = v1alpha1.PhaseProgressing, shown.Now
		marks.TargetIndex, p.status.Revision = manifest.Index, revision.Number
		p.status.Rollout = &v1alpha1.RolloutStatus{
			Revision: revision.Number, Since: p.now, Retry: p.offersFailedRun(manifest),
		}
	}
	p.status.Revisions = append(p.status.Revisions, revision)
}

// supersede ends the rollout in flight, if any, and drops every service's part
// in it or in one that failed. What it has written stays, with the way back.
func (p *planner) supersede(message string) {
	if r := p.status.Rollout; r != nil {
		if revision := p.revision(r.Revision); revision != nil && r.Failure != "" {
			p.markFailed(revision, r.Failure)
		} else if revision != nil {
			revision.Phase, revision.Message = v1alpha1.PhaseSuperseded, message
		}
	}
	p.status.Rollout = nil
	p.tell(p.names(), change.Cancel)
}

// forgetRemovedRevisions aborts a rollout whose manifest is gone, and otherwise only tidies the history.
func (p *planner) forgetRemovedRevisions() {
	exists := func(r v1alpha1.RevisionStatus) bool {
		_, found := p.snap.RevisionWithID(r.ID)
		return found
	}
	inFlight := func(r v1alpha1.RevisionStatus) bool {
		return p.status.Rollout != nil && p.status.Rollout.Revision == r.Number
	}

	if target := p.target(); target != nil && inFlight(*target) && !exists(*target) && len(p.snap.Unnumbered()) == 0 {
		p.abort("its manifest was removed")
	}
	p.status.Revisions = slices.DeleteFunc(p.status.Revisions, func(r v1alpha1.RevisionStatus) bool {
		return !exists(r) && !inFlight(r)
	})
	if p.target() != nil || p.status.Revision == p.status.StableRevision {
		return
	}
	// An older revision never becomes the target again, but the one in force may be all that is left.
	p.status.Revision = p.status.StableRevision
	p.tell(p.names(), change.Cancel)
}
