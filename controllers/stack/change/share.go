package change

import (
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// This file keeps a weighted canary within its share while the stable service's count changes.

// LatestLanding is how long a write that nothing has fenced is taken to be on its way.
const LatestLanding = 2 * time.Minute

// stableTasksAtLeast is how many stable tasks a canary's weight may count on, so that scaling never
// takes it over its share. It is 0 unless a person has scaled the service.
func (in Input) stableTasksAtLeast() int {
	scale, late := in.Status.Scale, in.Status.LateScale
	if (scale == nil && late == nil) || in.Live == nil {
		return 0
	}
	tasks := in.Live.Health().Up
	// Following a crash loop up and down would start each step's soak again, for ever.
	if in.Live.Tasks.Any(func(t observed.Task) bool { return t.Exited() && in.Live.RunsCurrentSpec(t) }) {
		tasks = spec.Replicas(in.Live.Spec)
	}
	if scale != nil {
		tasks = min(tasks, in.askedCount())
	}
	if late != nil {
		tasks = min(tasks, late.Replicas)
	}
	return max(tasks, 1)
}

// canaryAwaitsWeight reports whether a canary in the proxy has yet to show the write that this pass
// makes to it: its new weight, or its leaving. With fewer stable tasks, its old weight is too large a share.
func (in Input) canaryAwaitsWeight() bool {
	return !in.Started() && slices.ContainsFunc(in.Siblings(), func(canary *observed.Service) bool {
		onTrial := in.HasCanary() && in.Rollout == RolloutUnderWay && strategy.BelongsTo(canary, in.trial())
		settled := onTrial && (in.trial().Weight == 0 || in.trial().Routed != 0)
		// Until it is written again, a write that puts it in the proxy may be on its way.
		mayJoin := in.proxyWait() > 0 && !sibling.Retired(canary.Spec) && !sibling.Stopped(canary.Spec)
		return sibling.IsShared(canary.Spec) && (traffic.Joined(canary.Spec) || mayJoin) && !settled &&
			!in.refused(canary)
	})
}

// wouldRaiseShare reports whether writing next would leave fewer stable tasks than a canary's weight counts on.
func (in Input) wouldRaiseShare(next swarm.ServiceSpec) bool {
	return spec.Replicas(next) < spec.Replicas(in.Live.Spec) && in.canaryAwaitsWeight()
}

// noteLateScale is for a person who asks for replicas while a lower count has yet to show.
// If the service has that many already, nothing is written that would fence the lower one.
func (m *machine) noteLateScale(replicas int) {
	if m.Status.Scale == nil || !m.Status.Scale.Pending || m.Live == nil {
		return
	}
	lowest := m.askedCount()
	if lowest >= min(replicas, spec.Replicas(m.Live.Spec)) {
		return
	}
	if late := m.Status.LateScale; late != nil {
		lowest = min(lowest, late.Replicas)
	}
	m.Status.LateScale = &v1alpha1.LateScale{Replicas: lowest, Since: m.Now}
	m.requeue(LatestLanding)
}

// observeLateScale forgets the lower count once a write of ours has fenced it, or it can no longer be on its way.
func (m *machine) observeLateScale() {
	late := m.Status.LateScale
	if late == nil {
		return
	}
	outcome, written := m.outcome()
	if wait := LatestLanding - m.Now.Sub(late.Since); wait > 0 && (!written || outcome.Error != "") {
		m.requeue(wait)
	} else {
		m.Status.LateScale = nil
	}
}
