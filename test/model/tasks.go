package model

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// historyLimit is how many tasks Swarm keeps in a slot.
const historyLimit = 5

type task struct {
	swarm.Task
	// name and labels are the service's, as they were when the task was made.
	name        string
	labels      map[string]string
	hostPorts   []swarm.PortConfig
	specVersion *specVersion
	serial      uint64
	address     string

	gate gate
	// due is when the agent next has something to do.
	due      time.Time
	process  process
	stopping bool
	log      []string
}

// gate holds a task at desired state ready.
type gate struct {
	notBefore time.Time
	// after is the task that must have stopped, unless that takes until giveUp.
	after  *task
	giveUp time.Time
}

// slot is a task's place in its service: a number, or a node for a global one.
type slot struct {
	number int
	node   string
}

func (svc *service) slotOf(t *task) slot {
	if svc.Spec.Mode.Global != nil || svc.Spec.Mode.GlobalJob != nil {
		return slot{node: t.NodeID}
	}
	return slot{number: t.Slot}
}

// wanted is true until the orchestrator tells the task to stop.
func (t *task) wanted() bool {
	return t.DesiredState != swarm.TaskStateShutdown && t.DesiredState != swarm.TaskStateRemove
}

func (t *task) started() bool {
	return t.Status.ContainerStatus != nil
}

func (t *task) ended() bool {
	switch t.Status.State {
	case swarm.TaskStateComplete, swarm.TaskStateFailed, swarm.TaskStateRejected, swarm.TaskStateShutdown:
		return true
	default:
		return false
	}
}

// Tasks implements engine.Engine. The specs are shared, and must not be changed.
func (s *Swarm) Tasks(_ context.Context, filter engine.Filter) ([]swarm.Task, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := make([]swarm.Task, 0, len(s.tasks))
	for _, t := range s.tasks {
		if matches(filter, t.name, t.labels) && (filter.DesiredState == "" || t.DesiredState == filter.DesiredState) {
			found = append(found, t.Task)
		}
	}
	return found, nil
}

// TasksOf returns all tasks of a service, given by ID or name, oldest first.
func (s *Swarm) TasksOf(service string) []swarm.Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []swarm.Task
	if svc := s.findService(service); svc != nil {
		for _, t := range s.tasksOf(svc) {
			found = append(found, t.Task)
		}
	}
	return found
}

// Running is TasksOf for the tasks that are running and have not been told to stop.
func (s *Swarm) Running(service string) []swarm.Task {
	return slices.DeleteFunc(s.TasksOf(service), func(t swarm.Task) bool {
		return t.Status.State != swarm.TaskStateRunning || !(&task{Task: t}).wanted()
	})
}

// KillTask ends a started task as SIGKILL would.
func (s *Swarm) KillTask(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		if t.ID == id && t.started() && !t.ended() && !s.nodeOf(t).dead {
			s.end(t, 137)
		}
	}
	s.runDue()
}

// tasksOf returns a service's tasks, oldest first.
func (s *Swarm) tasksOf(svc *service) []*task {
	var tasks []*task
	for _, t := range s.tasks {
		if t.ServiceID == svc.ID {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, func(a, b *task) int { return cmp.Compare(a.serial, b.serial) })
	return tasks
}

// addTask makes a task from the service's present spec.
func (s *Swarm) addTask(svc *service, at slot, wait gate) *task {
	t := &task{
		Task: swarm.Task{
			ID: s.newID(), ServiceID: svc.ID, Spec: svc.Spec.TaskTemplate, Slot: at.number, NodeID: at.node,
			DesiredState: swarm.TaskStateReady,
		},
		labels: svc.Spec.Labels, specVersion: svc.specVersion, serial: s.serial, gate: wait,
	}
	t.name = svc.Spec.Name + "." + cmp.Or(at.node, strconv.Itoa(at.number)) + "." + t.ID
	for _, port := range ports(&svc.Spec) {
		if port.PublishMode == swarm.PortConfigPublishModeHost {
			t.hostPorts = append(t.hostPorts, port)
		}
	}
	if svc.JobStatus != nil {
		t.JobIteration = &svc.JobStatus.JobIteration
	}
	s.attach(t)
	s.forgetOldest(svc, at)
	s.tasks = insert(s.tasks, t, func(t *task) string { return t.ID })
	s.report(t, swarm.TaskStatePending, "pending task scheduling", "")
	return t
}

func (s *Swarm) forgetOldest(svc *service, at slot) {
	history := slices.DeleteFunc(s.tasksOf(svc), func(t *task) bool { return svc.slotOf(t) != at })
	if len(history) < historyLimit {
		return
	}
	if i := slices.IndexFunc(history, func(t *task) bool { return t.ended() && !t.wanted() }); i >= 0 {
		s.forget(history[i])
	}
}

func (s *Swarm) forget(gone *task) {
	s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool { return t == gone })
}

// reap forgets removed tasks once they have ended, or if they never reached a node.
func (s *Swarm) reap() {
	s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool {
		unassigned := t.Status.State == swarm.TaskStatePending
		return (t.DesiredState == swarm.TaskStateRemove && t.ended()) || (unassigned && !t.wanted())
	})
}

func (s *Swarm) desire(t *task, state swarm.TaskState) {
	if t.DesiredState != state && t.DesiredState != swarm.TaskStateRemove {
		t.DesiredState, t.gate = state, gate{}
		s.taskChanged(t)
	}
}

func (s *Swarm) report(t *task, state swarm.TaskState, message, failure string) {
	t.Status.State, t.Status.Message, t.Status.Err, t.Status.Timestamp = state, message, failure, s.now
	s.taskChanged(t)
}

func (s *Swarm) taskChanged(t *task) {
	s.commit(&t.Meta)
	s.changed = true
	if s.onTask != nil {
		s.onTask(t.Task)
	}
}
