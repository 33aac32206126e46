package observed

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/spec"
)

// Health is how many of a service's tasks are up.
type Health struct {
	Up, Desired int
	// Problem is empty while the missing tasks are merely on their way.
	Problem string
}

func (h Health) String() string { return fmt.Sprintf("%d/%d", h.Up, h.Desired) }

// Full reports whether no task is missing.
func (h Health) Full() bool { return h.Up >= h.Desired }

// Health counts a long-running service's tasks, whichever spec they run.
func (s *Service) Health() Health { return s.Count(Task.Up) }

// Count is Health with another test of whether a task is up.
func (s *Service) Count(isUp func(Task) bool) Health {
	health := Health{Desired: spec.Replicas(s.Spec)}
	global := spec.IsGlobal(s.Spec)
	for _, slot := range s.slots() {
		// A node that no longer fits a global service keeps only its history.
		if global && !slot.Any(Task.Wanted) {
			continue
		}
		if global && slot.Newest().Node.Paused && !slot.Any(isUp) && s.Deferred(slot.Newest()) {
			continue
		}
		if global {
			health.Desired++
		}
		if slot.Any(isUp) {
			health.Up++
		} else {
			health.Problem = cmp.Or(health.Problem, slot.Problem())
		}
	}
	if health.Full() {
		health.Problem = ""
	}
	return health
}

// slots groups a service's tasks by the place that they fill: a numbered slot,
// or in a global mode a node. Nodes that take no tasks are left out.
func (s *Service) slots() []Tasks {
	global := spec.IsGlobal(s.Spec)
	bySlot := map[string]Tasks{}
	for _, t := range s.Tasks {
		switch {
		case t.DesiredState == swarm.TaskStateRemove:
		case !global:
			bySlot[strconv.Itoa(t.Slot)] = append(bySlot[strconv.Itoa(t.Slot)], t)
		case !t.LostNode() && !t.WrongPlatform():
			bySlot[t.NodeID] = append(bySlot[t.NodeID], t)
		}
	}
	var grouped []Tasks
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		grouped = append(grouped, bySlot[slot])
	}
	return grouped
}
