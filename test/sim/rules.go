package sim

import (
	"reflect"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Rule names one way of breaking a promise.
type Rule string

// The rules, by promise. They are judged from what users asked for and what
// tasks really did, with none of the controllers' own hashes or plans.
const (
	LostUpdate   Rule = "P1 another writer's change was lost"
	FalseFailure Rule = "P1 a sound revision failed"
	HalfApplied  Rule = "P1 the services are not those of the revision in force"
	NoLease      Rule = "P1 a service was written without its lease"
	OtherStack   Rule = "P1 a pass touched another stack's object"

	NeedlessWrite Rule = "P2 an unchanged service was written"

	Rerun    Rule = "P3 a one-shot ran again"
	NeverRan Rule = "P3 a one-shot did not run"

	Unproven        Rule = "P4 a wave went on before its canaries and one-shots had passed"
	WrittenAfterEnd Rule = "P4 a revision was written after it had ended"

	CutShort Rule = "P5 a task was not left to stop"
	Overlap  Rule = "P5 a task started beside one that it must wait for"

	UnaskedRemoval Rule = "P6 a service was removed unasked"
	WrongAnswer    Rule = "P6 an action's or a revision's result is wrong"
	Stuck          Rule = "P6 the swarm did not settle"
	KeepsWriting   Rule = "P6 the controllers did not come to rest"
	LeftBehind     Rule = "P6 something was left behind"
)

// sending checks what a controller knew when it sent a write. That it still has the lease, it cannot know.
func (j *judge) sending(w *write) {
	if w.pass != "" && w.pass != j.name {
		j.breaks(OtherStack, "%s sent %s in a pass over %s", w.by.id, w, w.pass)
	}
	if w.kind != engine.TypeService || (w.action == engine.Created && !isSibling(w.name)) {
		return
	}
	if w.action == engine.Removed && isSibling(w.name) && j.status == nil {
		return // A stack that has gone has no leases.
	}
	if holder := j.claims[w.by].Holder(j.serviceOf(w.name)); holder != w.by.id {
		j.breaks(NoLease, "%s sent %s, and has not taken the lease", w.by.id, w)
	}
}

func (j *judge) checkServiceWrite(w *write, before swarm.Service) {
	if isSibling(w.name) {
		return
	}
	service := j.serviceOf(w.name)
	if j.isUnfenced(w) {
		j.unfenced[w.id], j.wasDisturbed = true, true
		if w.service != nil {
			j.revertible[releaseOf(&w.service.TaskTemplate)] = true
		}
		return
	}
	// A write that needs no commit may still be on its way when a hold begins. The person's first edit fences it.
	if j.isHeld(service, w.sentAt) {
		j.breaks(LostUpdate, "%s while a person holds it", w)
	}
	if w.action == engine.Removed {
		j.checkServiceRemoval(service)
		return
	}
	after, _ := j.swarm.Service(w.id)
	next := releaseOf(&after.Spec.TaskTemplate)
	if period := after.Spec.TaskTemplate.ContainerSpec.StopGracePeriod; period == nil || *period != grace {
		j.breaks(CutShort, "%s changed its grace period", w)
	}
	if w.action == engine.Updated {
		if was, is := before.Spec.Labels[labelOfTool], after.Spec.Labels[labelOfTool]; was != is {
			j.breaks(LostUpdate, "%s changed %s from %q to %q", w, labelOfTool, was, is)
		}
		if releaseOf(&before.Spec.TaskTemplate) == next {
			j.checkRewrite(w, &before.Spec, &after.Spec, before.UpdateStatus)
			return
		}
	}
	if service == cron && *after.Spec.Mode.Replicated.Replicas > 0 {
		j.breaks(Rerun, "%s starts a run that is the cron tool's to start", w)
	}
	if service == migrate {
		j.checkRun(next)
	}
	// A create is completed over a copy that landed late, with no canary.
	if !j.revertible[next] && (!j.unfenced[w.id] || before.PreviousSpec != nil) {
		j.checkPromotion(w, next)
	}
	j.written[next]++
	j.revertible[next] = true
}

// isUnfenced reports whether a write was held up, and nothing could have
// stopped it: no version fences a create, and a commit is lost with its Status or Record.
// What it does is excused. What the controllers then make of it is not.
func (j *judge) isUnfenced(w *write) bool {
	return w.sentAt < j.forgotAt || (w.action == engine.Created && j.now-w.sentAt > time.Second)
}

// checkRewrite is for an update that keeps the release.
func (j *judge) checkRewrite(w *write, before, after *swarm.ServiceSpec, update *swarm.UpdateStatus) {
	r := releaseOf(&after.TaskTemplate)
	switch {
	case j.unfenced[w.id]:
	case r.service == migrate && isHalted(after) && !isHalted(before) && j.hasFailed(r):
	case r.service == migrate && j.hasFailed(r) && j.asked(v1alpha1.VerbRetry, 0) > 0:
		j.checkRun(r)
		j.written[r]++
	case isOneShot(r.service):
		j.breaks(Rerun, "%s, which has %s already", w, r)
	case slices.Contains(before.TaskTemplate.ContainerSpec.Env, handEdit):
	case j.story.adopts && slices.Contains(after.TaskTemplate.ContainerSpec.Env, handEdit): // It goes back to what was adopted.
	case j.report.Faults[string(registryDown)] > 0 && before.TaskTemplate.ContainerSpec.Image != after.TaskTemplate.ContainerSpec.Image:
		// A rollback goes between a revision that has a digest and one that had to do without.
	case !reflect.DeepEqual(before.TaskTemplate, after.TaskTemplate):
		j.breaks(NeedlessWrite, "%s restarts the tasks of %s", w, r)
	case before.Labels[v1alpha1.LabelSpecHash] == "": // Adoption labels it, once.
	case update != nil && update.CompletedAt == nil && reflect.DeepEqual(spec.Nudged(*before), *after): // A lost node has stalled its update.
	case reflect.DeepEqual(before.Mode, after.Mode):
		j.breaks(NeedlessWrite, "%s, which has %s already", w, r)
	}
}

func (j *judge) hasFailed(r release) bool {
	return len(j.tasksWhere(func(t *task) bool { return t.release == r && t.ended() && t.Status.State != swarm.TaskStateComplete })) > 0
}

func (j *judge) hasFinished(r release) bool {
	return len(j.tasksWhere(func(t *task) bool { return t.release == r && t.Status.State == swarm.TaskStateComplete })) > 0
}

// checkRun allows a one-shot one run each time that a user's manifest brings it in, and one for each retry.
func (j *judge) checkRun(r release) {
	allowed := j.asked(v1alpha1.VerbRetry, 0) + j.asked(v1alpha1.VerbDelete, 0)
	had := false
	for _, revision := range j.revisions {
		if !revision.invalid && !revision.rollback {
			if revision.has(r) && !had {
				allowed++
			}
			had = revision.has(r)
		}
	}
	if j.written[r] >= allowed {
		j.breaks(Rerun, "%s was started %d times, and asked for %d times", r, j.written[r]+1, allowed)
	}
}

// checkPromotion wants a revision that still asks for next, and whose wave has come that far.
func (j *judge) checkPromotion(w *write, next release) {
	rule, detail := WrittenAfterEnd, "no revision in flight has it"
	for _, r := range j.revisions {
		if !r.has(next) || r.invalid || !j.isCurrent(r) {
			continue
		}
		waitsFor := slices.IndexFunc(r.releases, func(other release) bool { return j.holdsUp(r, other, next, w.action == engine.Created) })
		if waitsFor < 0 {
			return
		}
		rule, detail = Unproven, r.releases[waitsFor].String()+" has not passed"
	}
	j.breaks(rule, "%s to %s: %s", w, next, detail)
}

func (j *judge) isCurrent(r *revision) bool {
	if slices.ContainsFunc(j.actions, func(a *action) bool {
		return a.Verb == v1alpha1.VerbDelete && a.index > r.index && a.phase == v1alpha1.PhaseDone
	}) {
		return false
	}
	return r.phase != v1alpha1.PhaseFailed && r.phase != v1alpha1.PhaseSuperseded
}

// holdsUp reports whether other must still pass before r may write next.
func (j *judge) holdsUp(r *revision, other, next release, creating bool) bool {
	ahead := j.story.wave(r.stackFile, next.service) - j.story.wave(r.stackFile, other.service)
	// Waves leave out what has not changed, so a new service can count only on its own dependencies.
	if ahead < 0 || next.service == migrate || (creating && !slices.Contains(j.story.dependencies(r.stackFile, next.service), other.service)) {
		return false
	}
	if other.service == migrate {
		return !r.rollback && !j.hasFinished(other)
	}
	if _, exists := j.swarm.Service(j.fullName(other.service)); !hasCanary(other.service) || !exists || (j.revertible[other] && other != next) {
		return false
	}
	if j.story.flaws[other] == serves500s {
		return true
	}
	least := soak * 9 / 10 // Clocks run at different speeds.
	if j.asked(v1alpha1.VerbPromote, r.index) > 0 {
		least = 1
	}
	return len(j.tasksWhere(func(t *task) bool { return t.canary && t.release == other && j.ranFor(t) >= least })) == 0
}

// isHeld is true from when a hold is done until anything is asked for that ends it.
func (j *judge) isHeld(service string, at time.Duration) bool {
	return slices.ContainsFunc(j.actions, func(a *action) bool {
		return a.Verb == v1alpha1.VerbHold && a.phase == v1alpha1.PhaseDone && a.answered < at && (a.Service == "" || a.Service == service) &&
			j.asked(v1alpha1.VerbRelease, a.index)+j.asked(v1alpha1.VerbDelete, 0) == 0 &&
			!j.hasLost[v1alpha1.KindStatus] && !j.hasLost[v1alpha1.KindStack]
	})
}

func (j *judge) checkServiceRemoval(service string) {
	deleting := j.asked(v1alpha1.VerbDelete, 0) > 0
	pruning := j.story.prune && slices.ContainsFunc(j.revisions, func(r *revision) bool {
		_, has := r.release(service)
		return !has && !r.invalid && r.phase != "" && !r.phase.InFlight() && r.phase != v1alpha1.PhaseFailed
	})
	if !deleting && !pruning {
		j.breaks(UnaskedRemoval, "%s, with no delete and no Ready revision that leaves it out", service)
	}
	if service == db && j.story.ordered && j.status != nil && j.status.Stable != "" && !j.hasLost[v1alpha1.KindRecord] {
		if left := j.stillRunning(func(t *task) bool { return t.release.service == web }); left != nil {
			j.breaks(CutShort, "db was removed under a task of %s, which depends on it", j.names[left.ServiceID])
		}
	}
}

// stillRunning finds a container that has not exited, unless its node is lost.
func (j *judge) stillRunning(which func(*task) bool) *task {
	for _, t := range j.tasks {
		if t.active() && t.NodeID != j.lostNode && !j.unfenced[t.ServiceID] && !j.unadopted[t.ServiceID] && which(t) {
			return t
		}
	}
	return nil
}

func (j *judge) checkObjectRemoval(w *write) {
	if w.kind != engine.TypeNetwork {
		return
	}
	if left := j.stillRunning(func(t *task) bool {
		return slices.ContainsFunc(t.Spec.Networks, func(n swarm.NetworkAttachmentConfig) bool { return n.Target == w.id })
	}); left != nil {
		j.breaks(CutShort, "%s under a task of %s", w, j.names[left.ServiceID])
	}
}

// checkStart keeps two databases apart, whether by an update or by a stack that is created again.
func (j *judge) checkStart(t *task) {
	// Swarm itself starts a second one if it loses the node of a task that was waiting for the first.
	if t.release.service != db || j.unfenced[t.ServiceID] || j.lostNode != "" {
		return
	}
	if other := j.stillRunning(func(other *task) bool { return other != t && other.release.service == db }); other != nil {
		j.breaks(Overlap, "%s started while %s runs", t.release, other.release)
	}
}

func (j *judge) checkAnswer(a *action, phase v1alpha1.Phase) {
	if (a.phase == v1alpha1.PhaseDone || a.phase == v1alpha1.PhaseRejected) && phase != a.phase {
		j.breaks(WrongAnswer, "%s was %s, and is now %s", j.names[a.id], a.phase, phase)
	}
	if a.Verb != v1alpha1.VerbDelete || phase != v1alpha1.PhaseDone || a.phase == phase ||
		slices.ContainsFunc(j.revisions, func(r *revision) bool { return r.index > a.index && r.phase != "" }) {
		return
	}
	if left := j.stillRunning(func(*task) bool { return true }); left != nil {
		j.breaks(CutShort, "%s is done while a task of %s runs", j.names[a.id], j.names[left.ServiceID])
	}
}

func (j *judge) checkPhase(r *revision, reported v1alpha1.RevisionStatus) {
	flawed := slices.ContainsFunc(r.releases, func(release release) bool { return j.story.flaws[release] != sound })
	switch {
	case (reported.Phase == v1alpha1.PhaseInvalid) != r.invalid:
		j.breaks(WrongAnswer, "%s is %s: %s", reported.Name, reported.Phase, reported.Message)
	case r.phase == v1alpha1.PhaseFailed && reported.Phase.InFlight() && j.asked(v1alpha1.VerbRetry, r.index) == 0 && !j.hasLost[v1alpha1.KindStatus]:
		j.breaks(WrittenAfterEnd, "%s had failed, and is %s with no retry", reported.Name, reported.Phase)
	case reported.Phase != v1alpha1.PhaseFailed, flawed, j.wasDisturbed, j.hasLost[v1alpha1.KindStack]:
	case j.asked(v1alpha1.VerbAbort, r.index)+j.asked(v1alpha1.VerbDelete, r.index) == 0:
		j.breaks(FalseFailure, "%s: %s", reported.Name, reported.Message)
	}
}
