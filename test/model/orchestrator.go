package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	defaultRestartDelay = 5 * time.Second
	// stopTimeout is how long a new task waits for the one that it replaces.
	stopTimeout = time.Minute
)

type restartKey struct {
	slot        slot
	specVersion *specVersion
}

func (s *Swarm) orchestrate(svc *service) {
	if s.reached(svc.due) {
		svc.due, svc.needsReconcile = time.Time{}, true
		s.allocate(svc)
	}
	// The updater sees a failure before the restart that hides it.
	s.advanceUpdate(svc)
	for {
		i := slices.IndexFunc(s.tasks, func(t *task) bool { return t.ServiceID == svc.ID && s.needsReplacement(svc, t) })
		if i < 0 {
			break
		}
		s.replace(svc, s.tasks[i])
	}
	if !svc.needsReconcile {
		return
	}
	svc.needsReconcile = false
	switch mode := svc.Spec.Mode; {
	case mode.Replicated != nil:
		s.fillReplicas(svc)
	case mode.Global != nil:
		s.fillNodes(svc)
	default:
		s.runJob(svc)
	}
}

// allocate gives a new service its addresses, which moves its version with no client involved.
func (s *Swarm) allocate(svc *service) {
	vip := svc.Spec.EndpointSpec == nil || svc.Spec.EndpointSpec.Mode == swarm.ResolutionModeVIP
	if !svc.allocated && (len(ports(&svc.Spec)) > 0 || (vip && len(svc.Spec.TaskTemplate.Networks) > 0)) {
		svc.allocated = true
		s.serviceChanged(svc)
	}
}

func (s *Swarm) serviceChanged(svc *service) {
	s.commit(&svc.Meta)
	s.emit(engine.TypeService, engine.Updated, svc.ID, svc.Spec.Name)
	s.changed = true
}

// needsReplacement reports whether a task that is still wanted has ended or must leave its node.
func (s *Swarm) needsReplacement(svc *service, t *task) bool {
	if !t.wanted() {
		return false
	}
	if t.ended() {
		// A restart that is rejected waits out its delay, which is what slows the loop.
		return !s.now.Before(t.gate.notBefore) && (svc.JobStatus == nil || t.Status.State != swarm.TaskStateComplete)
	}
	n := s.nodeOf(t)
	return n != nil && n.evicts()
}

// replace shuts a task down and, if its own policy says so, starts one from the service's present spec.
func (s *Swarm) replace(svc *service, t *task) {
	s.desire(t, swarm.TaskStateShutdown)
	at, n := svc.slotOf(t), s.nodeOf(t)
	if !svc.current(t) || !svc.mayRestart(t) || (at.node != "" && n.Spec.Availability == swarm.NodeAvailabilityPause) ||
		(at.node != "" && n.evicts()) {
		return
	}
	delay := defaultRestartDelay
	if policy := t.Spec.RestartPolicy; policy != nil {
		delay = ptr.Deref(policy.Delay, delay)
	}
	if n.Spec.Availability == swarm.NodeAvailabilityDrain {
		delay = 0
	}
	if svc.restarts == nil {
		svc.restarts = map[restartKey]uint64{}
	}
	svc.restarts[restartKey{at, svc.specVersion}]++
	s.addTask(svc, at, gate{notBefore: s.now.Add(delay), after: t, giveUp: s.now.Add(stopTimeout)})
}

func (svc *service) mayRestart(t *task) bool {
	policy := t.Spec.RestartPolicy
	switch {
	case policy == nil:
		return true
	case policy.Condition == swarm.RestartPolicyConditionNone:
		return false
	case policy.Condition == swarm.RestartPolicyConditionOnFailure && t.Status.State == swarm.TaskStateComplete:
		return false
	default:
		return *policy.MaxAttempts == 0 || svc.restarts[restartKey{svc.slotOf(t), t.specVersion}] < *policy.MaxAttempts
	}
}

// occupiedSlot is a slot and the tasks that an update would have to deal with there.
type occupiedSlot struct {
	slot  slot
	tasks []*task
	// live is set if the tasks were wanted when the slot was listed.
	live bool
}

