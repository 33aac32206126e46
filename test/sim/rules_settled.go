package sim

// This file has the rules for where a stack must end up, once the faults have stopped.

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// verdicts are put aside until the swarm has settled, or has run out of time for it.
type verdicts []verdict

func (vs *verdicts) require(rule Rule, kept bool, excuse Excuse, format string, args ...any) {
	*vs = append(*vs, newVerdict(rule, kept, excuse, format, args...))
}

// checkSettled judges the swarm as if nothing more were going to happen.
func (w *world) checkSettled() (vs verdicts) {
	for _, s := range w.stacks {
		vs.require(KeepsWriting, s.judge.quietFor(quietPeriod), noExcuse, "the controllers go on writing to %s", s.name)
	}
	if slices.ContainsFunc(vs, verdict.broken) {
		return vs
	}
	for _, s := range w.stacks {
		s.judge.checkAnswered(&vs)
		s.judge.checkFinished(&vs)
		s.judge.checkApplied(&vs)
		s.judge.checkLeftovers(&vs)
		s.judge.checkFollowed(&vs)
	}
	for _, s := range w.sources {
		s.checkSettled(&vs)
	}
	filter := engine.Filter{Labels: []string{ofKind(v1alpha1.KindController)}}
	heartbeats := len(must(w.swarm.Configs(context.Background(), filter)))
	vs.require(LeftBehind, heartbeats == len(w.processes), noExcuse,
		"%d controllers run, and %d have an object", len(w.processes), heartbeats)
	return vs
}

// quietFor reports whether nothing has been written for d. The Status may go on reporting a crash loop.
func (j *judge) quietFor(d time.Duration) bool {
	return j.now-j.lastWrite >= d || (j.now-j.lastServiceWrite >= d && slices.ContainsFunc(allServices, j.crashLoops))
}

func (j *judge) crashLoops(service string) bool {
	_, exists := j.swarm.Service(j.fullName(service))
	return exists && j.story.flawOf(j.latest[service]) != sound && !isOneShot(service)
}

func (j *judge) checkAnswered(vs *verdicts) {
	for _, a := range j.actions {
		vs.require(Stuck, !a.open() || a.removed, noExcuse, "%s has no result", a.name)
	}
	for _, r := range j.revisions {
		if config, err := j.swarm.Config(context.Background(), r.id); err == nil {
			phase := v1alpha1.Phase(config.Spec.Labels[v1alpha1.LabelPhase])
			vs.require(Stuck, phase != "" && !phase.InFlight(), noExcuse, "%s is labelled %q", r.name, phase)
		}
	}
}

func (j *judge) checkFinished(vs *verdicts) {
	if j.status == nil {
		return
	}
	phase := j.status.Phase
	vs.require(Stuck, !phase.InFlight() && phase != v1alpha1.PhaseDeleting, noExcuse,
		"%s is %s: %s", j.name, phase, j.status.Message)
	for _, service := range slices.Sorted(maps.Keys(j.status.Services)) {
		if unhealthy := j.status.Services[service].Unhealthy; unhealthy != nil {
			live, exists := j.swarm.Service(j.fullName(service))
			// Whether it may stay stopped is for checkService to judge.
			vs.require(Stuck, !exists || j.crashLoops(service) || isHalted(&live.Spec), noExcuse,
				"%s is still called unhealthy: %s", j.fullName(service), unhealthy.Message)
		}
	}
}

// inForce returns nil for a stack that is orphaned, or has no Ready revision.
func (j *judge) inForce() *revision {
	if j.status == nil || j.status.Phase == v1alpha1.PhaseOrphaned {
		return nil
	}
	for _, reported := range j.status.Revisions {
		if reported.Number == j.status.StableRevision {
			return j.revision(reported.ID)
		}
	}
	return nil
}

func (j *judge) newest() *revision { return j.newestWhere(func(*revision) bool { return true }) }

