package sim

// This file has the rules for followed images.

import (
	"cmp"
	"context"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// offer is a revision that a followed image has made.
type offer struct {
	*revision
	image release
	// taken is set once a Status lists it. One that is out of date is removed instead.
	taken bool
}

// trial is an image's turn that has ended badly. It counts until the image is Ready, or the stack is deleted.
type trial struct {
	// of is the revision that had the image, and listed is set while the Follow config has it.
	of     *revision
	listed bool
}

// recordWritten learns which image a revision has for each followed service. No manifest says that.
func (j *judge) recordWritten(w *write) {
	if j.story.mode == "" {
		return
	}
	record := must(store.RecordOf(must(j.swarm.Config(context.Background(), w.id))))
	lost := j.pinned[record.Key]
	j.pinned[record.Key] = nil
	for _, service := range record.Stack.Services {
		pinned := j.story.releaseOf(&service.Spec.TaskTemplate)
		j.pinned[record.Key] = append(j.pinned[record.Key], pinned)
		// A Record that is rebuilt with no service to show its digest gets the tag's, and is a way back all the same.
		_, exists := j.swarm.Service(j.fullName(pinned.service))
		shown := exists && j.latest[pinned.service].line() == pinned.line()
		if !shown && j.earlier[pinned.line()] && slices.Contains(lost, pinned.line()) {
			j.earlier[pinned] = true
		}
	}
	for _, r := range j.revisions {
		if r.record == record.Key {
			j.pin(r)
		}
	}
}

// pin takes from a Record only the image in place of a line's own, so the other rules still go by the manifest.
func (j *judge) pin(r *revision) {
	for _, pinned := range j.pinned[r.record] {
		if i := slices.Index(r.file.releases, pinned.line()); i >= 0 && j.story.follows(pinned.service) {
			file := *r.stackFile
			file.releases = slices.Clone(file.releases)
			file.releases[i], r.stackFile = pinned, &file
		}
	}
}

// imageIn returns the zero value if the revision has no such service.
func (j *judge) imageIn(r *revision, service string) release {
	found, _ := r.release(service)
	return j.story.imageOf(found)
}

func (j *judge) offered(w *write, r *revision, config swarm.Config) {
	o := &offer{revision: r}
	for _, reference := range store.RevisionOf(config).Offer() {
		o.image = j.story.parseImage(reference)
	}
	j.offers = append(j.offers, o)
	b := j.build(o.image)
	j.require(Ineligible, b != nil && o.image.number < firstOutOfRange && w.sentAt-b.pushedAt >= atLeast(j.story.minAge),
		noExcuse, "%s offers %s, and minAge is %s", r.name, o.image, j.story.minAge)
}

// takeOffer judges an offer when a Status first lists it.
func (j *judge) takeOffer(reported v1alpha1.RevisionStatus) {
	i := slices.IndexFunc(j.offers, func(o *offer) bool { return o.id == reported.ID && !o.taken })
	if i < 0 {
		return
	}
	o := j.offers[i]
	if reported.Phase.InFlight() || reported.Phase == v1alpha1.PhaseReady {
		j.checkOfferIsInTurn(o)
		j.checkOfferIsNew(o)
	}
	o.taken = true
	j.stored(o.revision)
}

// checkOfferIsInTurn wants an offer to have the manifest that was asked for last, with no delete or hold in its way.
func (j *judge) checkOfferIsInTurn(o *offer) {
	last := j.newestWhere(func(r *revision) bool { return !r.followed && r.index < o.index })
	if last != nil && !last.removed {
		j.require(OverAPerson, last.readyAt != 0 && last.file.equals(o.file), j.excuses.current(last.name, UnseenRequest),
			"%s has %s, and %s has asked for %s", o.name, o.file, last.name, last.file)
		j.require(OverAPerson, !j.deletedSince(last.index), noExcuse, "%s brings the stack back", o.name)
	}
	service := o.image.service
	j.require(OverAPerson, !j.isHeld(service, j.now), j.excuses.current(service, LostHold),
		"%s was taken while a person holds %s", o.name, service)
}

func (j *judge) checkOfferIsNew(o *offer) {
	t := j.trials[o.image]
	lost := j.excuses.current(o.image.String(), LostTrial)
	if t != nil {
		j.require(OfferedAgain, false, lost, "%s offers %s, which %s had", o.name, o.image, t.of.name)
		return
	}
	if len(j.trials) > 0 {
		j.require(OfferedAgain, true, noExcuse, "")
	}
	if before := j.newestWhere(func(r *revision) bool { return r.index < o.index }); before != nil {
		repeats := j.imageIn(before, o.image.service) == o.image && before.failedAt == 0 && !before.removed
		excuse := j.excuses.current(before.name, UnseenRequest)
		if before.gone {
			excuse = cmp.Or(excuse, j.excuses.at(j.statusLostAt, before.name, LostPhase))
		}
		j.require(OfferedTwice, !repeats, excuse, "%s offers %s, which %s has", o.name, o.image, before.name)
	}
}

// noteTrial takes in a revision's new phase. was is what the Status said before.
func (j *judge) noteTrial(r, was *revision) {
	if i := slices.IndexFunc(j.offers, func(o *offer) bool { return o.revision == r }); i >= 0 {
		image := j.offers[i].image
		unpulled := r.blamed() == image.service && j.excuses.current(image.String(), Unpullable) != noExcuse
		if r.cause != "" && was.cause == "" && !unpulled {
			j.addTrial(image, r)
		}
		j.noteLostTrials() // It may have been retried.
	}
	if r.phase != v1alpha1.PhaseReady || was.phase == v1alpha1.PhaseReady {
		return
	}
	for _, service := range []string{web, api} {
		image := j.imageIn(r, service)
		delete(j.trials, image)
		if !r.rollback || j.lastReady == nil || !j.story.follows(service) || !r.hasService(service) {
			continue
		}
		if left := j.imageIn(j.lastReady, service); j.story.isBelow(image, left) {
			j.addTrial(left, j.lastReady)
		}
	}
}

func (j *judge) addTrial(image release, of *revision) {
	j.trials[image] = &trial{of: of}
	j.noteLostTrials()
}

func (j *judge) followStateWritten(w *write) {
	for _, tried := range store.FollowStateOf(configWith(w.labels)).Tried {
		image := j.story.parseImage(tried.Image)
		if t := j.trials[image]; t != nil {
			t.listed = true
			j.excuses.close(image.String(), LostTrial)
		}
	}
}

// checkDirection is for a write that gives a service a release.
func (j *judge) checkDirection(w serviceWrite, next release) {
	had, existed := j.latest[next.service]
	if !j.story.follows(next.service) || !existed || had.newer == 0 {
		return
	}
	down := j.story.isBelow(j.story.imageOf(next), j.story.imageOf(had))
	excuse := cmp.Or(w.unfenced, w.mends, j.excuses.current(next.service, LostImage))
	j.require(MovedDown, !down || j.mayLeave(had), excuse, "%s from %s to %s", w, had, next)
	j.excuses.close(next.service, LostImage)
}

// mayLeave reports whether, since a revision was last Ready, anything has asked a service to leave a followed image.
func (j *judge) mayLeave(had release) bool {
	ready := cmp.Or(j.lastReady, &revision{stackFile: &stackFile{}})
	return j.asked(v1alpha1.VerbDelete, ready.index, func(a *action) bool { return !a.rejected() }) ||
		j.newestWhere(func(r *revision) bool {
			return r.index > ready.index && (r.rollback || !r.file.has(had.line()) || (r.failedAt != 0 && !ready.has(had)))
		}) != nil
}

// checkFollowed wants each followed service of a stack that is free to move to have had its newest image.
func (j *judge) checkFollowed(vs *verdicts) {
	inForce, newest := j.inForce(), j.newest()
	if inForce == nil || inForce.removed || newest.removed || (newest != inForce && !newest.followed) {
		return
	}
	for _, r := range inForce.releases {
		running := j.story.imageOf(r)
		best := running
		for _, b := range j.builds {
			if b.image.service == r.service && b.image.number < firstOutOfRange && j.story.isBelow(best, b.image) {
				best = b.image
			}
		}
		if !j.story.follows(r.service) || best == r.line() {
			continue
		}
		tried := j.anyTask(func(t *task) bool {
			return j.story.imageOf(t.release) == best && t.Status.State != swarm.TaskStateRejected
		})
		vs.require(NotFollowed, best == running || tried || j.trials[best] != nil, noExcuse,
			"%s has %s, and the registry has %s", inForce.name, r, best)
	}
}
