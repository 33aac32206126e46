package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"
)

var defaultUpdate = swarm.UpdateConfig{
	Parallelism: 1, Monitor: 5 * time.Second,
	FailureAction: swarm.UpdateFailureActionPause, Order: swarm.UpdateOrderStopFirst,
}

// update is a rolling update under way. Like Swarm's, it lives only in the leader's memory.
type update struct {
	config swarm.UpdateConfig
	// queue holds the slots still to do, out of total.
	queue   []occupiedSlot
	total   int
	workers []worker

	// watched are the new tasks whose end would count as a failure.
	watched  []*watched
	failures int
	// done is the end of the last monitor window, once every slot has been done.
	done time.Time
}

// worker replaces one slot's tasks at a time.
type worker struct {
	old         []*task
	replacement *watched
	delayEnds   time.Time
}

type watched struct {
	*task
	up time.Time
}

func (u *update) wake(s *Swarm) {
	if u == nil {
		return
	}
	s.wakeAt(u.done)
	for _, w := range u.workers {
		s.wakeAt(w.delayEnds)
	}
}

func (svc *service) inState(states ...swarm.UpdateState) bool {
	return svc.UpdateStatus != nil && slices.Contains(states, svc.UpdateStatus.State)
}

func (s *Swarm) beginUpdate(svc *service, slots []occupiedSlot) {
	if svc.update != nil || svc.inState(swarm.UpdateStatePaused, swarm.UpdateStateRollbackPaused) {
		return
	}
	dirty := slices.DeleteFunc(slices.Clone(slots), func(o occupiedSlot) bool {
		return len(o.tasks) == 1 && !s.dirty(svc, o.tasks[0])
	})
	if len(dirty) == 0 {
		s.completeUpdate(svc)
		return
	}
	if svc.UpdateStatus == nil {
		started := s.now
		svc.UpdateStatus = &swarm.UpdateStatus{StartedAt: &started}
		s.setUpdateState(svc, swarm.UpdateStateUpdating, "update in progress")
	}
	config := svc.Spec.UpdateConfig
	if svc.inState(swarm.UpdateStateRollbackStarted) {
		config = svc.Spec.RollbackConfig
	}
	u := &update{config: *cmp.Or(config, &defaultUpdate), queue: dirty, total: len(dirty)}
	u.config.Monitor = cmp.Or(u.config.Monitor, defaultUpdate.Monitor)
	u.workers = make([]worker, min(cmp.Or(int(u.config.Parallelism), len(dirty)), len(dirty)))
	svc.update, s.changed = u, true
}

// advanceUpdate takes a service's update as far as it can go now.
func (s *Swarm) advanceUpdate(svc *service) {
	u := svc.update
	if u == nil {
		return
	}
	if failed := s.tooManyFailed(u); failed != nil {
		s.failUpdate(svc, failed)
		return
	}
	busy := false
	for i := range u.workers {
		busy = s.work(svc, &u.workers[i]) || busy
	}
	switch {
	case busy:
	case u.done.IsZero() && u.config.Delay >= u.config.Monitor:
		u.done = s.now.Add(u.config.Delay + time.Second)
	case u.done.IsZero():
		u.done = s.now.Add(u.config.Monitor)
	case s.reached(u.done):
		svc.update = nil
		s.completeUpdate(svc)
	}
}

// tooManyFailed returns the task that takes the update over its failure ratio. Any end counts, even exit 0.
func (s *Swarm) tooManyFailed(u *update) *task {
	var last *task
	u.watched = slices.DeleteFunc(u.watched, func(w *watched) bool {
		if w.ended() && (w.up.IsZero() || s.now.Sub(w.up) <= u.config.Monitor) {
			u.failures++
			last = w.task
		}
		return w.ended()
	})
	if u.config.FailureAction == swarm.UpdateFailureActionContinue || float32(u.failures)/float32(u.total) <= u.config.MaxFailureRatio {
		return nil
	}
	return last
}

func (s *Swarm) work(svc *service, w *worker) (busy bool) {
	u := svc.update
	if replacement := w.replacement; replacement != nil {
		if replacement.Status.State != swarm.TaskStateRunning && !replacement.ended() {
			return true
		}
		if !replacement.ended() {
			s.shutDown(w.old)
		}
		replacement.up = s.now
		*w = worker{delayEnds: s.now.Add(u.config.Delay)}
	}
	if s.now.Before(w.delayEnds) {
		return true
	}
	if len(u.queue) == 0 {
		return false
	}
	next := u.queue[0]
	u.queue, s.changed = u.queue[1:], true
	if i := slices.IndexFunc(next.tasks, func(t *task) bool { return t.wanted() && !s.dirty(svc, t) }); i >= 0 {
		s.shutDown(slices.Delete(slices.Clone(next.tasks), i, i+1))
		w.delayEnds = s.now.Add(u.config.Delay)
		return true
	}
	var wait gate
	if u.config.Order != swarm.UpdateOrderStartFirst {
		// The slot's task has failed and been restarted since the update began. Swarm gives the whole write up.
		if next.live && !slices.ContainsFunc(next.tasks, (*task).wanted) {
			w.delayEnds = s.now.Add(u.config.Delay)
			return true
		}
		wait = gate{after: s.shutDown(next.tasks), giveUp: s.now.Add(stopTimeout)}
	}
	w.old, w.replacement = next.tasks, &watched{task: s.addTask(svc, next.slot, wait)}
	u.watched = append(u.watched, w.replacement)
	return true
}

// shutDown returns the last of the tasks that was still wanted.
func (s *Swarm) shutDown(tasks []*task) (last *task) {
	for _, t := range tasks {
		if t.wanted() {
			s.desire(t, swarm.TaskStateShutdown)
			last = t
		}
	}
	return last
}

func (s *Swarm) failUpdate(svc *service, failed *task) {
	because := " due to failure or early termination of task " + failed.ID
	action := svc.update.config.FailureAction
	svc.update = nil
	switch {
	case svc.UpdateStatus == nil:
	case svc.inState(swarm.UpdateStateRollbackStarted):
		s.setUpdateState(svc, swarm.UpdateStateRollbackPaused, "update paused"+because)
	case action == swarm.UpdateFailureActionRollback && svc.PreviousSpec != nil:
		svc.Spec, svc.PreviousSpec = *svc.PreviousSpec, nil
		svc.specVersion, svc.previous = svc.previous, nil
		s.setUpdateState(svc, swarm.UpdateStateRollbackStarted, "update rolled back"+because)
	default:
		s.setUpdateState(svc, swarm.UpdateStatePaused, "update paused"+because)
	}
}

func (s *Swarm) completeUpdate(svc *service) {
	now := s.now
	switch {
	case svc.inState(swarm.UpdateStateUpdating):
		s.setUpdateState(svc, swarm.UpdateStateCompleted, "update completed").CompletedAt = &now
	case svc.inState(swarm.UpdateStateRollbackStarted):
		s.setUpdateState(svc, swarm.UpdateStateRollbackCompleted, "rollback completed").CompletedAt = &now
	}
}

// setUpdateState is a write like any other, so the orchestrator looks at the service again.
func (s *Swarm) setUpdateState(svc *service, state swarm.UpdateState, message string) *swarm.UpdateStatus {
	svc.UpdateStatus = &swarm.UpdateStatus{State: state, Message: message, StartedAt: svc.UpdateStatus.StartedAt}
	svc.needsReconcile = true
	s.serviceChanged(svc)
	return svc.UpdateStatus
}
