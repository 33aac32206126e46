package assess

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// updaterLag is how long Swarm's updater may take to report an update that is over.
const updaterLag = 5 * time.Second

// NewWatch starts to follow the write of next over live, which is nil for a create.
func NewWatch(live *observed.Service, next swarm.ServiceSpec, now v1alpha1.Instant) v1alpha1.Watch {
	if live == nil {
		return v1alpha1.Watch{NewTasks: true, Progress: now}
	}
	replaces := spec.Restarts(live.Spec, next) || live.Updating()
	watch := v1alpha1.Watch{
		NewTasks: replaces || spec.Replicas(next) > spec.Replicas(live.Spec),
		Replaces: replaces,
		Progress: now,
	}
	if watch.NewTasks {
		watch.Ended = live.Tasks.Where(observed.Task.Exited).IDs()
	}
	return watch
}

// Update assesses a long-running service after a write. It has converged when
// every task runs the new spec and has stayed up for the monitor window.
//
// An update fails with its first new task, unless max_failure_ratio allows
// more. A new service has until the deadline: it may be waiting for another.
// mayFinish is set for a service that could yet turn out to be a one-shot.
func Update(
	w v1alpha1.Watch, live *observed.Service, want *spec.Service, mayFinish bool, now v1alpha1.Instant,
) (v1alpha1.Watch, Assessment) {
	// A cron service has no task of ours to wait for, even if its tool has started a run already.
	if !w.NewTasks || (want.Cron() && !w.Replaces) || (mayFinish && live.Run().Finished()) {
		return w, Pass()
	}
	health := live.Count(live.Serves)
	failures := newFailures(live, w.Ended, mayFinish).Where(live.RunsCurrentSpec)
	if cause := permanentFailure(w, live, want, mayFinish, failures); cause != "" {
		return w, Fail(cause)
	}

	if health.Up > w.Most {
		w.Most, w.Progress = health.Up, now
	}
	lagging := live.Tasks.Where(func(t observed.Task) bool {
		// Start-first adds a second task to a slot that a restart has filled already, and it may find no room.
		spare := health.Full() && live.RunsCurrentSpec(t) && t.Status.State == swarm.TaskStatePending
		return t.Wanted() && t.Alive() && !live.Serves(t) && !t.WrongPlatform() && !live.Deferred(t) && !spare
	})
	window, patience := monitor(live.Spec), delay(live.Spec)+updaterLag
	pending := Wait(PollAfter(now.Sub(w.Progress)), health.String()+" tasks up")
	switch {
	case !health.Full() || len(lagging) > 0:
		w.Steady = v1alpha1.Steady{}
	case health.Desired == 0 && !spec.IsGlobal(live.Spec):
		return w, Pass()
	default:
		w.Steady = steadySince(w.Steady, live.Tasks.Where(live.Serves), now)
		left := window - now.Sub(w.Steady.Since)
		if left > 0 {
			pending.RequeueAfter = min(left, SlowPoll)
		} else if live.UpdateState() != swarm.UpdateStateUpdating || -left > patience {
			// Swarm's updater waits for ever on a task whose node has died, so we wait only briefly for it to finish.
			return w, Pass()
		}
	}

	why := cmp.Or(health.Problem, describeNewest(failures))
	if deadline := want.Rollout.Deadline.Duration; now.Sub(w.Progress) > deadline+window+patience+drain(live) {
		why = cmp.Or(why, describeNewest(lagging.Where(live.RunsCurrentSpec)), "its tasks do not stay up")
		return w, Fail(fmt.Sprintf("%s after the deadline of %s: %s", pending.Detail, deadline, why))
	}
	if why != "" && !health.Full() {
		return w, Wait(2*FastPoll, pending.Detail+": "+why)
	}
	return w, pending
}

// Stalled reports whether Swarm's update has been idle for longer than its delay explains. Its updater
// waits for ever on a task that it made for a node that had gone, even after that task has been deleted.
func Stalled(w v1alpha1.Watch, live *observed.Service, now v1alpha1.Instant) bool {
	patience := delay(live.Spec) + updaterLag
	if w.Steady.Since != 0 && now.Sub(w.Steady.Since) > patience {
		return live.UpdateState() == swarm.UpdateStateUpdating && live.HasSpareTask()
	}
	return live.UpdateIdle() && now.Sub(w.Progress) > patience
}

