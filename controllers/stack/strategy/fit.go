package strategy

import (
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Site is a change, and the nodes as they will be when its turn comes.
type Site struct {
	Nodes placement.Nodes
	// Others are the other services' tasks, and Canaries those of the wave's other canaries.
	Others, Canaries []placement.Occupant

	Want *spec.Service
	// Live is nil for a new service.
	Live *observed.Service
	// Givers are the tasks that are up in the services which it takes over from.
	Givers []placement.Occupant
	Next   swarm.ServiceSpec
	Change v1alpha1.Change
}

// Fit is how a change can be carried out in the room that there is.
type Fit struct {
	Change v1alpha1.Change
	// Refusal is why it cannot be, and what to do. Note is what people should know otherwise.
	Refusal, Note string
}

// CheckFit finds out whether a change's new tasks, its canary and the overlap of a start-first update have room.
func CheckFit(s Site) Fit {
	fit := Fit{Change: s.Change}
	alone := s.Nodes.Room(s.Next, s.Others)
	if fit.Refusal = s.whyTasksCannotStart(alone); fit.Refusal != "" {
		return fit
	}
	if wanted := spec.Replicas(s.Next); alone.Total < wanted && !spec.IsJob(s.Next) && s.addsTasks() {
		fit.Note = fmt.Sprintf("only %d of its %s can run, so the rollout waits for room until the deadline: %s",
			alone.Total, text.Count(wanted, "task"), alone.Explain())
	}
	if Named(s.Change.Strategy).UsesCanary() {
		idle := len(s.own()) == 0 && s.Want.Rollout.Strategy == v1alpha1.StrategyAuto
		switch why := s.whyCanaryCannotStart(alone); {
		case why == "":
		case alone.Total == 0 && !spec.IsGlobal(s.Next) && spec.Replicas(s.Next) > 0:
			fit.Refusal = "neither its tasks nor a canary could start: " + why + makeRoom
			return fit
		case s.Live == nil || idle:
			fit.Change.Strategy, fit.Change.Reason = v1alpha1.StrategyRolling, "a canary would have nowhere to run"
		case s.Change.Strategy == v1alpha1.StrategyBlueGreen:
			fit.Refusal = "BlueGreen needs room for a second set of " + text.Count(s.canaryTasks(), "task") +
				": " + why + "; make room, or set x-stackop.rollout.strategy: Canary or Rolling"
			return fit
		default:
			fit.Refusal = "its canary would have nowhere to run: " + why +
				"; make room, or set x-stackop.rollout.strategy: Rolling to replace its tasks without one"
			return fit
		}
	}
	if s.replaces() && !spec.StopsFirst(s.Next) && s.Change.Kind == v1alpha1.ChangeUpdate {
		s.checkOverlap(&fit, alone)
	}
	return fit
}

func (s Site) replaces() bool {
	return s.Live != nil && s.Change.Strategy != "" && Replaces(s.Live, s.Next)
}

func (s Site) addsTasks() bool {
	return s.Live == nil || s.replaces() || spec.Replicas(s.Next) > spec.Replicas(s.Live.Spec)
}

// own returns the service's tasks as they are now.
func (s Site) own() []placement.Occupant { return placement.OccupantsOf(s.Live) }

// updatedNodes are those on which a global service's update replaces a task.
func (s Site) updatedNodes() []string {
	own := s.own()
	return slices.DeleteFunc(s.Nodes.Available(s.Next.TaskTemplate), func(id string) bool {
		return !slices.ContainsFunc(own, func(o placement.Occupant) bool { return o.NodeID == id })
	})
}

// whyTasksCannotStart is empty if the change stops no task, or all its new ones fit once the old have gone.
func (s Site) whyTasksCannotStart(alone placement.Room) string {
	var lacksRoom bool
	switch {
	case len(s.Givers) == 0 && (!s.replaces() || len(s.own()) == 0):
	case !spec.IsGlobal(s.Next):
		lacksRoom = alone.Total < spec.Replicas(s.Next)
	case len(s.Givers) > 0 || !spec.IsGlobal(s.Live.Spec):
		lacksRoom = alone.Total == 0
	default:
		lacksRoom = len(s.Nodes.Admitting(s.Next.TaskTemplate)) == 0 ||
			slices.ContainsFunc(s.updatedNodes(), func(id string) bool { return alone.ByNode[id] == 0 })
	}
	if !lacksRoom {
		return ""
	}
	return "its new tasks could not all start, so nothing is stopped for them: " + alone.Explain() + makeRoom
}

const makeRoom = "; correct its placement, replicas, reservations or ports, or make room"

// CanaryShape is the spec to be promoted, as the scheduler sees its canary: another
// replicated service, with no ports but its preview's.
func CanaryShape(want *spec.Service, next swarm.ServiceSpec) swarm.ServiceSpec {
	return swarm.ServiceSpec{
		TaskTemplate: next.TaskTemplate, EndpointSpec: sibling.Endpoint(previewPorts(want.Rollout.Preview)),
	}
}

func (s Site) canaryTasks() int { return CanaryTasks(s.Change.Strategy, s.Want, s.Live) }

func (s Site) whyCanaryCannotStart(alone placement.Room) string {
	canaries, shape := s.canaryTasks(), CanaryShape(s.Want, s.Next)
	if room := s.Nodes.Room(shape, slices.Concat(s.Others, s.Canaries, s.Givers, s.own())); room.Total < canaries {
		return room.Explain()
	}
	// The canary stays until the stable service's new tasks are up, so the reservations of both must fit.
	stable := min(spec.Replicas(s.Next), alone.Total)
	if spec.IsGlobal(s.Next) {
		stable = len(s.updatedNodes())
	}
	if room := s.Nodes.Room(withoutLimit(shape), s.Others); room.Total < stable+canaries {
		return room.Explain()
	}
	return ""
}

// withoutLimit leaves out what allows a node only so many of one service's tasks.
func withoutLimit(s swarm.ServiceSpec) swarm.ServiceSpec {
	s.EndpointSpec = nil
	if limits := s.TaskTemplate.Placement; limits != nil {
		s.TaskTemplate.Placement = &swarm.Placement{Constraints: limits.Constraints, Platforms: limits.Platforms}
	}
	return s
}

// checkOverlap is for a start-first update, which Swarm leaves hanging if a new task has no room beside the old ones.
// Our own order is changed if there may be no room. The user's is refused only if there is none.
func (s Site) checkOverlap(fit *Fit, alone placement.Room) {
	beside := s.Nodes.Room(s.Next, slices.Concat(s.Others, s.own()))
	crowded := s.Nodes.Room(s.Next, slices.Concat(s.Others, s.Canaries, s.own()))
	needed := 1
	reserves := len(placement.DemandOf(s.Next.TaskTemplate, nil).Reserved) > 0
	if reserves && Named(fit.Change.Strategy).UsesCanary() {
		needed += s.canaryTasks()
	}
	none := beside.Total == 0 && len(s.own()) > 0
	tight := crowded.Total < needed || alone.Total < spec.Replicas(s.Next)+needed
	if spec.IsGlobal(s.Next) {
		none = slices.ContainsFunc(s.updatedNodes(), func(id string) bool { return beside.ByNode[id] == 0 })
		tight = slices.ContainsFunc(s.updatedNodes(), func(id string) bool { return crowded.ByNode[id] < needed })
	}
	switch {
	case s.Want.Spec.UpdateConfig == nil && tight:
		fit.Change.StopFirst = true
		fit.Note = "there is no room for a new task beside an old one, so each is stopped before its replacement starts"
	case s.Want.Spec.UpdateConfig != nil && none:
		fit.Refusal = "its update is start-first, and a new task has no room beside an old one: " + beside.Explain() +
			"; make room, or set deploy.update_config.order: stop-first"
	}
}
