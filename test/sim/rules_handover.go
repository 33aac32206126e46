package sim

// This file has the rules for a volume or a port that changes hands, and for the stops that this takes.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
)

// checkTakeover is for a stable task that starts.
func (j *judge) checkTakeover(t *task) {
	for _, other := range j.tasksWhere(func(o *task) bool { return o.isStable() && j.story.exclude(o.release, t.release) }) {
		excuse := cmp.Or(
			j.excuses.at(sinceStart(t.CreatedAt), t.release.service, LateCreate, LostCommit),
			j.excuses.at(sinceStart(t.CreatedAt), other.release.service, LateCreate, LostCommit),
			j.excuses.current(other.release.service, LateCreate))
		j.require(EarlyTakeover, !other.active(), excuse, "%s started while %s runs", t.release, other.release)
	}
}

// checkStop wants a stop to be for a slow database's update, or for a release that some revision wants and that excludes r.
func (j *judge) checkStop(w serviceWrite, r release) {
	wanted := func(revision *revision) bool {
		return revision != nil && slices.ContainsFunc(revision.releases, func(other release) bool {
			return j.story.exclude(r, other)
		})
	}
	inFlight := j.inFlight()
	goesBack := inFlight != nil && inFlight.failing() && slices.ContainsFunc(j.earlierReleases(), func(other release) bool {
		return j.story.exclude(r, other)
	})
	ownUpdate := j.story.slow && isDatabase(r.service) && (inFlight != nil || j.restartsAskedFor(r.service, w.sentAt) > 0)
	j.require(NeedlessStop, wanted(inFlight) || goesBack || ownUpdate, cmp.Or(w.unfenced, w.mends),
		"%s stops %s, which is in the way of nothing", w, r)
}

func (j *judge) earlierReleases() (releases []release) {
	for r := range j.earlier {
		releases = append(releases, r)
	}
	return releases
}

// inTheWayOf returns the live services, not stopped, that exclude a release.
func (j *judge) inTheWayOf(r release) []swarm.Service {
	return slices.DeleteFunc(j.stableServices(), func(live swarm.Service) bool {
		return isHalted(&live.Spec) || !j.story.exclude(r, j.story.releaseOf(&live.Spec.TaskTemplate))
	})
}

// lacksPrune reports whether a revision has rightly failed because its giver has left the manifest.
func (j *judge) lacksPrune(r *revision) bool {
	blamed, _ := r.release(r.blamed())
	return !j.story.prune && !r.rollback && strings.Contains(r.cause, "--prune") &&
		slices.ContainsFunc(j.inTheWayOf(blamed), func(live swarm.Service) bool {
			return !r.hasService(j.serviceOf(live.Spec.Name))
		})
}

// keepsData reports whether a database is rightly left stopped or absent, because a later revision's
// has come up on its volume with another image.
func (j *judge) keepsData(inForce *revision, want release) bool {
	return isDatabase(want.service) && slices.ContainsFunc(j.inTheWayOf(want), func(live swarm.Service) bool {
		taker := j.story.releaseOf(&live.Spec.TaskTemplate)
		anotherImage := taker.number != want.number || taker.number != j.latest[want.service].number
		return anotherImage && j.story.flawOf(taker) == sound &&
			j.newestWhere(func(r *revision) bool { return r.index > inForce.index && r.has(taker) }) != nil
	})
}

// excuseOfRivals returns an excuse that covers a service which is in the way of a release, or the release that it runs.
func (j *judge) excuseOfRivals(r release, accepted ...Excuse) (excuse Excuse) {
	for _, live := range j.inTheWayOf(r) {
		rival := j.story.releaseOf(&live.Spec.TaskTemplate)
		excuse = cmp.Or(excuse, j.excuses.current(rival.service, accepted...), j.excuses.current(rival.String(), accepted...))
	}
	return excuse
}
