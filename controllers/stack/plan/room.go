package plan

import (
	"cmp"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// This file checks, before a rollout writes anything, that its ports and routes are free and its tasks have room.

// question is what must be known of the whole swarm before the rollout in flight can begin, if it has yet to.
func (s state) question() placement.Question {
	r, revision := s.status.Rollout, s.target()
	if r == nil || revision == nil || s.failing() || s.status.Deletion != nil {
		return placement.AskNothing
	}
	target := s.record(recordKey(revision))
	if target == nil || !s.mustOutline(target) {
		return placement.AskNothing
	}
	question := placement.AskNothing
	for _, want := range target.Services {
		var live swarm.ServiceSpec
		if service := s.snap.Live(want.Name); service != nil {
			live = service.Spec
		}
		canary := strategy.CanaryShape(&want, want.Spec)
		switch {
		case live.Labels[v1alpha1.LabelSpecHash] == want.SpecHash && !spec.Stopped(live):
		case !placement.DemandOf(want.Spec.TaskTemplate, want.Spec.EndpointSpec).None(),
			!placement.DemandOf(swarm.TaskSpec{}, canary.EndpointSpec).None():
			return placement.AskRoom
		case len(claim.Ports(want.Spec).Without(claim.Ports(live))) > 0, len(claim.Ports(canary)) > 0,
			live.Name != "" && traffic.Wanted(want.Rollout) && traffic.Routed(live):
			question = placement.AskPorts
		}
	}
	return question
}

// planned is one change of an outline, with the spec that it would write.
type planned struct {
	change.Input
	change *v1alpha1.Change
	next   swarm.ServiceSpec
}

// checkRoom refuses a change that could not be carried out, and otherwise notes how to carry it out.
func (o *outline) checkRoom(s state, changed []string) {
	all, stack := make([]planned, len(changed)), s.stack()
	for i, name := range changed {
		service, c := stack.Service(name), o.intents[name].Change
		all[i] = planned{service, c, strategy.NextSpec(service.Live, service.Baseline(), service.Want(),
			c.Kind == v1alpha1.ChangeRun)}
	}
	for _, p := range all {
		if p.change.Stage != v1alpha1.StageWaiting {
			continue
		}
		refusal := s.whyPortTaken(p)
		if len(s.in.Nodes) > 0 && p.change.Kind != v1alpha1.ChangeSchedule {
			fit := strategy.CheckFit(strategy.Site{
				Nodes: s.in.Nodes, Others: s.othersBeside(p, all), Canaries: s.canariesBeside(p, all),
				Want: p.Want(), Live: p.Live, Givers: s.giversTasks(p.change), Next: p.next, Change: *p.change,
			})
			*p.change, o.notes[p.Name], refusal = fit.Change, []string{fit.Note}, cmp.Or(refusal, fit.Refusal)
		}
		if p.Live != nil {
			unroutable, note := strategy.CheckRoutes(p.change.Strategy, p.Want(), p.Live.Spec, p.next,
				s.in.Survey.Proxies)
			refusal, o.notes[p.Name] = cmp.Or(refusal, unroutable), append(o.notes[p.Name], note)
		}
		if o.refusal == "" && refusal != "" {
			o.refusal = store.ServiceFailure(p.Name, refusal)
		}
	}
}

func (s state) giversTasks(c *v1alpha1.Change) (tasks []placement.Occupant) {
	for _, handover := range c.Takes {
		tasks = append(tasks, placement.OccupantsOf(s.snap.Live(handover.From))...)
	}
	return tasks
}

// othersBeside returns the other services' tasks as they will be when p's turn
// comes. Where that is not known it leaves them out, so that nothing is refused on a guess.
func (s state) othersBeside(p planned, all []planned) []placement.Occupant {
	if placement.DemandOf(p.next.TaskTemplate, p.next.EndpointSpec).None() &&
		placement.DemandOf(p.next.TaskTemplate, strategy.CanaryShape(p.Want(), p.next).EndpointSpec).None() {
		return nil
	}
	gone := map[string]bool{p.next.Name: true}
	for name, live := range s.snap.Services {
		_, isSibling := sibling.Of(live.Spec)
		gone[name] = gone[name] || isSibling
	}
	var placed []placement.Occupant
	for _, other := range all {
		if other.change.Wave > p.change.Wave {
			continue
		}
		for _, handover := range other.change.Takes {
			name := spec.FullName(s.snap.Name, handover.From)
			gone[name] = gone[name] || handover.Stops
		}
		if other.Name != p.Name && other.movesTasks() {
			gone[other.next.Name] = true
			if other.change.Kind != v1alpha1.ChangeRun {
				placed = append(placed, s.in.Nodes.Certain(other.next, spec.Replicas(other.next))...)
			}
		}
	}
	staying := slices.DeleteFunc(slices.Clone(s.in.Survey.Occupants), func(o placement.Occupant) bool {
		return gone[o.Service]
	})
	return append(staying, placed...)
}

// movesTasks reports whether the change may leave the service taking up other room than it does.
func (p planned) movesTasks() bool {
	if p.Live == nil {
		return true
	}
	live := p.Live.Spec
	return spec.Replicas(live) != spec.Replicas(p.next) || spec.ModeChanges(live, p.next) ||
		slices.Contains(spec.Fields(spec.Compare(live, p.next)), "deploy.placement.constraints") ||
		!placement.DemandOf(live.TaskTemplate, live.EndpointSpec).Equal(
			placement.DemandOf(p.next.TaskTemplate, p.next.EndpointSpec))
}

// canariesBeside returns the other canaries of p's wave that can run on only one node.
func (s state) canariesBeside(p planned, all []planned) (canaries []placement.Occupant) {
	if placement.DemandOf(p.next.TaskTemplate, nil).None() {
		return nil
	}
	for _, other := range all {
		if other.Name != p.Name && other.change.Wave == p.change.Wave && other.change.Kind != v1alpha1.ChangeCreate &&
			strategy.Named(other.change.Strategy).UsesCanary() {
			tasks := strategy.CanaryTasks(other.change.Strategy, other.Want(), other.Live)
			canaries = append(canaries, s.in.Nodes.Certain(strategy.CanaryShape(other.Want(), other.next), tasks)...)
		}
	}
	return canaries
}
