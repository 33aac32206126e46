// Package observed is a live service and its tasks as plain data, and what can
// be read from them: which tasks are up, and what Swarm's updater is doing. It is pure.
package observed

import "github.com/docker/docker/api/types/swarm"

// Service is a live service, with networks named, and its tasks.
type Service struct {
	swarm.Service
	Tasks []Task
	// LastLogLine is the last log line of a check that failed, if it could be read.
	LastLogLine string
}

// Task is a task and what is known of its node.
type Task struct {
	swarm.Task
	Node Node
}

// Node is the little of a node that decides whether its tasks count.
type Node struct {
	Name  string
	State NodeState
}

// NodeState says how far a node's reports can be believed.
type NodeState int

// The states of a node. A task that has no node yet is on a NodeReady.
const (
	NodeReady NodeState = iota
	// NodeUnsure has not called in since a leader change.
	NodeUnsure
	NodeDrained
	// NodeDown is down or has left. Its tasks keep whatever state they last reported.
	NodeDown
)

// Ended reports whether the task has exited, or will never start.
func (t Task) Ended() bool {
	switch t.Status.State {
	case swarm.TaskStateComplete, swarm.TaskStateFailed, swarm.TaskStateRejected,
		swarm.TaskStateShutdown, swarm.TaskStateOrphaned, swarm.TaskStateRemove:
		return true
	default:
		return false
	}
}

// Updating reports whether Swarm has an update under way or paused. Any write would hurry or resume it.
func (s *Service) Updating() bool {
	update := s.UpdateStatus
	return update != nil && update.State != "" &&
		update.State != swarm.UpdateStateCompleted && update.State != swarm.UpdateStateRollbackCompleted
}
