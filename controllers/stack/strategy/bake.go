package strategy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// A bake follows the promotion of any strategy. It is a soak of the stable service's own new tasks,
// and so the only test that sees the requests to a published port.

// Bakes reports whether a service's new versions are baked.
func Bakes(want *spec.Service) bool {
	return want.Rollout.BakeTime() > 0 && !want.DeclaredOneShot() && !want.Cron()
}

// runsInBake leaves out a query that compares with the stable tasks, as the old version is gone by then.
func runsInBake(c v1alpha1.Check) bool {
	return c.HTTP != nil || (c.Prometheus != nil && !c.Prometheus.NamesStable())
}

// ValidateBake says why a bake would fail a version through no fault of its own.
func ValidateBake(c Candidate) error {
	isHTTP := func(check v1alpha1.Check) bool { return check.HTTP != nil }
	if Bakes(c.Want) && slices.ContainsFunc(c.Want.Rollout.Checks, isHTTP) && !sibling.CanBeReached(c.Next) {
		return errors.New("its bake has an http check, and it is on no overlay network, so nothing could reach it; " +
			"set x-stackop.rollout.checks: [] for this service")
	}
	return nil
}

// BakeNotes say what a bake does, for `stackop plan`.
func BakeNotes(want *spec.Service) (notes []string) {
	if !Bakes(want) {
		return nil
	}
	watched := []string{"its tasks"}
	for _, check := range want.Rollout.Checks {
		name := "check " + sibling.CheckName(check)
		switch {
		case runsInBake(check):
			watched = append(watched, name)
			if spellsOutCanary(check.Prometheus) {
				notes = append(notes, name+" names a canary, and the bake has none, so it would find no data; "+
					"use {{canary.service}} or {{canary.tasks}}, which name the new version at every stage")
			}
		case check.Prometheus != nil:
			notes = append(notes, name+" compares with the stable tasks, so the bake leaves it out")
		}
	}
	onFailure := "a failure puts it back"
	if spec.Stateful(want.Spec) {
		onFailure = "a failure fails the revision, but a stateful service is not put back"
	}
	return slices.Insert(notes, 0, fmt.Sprintf("once updated it bakes for %s, which watches %s; %s",
		want.Rollout.BakeTime(), text.List(watched), onFailure))
}

// spellsOutCanary reports whether a query names a canary with no placeholder. c may be nil.
func spellsOutCanary(c *v1alpha1.PrometheusCheck) bool {
	return c != nil && strings.Contains(c.Expand(func(_, _ string) string { return "" }), "canary")
}

// Bake takes a bake further. Its time starts once traffic can arrive and the checks pass. It goes on through a lost
// node or a change of scale, although the checks then start again on the new set of tasks.
func Bake(b v1alpha1.Bake, c Candidate) Finding {
	a := newAttempt(b.Trial, c)
	a.final = true
	assessment := a.bake(b.Ended)
	a.trial.Soaking, a.trial.Approved = cmp.Or(a.trial.Soaking, b.Trial.Soaking), b.Trial.Approved
	a.trial.SoakMillis = c.Want.Rollout.BakeTime().Milliseconds()
	if assessment.Failed() {
		assessment.Detail = "its bake failed: " + assessment.Detail
	}
	return a.finding(assessment)
}

func (a *attempt) bake(endedBefore []string) assess.Assessment {
	t, live := &a.trial, a.Stable
	if cause := assess.Relapse(live, endedBefore); cause != "" {
		return assess.Fail(cause)
	}
	health, tasks := live.Health(), live.Tasks.Where(observed.Task.Up).Fingerprint()
	switch {
	case t.Tasks != "" && t.Tasks != tasks:
		return a.restart("its tasks have changed, so its checks start again")
	case !health.Full():
		return a.waitUntilDeadline(strings.TrimSuffix(health.String()+" tasks up: "+health.Problem, ": "))
	case a.ProxyWait > 0 || slices.ContainsFunc(a.Siblings, func(s *observed.Service) bool { return !BelongsTo(s, t) }):
		t.Waiting = 0
		return assess.Wait(assess.FastPoll, "waiting for its canary and earlier checks to go")
	case health.Up == 0:
		return assess.Pass() // It has been scaled to nothing.
	}
	t.Tasks = tasks
	checks, ended := a.runChecks(live, runsInBake)
	if ended != nil {
		return *ended
	}
	if checks.continuousPending == "" {
		t.Waiting = 0
	}
	length := a.Want.Rollout.BakeTime()
	return a.soak(checks, length, false, "baking for "+length.String())
}
