package observed

import (
	"cmp"
	"slices"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/internal/swarm/spec"
)

// MaxTries is how often a task may fail for one lasting reason before we stop waiting for it.
const MaxTries = 3

// Run is how far a one-shot has come on its current spec, judged by exit codes alone.
type Run struct {
	// Done has one task that exited 0 for each slot that has one.
	Done             Tasks
	Started, Desired int
	// Spreading is set while Swarm's update has yet to reach some node of a global service.
	Spreading bool
	// Failure is set when a task has failed for good, and Waiting says what an unfinished one is doing.
	Failure, Waiting string
}

// Count gives the tasks that have exited 0, out of all that should.
func (r Run) Count() Health { return Health{Up: len(r.Done), Desired: r.Desired} }

// Finished reports whether there are tasks, and all have exited 0.
func (r Run) Finished() bool { return len(r.Done) > 0 && r.Count().Full() }

// Failed reports whether a task has failed for good.
func (r Run) Failed() bool { return r.Failure != "" }

// Passed reports whether the run has finished everywhere, with no failure.
func (r Run) Passed() bool { return !r.Failed() && r.Finished() && !r.Spreading }

// Run reads a service as a one-shot.
func (s *Service) Run() Run {
	r := Run{Desired: spec.Replicas(s.Spec)}
	if spec.Parked(s.Spec) {
		r.Failure = "its last run failed"
		return r
	}
	for _, slot := range s.slots() {
		// Only the newest tasks count: a spec that comes back finds its old ones in the history.
		first := len(slot)
		for first > 0 && s.inThisRun(slot[first-1]) {
			first--
		}
		tries := slot[first:]
		if slot.Newest().Status.State == swarm.TaskStatePending && s.Deferred(slot.Newest()) {
			continue
		}
		if len(tries) == 0 {
			r.Spreading = spec.IsGlobal(s.Spec) && s.UpdateState() == swarm.UpdateStateUpdating
			continue
		}
		r.Started++
		done, failed := tries.Where(Task.Complete), tries.Where(Task.Failed)
		switch {
		case len(done) > 0:
			r.Done = append(r.Done, done[0])
		case !s.failedForGood(tries):
			r.Waiting = cmp.Or(tries.Problem(), r.Waiting, tries.Newest().Describe())
		case len(failed) > 0:
			r.Failure = failed.Newest().Describe()
		default:
			r.Failure = tries.Newest().Describe()
		}
	}
	if spec.IsGlobal(s.Spec) {
		r.Desired = r.Started
	}
	return r
}

// LastRun returns the tasks of the newest run that has had any. That need not be on the current spec: a
// failed job is parked by an update, which is a run with no task.
func (ts Tasks) LastRun() (run Tasks) {
	started := ts.Where(func(t Task) bool { return !spec.RunsNowhere(t.Spec) })
	if len(started) == 0 {
		return nil
	}
	newest := started.Newest()
	for _, t := range slices.Backward(started) {
		if !spec.SameTask(t.Spec, newest.Spec) || ptr.Deref(t.JobIteration, swarm.Version{}) !=
			ptr.Deref(newest.JobIteration, swarm.Version{}) {
			break
		}
		run = append(run, t)
	}
	slices.Reverse(run)
	return run
}

func (s *Service) inThisRun(t Task) bool {
	if s.JobStatus != nil && t.JobIteration != nil {
		return t.JobIteration.Index == s.JobStatus.JobIteration.Index
	}
	return s.RunsCurrentSpec(t)
}

// failedForGood reports whether Swarm will not try a slot again, or would for ever.
func (s *Service) failedForGood(tries Tasks) bool {
	if spec.RestartCondition(s.Spec) == swarm.RestartPolicyConditionNone {
		// Swarm fills a job's slot again at once, whatever its restart policy. It may
		// also start a global service twice on one node, and stop either of the two.
		return tries.Any(Task.Failed) || (!spec.IsJob(s.Spec) && len(tries.Where(Task.Ended)) == len(tries))
	}
	most := uint64(MaxTries)
	policy := s.Spec.TaskTemplate.RestartPolicy
	if policy != nil && policy.MaxAttempts != nil && *policy.MaxAttempts > 0 {
		most = *policy.MaxAttempts + 1
	}
	return uint64(len(tries.Where(Task.Failed))) >= most
}

// RunUnderWay reports whether a cron tool's run has a task that is alive, or has been asked for and has none yet.
func (s *Service) RunUnderWay() bool {
	return s.Tasks.Any(Task.Alive) || s.Run().Started < spec.Replicas(s.Spec)
}

// OnFirstTry reports whether some slot of the current run has a task on a node, and none that has ended.
func (s *Service) OnFirstTry() bool {
	return slices.ContainsFunc(s.slots(), func(slot Tasks) bool {
		tries := slot.Where(s.inThisRun)
		return len(tries) > 0 && !tries.Any(Task.Ended) && tries.Newest().NodeID != "" && tries.Newest().Alive()
	})
}
