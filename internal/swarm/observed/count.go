package observed

import "github.com/docker/docker/api/types/swarm"

// Listed returns the numbers of running and desired tasks as Swarm's list of services gives them. They count
// more than Health does, such as a task that is being stopped, or one on a node that is down.
func (s *Service) Listed() (running, desired uint64) {
	for _, t := range s.Tasks {
		if s.JobStatus != nil && (t.JobIteration == nil || *t.JobIteration != s.JobStatus.JobIteration) {
			continue
		}
		if t.Status.State == swarm.TaskStateRunning {
			running++
		}
		unfinished := t.DesiredState == swarm.TaskStateComplete && t.Status.State != swarm.TaskStateComplete
		if t.DesiredState == swarm.TaskStateRunning || unfinished {
			desired++
		}
	}
	switch mode := s.Spec.Mode; {
	case mode.Replicated != nil && mode.Replicated.Replicas != nil:
		desired = *mode.Replicated.Replicas
	case mode.ReplicatedJob != nil && mode.ReplicatedJob.MaxConcurrent != nil:
		desired = *mode.ReplicatedJob.MaxConcurrent
	}
	return running, desired
}
