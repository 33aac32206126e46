package snapshot

import (
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// StatusMayBeCopied reports whether nothing ties the Status to this swarm: no controller has updated it, and none
// of the manifests that it lists is here. If it is ours after all, rebuilding it costs one write.
func (s *Stack) StatusMayBeCopied() bool {
	state := s.State()
	return state != nil && store.NeverUpdated(s.Status.Config) &&
		!slices.ContainsFunc(state.Revisions, func(r v1alpha1.RevisionStatus) bool {
			_, found := s.RevisionWithID(r.ID)
			return found
		})
}

// SetAsideCopiedRecords moves to CopiedRecords those that were not made for the revision that their key names.
func (s *Stack) SetAsideCopiedRecords() {
	for _, key := range slices.Sorted(maps.Keys(s.Records)) {
		if record := s.Records[key]; s.isCopied(record) {
			s.CopiedRecords = append(s.CopiedRecords, record)
			delete(s.Records, key)
		}
	}
}

func (s *Stack) isCopied(record store.Record) bool {
	index := store.RevisionIndex(record.Key)
	manifest, found := s.Revision(index)
	switch {
	case found && record.Manifest != "":
		return record.Manifest != manifest.ID
	case found:
		// The first release did not say which manifest a Record is for.
		return !s.refersTo(record.Key)
	default:
		// No revision of this swarm is newer than its own Record, but one could still come to have this index.
		return index > record.Index && !s.refersTo(record.Key)
	}
}

// refersTo reports whether the status or a manifest's labels name a Record.
func (s *Stack) refersTo(key v1alpha1.RecordKey) bool {
	if slices.ContainsFunc(s.Revisions, func(r store.Revision) bool { return r.Status().Record == key }) {
		return true
	}
	state := s.State()
	if state == nil {
		return false
	}
	for _, service := range state.Services {
		if service != nil && (service.From == key || service.Back == key) {
			return true
		}
	}
	return state.Stable == key ||
		slices.ContainsFunc(state.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Record == key })
}
