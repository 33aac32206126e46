package plan

import (
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Rebase plans an update again for a newer version of its service, and reports
// whether it is still to be made. It holds only while the plan's status is the stored one.
//
// A whole pass can take longer than another tool leaves between its own writes,
// and would then lose every race.
func (s Step) Rebase(newer swarm.Service) (Step, bool) {
	if s.redo == nil || newer.ID != s.ID {
		return Step{}, false
	}
	next, wanted := s.redo(newer)
	s.Spec, s.Version = next, newer.Version
	return s, wanted
}

// Rebasable reports whether Rebase can ever succeed.
func (s Step) Rebasable() bool { return s.redo != nil }

// rebasable lets the step just added be planned again by decide, which sees s at a newer version.
func (p *planner) rebasable(s service, decide func(service) (swarm.ServiceSpec, bool)) {
	if s.live == nil {
		return
	}
	p.plan.Steps[len(p.plan.Steps)-1].redo = func(newer swarm.Service) (swarm.ServiceSpec, bool) {
		newer.Spec = spec.Named(newer.Spec, p.networkName)
		// The tasks have not been read again, so what was made of them must still hold.
		if spec.Restarts(s.live.Spec, newer.Spec) || spec.ModeChanges(s.live.Spec, newer.Spec) {
			return swarm.ServiceSpec{}, false
		}
		newer.PreviousSpec = s.live.PreviousSpec
		moved := service{name: s.name, ServiceStatus: s.ServiceStatus, live: &observed.Service{Service: newer, Tasks: s.live.Tasks}}
		next, wanted := decide(moved)
		bound, err := spec.Bind(next, p.ids)
		return bound, wanted && err == nil
	}
}

func (p *planner) networkName(id string) string {
	for name, known := range p.ids.Networks {
		if known == id {
			return name
		}
	}
	return ""
}

// redoCommitted leaves a cron service to a whole pass: the other write may have started a run.
func (p *planner) redoCommitted(s service) (swarm.ServiceSpec, bool) {
	want := p.record(s.Write.Record).Service(s.name)
	next := p.next(s)
	return next, !want.Cron() && !shows(s.live, s.Write, want) && !rollout.Overtakes(s.live, next)
}

func (p *planner) redoStamp(s service) (swarm.ServiceSpec, bool) {
	return spec.Stamp(s.live.Spec, p.base(s)), p.needsStamp(s)
}
