package client

import (
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// RevisionState is what a revision's phase means to a client that waits for it. Every state but Pending ends the wait.
type RevisionState int

// The states of a revision.
const (
	Pending RevisionState = iota
	// Ready includes a revision that has since been superseded, or whose stack is Degraded.
	Ready
	Invalid
	Failed
	Superseded
	AwaitingPromotion
	// Removed is a revision whose config was removed, with no newer one in its place.
	Removed
)

// RevisionResult is a revision and its stack, as they were last read.
type RevisionResult struct {
	State    RevisionState
	Revision v1alpha1.RevisionStatus
	// Status is nil if the stack has none.
	Status *v1alpha1.StackStatus
}

// removedRevision infers the phase of a revision whose config is gone. With a small historyLimit, the controllers
// can collect a superseded revision between two polls.
func removedRevision(id string, status *v1alpha1.StackStatus) v1alpha1.RevisionStatus {
	target := store.Target(status)
	// Marks.Revision is the highest number given out, so the test for it means that no revision is newer.
	if target != nil && target.Number == status.Marks.Revision && target.Phase != v1alpha1.PhaseOrphaned &&
		status.Deletion == nil {
		return v1alpha1.RevisionStatus{ID: id, Phase: v1alpha1.PhaseSuperseded}
	}
	return v1alpha1.RevisionStatus{ID: id, Phase: v1alpha1.PhaseOrphaned}
}

func stateOf(revision v1alpha1.RevisionStatus, status *v1alpha1.StackStatus) RevisionState {
	switch revision.Phase {
	case v1alpha1.PhaseReady, v1alpha1.PhaseDegraded:
		if isPruning(status) {
			return Pending
		}
		return Ready
	case v1alpha1.PhaseSuperseded:
		if revision.WasReady {
			return Ready
		}
		return Superseded
	case v1alpha1.PhaseInvalid:
		return Invalid
	case v1alpha1.PhaseFailed:
		return Failed
	case v1alpha1.PhaseAwaitingPromotion:
		return AwaitingPromotion
	case v1alpha1.PhaseOrphaned:
		return Removed
	default:
		return Pending
	}
}

// isPruning reports whether a pruned service still has tasks.
func isPruning(status *v1alpha1.StackStatus) bool {
	if status == nil {
		return false
	}
	for _, service := range status.Services {
		if service.Removal != nil {
			return true
		}
	}
	return false
}
