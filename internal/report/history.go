package report

import (
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Revision is one entry in the document of `history`.
type Revision struct {
	Revision int            `json:"revision"`
	Config   string         `json:"config"`
	Created  time.Time      `json:"created,omitzero"`
	Phase    v1alpha1.Phase `json:"phase"`
	Message  string         `json:"message"`
	// Cause is why it failed. It stays after the revision is superseded.
	Cause    string `json:"cause,omitempty"`
	WasReady bool   `json:"wasReady"`
	InForce  bool   `json:"inForce"`
	Rollback bool   `json:"rollback"`
	// ImagesOnly is set for a rollback of only the images. Restores is the revision that a rollback went back to, if
	// that is still kept.
	ImagesOnly bool `json:"imagesOnly,omitempty"`
	Restores   int  `json:"restores,omitempty"`
	// Now is set if it was rolled out with no soak, steps, bake or approval.
	Now bool `json:"now,omitempty"`
	store.Provenance
	// Changes are what it had to do to the services. They are nil where
	// that is no longer known, or where the revision never started.
	Changes []spec.Change `json:"changes,omitzero"`
	// Actions are those carried out while it was the newest valid revision, oldest first.
	Actions []v1alpha1.ActionRecord `json:"actions"`
	// Stale is set if no controller keeps Phase up to date.
	Stale bool `json:"stale,omitempty"`
}

// CanGoStale reports whether its phase needs a controller to stay true.
func (r Revision) CanGoStale() bool { return r.InForce || r.Phase.InFlight() }

// HistoryOf lists a stack's revisions, oldest first.
func HistoryOf(snap *snapshot.Stack, stale bool) []Revision {
	history := []Revision{}
	status := snap.State()
	if status == nil {
		return history
	}
	var inForce *spec.Stack
	// If a revision is missing, so may be the one that was in force after it.
	known, last := true, 0
	for _, revision := range status.Revisions {
		entry := revisionOf(snap, revision)
		known, last, entry.Stale = known && revision.Number == last+1, revision.Number, stale
		specs := snap.Records[revision.Record].Stack
		if specs != nil && specs.Changes != nil {
			entry.Changes = specs.Changes
		} else if specs != nil && known {
			entry.Changes = inferChanges(snap, inForce, specs, entry.Created)
		}
		if revision.WasReady {
			inForce, known = specs, specs != nil
		}
		history = append(history, entry)
	}
	return history
}

func revisionOf(snap *snapshot.Stack, revision v1alpha1.RevisionStatus) Revision {
	status := snap.State()
	entry := Revision{
		Revision: revision.Number, Config: revision.Name,
		Phase: revision.Phase, Message: revision.Message, Cause: revision.Cause,
		WasReady: revision.WasReady, InForce: revision.Number == status.StableRevision, Now: revision.Now,
		Actions: []v1alpha1.ActionRecord{},
	}
	manifest, found := snap.Revision(revision.Index)
	if !found {
		return entry
	}
	entry.Created, entry.Provenance = manifest.CreatedAt, manifest.Provenance()
	entry.Actions = append(entry.Actions, manifest.Actions()...)
	entry.Rollback, entry.ImagesOnly = manifest.Restores() != "", manifest.ImagesOnly()
	restored := store.RevisionByIndex(status, store.RevisionIndex(manifest.Restores()))
	if entry.Rollback && restored != nil {
		entry.Restores = restored.Number
	}
	return entry
}

// inferChanges is for a Record that does not say: one of the first release, or one that was rebuilt.
func inferChanges(snap *snapshot.Stack, before, after *spec.Stack, created time.Time) []spec.Change {
	changes := record.Changes(before, after, func(name string) *spec.Service {
		if service := after.Service(name); after.Rollback && service.DeclaredOneShot() {
			return service
		}
		return before.Service(name)
	})
	for i, change := range changes {
		live := snap.Service(change.Service)
		if change.Kind == spec.ServiceAdded && after.Adopt && live != nil && live.CreatedAt.Before(created) {
			changes[i].Kind = spec.ServiceAdopted
		}
	}
	return changes
}
