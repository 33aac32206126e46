package assess

import (
	"cmp"
	"fmt"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// IsOneShot reports whether a service runs to completion. Under on-failure only its
// tasks can tell, or ran, which says that they once finished. live may be nil.
func IsOneShot(s *spec.Service, live *observed.Service, ran bool) bool {
	return s.DeclaredOneShot() || (mayFinish(s) && (ran || (live != nil && live.Run().Finished())))
}

func mayFinish(s *spec.Service) bool {
	return s.OneShot == nil && spec.RestartCondition(s.Spec) == swarm.RestartPolicyConditionOnFailure
}

// Run assesses a run of a one-shot that a rollout waits for.
func Run(
	w v1alpha1.Watch, live *observed.Service, want *spec.Service, now v1alpha1.Instant,
) (v1alpha1.Watch, Assessment) {
	run := live.Run()
	if len(run.Done) > w.Most {
		w.Most, w.Progress = len(run.Done), now
	}
	waiting, deadline := cmp.Or(run.Waiting, "no task has started"), want.Rollout.Deadline.Duration
	switch {
	case run.Failed():
		return w, Fail(run.Failure)
	case spec.IsGlobal(live.Spec) && run.Count().Full() && !run.Spreading:
		// Nothing says how many nodes a global run is to reach, so its count has to stand still.
		window := time.Second
		if run.Started == 0 {
			window = spec.DefaultMonitor
		}
		w.Steady = steadySince(w.Steady, run.Done, now)
		if left := window - now.Sub(w.Steady.Since); left > 0 {
			return w, Wait(min(left, FastPoll), run.Count().String()+" tasks done")
		}
		return w, Pass()
	case run.Passed():
		return w, Pass()
	case now.Sub(w.Progress) > deadline:
		return w, Fail(fmt.Sprintf("it has not finished within the deadline of %s (%s); "+
			"if it is meant to keep running set x-stackop.oneShot: false, "+
			"or else raise rollout.deadline", deadline, waiting))
	default:
		return w, Wait(FastPoll, waiting)
	}
}
