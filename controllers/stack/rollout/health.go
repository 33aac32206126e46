package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Health is how many of a service's tasks are up.
type Health struct {
	Up, Desired int
	// Trouble is empty while the missing tasks are merely on their way.
	Trouble string
}

func (h Health) String() string { return outOf(h.Up, h.Desired) }

// Whole reports whether no task is missing.
func (h Health) Whole() bool { return h.Up >= h.Desired }

// HealthOf counts a long-running service's tasks, whichever spec they run.
func HealthOf(live *observed.Service) Health {
	return count(live, up)
}

func count(live *observed.Service, counts func(observed.Task) bool) Health {
	health := Health{Desired: spec.Replicas(live.Spec)}
	global := spec.IsGlobal(live.Spec)
	for _, slot := range slots(live) {
		// A node that no longer fits a global service keeps only its history.
		if global && !slices.ContainsFunc(slot, wanted) {
			continue
		}
		if global {
			health.Desired++
		}
		if slices.ContainsFunc(slot, counts) {
			health.Up++
		} else {
			health.Trouble = cmp.Or(health.Trouble, trouble(slot))
		}
	}
	if health.Whole() {
		health.Trouble = ""
	}
	return health
}

// Recover returns what is still wrong with a service outside any rollout, given
// what was, and when to look again. A task in a crash loop is up now and then,
// so a service has recovered only when the same tasks have stayed up.
func Recover(was *v1alpha1.Unhealthy, live *observed.Service, now v1alpha1.Instant) (*v1alpha1.Unhealthy, time.Duration) {
	const whileBroken = 3 * time.Second
	health := HealthOf(live)
	switch {
	case health.Trouble != "":
		return &v1alpha1.Unhealthy{Message: health.Trouble}, whileBroken
	case !health.Whole() && was == nil:
		return nil, whileBroken
	case !health.Whole():
		return &v1alpha1.Unhealthy{Message: was.Message}, Patiently
	case was == nil || health.Desired == 0:
		return nil, 0
	}
	if left := holds(&was.Steady, tasks(live.Tasks).where(up), monitor(live.Spec), now); left > 0 {
		return was, min(left, Patiently)
	}
	return nil, 0
}

// RolledBack identifies the rollback that Swarm last made of a service, or is
// empty if its last update was not one.
func RolledBack(live *observed.Service) string {
	switch updateState(live) {
	case swarm.UpdateStateRollbackStarted, swarm.UpdateStateRollbackPaused, swarm.UpdateStateRollbackCompleted:
		if started := live.UpdateStatus.StartedAt; started != nil {
			return started.UTC().Format(time.RFC3339Nano)
		}
		return "rollback"
	default:
		return ""
	}
}

func updateState(live *observed.Service) swarm.UpdateState {
	if live.UpdateStatus == nil {
		return ""
	}
	return live.UpdateStatus.State
}
