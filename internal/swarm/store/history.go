package store

import "github.com/stackop/stackop/api/v1alpha1"

// RevisionByNumber finds an entry of a status's history. It returns nil if there is none, or status is nil.
func RevisionByNumber(status *v1alpha1.StackStatus, number int) *v1alpha1.RevisionStatus {
	return findRevision(status, func(r *v1alpha1.RevisionStatus) bool { return r.Number == number })
}

// RevisionByID is RevisionByNumber for the ID of the revision's config.
func RevisionByID(status *v1alpha1.StackStatus, id string) *v1alpha1.RevisionStatus {
	return findRevision(status, func(r *v1alpha1.RevisionStatus) bool { return r.ID == id })
}

// RevisionByIndex is RevisionByNumber for the revision's Raft index.
func RevisionByIndex(status *v1alpha1.StackStatus, index uint64) *v1alpha1.RevisionStatus {
	return findRevision(status, func(r *v1alpha1.RevisionStatus) bool { return r.Index == index })
}

// Target is the newest valid revision, or nil.
func Target(status *v1alpha1.StackStatus) *v1alpha1.RevisionStatus {
	return findRevision(status, func(r *v1alpha1.RevisionStatus) bool { return r.Number == status.Revision })
}

func findRevision(status *v1alpha1.StackStatus, matches func(*v1alpha1.RevisionStatus) bool) *v1alpha1.RevisionStatus {
	if status == nil {
		return nil
	}
	for i := range status.Revisions {
		if matches(&status.Revisions[i]) {
			return &status.Revisions[i]
		}
	}
	return nil
}
