package report

import (
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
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
	store.Provenance
	// Changes are from the revision that was then in force. They are nil where
	// that is no longer known, or where the revision never started.
	Changes []ServiceChange `json:"changes,omitzero"`
}

// ServiceChange is what a revision asked of one service. It names fields, and never gives a value but the image.
type ServiceChange struct {
	Service string         `json:"service"`
	Kind    DifferenceKind `json:"kind"`
	Fields  []string       `json:"fields,omitempty"`
	Image   string         `json:"image,omitempty"`
}

// DifferenceKind says how a service differs between two revisions.
type DifferenceKind string

// The kinds of ServiceChange.
const (
	Added   DifferenceKind = "Added"
	Changed DifferenceKind = "Changed"
	Dropped DifferenceKind = "Dropped"
)

// HistoryOf lists a stack's revisions, oldest first.
func HistoryOf(snap *snapshot.Stack) []Revision {
	history := []Revision{}
	status := snap.State()
	if status == nil {
		return history
	}
	var inForce *spec.Stack
	// If the history starts after revision 1, the revision that was in force at its start is not known.
	known := len(status.Revisions) > 0 && status.Revisions[0].Number <= 1
	for _, revision := range status.Revisions {
		entry := Revision{
			Revision: revision.Number, Config: revision.Name,
			Phase: revision.Phase, Message: revision.Message, Cause: revision.Cause,
			WasReady: revision.WasReady, InForce: revision.Number == status.StableRevision,
		}
		if manifest, found := snap.Revision(revision.Index); found {
			entry.Created, entry.Rollback = manifest.CreatedAt, manifest.Restores() != ""
			entry.Provenance = manifest.Provenance()
		}
		record, started := snap.Records[revision.Record]
		if started && known {
			entry.Changes = changesBetween(inForce, record)
		}
		if revision.WasReady {
			inForce, known = record.Stack, started
		}
		history = append(history, entry)
	}
	return history
}

func changesBetween(before *spec.Stack, after store.Record) []ServiceChange {
	changes := []ServiceChange{}
	for i := range after.Stack.Services {
		service := &after.Stack.Services[i]
		old := before.Service(service.Name)
		if old == nil {
			changes = append(changes, ServiceChange{Service: service.Name, Kind: Added, Image: imageOf(service)})
		} else if fields := spec.Fields(spec.Changed(old, service)); len(fields) > 0 {
			change := ServiceChange{Service: service.Name, Kind: Changed, Fields: fields}
			if imageOf(old) != imageOf(service) {
				change.Image = imageOf(service)
			}
			changes = append(changes, change)
		}
	}
	if before != nil {
		for _, old := range before.Services {
			if after.Stack.Service(old.Name) == nil {
				changes = append(changes, ServiceChange{Service: old.Name, Kind: Dropped})
			}
		}
	}
	return changes
}

// imageOf is the manifest's image, or the tag that following has moved the service to.
func imageOf(service *spec.Service) string {
	if service.Floor == "" {
		return service.Reference()
	}
	return tags.Split(service.Spec.TaskTemplate.ContainerSpec.Image).Name()
}
