package change

import (
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
)

// RetireSiblings stops or removes every canary and check that no trial needs any more.
var RetireSiblings = Event{"RetireSiblings", func(m *machine) {
	for _, live := range m.Siblings() {
		m.retire(live)
	}
}}

func (m *machine) retire(live *observed.Service) {
	current := strategy.BelongsTo(live, m.trial())
	isCanary := live.Spec.Labels[v1alpha1.LabelRole] == string(v1alpha1.RoleCanary)
	failed := m.Rollout == NoRollout || m.Rollout == RolloutFailing
	// A canary that serves leaves the proxy before its tasks stop, so that no request is lost.
	serving := isCanary && !m.Deleting && live.Health().Up > 0
	// One that has been stopped answers for as long as its tasks drain.
	draining := isCanary && !m.Deleting && sibling.Stopped(live.Spec) && live.Tasks.Any(observed.Task.MayRun)

	// A Shared canary that has failed is stopped at once, as it gets requests by DNS for as long as it runs.
	leavesFirst := serving && !sibling.IsShared(live.Spec) && m.proxyWait() > 0
	switch {
	case current && (m.Is(InTrial) || (isCanary && m.Started())):
		// It is still needed, or has yet to be told that the rollout has failed.
	case m.Is(Baking) && strategy.BelongsTo(live, &m.Status.Bake.Trial):
	case serving && traffic.Switched(live.Spec) && m.Is(Committed, Converging, PuttingBack):
		// It keeps all the traffic until the stable service has one version again.
	case isCanary && traffic.Switched(live.Spec) && m.Is(Converging) && m.Rollout == RolloutUnderWay:
		// Its trial was lost with the Status, and its tasks have ended. It stays as it would have, with its logs.
	case current && isCanary && failed && !leavesFirst:
		if stopped, changed := sibling.Stop(live.Spec); changed {
			m.updateCanary(live, stopped)
		}
	case serving && (traffic.Joined(live.Spec) || (m.proxyWait() > 0 && !sibling.Retired(live.Spec))):
		// Even if the canary is out of the proxy, this fences a write that is still on its way to put it in.
		m.updateCanary(live, sibling.Retire(live.Spec))
	case (serving || draining) && m.proxyWait() > 0:
		// The proxy has yet to notice.
	default:
		m.remove(live, op.ForTrial)
		m.requeue(assess.FastPoll)
	}
}

// updateCanary is every write to a canary that exists.
func (m *machine) updateCanary(live *observed.Service, next swarm.ServiceSpec) {
	if traffic.Joined(next) || traffic.Joined(live.Spec) {
		m.noteInProxy()
	}
	if m.refused(live) {
		m.requeue(assess.SlowPoll)
		return
	}
	// It sends no credential, because a new one could make Swarm replace a task.
	m.writeWithCredential(live, next, op.ForTrial, "")
	m.requeue(assess.FastPoll)
}

// HasSiblingsOrTheirTasks reports whether a canary or a check exists, or a removed one's task has yet to exit.
func (in Input) HasSiblingsOrTheirTasks() bool {
	return len(in.Siblings()) > 0 || in.siblingTasksDrain()
}

func (in Input) siblingTasksDrain() bool {
	return in.Swarm.Leftovers.Any(func(t observed.Task) bool { return t.Alive() && sibling.OfTask(t.Task) == in.Name })
}

// StoppedCanary returns the failed canary that is kept with no task left running, or nil.
func (in Input) StoppedCanary() *observed.Service {
	if i := slices.IndexFunc(in.Siblings(), in.isStoppedCanary); i >= 0 {
		return in.Siblings()[i]
	}
	return nil
}

func (in Input) isStoppedCanary(live *observed.Service) bool {
	return strategy.BelongsTo(live, in.trial()) && sibling.Stopped(live.Spec) &&
		!live.Tasks.Any(func(t observed.Task) bool { return t.Alive() && t.NodeID != "" })
}
