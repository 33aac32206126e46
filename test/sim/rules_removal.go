package sim

// This file has the rules for what must have stopped before something else is removed or started.

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

func (j *judge) checkServiceRemoval(w serviceWrite, service string) {
	pruning := (j.story.prune || isHalted(&w.before.Spec)) && j.lastReady != nil && !j.lastReady.hasService(service)
	j.require(UnaskedRemoval, j.isDeleting() || pruning, cmp.Or(w.unfenced, w.mends),
		"%s, with no delete and no Ready revision that leaves it out", w)
	// Once the database has had two names, web may depend on the other.
	renamed := j.newestWhere(func(r *revision) bool { return r.hasService(pg) }) != nil
	if service == db && j.story.ordered && !renamed {
		j.requireExited(w.write, func(t *task) bool {
			return t.release.service == web && (t.isStable() || t.isCanary())
		})
	}
}

func (j *judge) checkNetworkRemoval(w *write) {
	isRemoved := func(n swarm.NetworkAttachmentConfig) bool { return n.Target == w.id }
	j.requireExited(w, func(t *task) bool { return slices.ContainsFunc(t.Spec.Networks, isRemoved) })
}

// checkDeleted is for a delete that is done. A newer revision may have started tasks since.
func (j *judge) checkDeleted(w *write, a *action) {
	if !slices.ContainsFunc(j.revisions, func(r *revision) bool { return r.index > a.index && r.phase != "" }) {
		j.requireExited(w, func(*task) bool { return true })
	}
}

// requireExited wants none of some tasks to run at the time of a write.
func (j *judge) requireExited(w *write, which func(*task) bool) {
	for _, t := range j.tasksWhere(which) {
		subject := t.service
		if t.isStable() {
			subject = t.release.service
		}
		excuse := j.excuses.current(subject, LateCreate, NotAdopted)
		if w.kind == engine.TypeService {
			excuse = cmp.Or(excuse, j.unfenced(w)) // The task may have started since its commit was lost.
		}
		j.require(CutShort, !t.active(), excuse, "%s while a task of %s runs", w, t.service)
	}
}

// checkStart keeps two databases apart, whether by an update or by a stack that is created again.
func (j *judge) checkStart(t *task) {
	if t.isStable() {
		j.checkTakeover(t)
	}
	if !t.isStable() || !isDatabase(t.release.service) {
		return
	}
	excuse := j.excuses.at(sinceStart(t.CreatedAt), t.release.service, Rescheduled, LateCreate, LostCommit)
	for _, other := range j.tasksWhere(func(other *task) bool { return other != t && other.service == t.service }) {
		excuse := excuse
		if excuse == Rescheduled {
			other.successor = t
		} else if first := other.successor; first != nil && first.ended() && reflect.DeepEqual(first.Spec, t.Spec) {
			excuse = Rescheduled // Swarm restarts the one that it had rescheduled.
		}
		j.require(Overlap, !other.active(), excuse, "%s started while %s runs", t.release, other.release)
	}
}
