package sim

// This file has the rules for when a service may get another release, and for how a revision may end.

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// atLeast is the true time that a controller may take for d. Clocks run up to 5% fast, and a pass takes a moment.
func atLeast(d time.Duration) time.Duration { return d * 9 / 10 }

// checkNewRelease is for a write that creates a service, or gives it another release.
func (j *judge) checkNewRelease(w serviceWrite, next release) {
	switch next.service {
	case cron:
		j.require(Rerun, replicasOf(&w.after.Spec) == 0, noExcuse, "%s starts a run that is the cron tool's to start", w)
	case migrate:
		excuse := w.unfenced
		if w.action == engine.Created {
			excuse = cmp.Or(excuse, w.mends) // A removal that nothing could fence has taken all trace of its run.
		}
		j.checkRun(next, excuse)
	}
	j.checkDirection(w, next)
	r := j.inFlight()
	putsBack := j.earlier[next] && r != nil && r.failing()
	recreates := w.action == engine.Created && j.latest[next.service] == next
	if isOneShot(next.service) || (!putsBack && !recreates) {
		j.checkPromotion(w, next)
	}
	if j.latest[next.service] != next {
		j.excuses.close(next.service, HeldAtFailure)
	}
	j.noteOwedBake(w, next, putsBack)
	j.latest[next.service], j.changedAt[next.service], j.earlier[next] = next, j.now, true
}

// checkPromotion wants a revision that still asks for next, and whose wave has come that far.
func (j *judge) checkPromotion(w serviceWrite, next release) {
	excuse := w.unfenced
	if j.earlier[next] {
		excuse = cmp.Or(excuse, w.mends) // It undoes a write that nothing could fence.
	}
	// A write that was committed before another service failed is still completed. An abort waits for it.
	r := j.newestWhere(func(r *revision) bool {
		current := r.phase.InFlight() || r.phase == v1alpha1.PhaseReady
		return r.has(next) && current && !r.aborted() && !j.deletedSince(r.index)
	})
	j.require(WrittenAfterEnd, r != nil, excuse, "%s to %s: no revision in flight has it", w, next)
	if r == nil {
		return
	}
	for _, other := range r.releases {
		if !j.waitsFor(w, r, next, other) {
			continue
		}
		unproven := excuse
		if other == next {
			unproven = cmp.Or(excuse, w.mends) // A create is completed over a copy that landed late, with no canary.
		}
		j.require(Unproven, j.hasPassed(r, other), unproven, "%s to %s: %s has not passed", w, next, other)
		if other != next {
			continue
		}
		j.checkSteps(w.write, r, next, unproven)
		j.checkSoakOnGreen(w.write, r, next, unproven)
		if r.lostNode[next.service] {
			j.require(LostNodeFailure, true, j.excuses.current(next.String(), KilledTask), "")
		}
	}
}

// waitsFor reports whether other must have passed, as a one-shot or a canary, before r may write next.
func (j *judge) waitsFor(w serviceWrite, r *revision, next, other release) bool {
	switch {
	case next.service == migrate, j.story.wave(r.stackFile, next.service) < j.story.wave(r.stackFile, other.service):
		return false
	case w.action == engine.Created && !slices.Contains(j.story.dependencies(r.stackFile, next.service), other.service):
		return false // Waves leave out what has not changed, so a new service can count only on its own dependencies.
	case next.service == cron && r.phase == v1alpha1.PhaseReady:
		return false // It was busy, and is written after its revision has passed. A newer one may have changed other since.
	case other.service == migrate:
		return !r.isCopy()
	case r.failing() && j.earlier[other]:
		return false // It was written before the failure, and has been put back since.
	}
	_, exists := j.swarm.Service(j.fullName(other.service))
	return hasCanary(other.service) && exists && j.latest[other.service] != other
}

// hasPassed counts only the canaries of this try of the revision: a new one inherits no soak.
func (j *judge) hasPassed(r *revision, candidate release) bool {
	if candidate.service == migrate {
		return j.hasFinished(candidate)
	}
	least := atLeast(soak)
	if j.soakCutShort(r) {
		least = 1
	} else if j.isHurried(r) {
		least = atLeast(monitor)
	}
	return j.story.flawOf(candidate) != serves500s && j.anyTask(func(t *task) bool {
		return t.isCanary() && t.release == candidate && sinceStart(t.CreatedAt) >= r.began && j.ranFor(t) >= least
	})
}

// soakCutShort reports whether a person has promoted a revision by its number.
func (j *judge) soakCutShort(r *revision) bool {
	return j.asked(v1alpha1.VerbPromote, r.index, func(a *action) bool { return a.Revision != 0 && !a.rejected() })
}

