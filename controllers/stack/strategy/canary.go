package strategy

import (
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// canary runs a few tasks of the new version beside the stable service.
//
// An attempt goes: the canary's tasks come up; its http checks pass; it joins
// the proxy; its prometheus checks pass; each step soaks, and perhaps waits
// for a person. Its job checks must have succeeded by the end of the first step.
type canary struct{}

func (canary) UsesCanary() bool          { return true }
func (canary) NeedsTrial(Candidate) bool { return true }

func (canary) Validate(c Candidate) error {
	return traffic.Validate(c.Want.Rollout, c.Stable.Spec, c.Stable.Health().Desired)
}

func (canary) Notes(want *spec.Service) []string {
	var notes []string
	switch endpoint := want.Spec.EndpointSpec; {
	case want.Rollout.Traffic == v1alpha1.TrafficIsolated:
		notes = append(notes, "the canary takes no requests, but reaches the real databases and queues; "+
			"for a worker that must run alone, set rollout.strategy: Rolling")
	case endpoint != nil && len(endpoint.Ports) > 0:
		notes = append(notes, "traffic to its published ports never reaches the canary: "+
			"Swarm gives a port to one service only")
	case !traffic.Routed(want.Spec):
		notes = append(notes, "the canary shares the service's aliases, so other services' requests reach it")
	}
	if want.Rollout.Promote == v1alpha1.PromoteManual {
		notes = append(notes, "the canary waits for `stackop promote`")
	}
	return notes
}

func (canary) Try(t v1alpha1.Trial, c Candidate) Finding {
	t.Awaiting = false
	t.Step = min(t.Step, len(steps(c.Want.Rollout))-1)
	a := newAttempt(t, c)
	return a.finding(a.tryCanary())
}

// PreparePromotion waits until the proxy has dropped a canary whose labels
// would then differ from the stable service's. Traefik would drop both.
func (canary) PreparePromotion(t v1alpha1.Trial, c Candidate) Finding {
	t.Leaving = t.Leaving || (c.ProxyWait > 0 && traffic.RoutesChange(c.Stable.Spec, c.Next))
	if t.Leaving && c.ProxyWait > 0 {
		const detail = "passed, and is leaving the proxy, because promotion changes its labels"
		return Finding{Trial: t, Assessment: assess.Wait(assess.FastPoll, detail)}
	}
	return Finding{Trial: t, Assessment: assess.Pass()}
}

// CanaryIsHealthy reports whether the trial's canary is up, and nothing has failed it.
func CanaryIsHealthy(t *v1alpha1.Trial, siblings []*observed.Service) bool {
	found := false
	for _, s := range siblings {
		if !BelongsTo(s, t) {
			continue
		}
		if s.Tasks.Any(observed.Task.Failed) {
			return false
		}
		isCanary := s.Spec.Labels[v1alpha1.LabelTrial] == t.ID
		found = found || (isCanary && s.Tasks.Where(observed.Task.Up).Fingerprint() == t.Tasks)
	}
	return found
}

func (a *attempt) tryCanary() assess.Assessment {
	t := &a.trial
	live := a.Sibling(t.ID)
	switch {
	case live == nil && t.Tasks != "":
		return a.restart("the canary was removed")
	case live == nil:
		id := a.identity(v1alpha1.RoleCanary, t.ID)
		return a.start(sibling.Canary(id, a.name("canary"), a.Next, a.Stable.Spec,
			*a.Want.Rollout.Canaries, a.exposure(false)))
	}

	if why := whyInterrupted(live); why != "" {
		return a.restart(why)
	}
	if exited := live.Tasks.Where(observed.Task.Exited); len(exited) > 0 {
		if exited[0].Complete() && assess.MayFinish(a.Want) && !spec.HasHealthcheck(a.Want.Spec) {
			// It may be a migration, which another attempt would run again.
			return assess.Fail("canary " + exited[0].Describe() + "; if it is a one-shot, set x-stackop.oneShot: true")
		}
		return a.fail("canary " + exited[0].Describe())
	}
	running := live.Tasks.Where(observed.Task.Up)
	if t.Tasks != "" && t.Tasks != running.Fingerprint() {
		return a.fail("a canary task ended, and Swarm kept no record of it")
	}
	if len(running) < *a.Want.Rollout.Canaries {
		return a.waitForTasks(live)
	}
	if t.Tasks == "" {
		t.Tasks, t.Waiting = running.Fingerprint(), a.Now
	}

	checks, ended := a.runChecks(live)
	if ended != nil {
		return *ended
	}
	a.create = checks.create
	a.expose(live, checks.httpPassing)
	assessment := a.soak(checks)
	// A node that has not called in since a leader change may have died with the canary on it.
	unsure := running.Any(func(task observed.Task) bool { return task.Node.State == observed.NodeUnsure })
	if assessment.Passed() && unsure {
		return assess.Wait(assess.FastPoll, "waiting for the canary's node to report")
	}
	return assessment
}

// waitForTasks names a task's state only at the deadline, because each new detail is a write of the status.
func (a *attempt) waitForTasks(live *observed.Service) assess.Assessment {
	starting := "starting " + live.Spec.Name
	coming := live.Tasks.Where(func(task observed.Task) bool { return !task.Up() })
	if len(coming) == 0 {
		return a.waitUntilDeadline(starting)
	}
	assessment := a.waitUntilDeadline("canary: " + coming[0].Describe())
	if !assessment.Failed() && coming[0].Status.Err == "" {
		assessment.Detail = starting
	}
	return assessment
}

// steps are the parts of the soak. Without weights there is one.
func steps(r v1alpha1.Rollout) []v1alpha1.Step {
	all := slices.Clone(r.Steps)
	if len(all) == 0 {
		all = []v1alpha1.Step{{Soak: r.Soak}}
	}
	if r.Promote == v1alpha1.PromoteManual {
		all[len(all)-1].Pause = true
	}
	return all
}

// exposure is the traffic that the canary should have at the current step.
func (a *attempt) exposure(httpPassing bool) sibling.Exposure {
	r := a.Want.Rollout
	weight := steps(r)[a.trial.Step].Weight
	stableTasks := spec.Replicas(a.Stable.Spec)
	if spec.IsGlobal(a.Stable.Spec) {
		stableTasks = a.Stable.Health().Desired
	}
	return sibling.Exposure{
		Shared: r.Traffic == v1alpha1.TrafficShared, Weight: weight, StableTasks: stableTasks,
		// A first step that only pauses has no share yet.
		InProxy: httpPassing && !a.trial.Leaving && (weight > 0 || len(r.Steps) == 0),
	}
}

func (a *attempt) expose(live *observed.Service, httpPassing bool) {
	exposure := a.exposure(httpPassing)
	a.trial.Weight = 0
	if exposure.InProxy {
		a.trial.Weight = exposure.Weight
	}
	if exposed, changed := sibling.Expose(live.Spec, a.Stable.Spec, exposure); changed {
		a.relabel = &exposed
	}
}

// soak times the current step, from when the canary has that step's share of the traffic.
func (a *attempt) soak(checks checkResults) assess.Assessment {
	t, all := &a.trial, steps(a.Want.Rollout)
	step := all[t.Step]
	switch {
	case checks.continuousPending != "":
		t.Soaking = 0
		return a.waitUntilDeadline(checks.continuousPending)
	case t.Soaking == 0 && a.relabel != nil:
		return a.waitUntilDeadline("moving traffic to the canary")
	case t.Soaking == 0:
		t.Soaking, t.SoakMillis, t.Waiting = a.Now, step.Soak.Milliseconds(), 0
	}

	share := ""
	if t.Weight > 0 {
		share = fmt.Sprintf(" at %d%% of the traffic", t.Weight)
	}
	switch left := step.Soak.Duration - a.Now.Sub(t.Soaking); {
	case left > 0 && !t.Approved:
		return assess.Wait(min(left, assess.SlowPoll), "soaking for "+step.Soak.Duration.String()+share)
	case checks.jobPending != "":
		return a.waitUntilDeadline(checks.jobPending)
	case step.Pause && !t.Approved:
		t.Awaiting, t.Waiting = true, 0
		return assess.Wait(2*assess.SlowPoll, "passed"+share+", and waits for promotion")
	case t.Step == len(all)-1:
		t.Waiting = 0
		return assess.Pass()
	default:
		t.Step, t.Soaking, t.Waiting, t.Approved = t.Step+1, 0, a.Now, false
		return assess.Wait(time.Millisecond, "moving traffic to the canary")
	}
}
