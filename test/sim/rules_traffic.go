package sim

// This file has the rules of docs/traffic.md. The model has no proxy, so they are
// judged from the labels that Traefik would read, and allow it proxyDelay to read them.

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// shareTolerance is how many points below its step a canary's share may be.
const shareTolerance = 5

// exposure is a stretch of time in which a canary was in the proxy with one set of labels.
type exposure struct {
	canaryID string
	release  release
	// revision is the one that was in flight when it began, or nil.
	revision *revision
	route    map[string]string
	weight   int
	// shares has the percentage of the requests that the weight gave it at first. If a person
	// has scaled the service, it has one for each smaller number of tasks that may have been up.
	shares      []float64
	from, until time.Duration
}

// isProxied reports whether Traefik would send requests to a service. It takes every one that does not opt out.
func isProxied(spec *swarm.ServiceSpec) bool { return spec.Labels[labelEnable] != "false" }

// routeOf returns the labels on which all the services of one route must agree.
func routeOf(spec *swarm.ServiceSpec) map[string]string {
	route := maps.Clone(spec.Labels)
	maps.DeleteFunc(route, func(key, _ string) bool { return !strings.HasPrefix(key, "traefik.") || key == labelWeight })
	return route
}

// weightOf returns the weight of all of a service's tasks together.
func weightOf(spec *swarm.ServiceSpec) int {
	weight, err := strconv.Atoi(spec.Labels[labelWeight])
	if err != nil {
		weight = 1
	}
	return weight * replicasOf(spec)
}

func shareOf(canaryWeight int, stable *swarm.ServiceSpec) float64 {
	return float64(100*canaryWeight) / float64(canaryWeight+weightOf(stable))
}

func (j *judge) sharesOf(canaryWeight int, stable swarm.ServiceSpec) []float64 {
	shares := []float64{shareOf(canaryWeight, &stable)}
	for up := replicasOf(&stable) - 1; up > 0 && j.wasScaled(web); up-- {
		stable.Mode = swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: new(uint64(up))}}
		shares = append(shares, shareOf(canaryWeight, &stable))
	}
	return shares
}

// mayGetRequests reports whether the proxy may still have the canary. It also drops one whose task has ended.
func (j *judge) mayGetRequests(e *exposure) bool {
	t := j.lastTask(func(t *task) bool { return t.ServiceID == e.canaryID && !t.up.IsZero() })
	if t == nil {
		return false
	}
	left := e.until
	if t.ended() {
		left = min(left, sinceStart(t.down))
	}
	return j.now-atLeast(proxyDelay) < left
}

// canaryWritten takes in a write that has reached a canary. before is the zero value for a create.
func (j *judge) canaryWritten(w *write, before swarm.Service) {
	after, exists := j.swarm.Service(w.id)
	if w.action == engine.Removed || (w.action == engine.Updated && isHalted(&after.Spec) && !isHalted(&before.Spec)) {
		j.checkCanaryStop(w)
	}
	for _, e := range j.exposures {
		if e.canaryID == w.id {
			j.checkHandingBack(w, e)
			e.until = min(e.until, j.now)
		}
	}
	if !exists {
		return
	}
	r := j.story.releaseOf(&after.Spec.TaskTemplate)
	j.checkJoining(w, r, isProxied(&after.Spec))
	stable, exists := j.swarm.Service(j.fullName(r.service))
	if exists && isProxied(&after.Spec) {
		weight := weightOf(&after.Spec)
		j.exposures = append(j.exposures, &exposure{
			canaryID: w.id, release: r, revision: j.inFlight(), route: routeOf(&after.Spec),
			weight: weight, shares: j.sharesOf(weight, stable.Spec), from: j.now, until: stillOpen,
		})
		j.checkRoutes(w, &stable.Spec)
		j.checkSwitch(w, &after.Spec, &stable.Spec)
	}
}

// checkJoining keeps a canary out of the proxy if it is Isolated, and until its check has passed.
func (j *judge) checkJoining(w *write, r release, proxied bool) {
	switch {
	case r.service != web || j.story.traffic == isolated:
		j.require(EarlyTraffic, !proxied, noExcuse, "%s puts an Isolated canary in the proxy", w)
	case j.story.checked:
		// A check's task is running from its first good answer.
		passed := j.anyTask(func(t *task) bool { return t.canaryID == w.id && !t.isCanary() && !t.up.IsZero() })
		j.require(EarlyTraffic, !proxied || passed, noExcuse, "%s puts it in the proxy before its check has passed", w)
	}
}

