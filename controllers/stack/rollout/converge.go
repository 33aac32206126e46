package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	defaultMonitor = 5 * time.Second
	updaterLag     = 5 * time.Second
	// attempts is how often a task may fail for one lasting reason before we stop waiting for it.
	attempts = 3
)

// NewWatch starts to follow the write of next over live, which is nil for a create.
func NewWatch(live *observed.Service, next swarm.ServiceSpec, now v1alpha1.Instant) *v1alpha1.Watch {
	if live == nil {
		return &v1alpha1.Watch{NewTasks: true, Progress: now}
	}
	replaces := spec.Restarts(live.Spec, next) || live.Updating()
	watch := &v1alpha1.Watch{
		NewTasks: replaces || spec.Replicas(next) > spec.Replicas(live.Spec),
		Replaces: replaces,
		Progress: now,
	}
	if watch.NewTasks {
		watch.Ended = tasks(live.Tasks).where(exited).ids()
	}
	return watch
}

// Converge judges a long-running service after a write. It has converged when
// every task runs the new spec and has stayed up for the monitor window.
//
// An update fails with its first new task, unless max_failure_ratio allows
// more. A new service has until the deadline: it may be waiting for another.
func Converge(w *v1alpha1.Watch, live *observed.Service, want *spec.Service, now v1alpha1.Instant) Verdict {
	if !w.NewTasks || (mayFinish(want) && Finished(live)) {
		return passing()
	}
	isNew := func(t observed.Task) bool { return spec.SameTask(t.Spec, live.Spec.TaskTemplate) }
	serving := func(t observed.Task) bool { return up(t) && isNew(t) }
	health := count(live, serving)
	failures := tasks(live.Tasks).where(func(t observed.Task) bool {
		return (failed(t) || (complete(t) && !mayFinish(want))) && !lost(t) && isNew(t) && !slices.Contains(w.Ended, t.ID)
	})
	if cause := doomed(w, live, want, failures, health); cause != "" {
		return failing(cause)
	}

	if health.Up > w.Most {
		w.Most, w.Progress = health.Up, now
	}
	lagging := tasks(live.Tasks).where(func(t observed.Task) bool { return wanted(t) && Alive(t) && !serving(t) && !wrongPlatform(t) })
	window := monitor(live.Spec)
	verdict := pending(Soon, health.String()+" tasks up")
	switch {
	case !health.Whole() || len(lagging) > 0:
		w.Steady = v1alpha1.Steady{}
	case health.Desired == 0 && !spec.IsGlobal(live.Spec):
		return passing()
	default:
		left := holds(&w.Steady, tasks(live.Tasks).where(serving), window, now)
		// Swarm's updater waits for ever on a task whose node has died, so its word is not awaited for long.
		if left <= 0 && (updateState(live) != swarm.UpdateStateUpdating || -left > delay(live.Spec)+updaterLag) {
			return passing()
		}
		if left > 0 {
			verdict.Again = min(left, Patiently)
		}
	}

	why := health.Trouble
	if len(failures) > 0 {
		why = cmp.Or(why, words(failures.last()))
	}
	if deadline := want.Rollout.Deadline.Duration; now.Sub(w.Progress) > deadline+window+delay(live.Spec)+updaterLag {
		if coming := lagging.where(isNew); len(coming) > 0 {
			why = cmp.Or(why, words(coming.last()))
		}
		return failing(fmt.Sprintf("%s after the deadline of %s: %s", verdict.Detail, deadline, cmp.Or(why, "its tasks do not stay up")))
	}
	if why != "" && !health.Whole() {
		verdict.Detail += ": " + why
		verdict.Again = 2 * Soon
	}
	return verdict
}

// doomed says why there is no point in waiting for the deadline.
func doomed(w *v1alpha1.Watch, live *observed.Service, want *spec.Service, failures tasks, health Health) string {
	if !w.Replaces {
		rejected := failures.where(func(t observed.Task) bool { return t.Status.State == swarm.TaskStateRejected })
		if want.Unresolved != "" && health.Up == 0 && len(rejected) >= attempts {
			return words(rejected.last())
		}
		return ""
	}
	if RolledBack(live) != "" {
		cause := "Swarm rolled the update back"
		// The template is the old one again, so the tasks at fault are those that differ from it.
		if bad := tasks(live.Tasks).where(func(t observed.Task) bool { return exited(t) && !slices.Contains(w.Ended, t.ID) }); len(bad) > 0 {
			cause += ": " + words(bad.last())
		}
		return cause
	}
	allowed := 0.0
	if config := live.Spec.UpdateConfig; config != nil {
		allowed = float64(config.MaxFailureRatio) * float64(health.Desired)
	}
	switch paused := updateState(live) == swarm.UpdateStatePaused; {
	case len(failures) > 0 && (paused || float64(len(failures)) > allowed):
		return words(failures.last())
	case paused && !mayFinish(want) && !Stalled(live):
		return live.UpdateStatus.Message
	default:
		return ""
	}
}

// Stranded reports whether a paused update has left old tasks beside a full set
// of new ones, as start-first does when it loses a new task. Resuming it only stops the old ones.
func Stranded(live *observed.Service) bool {
	current := func(t observed.Task) bool { return up(t) && spec.SameTask(t.Spec, live.Spec.TaskTemplate) }
	return updateState(live) == swarm.UpdateStatePaused && count(live, current).Whole() &&
		slices.ContainsFunc(live.Tasks, func(t observed.Task) bool { return up(t) && !current(t) })
}

// Stalled reports whether Swarm's update has stopped for want of a node, with
// no fault in the new version. Its updater waits for ever on a task whose node
// died before it started, and pauses if Swarm itself has stopped a new task.
func Stalled(live *observed.Service) bool {
	update := live.UpdateStatus
	if update == nil || update.StartedAt == nil {
		return false
	}
	return slices.ContainsFunc(live.Tasks, func(t observed.Task) bool {
		if wanted(t) || exited(t) || t.CreatedAt.Before(*update.StartedAt) {
			return false
		}
		if update.State == swarm.UpdateStatePaused {
			return strings.Contains(update.Message, t.ID)
		}
		return update.State == swarm.UpdateStateUpdating && t.Node.State == observed.NodeDown &&
			!t.Ended() && t.Status.State != swarm.TaskStateRunning
	})
}

func monitor(s swarm.ServiceSpec) time.Duration {
	if s.UpdateConfig == nil {
		return defaultMonitor
	}
	return cmp.Or(s.UpdateConfig.Monitor, defaultMonitor)
}

func delay(s swarm.ServiceSpec) time.Duration {
	if s.UpdateConfig == nil {
		return 0
	}
	return s.UpdateConfig.Delay
}