// checkPhase judges what a new Status says of a revision. was is what the one before said.
func (j *judge) checkPhase(w *write, r, was *revision, message string) {
	j.require(WrongAnswer, (r.phase == v1alpha1.PhaseInvalid) == r.invalid, noExcuse,
		"%s is %s: %s", r.name, r.phase, message)
	// A Status whose create landed late is out of date, and the next one puts back what the manifests say.
	mends := j.excuses.at(j.now-1, w.name, LateCreate)
	stale := cmp.Or(j.excuses.current(r.name, LostPhase), j.unfenced(w))
	if r.failedAt < j.now && r.aborted() {
		stale = cmp.Or(stale, mends)
	}
	if was.phase == v1alpha1.PhaseFailed && r.phase.InFlight() {
		retried := j.asked(v1alpha1.VerbRetry, r.index, (*action).open)
		j.require(WrittenAfterEnd, retried, stale, "%s had failed, and is %s with no retry", r.name, r.phase)
	}
	if r.phase == v1alpha1.PhaseFailed && was.phase != v1alpha1.PhaseFailed {
		j.checkProxyAtFailure(r)
	}
	switch {
	case r.cause != "" && r.cause != was.cause:
		j.checkFailure(r, stale)
	case r.phase == v1alpha1.PhaseFailed && r.cause == "":
		j.require(WrongAnswer, false, noExcuse, "%s has failed with no cause: %s", r.name, message)
	case r.phase == v1alpha1.PhaseReady && was.phase.InFlight():
		j.checkReady(r)
	}
}

var (
	lackingConfig = regexp.MustCompile(`config (\S+) does not exist`)
	namedGiver    = regexp.MustCompile(`^\w+: (\w+) has .*has left the manifest`)
)

// checkFailure wants a reason in the very service that the failure names.
func (j *judge) checkFailure(r *revision, stale Excuse) {
	if lacking := lackingConfig.FindStringSubmatch(r.cause); lacking != nil && !r.inline {
		stale = cmp.Or(stale, j.excuses.current(lacking[1], LostContent), r.late)
	}
	if r.aborted() {
		asked := r.removed || j.deletedSince(r.index) ||
			j.asked(v1alpha1.VerbAbort, r.index, (*action).open)
		j.require(FalseFailure, asked, stale, "%s: %s", r.name, r.cause)
		return
	}
	blamed, _ := r.release(r.blamed())
	if j.story.flawOf(blamed) != sound || j.lacksPrune(r) {
		return
	}
	if strings.Contains(r.cause, api+" has port") || strings.Contains(r.cause, "waiting for "+api+" to let go") {
		stale = cmp.Or(stale, j.excuses.current(api, PausedGiver))
	}
	if strings.Contains(r.cause, "has not passed: it is starting") && j.now-j.lateCheckAt < time.Second {
		stale = cmp.Or(stale, LateCreate) // The engine took the whole deadline to create the check.
	}
	if strings.Contains(r.cause, "not ours to stop") {
		stale = cmp.Or(stale, j.excuseOfRivals(blamed, NotAdopted))
	}
	if giver := namedGiver.FindStringSubmatch(r.cause); giver != nil {
		stale = cmp.Or(stale, j.excuses.current(giver[1], RemovedByHand)) // It may have gone since the pass read it.
	}
	if strings.Contains(r.cause, "its last run failed") {
		// A late write may have begun the next run, which no Status knows of.
		if j.excuses.current(migrate, LostCommit) != noExcuse {
			stale = cmp.Or(stale, j.excuses.at(j.changedAt[migrate]-1, blamed.String(), InterruptedRun))
		}
	}
	if strings.Contains(r.cause, "someone removed the service") || strings.Contains(r.cause, "the service was removed") {
		stale = cmp.Or(stale, j.excuses.current(blamed.service, LostCommit))
	}
	rule := FalseFailure
	if r.lostNode[blamed.service] && j.latest[blamed.service] != blamed {
		rule = LostNodeFailure
	}
	j.require(rule, false, cmp.Or(j.excuseForFailing(blamed), stale), "%s: %s", r.name, r.cause)
}

func (j *judge) excuseForFailing(r release) Excuse {
	return cmp.Or(j.excuses.current(r.String(), KilledTask, InterruptedRun), j.excuses.current(r.service, RemovedByHand),
		j.excuses.current(j.story.imageOf(r).String(), Unpullable))
}

func (j *judge) checkReady(r *revision) {
	j.checkBaked(r)
	for _, release := range r.releases {
		j.require(FalseFailure, true, j.excuseForFailing(release), "")
		if release.service == migrate && !r.isCopy() {
			j.require(NeverRan, j.hasFinished(release), noExcuse, "%s is Ready, and %s never finished", r.name, release)
		}
	}
}

// checkFinal is for the end of a run whose last revision was sound, and met no fault.
func (j *judge) checkFinal() {
	last := j.newest()
	if last == nil || last.file != j.story.final {
		return // It comes after a stack that has failed, which the rules for Sources have judged.
	}
	j.require(FalseFailure, last.phase == v1alpha1.PhaseReady || j.lacksPrune(last), noExcuse,
		"%s is %s, after the faults had stopped", last.name, last.phase)
}

func (j *judge) answered(w *write, a *action, phase v1alpha1.Phase) {
	if phase == a.phase {
		return
	}
	j.require(WrongAnswer, a.open(), noExcuse, "%s was %s, and is now %s", a.name, a.phase, phase)
	a.phase, a.answered = phase, j.now
	j.checkRecorded(a)
	switch {
	case !a.done():
	case a.Verb == v1alpha1.VerbDelete:
		j.checkDeleted(w, a)
		maps.DeleteFunc(j.trials, func(_ release, t *trial) bool { return t.of.index < a.index })
	case a.Verb == v1alpha1.VerbRestart:
		j.checkRestarted(a)
	case a.Verb == v1alpha1.VerbScale:
		j.excuses.closeWhere(a.covers, LostScale)
	case a.Verb == v1alpha1.VerbHold && j.status != nil:
		j.excuses.closeWhere(func(service string) bool { return a.covers(service) && j.status.Holds(service) }, LostHold)
	}
}
