package strategy

import (
	"cmp"
	"errors"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// blueGreen runs a canary with as many tasks as the stable service, and has Traefik give it all requests at once.
//
// An attempt goes: the tasks come up; the http and job checks pass; perhaps a person approves; the traffic
// switches; the prometheus checks pass; it soaks. The canary keeps the traffic until the stable service is updated.
type blueGreen struct{ direct }

func (blueGreen) UsesCanary() bool          { return true }
func (blueGreen) NeedsTrial(Candidate) bool { return true }

func (blueGreen) Validate(c Candidate) error {
	const otherwise = "; set x-stackop.rollout.strategy: Auto for this service"
	switch {
	case spec.Stateful(c.Next) || spec.Stateful(c.Stable.Spec):
		return errors.New("BlueGreen runs two sets of tasks, and it has a writable volume or bind mount" + otherwise)
	case !sibling.CanBeReached(c.Next):
		return errors.New("BlueGreen needs Traefik to reach its tasks, and it is on no overlay network" + otherwise)
	}
	return cmp.Or(traffic.ValidateSwitch(c.Stable.Spec, c.Next), validatePreview(c))
}

func (blueGreen) Notes(want *spec.Service) []string {
	notes := []string{"only Traefik's HTTP routes switch; requests to its published ports, to its name or through " +
		"any other route stay with the stable service, whose tasks are then updated as under Rolling"}
	if want.Rollout.Promote == v1alpha1.PromoteManual {
		notes = append(notes, "the switch waits for `stackop promote`")
	}
	return append(notes, previewNotes(want)...)
}

func (blueGreen) Try(t v1alpha1.Trial, c Candidate) Finding {
	t.Awaiting = false
	a := newAttempt(t, c)
	a.final = t.Switched // Another attempt would give all users a version that has failed them once.
	return a.finding(a.tryBlueGreen())
}

func (a *attempt) tryBlueGreen() assess.Assessment {
	t := &a.trial
	tasks := CanaryTasks(v1alpha1.StrategyBlueGreen, a.Want, a.Stable)
	if started := a.Sibling(t.ID); started != nil {
		tasks = max(spec.Replicas(started.Spec), 1) // Someone may have scaled the stable service since.
	}
	live, assessment := a.runCanary(tasks, a.ownExposure(false))
	if live == nil {
		return assessment
	}
	// A query needs requests to have data.
	checks, ended := a.runChecks(live, func(c v1alpha1.Check) bool { return c.Prometheus == nil || t.Switched })
	if ended != nil {
		return *ended
	}

	exposure := a.ownExposure(checks.httpPassing)
	exposure.Switched = t.Switched
	a.expose(live, exposure)
	if !t.Switched {
		return a.decideSwitch(live, checks)
	}
	soak := a.Want.Rollout.Soak.Duration
	soaking := "soaking for " + soak.String() + ", with its routes switched"
	return unlessNodeIsUnsure(live, a.soak(checks, soak, true, soaking))
}

// decideSwitch only notes the decision. The labels follow in the next pass, with the queries that need them.
func (a *attempt) decideSwitch(live *observed.Service, checks checkResults) assess.Assessment {
	t, manual := &a.trial, a.Want.Rollout.Promote == v1alpha1.PromoteManual
	if pending := cmp.Or(checks.continuousPending, checks.jobPending); pending != "" {
		return a.waitUntilDeadline(pending)
	}
	if manual && !t.Approved {
		return a.awaitPerson("is up, and waits for promotion to take all traffic")
	}
	if sure := unlessNodeIsUnsure(live, assess.Pass()); !sure.Passed() {
		return sure
	}
	// The approval that the switch has used up does not also cut the soak short.
	t.Switched, t.Waiting, t.Approved = true, a.Now, t.Approved && !manual
	return assess.Wait(time.Millisecond, movingTraffic)
}
