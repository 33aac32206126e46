package follow

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Result is how the wait for a revision ends.
type Result int

// The results.
const (
	Pending Result = iota
	Ready
	Invalid
	Failed
	Superseded
	AwaitingPromotion
	// Removed is a revision whose config went, with no other in its place.
	Removed
)

// Outcome is where a revision stood at the last look.
type Outcome struct {
	Result   Result
	Revision v1alpha1.RevisionStatus
	// State is nil if the stack has no status.
	State *v1alpha1.StackStatus
}

func find(state *v1alpha1.StackStatus, id string) (v1alpha1.RevisionStatus, bool) {
	if state != nil {
		if i := slices.IndexFunc(state.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.ID == id }); i >= 0 {
			return state.Revisions[i], true
		}
	}
	return v1alpha1.RevisionStatus{}, false
}

// removed stands in for a revision whose config is gone. Under a short
// historyLimit, one that was superseded can be collected before we look.
func removed(id string, state *v1alpha1.StackStatus) v1alpha1.RevisionStatus {
	if state != nil && state.Deletion == nil && len(state.Revisions) > 0 && state.Revision == state.Marks.Revision {
		if newest := state.Revisions[len(state.Revisions)-1]; newest.Number == state.Revision && newest.Phase != v1alpha1.PhaseOrphaned {
			return v1alpha1.RevisionStatus{ID: id, Phase: v1alpha1.PhaseSuperseded}
		}
	}
	return v1alpha1.RevisionStatus{ID: id, Phase: v1alpha1.PhaseOrphaned}
}

func judge(revision v1alpha1.RevisionStatus, state *v1alpha1.StackStatus) Outcome {
	outcome := Outcome{Revision: revision, State: state}
	switch revision.Phase {
	case v1alpha1.PhaseReady, v1alpha1.PhaseDegraded:
		if !removing(state) {
			outcome.Result = Ready
		}
	case v1alpha1.PhaseSuperseded:
		outcome.Result = Superseded
		if revision.WasReady {
			outcome.Result = Ready
		}
	case v1alpha1.PhaseInvalid:
		outcome.Result = Invalid
	case v1alpha1.PhaseFailed:
		outcome.Result = Failed
	case v1alpha1.PhaseAwaitingPromotion:
		outcome.Result = AwaitingPromotion
	case v1alpha1.PhaseOrphaned:
		outcome.Result = Removed
	default:
	}
	return outcome
}

// removing reports whether a pruned service still has tasks.
func removing(state *v1alpha1.StackStatus) bool {
	if state == nil {
		return false
	}
	for _, service := range state.Services {
		if service.Removal != nil {
			return true
		}
	}
	return false
}