// checkRoutes compares a stable service with its canaries, after a write to either.
func (j *judge) checkRoutes(w *write, stable *swarm.ServiceSpec) {
	serving := j.story.releaseOf(&stable.TaskTemplate)
	for _, e := range j.exposures {
		if e.release.service != serving.service {
			continue
		}
		j.require(RouteConflict, !j.mayGetRequests(e) || maps.Equal(e.route, routeOf(stable)) || e.hasOwnRoutes(), noExcuse,
			"after %s the route is %s, and the proxy may still have the canary of %s with %s",
			w, stable.Labels[labelRule], e.release, e.route[labelRule])
		// From promotion on, the stable tasks get the canary's release too, so its share limits nothing.
		if j.story.traffic == stepped && e.until == stillOpen && e.release != serving && j.mayGetRequests(e) {
			share, most := shareOf(e.weight, stable), stepWeights[min(j.stepsPassed(e), len(stepWeights)-1)]
			j.require(OverWeight, share <= float64(most), noExcuse,
				"after %s the canary of %s gets %.1f%% at the step of %d%%", w, e.release, share, most)
		}
	}
}

// stepsPassed counts the steps, from the first, at whose share a canary has soaked.
func (j *judge) stepsPassed(of *exposure) int {
	least := atLeast(stepSoak)
	if of.revision != nil && j.soakCutShort(of.revision) {
		least = 1
	}
	for i, weight := range stepWeights {
		var soaked time.Duration
		for _, e := range j.exposures {
			atStep := func(share float64) bool { return float64(weight-shareTolerance) < share && share <= float64(weight) }
			if e.canaryID == of.canaryID && slices.ContainsFunc(e.shares, atStep) {
				soaked += min(e.until, j.now) - e.from
			}
		}
		if soaked < least {
			return i
		}
	}
	return len(stepWeights)
}

// checkSteps is for the promotion of a release that has had a canary.
func (j *judge) checkSteps(w *write, r *revision, next release, excuse Excuse) {
	if next.service != web || j.story.traffic != stepped || j.isHurried(r) {
		return
	}
	passed := slices.ContainsFunc(j.exposures, func(e *exposure) bool {
		return e.revision == r && j.stepsPassed(e) == len(stepWeights)
	})
	j.require(SkippedStep, passed, excuse, "%s to %s, and no canary has been through every step", w, next)
}

// checkCanaryStop lets a canary be stopped at once only if it goes with its stack, or is Shared and failed or was aborted.
func (j *judge) checkCanaryStop(w *write) {
	healthy := j.anyTask(func(t *task) bool {
		return t.ServiceID == w.id && t.Status.State == swarm.TaskStateRunning && !t.interrupted
	})
	if !healthy || j.isDeleting() {
		return
	}
	for _, e := range j.exposures {
		r := e.revision
		if e.canaryID == w.id && r != nil && (e.hasOwnRoutes() || (!r.aborted() && !j.hasFailed(r, e.release))) {
			j.require(DroppedRequests, !j.mayGetRequests(e), noExcuse, "%s while the proxy may still send it requests", w)
		}
	}
}

// hasFailed reports whether a release is one that has failed its revision. The cause names only the first of several.
func (j *judge) hasFailed(r *revision, candidate release) bool {
	return r.blamed() == candidate.service || (r.cause != "" && j.anyTask(func(t *task) bool {
		return t.isStable() && t.release == candidate && sinceStart(t.CreatedAt) >= r.began &&
			t.Status.State == swarm.TaskStateFailed
	}))
}

// checkProxyAtFailure is for a revision that has just been reported Failed.
// A newer revision or a delete ends it at once, so that neither waits behind a failure.
func (j *judge) checkProxyAtFailure(r *revision) {
	target := store.Target(j.status)
	if j.status.Deletion != nil || (target != nil && target.ID != r.id) {
		return
	}
	for _, e := range j.exposures {
		if e.revision == r {
			j.require(FailedInProxy, !j.mayGetRequests(e), j.excuses.current(e.release.service, HeldAtFailure),
				"%s is Failed while the proxy may still send requests to the canary of %s", r.name, e.release)
		}
	}
}
