package sim

import (
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/test/model"
)

// task is a task as it is now, or as it was when Swarm forgot it.
type task struct {
	// successor is the task that Swarm started in its place when its node was lost, or nil.
	successor *task
	swarm.Task
	// service is the name of its Swarm service.
	service string
	// release is what it runs, or for a check what its canary runs.
	release release
	// canaryID is the ID of the canary that it belongs to or checks, or of the image test that it belongs to.
	canaryID string
	// up is when it began to run, and down when it stopped.
	up, down time.Time
	// interrupted is set once it has been killed, has lost its node, or has found a layer missing.
	interrupted bool
	// nodeDead is set while its node has no power, whatever its status still says.
	nodeDead bool
}

func (t *task) isStable() bool { return !isSibling(t.service) }
func (t *task) isCanary() bool { return isCanary(t.service) }

func (t *task) ended() bool {
	return slices.Contains([]swarm.TaskState{
		swarm.TaskStateComplete, swarm.TaskStateFailed, swarm.TaskStateRejected, swarm.TaskStateShutdown,
	}, t.Status.State)
}

// active is true while the task has a container that has not exited.
func (t *task) active() bool { return t.Status.ContainerStatus != nil && !t.ended() && !t.nodeDead }

func (t *task) wanted() bool {
	return t.DesiredState != swarm.TaskStateShutdown && t.DesiredState != swarm.TaskStateRemove
}

// killed reports whether its container got SIGKILL, or was gone when its node started again.
func (t *task) killed() bool {
	return t.Status.State == swarm.TaskStateFailed && t.Status.ContainerStatus != nil &&
		slices.Contains([]int{137, 255}, t.Status.ContainerStatus.ExitCode)
}

// sinceStart converts a time of the model's to one of the run's.
func sinceStart(t time.Time) time.Duration { return t.Sub(model.Epoch) }

func (j *judge) tasksWhere(keep func(*task) bool) (kept []*task) {
	for _, t := range j.tasks {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

func (j *judge) anyTask(test func(*task) bool) bool { return slices.ContainsFunc(j.tasks, test) }

// lastTask returns the newest task that passes a test, or nil.
func (j *judge) lastTask(test func(*task) bool) *task {
	for _, t := range slices.Backward(j.tasks) {
		if test(t) {
			return t
		}
	}
	return nil
}

// taskChanged runs inside the model, and so must not call it.
func (j *judge) taskChanged(changed swarm.Task) {
	t := j.byID[changed.ID]
	if t == nil {
		t = j.addTask(changed)
	}
	moved := t.Status.State != changed.Status.State
	scheduled := t.NodeID != changed.NodeID
	t.Task = changed
	if scheduled && t.NodeID == j.deadNode {
		j.noteLostNode(t, true)
	}
	// A global service's task can be made for a node that is drained or paused.
	if t.NodeID != "" && t.NodeID == j.lostNode && t.Status.State == swarm.TaskStatePending {
		t.interrupted = true
	}
	switch {
	case !moved:
	case t.Status.State == swarm.TaskStateStarting:
		j.checkStart(t)
	case t.Status.State == swarm.TaskStateRunning:
		t.up = t.Status.Timestamp
		j.logTask(t)
		if t.isCanary() {
			j.canaryStarted(t.NodeID)
		}
	case t.ended():
		t.down = t.Status.Timestamp
		j.logTask(t)
		if t.Status.State == swarm.TaskStateRejected && j.isWithheld(j.story.imageOf(t.release).String()) {
			t.interrupted = true
		}
		if t.killed() {
			j.noteKill(t)
		}
	}
}

func (j *judge) addTask(first swarm.Task) *task {
	t := &task{service: j.names[first.ServiceID], release: j.story.releaseOf(&first.Spec), canaryID: first.ServiceID}
	if t.release == (release{}) {
		service := j.serviceOf(t.service)
		canary := j.lastTask(func(c *task) bool { return c.isCanary() && c.release.service == service })
		if canary != nil {
			t.release, t.canaryID = canary.release, canary.canaryID
		}
	}
	j.byID[first.ID], j.tasks = t, append(j.tasks, t)
	return t
}

// ranFor is how long a task has been running, or was.
func (j *judge) ranFor(t *task) time.Duration {
	switch {
	case t.up.IsZero():
		return 0
	case t.down.IsZero():
		return j.now - sinceStart(t.up)
	default:
		return t.down.Sub(t.up)
	}
}

func (j *judge) hasFinished(r release) bool {
	return j.anyTask(func(t *task) bool { return t.release == r && t.Status.State == swarm.TaskStateComplete })
}

// runFailed reports whether a task of a one-shot has ended without finishing, since the release was last run.
func (j *judge) runFailed(r release) bool {
	return j.anyTask(func(t *task) bool {
		return t.release == r && sinceStart(t.CreatedAt) >= j.changedAt[r.service] &&
			(t.ended() || t.nodeDead) && t.Status.State != swarm.TaskStateComplete
	})
}

// isSteady reports whether a service runs its spec, with no task on its way out.
func (j *judge) isSteady(service string) bool {
	return j.now-j.lastServiceWrite > time.Second && !j.anyTask(func(t *task) bool {
		return t.service == j.fullName(service) && !t.ended() && t.DesiredState != swarm.TaskStateRunning
	})
}
