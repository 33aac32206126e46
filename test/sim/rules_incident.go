package sim

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// This file has the rules for scale, restart, --now, rollbacks of only the images, and the record.

// lastScale is the newest scale or reset of a service that is Done, since the stack was last deleted. It may be nil.
func (j *judge) lastScale(service string) *action {
	for _, a := range slices.Backward(j.actions) {
		if a.Verb == v1alpha1.VerbScale && a.covers(service) && a.done() && !j.deletedSince(a.index) {
			return a
		}
	}
	return nil
}

func (j *judge) wasScaled(service string) bool {
	return j.asked(v1alpha1.VerbScale, 0, func(a *action) bool { return a.Service == service && !a.rejected() })
}

// countIn is the replicas that a revision gives a service: 0 for none, and -1 if it lacks the service.
func countIn(r *revision, service string) int {
	switch {
	case r == nil || !r.hasService(service):
		return -1
	case service == web:
		return r.replicas
	default:
		return 0
	}
}

// standingScale is the lastScale, if nothing that has been asked for since could end it.
func (j *judge) standingScale(service string) *action {
	scale := j.lastScale(service)
	if scale == nil || scale.Reset || j.isDeleting() || j.asked(v1alpha1.VerbScale, scale.index, func(a *action) bool {
		return a.covers(service) && !a.rejected()
	}) {
		return nil
	}
	count := countIn(j.newestWhere(func(r *revision) bool { return r.index < scale.index }), service)
	// If that manifest has gone, or its rollout never began, an earlier one's count may be the one that is replaced.
	begun := j.newestWhere(func(r *revision) bool {
		return r.index < scale.index && !r.removed && r.record != "" && (!r.gone || r.goneAt > scale.answered)
	})
	if count != countIn(begun, service) {
		return nil
	}
	changes := func(r *revision) bool { return r.index > scale.index && countIn(r, service) != count }
	if count < 0 || j.newestWhere(changes) != nil {
		return nil
	}
	return scale
}

// mayBeScaledTo reports whether a person has asked for a count, and nothing has surely ended that:
// a later scaling, or a later revision that was Ready with a count which no earlier one had.
func (j *judge) mayBeScaledTo(service string, replicas int) bool {
	since := uint64(0)
	if last := j.lastScale(service); last != nil {
		since = last.index - 1
	}
	return j.asked(v1alpha1.VerbScale, since, func(a *action) bool {
		return a.Service == service && !a.Reset && *a.Replicas == replicas && !a.rejected() && !j.hasEnded(a)
	})
}

func (j *judge) hasEnded(scale *action) bool {
	var inForce uint64
	if r := j.newestWhere(func(r *revision) bool { return r.readyAt != 0 && r.readyAt < scale.asked }); r != nil {
		inForce = r.index
	}
	// With every earlier manifest gone, the count that it replaces is whatever the service ran.
	if j.statusLostAt != 0 && j.newestWhere(func(r *revision) bool {
		return r.index < scale.index && (r.goneAt == 0 || r.goneAt > scale.answered)
	}) == nil {
		return false
	}
	return j.newestWhere(func(later *revision) bool {
		// Until a revision is Ready, what was adopted is in force.
		asAdopted := inForce == 0 && countIn(j.byHand, scale.Service) == countIn(later, scale.Service)
		return later.index > scale.index && later.readyAt > scale.answered && later.hasService(scale.Service) && !asAdopted &&
			j.newestWhere(func(r *revision) bool {
				return inForce <= r.index && r.index < scale.index && countIn(r, scale.Service) == countIn(later, scale.Service)
			}) == nil
	}) != nil
}

// checkCountKept is for any update of a stable service.
func (j *judge) checkCountKept(w serviceWrite, service string) {
	scale := j.standingScale(service)
	if scale == nil || isOneShot(service) || replicasOf(&w.before.Spec) != *scale.Replicas || scale.answered >= w.sentAt {
		return
	}
	j.require(WrongCount, replicasOf(&w.after.Spec) == *scale.Replicas, cmp.Or(w.unfenced, j.excuses.current(service, LostScale)),
		"%s undoes %s", w, scale.name)
}

// scalesForAPerson reports whether a write has a count that a person has asked for, or ends one. With
// such a count in the way, a revision's new count may also be written as no more than its hash.
func (j *judge) scalesForAPerson(w serviceWrite, service string) bool {
	if !j.wasScaled(service) {
		return false
	}
	was, is := replicasOf(&w.before.Spec), replicasOf(&w.after.Spec)
	if was == is {
		r := j.inFlight()
		return service == web && r != nil && j.anyFile(func(o *revision) bool { return o.replicas != r.replicas })
	}
	// A write may have been on its way since before a later scaling.
	asked := j.asked(v1alpha1.VerbScale, 0, func(a *action) bool {
		return a.Service == service && !a.Reset && *a.Replicas == is && !a.rejected()
	})
	return asked || j.anyFile(func(r *revision) bool { return max(countIn(r, service), 1) == is })
}

// anyFile tests the valid revisions, and what was deployed by hand.
func (j *judge) anyFile(test func(*revision) bool) bool {
	return j.newestWhere(test) != nil || (j.byHand != nil && test(j.byHand))
}

