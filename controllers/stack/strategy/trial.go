package strategy

import (
	"cmp"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// This file has the parts that the trials with a canary are made of.

const (
	movingTraffic = "moving traffic to the canary"
	awaitingNode  = "waiting for the canary's node to report"
)

// runCanary starts the attempt's canary, and returns it for as long as all its tasks stay up.
// Otherwise it returns nil, and why.
func (a *attempt) runCanary(tasks int, exposure sibling.Exposure) (*observed.Service, assess.Assessment) {
	t := &a.trial
	live := a.Sibling(t.ID)
	switch {
	case live == nil && t.Tasks != "":
		return nil, a.restart("the canary was removed")
	case live == nil:
		id := a.identity(v1alpha1.RoleCanary, t.ID)
		return nil, a.start(sibling.Canary(id, a.name("canary"), a.Next, a.Stable.Spec, tasks, exposure))
	}

	if why := whyInterrupted(live); why != "" {
		return nil, a.restart(why)
	}
	if exited := live.Tasks.Where(observed.Task.Exited); len(exited) > 0 {
		if exited[0].Complete() && assess.MayFinish(a.Want) && !spec.HasHealthcheck(a.Want.Spec) {
			// It may be a migration, which another attempt would run again.
			return nil, assess.Fail("canary " + exited[0].Describe() +
				"; if it is a one-shot, set x-stackop.oneShot: true")
		}
		return nil, a.fail("canary " + exited[0].Describe())
	}
	running := live.Tasks.Where(observed.Task.Up)
	if t.Tasks != "" && t.Tasks != running.Fingerprint() {
		return nil, a.fail("a canary task ended, and Swarm kept no record of it")
	}
	if len(running) < tasks {
		return nil, a.waitForTasks(live)
	}
	if t.Tasks == "" {
		t.Tasks, t.Waiting = running.Fingerprint(), a.Now
	}
	return live, assess.Pass()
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

// ownExposure is what a canary has under any strategy. Its preview routes are open once it is ready for requests.
func (a *attempt) ownExposure(ready bool) sibling.Exposure {
	r := a.Want.Rollout
	exposure := sibling.Exposure{Ports: previewPorts(r.Preview), Next: a.Next, CopyLabels: r.CopyLabels}
	if ready {
		exposure.Preview = r.Preview
	}
	return exposure
}

// expose has the canary given the labels for an exposure, and notes since when it has had them.
func (a *attempt) expose(live *observed.Service, exposure sibling.Exposure) {
	t := &a.trial
	t.Weight, t.Preview = 0, waysToReach(live, a.Want.Rollout.Preview)
	if exposure.InProxy {
		t.Weight = exposure.Weight
	}
	switch exposed, changed := sibling.Expose(live.Spec, a.Stable.Spec, exposure); {
	case changed:
		a.relabel, t.Routed = &exposed, 0
	case traffic.Joined(live.Spec):
		t.Routed = cmp.Or(t.Routed, a.Now)
	}
}

// soak passes once the checks have for a length of time, or a person has cut that short.
// With viaProxy, the time starts only when the proxy has had time to notice the canary's labels.
func (a *attempt) soak(checks checkResults, length time.Duration, viaProxy bool, detail string) assess.Assessment {
	t := &a.trial
	unnoticed := a.Want.Rollout.ProxyDelay.Duration - a.Now.Sub(t.Routed)
	switch {
	case checks.continuousPending != "":
		t.Soaking = 0
		return a.waitUntilDeadline(checks.continuousPending)
	case t.Soaking != 0:
	case a.relabel != nil:
		return a.waitUntilDeadline(movingTraffic)
	case viaProxy && t.Weight > 0 && a.CountInDoubt:
		t.Waiting = 0
		return assess.Wait(assess.SlowPoll, "waiting with a lower weight until an earlier scaling can no longer land")
	case viaProxy && unnoticed > 0:
		t.Waiting = 0
		return assess.Wait(min(unnoticed, assess.SlowPoll), "waiting for the proxy to notice the canary's labels")
	default:
		t.Soaking, t.SoakMillis, t.Waiting = a.Now, length.Milliseconds(), 0
	}
	if left := length - a.Now.Sub(t.Soaking); left > 0 && !t.Approved {
		return assess.Wait(min(left, assess.SlowPoll), detail)
	}
	if canary := a.Sibling(t.ID); canary != nil && canary.Unreached && !t.Approved {
		return assess.Wait(assess.SlowPoll, awaitingNode)
	}
	return assess.Pass()
}

// nodeSilence is how long the tasks of a node that has died still read as running, at Swarm's default heartbeat.
const nodeSilence = 20 * time.Second

// SoakIsInDoubt reports whether a soak has ended so recently that its canary may have been dead for some of it.
// t may be nil.
func SoakIsInDoubt(t *v1alpha1.Trial, now v1alpha1.Instant) bool {
	if t == nil || t.Soaking == 0 {
		return false
	}
	over := now.Sub(t.Soaking) - time.Duration(t.SoakMillis)*time.Millisecond
	return 0 <= over && over < nodeSilence
}

func (a *attempt) awaitPerson(detail string) assess.Assessment {
	a.trial.Awaiting, a.trial.Waiting = true, 0
	return assess.Wait(2*assess.SlowPoll, detail)
}

// unlessNodeIsUnsure holds a pass back for a node that has not called in since a leader change, and may have died.
func unlessNodeIsUnsure(canary *observed.Service, assessment assess.Assessment) assess.Assessment {
	unsure := canary.Tasks.Any(func(t observed.Task) bool { return t.Up() && t.Node.State == observed.NodeUnsure })
	if assessment.Passed() && unsure {
		return assess.Wait(assess.FastPoll, awaitingNode)
	}
	return assessment
}
