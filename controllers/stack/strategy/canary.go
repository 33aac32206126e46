package strategy

import (
	"cmp"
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
// the proxy; its prometheus checks pass; each step waits for the proxy, soaks, and
// perhaps waits for a person. Its job checks must have succeeded by the end of the first step.
type canary struct{}

func (canary) UsesCanary() bool          { return true }
func (canary) NeedsTrial(Candidate) bool { return true }

func (canary) Validate(c Candidate) error {
	return cmp.Or(traffic.Validate(c.Want.Rollout, c.Stable.Spec, c.Stable.Health().Desired), validatePreview(c))
}

func (canary) Notes(want *spec.Service) []string {
	var notes []string
	switch endpoint := want.Spec.EndpointSpec; {
	case want.Rollout.Traffic == v1alpha1.TrafficIsolated && len(previewWays(want.Rollout.Preview)) > 0:
		notes = append(notes, "the canary takes only its preview's requests, but reaches the real databases and queues")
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
	return append(notes, previewNotes(want)...)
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
	live, assessment := a.runCanary(*a.Want.Rollout.Canaries, a.exposure(false))
	if live == nil {
		return assessment
	}
	checks, ended := a.runChecks(live, everyCheck)
	if ended != nil {
		return *ended
	}
	exposure := a.exposure(checks.httpPassing)
	a.expose(live, exposure)
	return unlessNodeIsUnsure(live, a.soakStep(checks, exposure.InProxy && a.sharesProxy(live, exposure)))
}

// sharesProxy reports whether the canary's share has to come through a proxy, and not only by DNS.
func (a *attempt) sharesProxy(live *observed.Service, exposure sibling.Exposure) bool {
	exposure.Preview = nil
	shared, _ := sibling.Expose(live.Spec, a.Stable.Spec, exposure)
	return traffic.Joined(shared)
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
	if a.StableTasks > 0 {
		stableTasks = min(stableTasks, a.StableTasks)
	}
	ready := httpPassing && !a.trial.Leaving
	exposure := a.ownExposure(ready)
	exposure.Shared, exposure.Weight, exposure.StableTasks = r.Traffic == v1alpha1.TrafficShared, weight, stableTasks
	// A first step that only pauses has no share yet.
	exposure.InProxy = ready && (weight > 0 || len(r.Steps) == 0)
	return exposure
}

// soakStep times the current step, from when that step's share of the traffic can arrive.
func (a *attempt) soakStep(checks checkResults, viaProxy bool) assess.Assessment {
	t, all := &a.trial, steps(a.Want.Rollout)
	step := all[t.Step]
	// Only the labels are ours to see, and not where the proxy sends its requests.
	share := ""
	if t.Weight > 0 {
		share = fmt.Sprintf(" with its weight set to %d%%", t.Weight)
	}
	soaking := "soaking for " + step.Soak.Duration.String() + share
	if soak := a.soak(checks, step.Soak.Duration, viaProxy && !t.Approved && !a.Hurried, soaking); !soak.Passed() {
		return soak
	}
	switch {
	case checks.jobPending != "":
		return a.waitUntilDeadline(checks.jobPending)
	case step.Pause && !t.Approved:
		return a.awaitPerson("passed" + share + ", and waits for promotion")
	case t.Step == len(all)-1:
		t.Waiting = 0
		return assess.Pass()
	default:
		t.Step, t.Soaking, t.Waiting, t.Approved = t.Step+1, 0, a.Now, false
		return assess.Wait(time.Millisecond, movingTraffic)
	}
}