// occupiedSlots lists the slots that have a wanted task, or a dead one that is not to be restarted.
func (s *Swarm) occupiedSlots(svc *service) []occupiedSlot {
	var slots []occupiedSlot
	for _, t := range s.tasksOf(svc) {
		if t.DesiredState == swarm.TaskStateRemove {
			continue
		}
		i := slices.IndexFunc(slots, func(o occupiedSlot) bool { return o.slot == svc.slotOf(t) })
		if i < 0 {
			i, slots = len(slots), append(slots, occupiedSlot{slot: svc.slotOf(t)})
		}
		slots[i].tasks = append(slots[i].tasks, t)
	}
	for i := range slots {
		newest := slots[i].tasks[len(slots[i].tasks)-1]
		slots[i].tasks = slices.DeleteFunc(slots[i].tasks, func(t *task) bool { return !t.wanted() })
		slots[i].live = len(slots[i].tasks) > 0
		if !slots[i].live && !svc.inState(swarm.UpdateStateRollbackStarted) && !svc.mayRestart(newest) {
			slots[i].tasks = []*task{newest}
		}
	}
	return slices.DeleteFunc(slots, func(o occupiedSlot) bool { return len(o.tasks) == 0 })
}

func (s *Swarm) fillReplicas(svc *service) {
	want := int(*svc.Spec.Mode.Replicated.Replicas)
	slots := s.occupiedSlots(svc)
	idle := func(o occupiedSlot) int {
		if slices.ContainsFunc(o.tasks, func(t *task) bool { return t.Status.State == swarm.TaskStateRunning }) {
			return 0
		}
		return 1
	}
	slices.SortFunc(slots, func(a, b occupiedSlot) int {
		return cmp.Or(idle(a)-idle(b), a.slot.number-b.slot.number)
	})
	for _, extra := range slots[min(want, len(slots)):] {
		for _, t := range s.tasksOf(svc) {
			if svc.slotOf(t) == extra.slot {
				s.desire(t, swarm.TaskStateRemove)
			}
		}
	}
	slots = slots[:min(want, len(slots))]
	s.beginUpdate(svc, slots)
	for number, missing := 1, want-len(slots); missing > 0; number++ {
		if !slices.ContainsFunc(slots, func(o occupiedSlot) bool { return o.slot.number == number }) {
			s.addTask(svc, slot{number: number}, gate{})
			missing--
		}
	}
}

func (s *Swarm) fillNodes(svc *service) {
	slots := s.occupiedSlots(svc)
	var kept []occupiedSlot
	for _, n := range s.nodes {
		i := slices.IndexFunc(slots, func(o occupiedSlot) bool { return o.slot.node == n.ID })
		eligible := !n.evicts() && allowed(&svc.Spec.TaskTemplate, n)
		switch {
		case !eligible && i >= 0:
			for _, t := range slots[i].tasks {
				s.desire(t, swarm.TaskStateShutdown)
			}
		case !eligible || n.Spec.Availability == swarm.NodeAvailabilityPause:
		case i >= 0:
			kept = append(kept, slots[i])
		default:
			s.addTask(svc, slot{node: n.ID}, gate{})
		}
	}
	s.beginUpdate(svc, kept)
}

// runJob fills each slot that has no wanted task of this run. That includes
// one whose task failed for good, so reconciling a failed job runs it again.
func (s *Swarm) runJob(svc *service) {
	taken := map[slot]bool{}
	var active uint64
	for _, t := range s.tasksOf(svc) {
		switch {
		case !svc.current(t) && (!t.ended() || svc.Spec.Mode.GlobalJob != nil):
			s.desire(t, swarm.TaskStateRemove)
		case svc.current(t) && t.wanted():
			taken[svc.slotOf(t)] = true
			if !t.ended() {
				active++
			}
		}
	}
	if job := svc.Spec.Mode.ReplicatedJob; job != nil {
		for number := range int(*job.TotalCompletions) {
			if at := (slot{number: number}); !taken[at] && active < *job.MaxConcurrent {
				s.addTask(svc, at, gate{})
				active++
			}
		}
		return
	}
	for _, n := range s.nodes {
		if at := (slot{node: n.ID}); !taken[at] && !n.evicts() && allowed(&svc.Spec.TaskTemplate, n) {
			s.addTask(svc, at, gate{})
		}
	}
}
