package observed

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Task is a task and what is known of its node.
type Task struct {
	swarm.Task
	Node Node
	// Lasted is set on a task that LacksPID, once it has for too long to have exited.
	Lasted bool
}

// Node is what decides whether a node's tasks count.
type Node struct {
	Name  string
	State NodeState
	// Paused is set if the node keeps its tasks, and gets no new ones.
	Paused bool
	// Details is nil for a node that has left the swarm, and for a task that has none yet.
	Details *swarm.Node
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

// Wanted reports whether Swarm means the task to run, now or after a delay.
func (t Task) Wanted() bool {
	return t.DesiredState == swarm.TaskStateRunning || t.DesiredState == swarm.TaskStateReady ||
		t.DesiredState == swarm.TaskStateComplete
}

// Up reports whether the task is running and meant to. A task with a health check is not running
// until that passes, except for a moment if it exits 0 first. Its container then has no process.
func (t Task) Up() bool {
	hasProcess := !t.LacksPID() || t.Lasted
	return t.Wanted() && t.Status.State == swarm.TaskStateRunning && hasProcess && t.Node.State != NodeDown
}

// LacksPID reports whether the task reads as running, and its container as having no process.
func (t Task) LacksPID() bool {
	container := t.Status.ContainerStatus
	return t.Status.State == swarm.TaskStateRunning && container != nil && container.PID == 0
}

// Alive reports whether the task may be running, or is about to, on a node that can tell us.
func (t Task) Alive() bool {
	return !t.Ended() && t.Node.State != NodeDown && (t.NodeID != "" || t.Wanted())
}

// MayRun is Alive, less the tasks that stand in for a stopped service's and can never start.
func (t Task) MayRun() bool { return t.Alive() && !spec.RunsNowhere(t.Spec) }

// Draining reports whether the task has been told to stop, and has yet to exit.
func (t Task) Draining() bool { return t.Alive() && !t.Wanted() }

// Evicted reports whether a manager has rejected the task because its node no longer fits.
// The manager does not wait for the node, so the task may still be running.
func (t Task) Evicted() bool {
	return t.Status.State == swarm.TaskStateRejected && strings.Contains(t.Status.Err, "no longer meets constraints")
}

// Ended reports whether the task has stopped for any reason, or will never start.
func (t Task) Ended() bool {
	state := t.Status.State
	return t.Exited() || state == swarm.TaskStateShutdown || state == swarm.TaskStateOrphaned ||
		state == swarm.TaskStateRemove
}

// Exited reports whether the task ended by itself. One that Swarm stops ends as shutdown.
func (t Task) Exited() bool { return t.Failed() || t.Complete() }

// Failed reports whether the task exited with an error, or could not be created.
func (t Task) Failed() bool {
	return t.Status.State == swarm.TaskStateFailed || t.Status.State == swarm.TaskStateRejected
}

// Complete reports whether the task exited 0.
func (t Task) Complete() bool { return t.Status.State == swarm.TaskStateComplete }

// LostNode reports whether the task's node is down or drained.
func (t Task) LostNode() bool { return t.Node.State == NodeDown || t.Node.State == NodeDrained }

// WrongPlatform marks the task that a global service gets on a node which can never run its image.
func (t Task) WrongPlatform() bool {
	return t.Status.State == swarm.TaskStatePending && strings.Contains(t.Status.Err, "unsupported platform")
}

// ExitCode is 0 until the task's container has exited.
func (t Task) ExitCode() int {
	if t.Status.ContainerStatus == nil {
		return 0
	}
	return t.Status.ContainerStatus.ExitCode
}

// Describe says what became of a task, in Swarm's own words where it has any.
func (t Task) Describe() string {
	where := ""
	if t.Node.Name != "" {
		where = " on " + t.Node.Name
	}
	switch state := t.Status.State; {
	case t.Node.State == NodeDown && !t.Ended():
		return "node " + t.Node.Name + " is down"
	case state == swarm.TaskStatePending && t.Status.Err != "":
		return t.Status.Err
	case strings.Contains(t.Status.Err, "Pool overlaps"):
		return fmt.Sprintf("task %s%s: %s; that node has another network with this subnet, such as a removed one "+
			"that it has kept, which `docker network ls` there shows", state, where, t.Status.Err)
	case t.Status.Err != "":
		return fmt.Sprintf("task %s%s: %s", state, where, strings.TrimPrefix(t.Status.Err, "task: "))
	case state == swarm.TaskStateComplete:
		return "task exited 0" + where + ", by itself or because Swarm stopped it for failing its health check"
	case state == swarm.TaskStateShutdown:
		return "task was stopped" + where
	case state == swarm.TaskStateStarting:
		return "task is starting" + where + " and not yet healthy"
	default:
		return fmt.Sprintf("task is %s%s", cmp.Or(state, swarm.TaskStateNew), where)
	}
}

// Tasks are oldest first.
type Tasks []Task

// Where returns the tasks that keep is true of.
func (ts Tasks) Where(keep func(Task) bool) Tasks {
	var kept Tasks
	for _, t := range ts {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

// Any reports whether test is true of some task.
func (ts Tasks) Any(test func(Task) bool) bool { return slices.ContainsFunc(ts, test) }

// LongestGrace is the most time that any of the tasks may take to exit.
func (ts Tasks) LongestGrace() (longest time.Duration) {
	for _, t := range ts {
		longest = max(longest, spec.Grace(t.Spec))
	}
	return longest
}

// NodeNames are sorted, with no repeats.
func (ts Tasks) NodeNames() []string {
	var names []string
	for _, t := range ts {
		names = append(names, t.Node.Name)
	}
	return text.Distinct(names)
}

// Newest panics if there is no task.
func (ts Tasks) Newest() Task { return ts[len(ts)-1] }

// IDs are sorted.
func (ts Tasks) IDs() []string {
	var ids []string
	for _, t := range ts {
		ids = append(ids, t.ID)
	}
	slices.Sort(ids)
	return ids
}

// Fingerprint names the set of tasks. It is never empty, so that a set of none can be timed too.
func (ts Tasks) Fingerprint() string {
	sum := sha256.Sum256([]byte(strings.Join(ts.IDs(), " ")))
	return hex.EncodeToString(sum[:4])
}

// Problem says why the newest of one slot's tasks is not up, or nothing if it is merely on its way.
func (ts Tasks) Problem() string {
	newest := ts.Newest()
	if newest.Status.Err != "" || newest.Exited() || (newest.LostNode() && !newest.Ended()) {
		return newest.Describe()
	}
	if len(ts) > 1 {
		if before := ts[len(ts)-2]; before.Exited() || before.Node.State == NodeDown {
			return before.Describe()
		}
	}
	return ""
}
