package plan

import (
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/garbage"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/store"
)

// A manifest that is copied in with its labels is an ordinary revision. But a restore brings a stack's whole
// history, in any order, and deploying each manifest as it came would run old migrations.

// copyPause is how long copies wait for more to come.
const copyPause = 10 * time.Second

const partOfAHistory = "it was copied in with other revisions of the stack, and is not deployed; " +
	"to deploy it, apply it or store it without its labels"

// copiesAmong returns the manifests that still have the labels that they were copied with.
func copiesAmong(manifests []store.Revision) []store.Revision {
	return slices.DeleteFunc(slices.Clone(manifests), func(r store.Revision) bool { return !store.IsCopy(r.Config) })
}

func originOf(manifest store.Revision) store.Origin {
	origin, _ := manifest.Origin()
	return origin
}

// awaitsMoreCopies reports whether the requests that are left must wait, as more copies may be on their way.
// A request that is no copy ends the wait.
func (p *planner) awaitsMoreCopies(manifests []store.Revision, actions []store.Action) bool {
	onlyCopies := len(manifests) > 0 && len(copiesAmong(manifests)) == len(manifests) &&
		!slices.ContainsFunc(actions, func(a store.Action) bool { return !store.IsCopy(a.Config) })
	if !onlyCopies {
		return false
	}
	newest := manifests[len(manifests)-1]
	left := copyPause - p.in.Now.Sub(p.snap.FirstSeen[newest.ID])
	nothingToHarm := len(p.snap.LiveNames()) == 0 && originOf(newest).Phase == v1alpha1.PhaseReady
	if left <= 0 || nothingToHarm {
		return false
	}
	p.requeue(left)
	p.warn(newest.Spec.Name + " is a copy of a revision, and is read once no other has come for " + copyPause.String())
	return true
}

// isHistory reports whether a copy came as part of a stack's history, and is not the one to deploy.
func (s state) isHistory(manifest store.Revision) bool {
	if !store.IsCopy(manifest.Config) {
		return false
	}
	if together := copiesAmong(s.snap.Unnumbered()); len(together) > 1 {
		return s.copyToDeploy(together) != manifest.ID
	}
	// It is alone now, but the revision that was in force beside it may have been copied earlier.
	origin := originOf(manifest)
	return slices.ContainsFunc(s.snap.Revisions, func(other store.Revision) bool {
		earlier, copied := other.Origin()
		return copied && other.ID != manifest.ID && (origin.Phase == v1alpha1.PhaseFailed ||
			(origin.Phase == v1alpha1.PhaseSuperseded && earlier.Index > origin.Index))
	})
}

// copyToDeploy returns the ID of the copy that was in force where it came from, or "" for none.
func (s state) copyToDeploy(copies []store.Revision) string {
	var inForce store.Revision
	for _, manifest := range copies {
		if originOf(manifest).Phase == v1alpha1.PhaseReady {
			inForce = manifest
		}
	}
	// A rollback or a later rollout leaves a migration or a database on a newer version than the revision in
	// force. The services that run here may be those very ones.
	origin := originOf(inForce)
	leftBehind := origin.Rollback || slices.ContainsFunc(copies, func(other store.Revision) bool {
		later := originOf(other)
		return later.Index > origin.Index && (later.Phase == v1alpha1.PhaseFailed || later.Phase.InFlight())
	})
	if leftBehind && len(s.snap.LiveNames()) > 0 {
		return ""
	}
	return inForce.ID
}

// copiedRecords have to go before anything else is planned, because one may hold the name that a Record needs.
func copiedRecords(in Input) []garbage.Object {
	var objects []garbage.Object
	for _, record := range in.Snapshot.CopiedRecords {
		if ref := op.Config(store.RecordName(in.Snapshot.Name, record.Key)); in.Outcomes.Refusal(ref) == "" {
			objects = append(objects, garbage.Object{Ref: ref, ID: record.ID})
		}
	}
	return objects
}

// correctIndexes mends a status in which the first release put the index that a copy came with. One from a
// longer Raft log kept every later request from counting.
func (p *planner) correctIndexes() {
	marks := &p.status.Marks
	for i := range p.status.Revisions {
		revision := &p.status.Revisions[i]
		manifest, found := p.snap.RevisionWithID(revision.ID)
		if !found {
			continue
		}
		if marks.TargetIndex == revision.Index {
			marks.TargetIndex = manifest.Index
		}
		if marks.FirstIndex == revision.Index {
			marks.FirstIndex = manifest.Index
		}
		revision.Index = manifest.Index
		if revision.Record != "" && store.RevisionIndex(revision.Record) != manifest.Index {
			p.moveRecord(revision, store.RevisionKey(manifest.Index))
		}
	}

	// What is left came with a config that has gone since. Every request that the Status has seen is older than it.
	written := p.snap.StatusVersion()
	if p.snap.State() == nil || written == 0 {
		return
	}
	if marks.TargetIndex > written {
		marks.TargetIndex = 0
		if target := p.target(); target != nil && target.Index <= written {
			marks.TargetIndex = target.Index
		}
	}
	if marks.FirstIndex > written {
		marks.FirstIndex = 1
	}
	if marks.ActionIndex > written {
		marks.ActionIndex = 0
	}
	if d := p.status.Deletion; d != nil && d.Index > written {
		d.Index = written
	}
}

// moveRecord gives a revision's record a new key, because keys are compared to tell which record is newer.
func (p *planner) moveRecord(revision *v1alpha1.RevisionStatus, to v1alpha1.RecordKey) {
	from := revision.Record
	if stack := p.record(from); stack != nil && p.record(to) == nil {
		p.records[to] = store.Record{Key: to, Stack: stack}
	}
	revision.Record = to
	if p.status.Stable == from {
		p.status.Stable = to
	}
	p.tell(p.names(), change.MoveRecord(from, to))
}
