package plan

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/garbage"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// No version fences the create of a follow revision, so it can land long after the stack was as its maker saw it.
// One that is out of date is removed with no number, and leaves no trace. Its image is then offered again.

// isOutdatedFollow reports whether a manifest is a follow revision that must not be taken.
// othersWait is set if any other request is still to be answered.
func (s state) isOutdatedFollow(manifest store.Revision, othersWait bool) bool {
	base := manifest.Follows()
	if base == "" {
		return false
	}
	target, marks := s.target(), s.status.Marks
	// With no Status the stack was listed by its label, which a person's new request lacks.
	othersWait = othersWait || s.snap.State() == nil
	overtaken := othersWait || manifest.Index <= max(marks.TargetIndex, marks.ActionIndex)
	// Its base can be the target again, once a revision that came between has been removed.
	overtaken = overtaken || manifest.Spec.Name != store.FollowRevisionName(s.snap.Name, base, marks.Revision)
	if overtaken || target == nil || target.ID != base || s.status.Rollout != nil || len(s.status.Held) > 0 {
		return true
	}
	return target.Phase != v1alpha1.PhaseReady && !s.isFollow(target)
}

func (s state) isFollow(revision *v1alpha1.RevisionStatus) bool {
	manifest, _ := s.snap.RevisionWithID(revision.ID)
	return manifest.Follows() != ""
}

// strayFollows are follow revisions that have outlived their stack. They go before they can give it a Status again.
func strayFollows(in Input) []garbage.Object {
	snap := in.Snapshot
	if snap.Status != nil || len(snap.Records) > 0 {
		return nil
	}
	var objects []garbage.Object
	for _, manifest := range snap.Unnumbered() {
		_, hasBase := snap.RevisionWithID(manifest.Follows())
		ref := op.Config(manifest.Spec.Name)
		if manifest.Follows() != "" && !hasBase && in.Outcomes.Refusal(ref) == "" {
			objects = append(objects, garbage.Object{Ref: ref, ID: manifest.ID})
		}
	}
	return objects
}

// offersFailedRun reports whether a follow revision moves a one-shot whose last run failed. If no node could pull
// its image, it is offered the same one, and must run as at a retry.
func (s state) offersFailedRun(manifest store.Revision) bool {
	for name := range manifest.Offer() {
		if manifest.Follows() != "" && s.service(name).RunFailed() {
			return true
		}
	}
	return false
}

// sparingOneShot keeps a one-shot from running an old image again, only because following gave it a newer
// one that failed or was rolled back. It is left as a rollback leaves it.
func (s state) sparingOneShot(service change.Input, intent change.Intent) change.Intent {
	base, want, stable := service.Baseline(), service.Want(), s.record(s.status.Stable).Service(service.Name)
	if intent.Change == nil || intent.Change.Kind != v1alpha1.ChangeRun || base == nil {
		return intent
	}
	if base.SpecHash != want.SpecHash && s.followsOthersThan(service.Name) {
		return change.Intent{Skipped: true} // A rollback left it, and the note of that has gone.
	}
	if !record.WasFollowed(base) || stable == nil {
		return intent
	}
	otherImage := record.ImageOnLine(base, base) != record.ImageOnLine(want, want)
	if otherImage && base.Reference() == want.Reference() && want.SpecHash == stable.SpecHash {
		return change.Intent{Skipped: true}
	}
	return intent
}

// followsOthersThan reports whether the target is a follow revision that offers a service no image.
func (s state) followsOthersThan(name string) bool {
	manifest, found := s.snap.RevisionWithID(s.target().ID)
	return found && manifest.Follows() != "" && manifest.Offer()[name] == ""
}

// hasUnprovenImage reports whether a person's revision has taken over an image from a follow revision that it
// superseded. A retry then needs a new Record, as that image may be why it failed.
func (s state) hasUnprovenImage(revision *v1alpha1.RevisionStatus) bool {
	own, stable := s.record(revision.Record), s.record(s.status.Stable)
	if own == nil || own.Rollback || s.isFollow(revision) {
		return false
	}
	return slices.ContainsFunc(own.Services, func(service spec.Service) bool {
		proven := stable.Service(service.Name)
		return record.WasFollowed(proven) && proven.Reference() == service.Reference() &&
			record.ImageOnLine(proven, proven) != record.ImageOnLine(&service, &service)
	})
}