func (j *judge) checkApplied(vs *verdicts) {
	newest, inForce := j.newest(), j.inForce()
	// When the newest manifest is removed, no older revision returns.
	if newest != nil && !newest.removed && !newest.deleted && !j.deletedSince(newest.index) {
		vs.require(HalfApplied, newest == inForce || newest.phase == v1alpha1.PhaseFailed, noExcuse,
			"%s is the newest revision, and is %q", newest.name, newest.phase)
	}
	if inForce != nil {
		for _, want := range inForce.releases {
			j.checkService(vs, inForce, want)
		}
	}
}

func (j *judge) checkService(vs *verdicts, inForce *revision, want release) {
	name := j.fullName(want.service)
	live, exists := j.swarm.Service(name)
	present := exists && (isOneShot(want.service) || !isHalted(&live.Spec))
	blocked := j.excuseOfRivals(want, HeldAtFailure, LostCommit, LateCreate)
	if isDatabase(want.service) && len(j.inTheWayOf(want)) > 0 {
		// Without both digests nothing shows that the two names have one image.
		blocked = cmp.Or(blocked, j.excuseOfRivals(want, NoDigest), j.excuses.current(want.String(), NoDigest))
	}
	if want.service == web && !inForce.inline && (!present || j.latest[web] != want) {
		blocked = cmp.Or(blocked, j.excuseOfMissingContent(inForce))
	}
	if status := j.status.Services[want.service]; exists && !present && status != nil && status.Unhealthy != nil {
		blocked = cmp.Or(blocked, j.excuses.current(want.service, HeldAtFailure)) // The status says that it is stopped.
	}
	vs.require(HalfApplied, present || j.keepsData(inForce, want), cmp.Or(j.excuses.current(want.service, LostCommit), blocked),
		"%s has %s, which does not exist or is stopped", inForce.name, want)
	if !present {
		return
	}
	vs.require(HalfApplied, !hasHandEdit(&live.Spec), j.excuses.current(want.service, AdoptedEdit),
		"%s still has %s", name, handEdit)
	got := j.story.releaseOf(&live.Spec.TaskTemplate)
	excuse := cmp.Or(j.excuses.current(want.service, HeldAtFailure, LostCommit, LateCreate), blocked)
	vs.require(HalfApplied, got == want || j.isKept(inForce, want, got), excuse,
		"%s has %s, and %s has %s", inForce.name, want, name, got)
	if isOneShot(want.service) || j.crashLoops(want.service) {
		return
	}
	running := j.swarm.Running(live.ID)
	stray := slices.ContainsFunc(running, func(t swarm.Task) bool { return j.story.releaseOf(&t.Spec) != got })
	vs.require(HalfApplied, len(running) == replicasOf(&live.Spec) && !stray, noExcuse,
		"%s does not have just %d tasks, all of %s", name, replicasOf(&live.Spec), got)
	if scale := j.standingScale(want.service); scale != nil {
		vs.require(WrongCount, len(running) == *scale.Replicas, cmp.Or(j.excuses.current(want.service, LostScale), excuse),
			"%s asked for %d replicas, and %s has %d", scale.name, *scale.Replicas, name, len(running))
	} else if want.service == web && got == want {
		right := len(running) == inForce.replicas || j.mayBeScaledTo(web, len(running)) || j.outlivesFailedCanary(inForce, got)
		vs.require(HalfApplied, right, cmp.Or(j.excuses.current(web, LostScale), excuse),
			"%s has %d replicas, and %s has %d", inForce.name, inForce.replicas, name, len(running))
	}
}

// excuseOfMissingContent covers a revision whose config a user has removed, so that nothing can go back to it.
func (j *judge) excuseOfMissingContent(r *revision) (excuse Excuse) {
	for _, object := range must(load.Compile(r.data, map[string]string{v1alpha1.LabelStack: j.name}, "")).Objects {
		excuse = cmp.Or(excuse, j.excuses.current(object.Name, LostContent))
	}
	return excuse
}

