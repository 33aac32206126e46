package spec

import (
	"slices"

	"github.com/docker/docker/api/types/swarm"
)

// Nowhere is a constraint that no node meets: a node's ID has no hyphen.
const Nowhere = "node.id==stackop-stopped"

// Park returns the update that keeps Swarm from running a job again, and false
// if s is no job or is parked already.
//
// Swarm counts a job's failed task as work still to do, and starts another
// whenever it next looks, as it does at each leader change. Any update starts a
// job afresh, so this one leaves it no room: a replicated job gets no tasks at
// a time, and a global one no node. Swarm stops the tasks that are still
// running, and deletes a global job's old ones.
//
// Parking is outside a spec's meaning: it is no drift, and Merge undoes it.
func Park(s swarm.ServiceSpec) (swarm.ServiceSpec, bool) {
	if !IsJob(s) || Parked(s) || (!IsGlobal(s) && Replicas(s) == 0) {
		return s, false
	}
	s = Clone(s)
	if job := s.Mode.ReplicatedJob; job != nil {
		job.TotalCompletions, job.MaxConcurrent = new(uint64(Replicas(s))), new(uint64(0))
	} else {
		placement := thePlacement.write(&s)
		placement.Constraints = append(placement.Constraints, Nowhere)
	}
	return s, true
}

// Parked reports whether Park has been applied to s.
func Parked(s swarm.ServiceSpec) bool {
	if job := s.Mode.ReplicatedJob; job != nil {
		return concurrency(job) == 0 && Replicas(s) > 0
	}
	return s.Mode.GlobalJob != nil && slices.Contains(thePlacement.read(&s).Constraints, Nowhere)
}

// Unparked undoes Park. A replicated job then runs all its tasks at once, as
// every job from a Compose file does. The result may share memory with s.
func Unparked(s swarm.ServiceSpec) swarm.ServiceSpec {
	if !Parked(s) {
		return s
	}
	s = Clone(s)
	if job := s.Mode.ReplicatedJob; job != nil {
		job.MaxConcurrent = new(*job.TotalCompletions)
	} else {
		placement := s.TaskTemplate.Placement
		placement.Constraints = slices.DeleteFunc(placement.Constraints, func(c string) bool { return c == Nowhere })
	}
	return s
}
