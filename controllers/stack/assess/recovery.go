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
	if left := monitor(live.Spec) - now.Sub(steady.Since); left > 0 {
		return &v1alpha1.Unhealthy{Message: was.Message, Steady: steady}, min(left, SlowPoll)
	}
	return nil, 0
}
