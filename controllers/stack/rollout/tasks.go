// Package rollout holds the rules for one service in a rollout: which strategy
// it takes, and when its canary, its update or its run has passed. It is pure.
// Each judge takes the tasks, its own stored progress and the time, updates
// that progress, and returns a Verdict.
package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// tasks are oldest first.
type tasks []observed.Task

func (ts tasks) where(keep func(observed.Task) bool) tasks {
	var kept tasks
	for _, t := range ts {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

func (ts tasks) last() observed.Task { return ts[len(ts)-1] }

func (ts tasks) ids() []string {
	var ids []string
	for _, t := range ts {
		ids = append(ids, t.ID)
	}
	slices.Sort(ids)
	return ids
}

// fingerprint is never empty, so that a set of no tasks can be timed too.
func (ts tasks) fingerprint() string {
	sum := sha256.Sum256([]byte(strings.Join(ts.ids(), " ")))
	return hex.EncodeToString(sum[:4])
}

// slots groups a service's tasks by the place that they fill: a numbered slot,
// or in a global mode a node. Nodes that take no tasks are left out.
func slots(live *observed.Service) []tasks {
	global := spec.IsGlobal(live.Spec)
	bySlot := map[string]tasks{}
	for _, t := range live.Tasks {
		switch {
		case t.DesiredState == swarm.TaskStateRemove:
		case !global:
			bySlot[strconv.Itoa(t.Slot)] = append(bySlot[strconv.Itoa(t.Slot)], t)
		case !lost(t) && !wrongPlatform(t):
			bySlot[t.NodeID] = append(bySlot[t.NodeID], t)
		}
	}
	var grouped []tasks
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		grouped = append(grouped, bySlot[slot])
	}
	return grouped
}

// wanted reports whether Swarm means the task to run, now or after a delay.
func wanted(t observed.Task) bool {
	return t.DesiredState == swarm.TaskStateRunning || t.DesiredState == swarm.TaskStateReady ||
		t.DesiredState == swarm.TaskStateComplete
}

// up implies healthy: a task with a health check is not running until that passes.
func up(t observed.Task) bool {
	return wanted(t) && t.Status.State == swarm.TaskStateRunning && t.Node.State != observed.NodeDown
}

// Alive reports whether the task may be running, or is about to, on a node that can tell us.
func Alive(t observed.Task) bool {
	return !t.Ended() && t.Node.State != observed.NodeDown && (t.NodeID != "" || wanted(t))
}

func lost(t observed.Task) bool {
	return t.Node.State == observed.NodeDown || t.Node.State == observed.NodeDrained
}

func failed(t observed.Task) bool {
	return t.Status.State == swarm.TaskStateFailed || t.Status.State == swarm.TaskStateRejected
}

func complete(t observed.Task) bool { return t.Status.State == swarm.TaskStateComplete }

// exited is true of a task that ended by itself. One that Swarm stops ends as shutdown.
func exited(t observed.Task) bool { return failed(t) || complete(t) }

// wrongPlatform marks the task that a global service gets on a node which can never run its image.
func wrongPlatform(t observed.Task) bool {
	return t.Status.State == swarm.TaskStatePending && strings.Contains(t.Status.Err, "unsupported platform")
}

func exitCode(t observed.Task) int {
	if t.Status.ContainerStatus == nil {
		return 0
	}
	return t.Status.ContainerStatus.ExitCode
}

// words says what became of a task, in Swarm's own words where it has any.
func words(t observed.Task) string {
	where := ""
	if t.Node.Name != "" {
		where = " on " + t.Node.Name
	}
	switch state := t.Status.State; {
	case t.Node.State == observed.NodeDown && !t.Ended():
		return "node " + t.Node.Name + " is down"
	case state == swarm.TaskStatePending && t.Status.Err != "":
		return t.Status.Err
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

// trouble says why a slot has no task up, or nothing if its task is merely on its way.
func trouble(slot tasks) string {
	newest := slot.last()
	if newest.Status.Err != "" || exited(newest) || (lost(newest) && !newest.Ended()) {
		return words(newest)
	}
	if len(slot) > 1 {
		if before := slot[len(slot)-2]; exited(before) || before.Node.State == observed.NodeDown {
			return words(before)
		}
	}
	return ""
}
