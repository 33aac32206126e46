package rollout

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

// OneShot reports whether a service runs to completion. Under on-failure only
// its tasks can tell, or ran: that they once did. live may be nil.
func OneShot(s *spec.Service, live *observed.Service, ran bool) bool {
	return s.DeclaredOneShot() || (mayFinish(s) && (ran || (live != nil && Finished(live))))
}

func mayFinish(s *spec.Service) bool {
	return s.OneShot == nil && spec.RestartCondition(s.Spec) == swarm.RestartPolicyConditionOnFailure
}

// Finished reports whether the service has tasks, and all the current ones have exited 0.
func Finished(live *observed.Service) bool {
	run := runOf(live)
	return run.Up > 0 && run.Whole()
}

// Busy reports whether a cron tool's run is under way, or has been asked for and has no task yet.
func Busy(live *observed.Service) bool {
	run := runOf(live)
	return slices.ContainsFunc(live.Tasks, Alive) || run.started < spec.Replicas(live.Spec)
}

// run is the state of a one-shot's current spec. Up counts the tasks that have exited 0.
type run struct {
	Health
	started int
	// spreading is set while Swarm's update has yet to reach some node of a global service.
	spreading bool
	done      tasks
	// failure is set when a task has failed for good, and waiting says what another is doing.
	failure, waiting string
}

func runOf(live *observed.Service) run {
	r := run{Health: Health{Desired: spec.Replicas(live.Spec)}}
	if spec.Parked(live.Spec) {
		r.failure = "its last run failed"
		return r
	}
	for _, slot := range slots(live) {
		// Only the newest tasks count: a spec that comes back finds its old ones in the history.
		first := len(slot)
		for first > 0 && ofThisRun(slot[first-1], live) {
			first--
		}
		tries := slot[first:]
		if len(tries) == 0 {
			r.spreading = spec.IsGlobal(live.Spec) && updateState(live) == swarm.UpdateStateUpdating
			continue
		}
		r.started++
		if done := tries.where(complete); len(done) > 0 {
			r.done = append(r.done, done[0])
		} else if givenUp(tries, live.Spec) {
			r.failure = words(append(tasks{tries.last()}, tries.where(failed)...).last())
		} else {
			r.waiting = cmp.Or(trouble(tries), r.waiting, words(tries.last()))
		}
	}
	r.Up = len(r.done)
	if spec.IsGlobal(live.Spec) {
		r.Desired = r.started
	}
	return r
}

func ofThisRun(t observed.Task, live *observed.Service) bool {
	if live.JobStatus != nil && t.JobIteration != nil {
		return t.JobIteration.Index == live.JobStatus.JobIteration.Index
	}
	return spec.SameTask(t.Spec, live.Spec.TaskTemplate)
}

// givenUp reports whether Swarm will not try the slot again, or would for ever.
func givenUp(tries tasks, s swarm.ServiceSpec) bool {
	if spec.RestartCondition(s) == swarm.RestartPolicyConditionNone {
		// Swarm fills a job's slot again at once, whatever its restart policy. It may
		// also start a global service twice on one node, and stop either of the two.
		return slices.ContainsFunc(tries, failed) || (!spec.IsJob(s) && len(tries.where(observed.Task.Ended)) == len(tries))
	}
	most := uint64(attempts)
	if policy := s.TaskTemplate.RestartPolicy; policy != nil && policy.MaxAttempts != nil && *policy.MaxAttempts > 0 {
		most = *policy.MaxAttempts + 1
	}
	return uint64(len(tries.where(failed))) >= most
}

// Outcome judges a one-shot by its exit codes alone, with no deadline.
func Outcome(live *observed.Service) Verdict {
	switch r := runOf(live); {
	case r.failure != "":
		return failing(r.failure)
	case r.Up > 0 && r.Whole() && !r.spreading:
		return passing()
	default:
		return pending(Soon, cmp.Or(r.waiting, "no task has started"))
	}
}

// Complete judges a run that a rollout waits for.
func Complete(w *v1alpha1.Watch, live *observed.Service, want *spec.Service, now v1alpha1.Instant) Verdict {
	r, verdict := runOf(live), Outcome(live)
	if r.Up > w.Most {
		w.Most, w.Progress = r.Up, now
	}
	// Nothing says how many nodes a global run is to reach, so its count has to stand still.
	if spec.IsGlobal(live.Spec) && r.Whole() && !verdict.Failed() && !r.spreading {
		settle := time.Second
		if r.started == 0 {
			settle = defaultMonitor
		}
		if left := holds(&w.Steady, r.done, settle, now); left > 0 {
			return pending(min(left, Soon), r.String()+" tasks done")
		}
		return passing()
	}
	if verdict.State != v1alpha1.ResultPending {
		return verdict
	}
	if deadline := want.Rollout.Deadline.Duration; now.Sub(w.Progress) > deadline {
		return failing(fmt.Sprintf("it has not finished within the deadline of %s (%s); "+
			"if it is meant to keep running set x-stackop.oneShot: false, or else raise rollout.deadline", deadline, verdict.Detail))
	}
	return verdict
}

// Spent reports whether no task of the current run is still on its first try.
func Spent(live *observed.Service) bool {
	return !slices.ContainsFunc(slots(live), func(slot tasks) bool {
		tries := slot.where(func(t observed.Task) bool { return ofThisRun(t, live) })
		return len(tries) > 0 && !slices.ContainsFunc(tries, observed.Task.Ended) && tries.last().NodeID != "" && Alive(tries.last())
	})
}

// Done counts the tasks of a one-shot that have exited 0.
func Done(live *observed.Service) Health { return runOf(live).Health }
