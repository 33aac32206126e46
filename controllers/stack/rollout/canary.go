package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Try judges a canary. It is asked again until promotion, so a canary that has
// passed can still fail.
//
// An attempt goes: the canary's tasks come up; its http checks pass; it joins
// the proxy; its other watching checks pass; each step soaks, and perhaps waits
// for a person. Its job checks must have succeeded by the end of the first step.
func Try(t *v1alpha1.Trial, c Candidate, now v1alpha1.Instant) Finding {
	t.Awaiting = false
	canary := c.Sibling(t.ID)
	switch {
	case canary == nil && t.Tasks != "":
		return void(t, "the canary was removed")
	case canary == nil:
		id := c.identity(v1alpha1.RoleCanary, t.ID)
		return c.start(t, sibling.Canary(id, c.name("canary"), c.Next, c.Stable.Spec, *c.Want.Rollout.Canaries, c.exposure(t, false)), now)
	}

	if why := displaced(canary); why != "" {
		return void(t, why)
	}
	if ended := tasks(canary.Tasks).where(exited); len(ended) > 0 {
		return c.blame(t, "canary "+words(ended[0]))
	}
	running := tasks(canary.Tasks).where(up)
	if t.Tasks != "" && t.Tasks != running.fingerprint() {
		return c.blame(t, "a canary task ended, and Swarm kept no record of it")
	}
	if len(running) < *c.Want.Rollout.Canaries {
		return Finding{Verdict: c.awaitTasks(t, canary, now)}
	}
	if t.Tasks == "" {
		t.Tasks, t.Waiting = running.fingerprint(), now
	}

	checks := c.examine(t, canary, now)
	if checks.over != nil {
		return *checks.over
	}
	finding := Finding{Create: checks.create}
	if exposed, changed := sibling.Expose(canary.Spec, c.Stable.Spec, c.exposure(t, checks.answering)); changed {
		finding.Expose = &exposed
	}
	finding.Verdict = c.soak(t, checks, finding.Expose == nil, now)
	// A node that has not called in since a leader change may have died with the canary on it.
	if finding.Passed() && slices.ContainsFunc(running, func(task observed.Task) bool { return task.Node.State == observed.NodeUnsure }) {
		finding.Verdict = pending(Soon, "waiting for the canary's node to report")
	}
	return finding
}

// awaitTasks names a task's state only at the deadline. Each new detail is a write of the status.
func (c Candidate) awaitTasks(t *v1alpha1.Trial, canary *observed.Service, now v1alpha1.Instant) Verdict {
	coming := tasks(canary.Tasks).where(func(task observed.Task) bool { return !up(task) })
	if len(coming) == 0 {
		return c.await(t, "starting "+canary.Spec.Name, now)
	}
	verdict := c.await(t, "canary: "+words(coming[0]), now)
	if !verdict.Failed() && coming[0].Status.Err == "" {
		verdict.Detail = "starting " + canary.Spec.Name
	}
	return verdict
}

// Promotable reports whether the trial's canary is up, and nothing has failed it.
func Promotable(t *v1alpha1.Trial, siblings []*observed.Service) bool {
	found := false
	for _, s := range siblings {
		if !BelongsTo(s, t) {
			continue
		}
		if slices.ContainsFunc(s.Tasks, failed) {
			return false
		}
		found = found || (s.Spec.Labels[v1alpha1.LabelTrial] == t.ID && tasks(s.Tasks).where(up).fingerprint() == t.Tasks)
	}
	return found
}

// steps are the stages of the soak. Without weights there is one.
func (c Candidate) steps() []v1alpha1.Step {
	r := c.Want.Rollout
	steps := slices.Clone(r.Steps)
	if len(steps) == 0 {
		steps = []v1alpha1.Step{{Soak: r.Soak}}
	}
	if r.Promote == v1alpha1.PromoteManual {
		steps[len(steps)-1].Pause = true
	}
	return steps
}

func (c Candidate) exposure(t *v1alpha1.Trial, answering bool) sibling.Exposure {
	steps := c.steps()
	t.Step = min(t.Step, len(steps)-1)
	weight := steps[t.Step].Weight
	// A first step that only pauses has no share yet.
	inProxy := answering && !t.Leaving && (weight > 0 || len(c.Want.Rollout.Steps) == 0)
	if t.Weight = 0; inProxy {
		t.Weight = weight
	}
	stableTasks := spec.Replicas(c.Stable.Spec)
	if spec.IsGlobal(c.Stable.Spec) {
		stableTasks = HealthOf(c.Stable).Desired
	}
	return sibling.Exposure{
		Shared: c.Want.Rollout.Traffic == v1alpha1.TrafficShared,
		Weight: weight, InProxy: inProxy, StableTasks: stableTasks,
	}
}

// soak times the current step. exposed says that the canary has that step's share of the traffic.
func (c Candidate) soak(t *v1alpha1.Trial, checks findings, exposed bool, now v1alpha1.Instant) Verdict {
	steps := c.steps()
	step, last := steps[t.Step], t.Step == len(steps)-1
	switch {
	case checks.watchPending != "":
		t.Soaking = 0
		return c.await(t, checks.watchPending, now)
	case t.Soaking == 0 && !exposed:
		return c.await(t, "moving traffic to the canary", now)
	case t.Soaking == 0:
		t.Soaking, t.SoakMillis, t.Waiting = now, step.Soak.Milliseconds(), 0
	}

	share := ""
	if t.Weight > 0 {
		share = fmt.Sprintf(" at %d%% of the traffic", t.Weight)
	}
	switch left := step.Soak.Duration - now.Sub(t.Soaking); {
	case left > 0 && !t.Approved:
		return pending(min(left, Patiently), "soaking for "+step.Soak.Duration.String()+share)
	case checks.jobPending != "":
		return c.await(t, checks.jobPending, now)
	case step.Pause && !t.Approved:
		t.Awaiting, t.Waiting = true, 0
		return pending(2*Patiently, "passed"+share+", and waits for promotion")
	case last:
		t.Waiting = 0
		return passing()
	default:
		t.Step, t.Soaking, t.Waiting, t.Approved = t.Step+1, 0, now, false
		return pending(time.Millisecond, "moving traffic to the canary")
	}
}