// onlyForces reports whether two templates differ in ForceUpdate, and in nothing else.
func onlyForces(before, after swarm.ServiceSpec) bool {
	forced := before.TaskTemplate.ForceUpdate != after.TaskTemplate.ForceUpdate
	after.TaskTemplate.ForceUpdate = before.TaskTemplate.ForceUpdate
	return forced && reflect.DeepEqual(before.TaskTemplate, after.TaskTemplate)
}

// restartsAskedFor counts the restarts of a service that had not ended by some time. A database has to be named.
func (j *judge) restartsAskedFor(service string, since time.Duration) (n int) {
	for _, a := range j.actions {
		named := a.Service == service || (a.Service == "" && !isDatabase(service))
		if a.Verb == v1alpha1.VerbRestart && named && !a.rejected() && (a.open() || a.answered >= since) {
			n++
		}
	}
	return n
}

// checkRestart allows each restart one write to begin it, and one to call it off.
func (j *judge) checkRestart(w serviceWrite, service string, excuse Excuse) {
	from, to := w.before.Spec.TaskTemplate.ForceUpdate, w.after.Spec.TaskTemplate.ForceUpdate
	if to > from {
		j.restarts[service]++
	}
	asked := j.restartsAskedFor(service, w.sentAt) > 0 && j.restarts[service] <= j.restartsAskedFor(service, 0)
	j.require(NeedlessWrite, asked && max(from, to)-min(from, to) == 1, excuse, "%s restarts it, and nobody has asked", w)
}

// checkRestarted is for a restart that has just been reported Done.
func (j *judge) checkRestarted(a *action) {
	old := j.lastTask(func(t *task) bool {
		return t.service == j.fullName(a.Service) && t.active() && t.wanted() && sinceStart(t.CreatedAt) < a.asked &&
			t.NodeID != j.pausedNode // Swarm replaces that one when its node is active again.
	})
	j.require(WrongAnswer, old == nil, noExcuse, "%s is Done, and a task from before it runs on", a.name)
}

// isHurried reports whether a person has asked for --now for the revision's last try.
func (j *judge) isHurried(r *revision) bool {
	hurried := r.now
	for _, a := range j.actions {
		// It is for r if no revision that the controllers have seen, and still have, came between.
		seen := func(other *revision) bool { return other.listedAt != 0 && (a.open() || other.listedAt <= a.answered) }
		between := func(other *revision) bool {
			return r.index < other.index && other.index < a.index && seen(other) && !other.removed
		}
		if a.index < r.index || a.rejected() || !seen(r) || j.newestWhere(between) != nil {
			continue
		}
		if a.Now && a.Verb != v1alpha1.VerbRollback {
			hurried = true
		} else if a.Verb == v1alpha1.VerbRetry && a.done() {
			hurried = false
		}
	}
	return hurried
}

// remixes reports whether a write changes web's config or route and keeps its release. Those go with the
// release, except before and after a rollback of only the images.
func (j *judge) remixes(w serviceWrite) bool {
	before, after := &w.before.Spec, &w.after.Spec
	return len(j.story.mixed) > 0 && (before.Labels[labelRule] != after.Labels[labelRule] ||
		!reflect.DeepEqual(before.TaskTemplate.ContainerSpec.Configs, after.TaskTemplate.ContainerSpec.Configs))
}

// checkRollback wants a rollback's revision to be what its action asked for.
func (j *judge) checkRollback(r *revision, config swarm.Config) {
	i := slices.IndexFunc(j.actions, func(a *action) bool { return a.index == r.index })
	source := store.RevisionIndex(store.RevisionOf(config).Restores())
	restored := j.newestWhere(func(old *revision) bool { return old.index == source })
	if i < 0 || restored == nil {
		return
	}
	a, manifest := j.actions[i], restored
	if a.ImagesOnly {
		manifest = j.newestWhere(func(o *revision) bool {
			return o.index < a.index && o.replicas == r.replicas && len(o.releases) == len(r.releases)
		})
	}
	wrong := slices.ContainsFunc(r.releases, func(got release) bool {
		want, had := restored.file.release(got.service)
		return had && got != want
	})
	j.require(WrongAnswer, !wrong && manifest != nil && manifest.replicas == r.replicas && r.now == a.Now, noExcuse,
		"%s restores %s, and is %s with now=%t", a.name, restored.name, r.file, r.now)
}

// checkRecorded is for an action that has just been given a result. Some kept revision must have it by then.
func (j *judge) checkRecorded(a *action) {
	removed := slices.ContainsFunc(j.revisions, func(r *revision) bool { return r.gone })
	// Its revision may be about to leave the history, and the record lasts no longer.
	newer := slices.DeleteFunc(slices.Clone(j.revisions), func(r *revision) bool { return r.invalid || r.index < a.index })
	removed = removed || len(newer) > historyLimit
	if a.rejected() || a.phase == "" || a.Verb == v1alpha1.VerbDelete || j.isDeleting() || removed ||
		j.newestWhere(func(r *revision) bool { return r.listedAt != 0 }) == nil {
		return
	}
	j.require(NotRecorded, slices.ContainsFunc(j.configs(v1alpha1.LabelActions), func(config swarm.Config) bool {
		return slices.ContainsFunc(store.RevisionOf(config).Actions(), func(r v1alpha1.ActionRecord) bool {
			return r.Index == a.index && r.Verb == a.Verb && r.Phase == a.phase
		})
	}), noExcuse, "%s is %s, and no revision says so", a.name, a.phase)
}
