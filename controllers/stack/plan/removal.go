package plan

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/text"
)

// byID finds the service that a removal is for. Another of the same name is not it.
func (p *planner) byID(s service) *observed.Service {
	if live := p.snap.Service(s.name); live != nil && live.ID == s.Removal.ID {
		return live
	}
	return nil
}

// settleRemoval ends a removal when the service's tasks have exited. A node
// that is down cannot say so, and is not waited for.
func (p *planner) settleRemoval(s service) {
	if p.byID(s) != nil || slices.ContainsFunc(p.snap.Leftovers, func(t observed.Task) bool { return t.ServiceID == s.Removal.ID && rollout.Alive(t) }) {
		return
	}
	s.Removal = nil
}

// removeInOrder removes services after all of those among them that depend on them.
func (p *planner) removeInOrder(doomed []service) {
	doomed = where(doomed, func(s service) bool { return s.Removal != nil || (s.live != nil && s.From != "") })
	waves := rollout.Waves(namesOf(doomed), func(name string) []string {
		if status := p.status.Services[name]; status != nil {
			if base := p.record(status.From).Service(name); base != nil {
				return base.DependsOn
			}
		}
		return nil
	})
	last := 0
	for _, wave := range waves {
		last = max(last, wave)
	}
	for _, s := range doomed {
		if s.Removal == nil && waves[s.name] == last {
			s.Removal = &v1alpha1.Removal{ID: s.live.ID}
		}
	}
}

// left returns our services that neither the revision in force nor a newer one has.
func (p *planner) left() []service {
	return where(p.services(), func(s service) bool { return s.From != "" && p.governing(s) == nil && s.Change == nil })
}

// prunes reports whether the revision in force asks for pruning and is the
// newest there has been. Losing a manifest must not cost a service.
func (p *planner) prunes() bool {
	target, stable := p.target(), p.record(p.status.Stable)
	return target != nil && target.Phase == v1alpha1.PhaseReady && target.Index == p.status.Marks.TargetIndex && stable != nil && stable.Prune
}

func (p *planner) prune() {
	left := where(p.left(), func(s service) bool { return s.live != nil || s.Removal != nil })
	switch {
	case len(left) == 0 || p.status.Rollout != nil || p.orphaned():
	case p.prunes():
		p.removeInOrder(where(left, func(s service) bool { return !p.status.Holds(s.name) }))
	default:
		p.warn(text.List(namesOf(left)) + ": no longer in the manifest, and left running; set spec.prune: true or run `stackop apply --prune` to remove")
	}
}

// tearDown removes the stack's services. Its other objects go when their tasks have exited; see sweep.
func (p *planner) tearDown() {
	for _, s := range p.services() {
		s.Back, s.Watch = "", nil // Nothing is put back or waited for any more.
	}
	// A task whose removal the status does not know of may depend on any service that is left.
	if !slices.ContainsFunc(p.snap.Leftovers, func(t observed.Task) bool {
		return rollout.Alive(t) && rollout.SiblingOf(t) == "" && !p.removes(t.ServiceID)
	}) {
		p.removeInOrder(p.services())
	}
	for _, t := range p.snap.Leftovers {
		if t.Node.State == observed.NodeDown {
			p.note("node " + t.Node.Name + " is down, so its tasks could not be seen to exit; they stop when it rejoins")
		}
	}
	p.again(rollout.Soon)
}

func (p *planner) removes(id string) bool {
	for _, s := range p.status.Services {
		if s.Removal != nil && s.Removal.ID == id {
			return true
		}
	}
	return false
}

// note records something that a delete has to leave behind.
func (p *planner) note(text string) {
	if d := p.status.Deletion; !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}

// forgetServices drops the status of services of which nothing is left.
func (p *planner) forgetServices() {
	for _, s := range p.services() {
		unwanted := p.status.Deletion != nil || p.governing(s) == nil
		if (s.From == "" || (s.live == nil && unwanted)) && s.Change == nil && s.Write == nil && s.Removal == nil && s.Back == "" &&
			(s.Skipped == "" || unwanted) && len(p.siblings[s.name]) == 0 {
			delete(p.status.Services, s.name)
		}
	}
}
