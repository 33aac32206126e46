package sim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// This file has the rules for a story in which web is rolled out by BlueGreen.

// hasOwnRoutes reports whether the canary named neither the stable router nor the stable Traefik service.
func (e *exposure) hasOwnRoutes() bool { return e.route[labelRule] == "" && e.route[labelPort] == "" }

// outranks reports whether one of a canary's routers has the stable rule, and a higher priority.
func outranks(canary, stable *swarm.ServiceSpec) bool {
	rule := stable.Labels[labelRule]
	for key, value := range canary.Labels {
		router, isRule := strings.CutSuffix(key, ".rule")
		if priority, _ := strconv.Atoi(canary.Labels[router+".priority"]); isRule && value == rule && priority > len(rule) {
			return true
		}
	}
	return false
}

// checkSwitch is for a write that has put a canary in the proxy.
func (j *judge) checkSwitch(w *write, canary, stable *swarm.ServiceSpec) {
	if j.story.traffic != switched {
		return
	}
	up := len(j.tasksWhere(func(t *task) bool { return t.ServiceID == w.id && !t.up.IsZero() }))
	j.require(EarlySwitch, up >= replicasOf(canary), noExcuse, "%s when %d of its %d tasks have been up", w, up, replicasOf(canary))
	// A write that was held up may land under a later revision, so any that has the release will do.
	green := j.story.releaseOf(&canary.TaskTemplate)
	approved := j.newestWhere(func(r *revision) bool {
		return r.has(green) && (!r.manual || j.isHurried(r) || j.asked(v1alpha1.VerbPromote, r.index, func(a *action) bool { return !a.rejected() }))
	})
	j.require(EarlySwitch, approved != nil, noExcuse, "%s, and nobody has approved %s", w, green)
	if j.now-w.sentAt < time.Second {
		j.require(MixedColours, outranks(canary, stable), noExcuse, "%s, and none of its routers outranks the stable one", w)
	}
}

// checkSoakOnGreen is for the promotion of a release that has had a canary.
func (j *judge) checkSoakOnGreen(w *write, r *revision, next release, excuse Excuse) {
	if next.service != web || j.story.traffic != switched {
		return
	}
	least := proxyDelay + soak
	if j.soakCutShort(r) {
		least = proxyDelay
	} else if j.isHurried(r) {
		least = proxyDelay + monitor
	}
	soaked := slices.ContainsFunc(j.exposures, func(e *exposure) bool {
		return e.release == next && e.from >= r.began && min(e.until, j.now)-e.from >= atLeast(least)
	})
	j.require(MixedColours, soaked, excuse, "%s to %s, which has not had all the traffic for a soak", w, next)
}

// checkHandingBack is for a write that ends an exposure. Once web has been promoted,
// green keeps the routes until no old task is left, unless the rollout has ended or green has.
func (j *judge) checkHandingBack(w *write, e *exposure) {
	r := e.revision
	promoting := r != nil && r == j.newest() && r.phase.InFlight() && r.cause == "" && j.latest[web] == e.release
	if j.story.traffic != switched || e.until != stillOpen || !promoting || j.isDeleting() || !j.mayGetRequests(e) {
		return
	}
	old := j.anyTask(func(t *task) bool {
		return t.service == j.fullName(web) && t.release != e.release && t.active() && t.wanted()
	})
	j.require(MixedColours, !old, cmp.Or(j.unfenced(w), j.excuses.current(web, LostCommit, LateCreate, LostBake)),
		"%s while a task of an older release than %s serves", w, e.release)
}
