package garbage

import (
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

const (
	// unnamedContentLife is how long content that no record names outlasts a newer revision.
	unnamedContentLife = 24 * time.Hour
	// maxBacklog is how many records that are not needed may wait for a quiet moment.
	maxBacklog = 10
)

// collectBacklog is for a stack whose rollouts follow each other with no pause. It keeps what any task still uses.
func (c *collector) collectBacklog() {
	needed := NeededRecords(c.Snapshot, c.Status)
	var kept []*spec.Stack
	for key, record := range c.Records {
		if needed[key] {
			kept = append(kept, record.Stack)
		}
	}
	if len(c.Records)-len(kept) <= maxBacklog {
		return
	}
	usedByTasks, used := c.usedByTasks(), c.inUse(kept)
	for key, record := range c.Records {
		for ref := range ownedBy([]*spec.Stack{record.Stack}) {
			needed[key] = needed[key] || (usedByTasks[ref] && !used[ref])
		}
	}
	c.collectRecords(needed)
}

// collectRecords removes the records that are not needed, after the objects that only they name.
func (c *collector) collectRecords(needed map[v1alpha1.RecordKey]bool) {
	marks := c.Status.Marks
	var expired []store.Record
	// A record from outside the stack's history may be a copy, whose manifest is about to follow its content.
	var kept, ofAnyRevision, ofOurRevisions []*spec.Stack
	var newestExpired uint64
	for _, key := range slices.Sorted(maps.Keys(c.Records)) {
		switch record, index := c.Records[key], store.RevisionIndex(key); {
		case needed[key]:
			kept = append(kept, record.Stack)
		case record.ID == "":
		case index == 0:
			// What was only ever adopted is the user's to remove: a secret cannot be got back.
			expired = append(expired, record)
		default:
			expired, ofAnyRevision = append(expired, record), append(ofAnyRevision, record.Stack)
			if marks.FirstIndex <= index && index <= marks.TargetIndex {
				ofOurRevisions, newestExpired = append(ofOurRevisions, record.Stack), max(newestExpired, index)
			}
		}
	}

	named, ours := ownedBy(ofAnyRevision), ownedBy(ofOurRevisions)
	for _, object := range c.unused(kept, func(ref op.Ref, object snapshot.Object) bool {
		return named[ref] || (isContent(object) && object.Index < marks.TargetIndex)
	}) {
		live := c.Snapshot.Objects[snapshot.ObjectName{Kind: spec.ObjectKind(object.Type), Name: object.Name}]
		if ours[object.Ref] || !isContent(live) || c.isAbandoned(live, newestExpired) {
			c.discard(object)
		}
	}
	for _, record := range expired {
		c.discardRecord(record)
	}
}

// isAbandoned reports whether content that none of our records names can go. Content is stored before its manifest,
// by hand long before. So it stays until a revision that came after it has left the history, or is a day old.
func (c *collector) isAbandoned(content snapshot.Object, newestExpired uint64) bool {
	if content.Index < newestExpired {
		return true
	}
	target := store.Target(c.Status)
	if target == nil || target.Index < content.Index {
		return false
	}
	left := unnamedContentLife - c.Now.Sub(c.Snapshot.FirstSeen[target.ID])
	if left > 0 {
		c.out.RequeueAfter = assess.Sooner(c.out.RequeueAfter, left)
	}
	return left <= 0
}