// StalledUnwatched is Stalled for an update that has no Watch. It also says when to look again, if ever.
func StalledUnwatched(live *observed.Service) (stalled bool, requeueAfter time.Duration) {
	if !live.UpdateStandsStill() {
		return false, 0
	}
	left := delay(live.Spec) + updaterLag - live.StillFor
	return left <= 0, max(left, 0)
}

// permanentFailure says why there is no point in waiting for the deadline.
func permanentFailure(
	w v1alpha1.Watch, live *observed.Service, want *spec.Service, mayFinish bool, failures observed.Tasks,
) string {
	health := live.Count(live.Serves)
	if !w.Replaces {
		rejected := failures.Where(func(t observed.Task) bool { return t.Status.State == swarm.TaskStateRejected })
		if want.Unresolved != "" && health.Up == 0 && len(rejected) >= observed.MaxTries {
			return describeNewest(rejected)
		}
		if w.MaxFailures > 0 && len(failures) >= w.MaxFailures {
			return describeNewest(failures)
		}
		return ""
	}
	if live.LastRollback() != "" {
		cause := "Swarm rolled the update back"
		// The template is the old one again, so it cannot tell which tasks were the new ones.
		bad := live.Tasks.Where(func(t observed.Task) bool { return t.Exited() && !slices.Contains(w.Ended, t.ID) })
		if len(bad) > 0 {
			cause += ": " + describeNewest(bad)
		}
		return cause
	}
	switch paused := live.UpdateState() == swarm.UpdateStatePaused; {
	case len(failures) > 0 && (paused || tooMany(failures, live)):
		return describeNewest(failures)
	case paused && !mayFinish && !live.UpdateLostNode() && !pausedEarlier(w, live):
		return live.UpdateStatus.Message
	default:
		return ""
	}
}

// pausedEarlier reports whether an update paused before the watch began, and has no task left to replace.
// Swarm keeps that state until the next write, and a retry or a rebuilt Status may make none.
func pausedEarlier(w v1alpha1.Watch, live *observed.Service) bool {
	outdated := func(t observed.Task) bool { return t.Wanted() && !live.RunsCurrentSpec(t) }
	return slices.ContainsFunc(w.Ended, live.UpdatePausedBy) && !live.Tasks.Any(outdated)
}

// Relapse says how a service whose update had converged has failed since, if it has.
// A task counts even if someone has edited the service since it started.
func Relapse(live *observed.Service, endedBefore []string) string {
	if live.LastRollback() != "" {
		return "the update was rolled back"
	}
	if failures := newFailures(live, endedBefore, false); tooMany(failures, live) {
		return describeNewest(failures)
	}
	return ""
}

// newFailures are the tasks that have ended by their own fault.
func newFailures(live *observed.Service, endedBefore []string, mayFinish bool) observed.Tasks {
	return live.Tasks.Where(func(t observed.Task) bool {
		return (t.Failed() || (t.Complete() && !mayFinish)) && !t.LostNode() && !slices.Contains(endedBefore, t.ID)
	})
}

// tooMany goes by max_failure_ratio, which allows none by default.
func tooMany(failures observed.Tasks, live *observed.Service) bool {
	ratio := cmp.Or(live.Spec.UpdateConfig, &swarm.UpdateConfig{}).MaxFailureRatio
	return float64(len(failures)) > float64(ratio)*float64(live.Health().Desired)
}

// drain is how long a new task may have to wait for an old one to exit, which is not its fault.
func drain(live *observed.Service) time.Duration {
	return live.Tasks.Where(func(t observed.Task) bool { return !t.Wanted() && !t.Exited() }).LongestGrace()
}

func describeNewest(tasks observed.Tasks) string {
	if len(tasks) == 0 {
		return ""
	}
	return tasks.Newest().Describe()
}

func monitor(s swarm.ServiceSpec) time.Duration {
	if s.UpdateConfig == nil {
		return spec.DefaultMonitor
	}
	return cmp.Or(s.UpdateConfig.Monitor, spec.DefaultMonitor)
}

func delay(s swarm.ServiceSpec) time.Duration {
	if s.UpdateConfig == nil {
		return 0
	}
	return s.UpdateConfig.Delay
}