// isKept reports whether the docs leave a service on got, where the revision in force has want.
func (j *judge) isKept(inForce *revision, want, got release) bool {
	later := j.newestWhere(func(r *revision) bool { return r.index > inForce.index && r.has(got) }) != nil
	switch {
	case isOneShot(got.service):
		// Neither putting back nor a rollback writes a one-shot.
		return later || j.newestWhere(func(r *revision) bool {
			return r.isCopy() && r.has(want) && r.began >= j.changedAt[got.service]
		}) != nil
	case j.story.flawOf(got) != sound && j.story.flawOf(got) != relapses:
		// One that relapses has updated well.
		return false
	case isDatabase(got.service):
		return later // It may have migrated its data.
	default:
		return j.outlivesFailedCanary(inForce, got)
	}
}

// outlivesFailedCanary reports whether got is from a revision that was superseded by one
// whose canary then failed. A failed canary must cost no stable task.
func (j *judge) outlivesFailedCanary(inForce *revision, got release) bool {
	failed := j.newestWhere(func(r *revision) bool { return r.index > inForce.index && r.blamed() != "" })
	return failed != nil && j.newestWhere(func(r *revision) bool {
		return inForce.index < r.index && r.index < failed.index && r.has(got)
	}) != nil
}

func (j *judge) checkLeftovers(vs *verdicts) {
	if len(j.revisions) == 0 {
		return
	}
	deleted := j.deletedSince(j.revisions[len(j.revisions)-1].index)
	inForce := j.inForce()
	whole := inForce != nil && inForce == j.newest()
	for _, live := range j.services() {
		name, service := live.Spec.Name, j.serviceOf(live.Spec.Name)
		switch {
		case deleted:
			excuse := j.excuses.current(service, NotAdopted)
			if sinceStart(live.CreatedAt) >= j.lastStatusWrite {
				excuse = cmp.Or(excuse, j.excuses.current(service, LateCreate)) // No stack was left to take it back.
			}
			vs.require(LeftBehind, false, excuse, "%s outlives the stack", name)
		case isSibling(name):
			stopped := len(j.swarm.Running(live.ID)) == 0
			vs.require(LeftBehind, !whole && stopped, noExcuse, "%s outlives its rollout", name)
		case whole && j.story.prune:
			vs.require(LeftBehind, inForce.hasService(service), j.excuses.current(service, NotAdopted),
				"%s was not pruned", name)
		}
	}
	if !deleted {
		return
	}
	left := j.ownObjects()
	for _, config := range j.configs() {
		if config.Spec.Labels[v1alpha1.LabelKind] != string(v1alpha1.KindAction) {
			left = append(left, config.Spec.Name)
		}
	}
	if _, err := j.swarm.Config(context.Background(), store.FollowName(j.name)); err == nil {
		left = append(left, store.FollowName(j.name))
	}
	for _, name := range left {
		excuse := j.excuses.current(name, LateCreate, LostRecord, NotAdopted, UnsubmittedContent)
		if name == store.StatusName(j.name) || name == store.LeasesName(j.name) {
			// A late Record of services that still run makes an Orphaned stack of them.
			for _, record := range j.configs(ofKind(v1alpha1.KindRecord)) {
				excuse = cmp.Or(excuse, j.excuses.current(record.Spec.Name, LateCreate))
			}
		}
		vs.require(LeftBehind, false, excuse, "%s outlives the stack", name)
	}
}

// ownObjects names the stack's networks, and the configs that its services mount.
func (s *stack) ownObjects() (names []string) {
	filter := engine.Filter{Labels: []string{v1alpha1.LabelNamespace + "=" + s.name}}
	for _, network := range must(s.swarm.Networks(context.Background(), filter)) {
		names = append(names, network.Name)
	}
	for _, config := range must(s.swarm.Configs(context.Background(), filter)) {
		names = append(names, config.Spec.Name)
	}
	return names
}
