package assess

import (
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/text"
)

// Recovery returns what is still wrong with a service outside any rollout, given
// what was, and when to look again. A task in a crash loop is up now and then,
// so a service has recovered only when the same tasks have stayed up.
func Recovery(
	was *v1alpha1.Unhealthy, live *observed.Service, now v1alpha1.Instant,
) (*v1alpha1.Unhealthy, time.Duration) {
	const whileBroken = 3 * time.Second
	health := live.Health()
	switch {
	case health.Problem != "":
		return &v1alpha1.Unhealthy{Message: text.Line(health.Problem)}, whileBroken
	case !health.Full() && was == nil:
		return nil, whileBroken
	case !health.Full():
		return &v1alpha1.Unhealthy{Message: was.Message}, SlowPoll
	case was == nil || health.Desired == 0:
		return nil, 0
	}
	steady := steadySince(was.Steady, live.Tasks.Where(observed.Task.Up), now)
	if left := max(monitor(live.Spec), relapseTime(live)) - now.Sub(steady.Since); left > 0 {
		return &v1alpha1.Unhealthy{Message: was.Message, Steady: steady}, min(left, SlowPoll)
	}
	return nil, 0
}

// relapseTime is how long a service's tasks last, if they keep failing some time after their start. Otherwise it is 0.
// Such a service would be called well again after each start.
func relapseTime(live *observed.Service) (longest time.Duration) {
	relapses := earlyFailures(live)
	if len(relapses) < 2 {
		return 0
	}
	for _, t := range relapses {
		longest = max(longest, life(t))
	}
	return longest
}

// KeepsFailing reports whether a service's tasks keep failing soon after their start, even if all are up just now.
// For a service with one task, one such failure is all that is known of it.
func KeepsFailing(live *observed.Service) bool {
	failures := len(earlyFailures(live))
	return failures > 1 || (failures == 1 && live.Health().Desired == 1)
}

func earlyFailures(live *observed.Service) observed.Tasks {
	const shortLife = time.Minute
	return live.Tasks.Where(func(t observed.Task) bool {
		return t.Failed() && live.RunsCurrentSpec(t) && life(t) < shortLife
	})
}

func life(t observed.Task) time.Duration { return t.UpdatedAt.Sub(t.CreatedAt) }
