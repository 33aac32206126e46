package plan

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func isRemoving(s change.Input) bool { return s.Status.Removal != nil }

// isOursToRemove is true of a service that we deployed or adopted, until its tasks have exited.
func isOursToRemove(s change.Input) bool {
	return isRemoving(s) || (s.Live != nil && s.Status.From != "")
}

// nextToRemove returns those of the services that none of the others depends on, by the last wave.
// It returns none while a removal is under way, even if what that service depends on is no longer known.
func (s state) nextToRemove(names []string) []string {
	if len(s.among(names, isRemoving)) > 0 {
		return nil
	}
	stack := s.stack()
	isStateful := func(service change.Input) bool { return service.Live != nil && spec.Stateful(service.Live.Spec) }
	stateful := s.among(names, func(service change.Input) bool {
		return isStateful(service) && service.Baseline() != nil && len(service.Baseline().DependsOn) == 0
	})
	waves := numberWaves(names, func(name string) []string {
		service := stack.Service(name)
		switch base := service.Baseline(); {
		case base == nil && isStateful(service):
			return nil
		case base == nil:
			return stateful // Only its canary is left.
		case len(base.DependsOn) == 0 && store.IsLiveKey(service.Status.From) && !isStateful(service):
			return stateful // Its manifest may be lost, and it may well use them.
		default:
			return base.DependsOn
		}
	})
	last := 0
	for _, wave := range waves {
		last = max(last, wave)
	}
	return s.among(names, func(service change.Input) bool { return waves[service.Name] == last })
}

// isNewestInForce reports whether the revision in force is the newest there
// has been. Only that one may prune: losing a manifest must not cost a service.
func (s state) isNewestInForce() bool {
	target := s.target()
	return target != nil && target.Phase == v1alpha1.PhaseReady && target.Index == s.status.Marks.TargetIndex &&
		s.record(s.status.Stable) != nil
}

// prune deals with our services that neither the revision in force nor a newer one has.
// One that has handed over goes even without spec.prune, as nothing of it runs.
func (p *planner) prune() {
	if p.status.Rollout != nil || p.orphaned() {
		return
	}
	unlisted := p.where(func(s change.Input) bool {
		return s.Status.From != "" && s.Governing() == nil && s.Is(change.Idle) && isOursToRemove(s)
	})
	goes := func(s change.Input) bool {
		return isRemoving(s) || (p.isNewestInForce() && (p.record(p.status.Stable).Prune || s.Stopped()))
	}
	p.tell(p.nextToRemove(p.among(unlisted, func(s change.Input) bool { return goes(s) && !s.Held })), change.Remove)
	if left := p.among(unlisted, func(s change.Input) bool { return !goes(s) && !s.Stopped() }); len(left) > 0 {
		p.warn(text.List(left) + ": no longer in the manifest, and left running; " +
			"set spec.prune: true or run `stackop apply --prune` to remove")
	}
}

// deleteServices removes the stack's services. Its other objects are garbage once their tasks have exited.
func (p *planner) deleteServices() {
	p.tell(p.names(), change.Delete)
	if !p.hasUnknownLeftovers() && !p.deleteIsUnannounced() {
		// A canary depends on all that its service does, even if that service has gone.
		running := p.where(func(s change.Input) bool { return isOursToRemove(s) || s.HasSiblingsOrTheirTasks() })
		p.tell(p.among(p.nextToRemove(running), isOursToRemove), change.Remove)
	}
	for _, name := range p.where(func(s change.Input) bool { return s.Live != nil && isRemoving(s) }) {
		if len(spec.AnonymousVolumes(p.snap.Live(name).Spec)) > 0 {
			p.noteLeftBehind(store.LostVolumesNote(name))
		}
	}
	for _, t := range p.snap.Leftovers {
		if t.Node.State == observed.NodeDown {
			p.noteLeftBehind("node " + t.Node.Name +
				" is down, so its tasks could not be seen to exit; they stop when it rejoins")
		}
	}
	p.requeue(assess.FastPoll)
}

// deleteIsUnannounced reports whether the delete's action has yet to show that it was taken. That write fences a
// rejection by a replica which saw no stack, so that nothing is removed from under someone who was told no.
func (s state) deleteIsUnannounced() bool {
	action, found := s.deleteAction()
	return found && action.Phase() == "" && s.in.Outcomes.Refusal(op.Config(action.Spec.Name)) == ""
}

// dropRejectedDelete is for one whose rejection came first.
func (p *planner) dropRejectedDelete() {
	if action, found := p.deleteAction(); found && action.Phase() == v1alpha1.PhaseRejected {
		p.status.Deletion = nil
	}
}

func (s state) deleteAction() (store.Action, bool) {
	i := slices.IndexFunc(s.snap.Actions, func(action store.Action) bool {
		return s.status.Deletion != nil && action.Index == s.status.Deletion.Index
	})
	if i < 0 {
		return store.Action{}, false
	}
	return s.snap.Actions[i], true
}

// hasUnknownLeftovers reports whether a task is draining whose removal the status does not know of.
// It may depend on any service that is left.
func (s state) hasUnknownLeftovers() bool {
	known := map[string]bool{}
	for _, service := range s.status.Services {
		if service.Removal != nil {
			known[service.Removal.ID] = true
		}
	}
	return s.snap.Leftovers.Any(func(t observed.Task) bool {
		if service := sibling.OfTask(t.Task); service != "" {
			return t.Alive() && s.status.Services[service] == nil
		}
		return t.Alive() && !known[t.ServiceID]
	})
}

// noteLeftBehind records what a delete has to leave behind.
func (p *planner) noteLeftBehind(notes ...string) {
	for _, note := range notes {
		if d := p.status.Deletion; !slices.Contains(d.Notes, note) {
			d.Notes = append(d.Notes, note)
		}
	}
}
