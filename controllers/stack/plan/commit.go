package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// A service's version cannot fence an abort, which writes to the Status. So a
// write is committed there first, and no request is read until the service
// shows it. By then the service's version has moved, and any copy of the write
// that a frozen controller still holds will be refused.

// commit decides that s is to run its spec from a record. It returns what must
// happen first, if it could not commit yet, and whether that never will.
func (p *planner) commit(s service, key v1alpha1.RecordKey) (obstacle string, hopeless bool) {
	from := p.record(key)
	want := from.Service(s.name)
	if missing, hopeless := p.provide(from, s.name); missing != "" {
		return missing, hopeless
	}
	if s.Removal == nil && s.live != nil && spec.ModeChanges(s.live.Spec, want.Spec) {
		s.Removal = &v1alpha1.Removal{ID: s.live.ID}
	}
	if s.Removal != nil {
		return "waiting for its old tasks to exit", false
	}
	if s.live == nil {
		if obstacle, hopeless := p.obstacleToCreating(want); obstacle != "" {
			return obstacle, hopeless
		}
	}

	s.Write = &v1alpha1.Write{Record: key, SpecHash: want.SpecHash, Since: p.now}
	if s.live != nil {
		s.Write.ByContent = s.live.Spec.Labels[v1alpha1.LabelSpecHash] == want.SpecHash
		s.Write.PriorRollback = rollout.RolledBack(s.live)
		// Swarm runs a failed task again only if its template changes.
		if s.Change != nil && s.Change.Kind == v1alpha1.ChangeRun && (rollout.Outcome(s.live).Failed() || s.runFailed()) {
			s.Write.Force = s.live.Spec.TaskTemplate.ForceUpdate + 1
		}
	}
	return "", false
}

func (s service) runFailed() bool { return s.Run != nil && s.Run.State == v1alpha1.ResultFailed }

// obstacleToCreating keeps a new service from meeting the tasks of a removed one on a volume or a port.
func (p *planner) obstacleToCreating(want *spec.Service) (obstacle string, hopeless bool) {
	if other := p.byLowerName[strings.ToLower(want.Spec.Name)]; other != nil {
		return "service " + other.Spec.Name + " has its name", other.Spec.Labels[v1alpha1.LabelSiblingOf] == ""
	}
	if slices.ContainsFunc(p.snap.Leftovers, func(t observed.Task) bool { return rollout.Alive(t) && rollout.SiblingOf(t) == "" }) {
		return "waiting for the tasks of a removed service to exit", false
	}
	return "", false
}

// next is the spec that completes the committed write.
func (p *planner) next(s service) swarm.ServiceSpec {
	want := p.record(s.Write.Record).Service(s.name)
	if s.at(v1alpha1.StagePuttingBack) {
		return rollout.Back(s.live, p.base(s), want)
	}
	oneShot := want.DeclaredOneShot() || (s.Change != nil && s.Change.Kind == v1alpha1.ChangeRun)
	next := rollout.Next(s.live, p.base(s), want, oneShot)
	next.TaskTemplate.ForceUpdate = max(next.TaskTemplate.ForceUpdate, s.Write.Force)
	return next
}

// settleCommitted takes note of the committed writes that have been made, and
// reports whether none is still to be.
func (p *planner) settleCommitted() (settled bool) {
	settled = true
	for _, s := range p.services() {
		if s.Write != nil {
			p.settleWrite(s)
		}
		if s.Removal != nil {
			p.settleRemoval(s)
		}
		if s.Write != nil || (s.Removal != nil && p.byID(s) != nil) {
			settled = false
		}
	}
	return settled
}

func (p *planner) settleWrite(s service) {
	want := p.record(s.Write.Record).Service(s.name)
	outcome := p.in.Outcomes[Ref{Service, want.Spec.Name}]
	switch {
	case shows(s.live, s.Write, want):
		p.wrote(s)
	case outcome.Refused:
		p.abandon(s, "the engine refused the write: "+outcome.Error)
	case outcome.Error != "" && p.now.Sub(s.Write.Since) > max(want.Rollout.Deadline.Duration, v1alpha1.DefaultDeadline):
		// This leaves any copy that is still on its way unfenced, so a short deadline does not hurry it.
		p.abandon(s, "the engine would not take the write: "+outcome.Error)
	case s.live == nil && p.byLowerName[strings.ToLower(want.Spec.Name)] != nil:
		p.abandon(s, "a service that is not this stack's has taken its name")
	case s.live != nil && spec.ModeChanges(s.live.Spec, want.Spec):
		p.abandon(s, "someone has created it again in another mode")
	case s.live != nil && want.Cron() && !s.at(v1alpha1.StageWritten) && !s.at(v1alpha1.StagePuttingBack) && rollout.Busy(s.live):
		// The cron tool's own write has fenced ours, which now waits for the run to end.
		s.Write = nil
	}
}

func shows(live *observed.Service, write *v1alpha1.Write, want *spec.Service) bool {
	if live == nil {
		return false
	}
	// Swarm's own rollback restores the labels too.
	if rollback := rollout.RolledBack(live); rollback != "" && rollback != write.PriorRollback {
		return true
	}
	return live.Spec.Labels[v1alpha1.LabelSpecHash] == write.SpecHash && live.Spec.TaskTemplate.ForceUpdate >= write.Force &&
		(!write.ByContent || len(spec.Drifted(live.Spec, want)) == 0)
}

func (p *planner) wrote(s service) {
	s.From, s.Write, s.Unhealthy = s.Write.Record, nil, nil
	if s.From == s.Back {
		s.Back = ""
	}
	if s.Watch != nil {
		s.Watch.Progress = p.now
	}
	switch {
	case s.Change == nil:
	case s.Change.Kind == v1alpha1.ChangeRun:
		s.Run = &v1alpha1.Run{State: v1alpha1.ResultPending}
	case s.Change.Kind == v1alpha1.ChangeSchedule:
		s.Change.Stage = v1alpha1.StageDone
	default:
		s.Run = nil
	}
}

// abandon gives up a committed write that cannot be made.
func (p *planner) abandon(s service, why string) {
	s.Write, s.Watch = nil, nil
	switch {
	case s.at(v1alpha1.StagePuttingBack):
		s.Change.Stage, s.Change.Detail, s.Back = v1alpha1.StageKept, "it could not be put back: "+why, ""
	case s.Change != nil && p.status.Rollout != nil:
		if s.Back == s.From && s.live != nil {
			s.Back = ""
		}
		p.failService(s, why)
	default:
		p.countCorrection(s)
		p.warn(s.name + ": " + why)
	}
}

// performCommitted turns every committed write and removal into a step.
func (p *planner) performCommitted() {
	for _, s := range p.services() {
		if s.Removal != nil {
			if doomed := p.byID(s); doomed != nil {
				p.remove(doomed, ForRemoval)
			}
			p.again(rollout.Soon)
		}
		if s.Write == nil {
			continue
		}
		p.again(rollout.Soon)
		from := p.record(s.Write.Record)
		if shows(s.live, s.Write, from.Service(s.name)) {
			continue
		}
		missing, hopeless := p.provide(from, s.name)
		if missing == "" {
			next := p.next(s)
			if p.awaitsOldTasks(s, next) {
				continue
			}
			missing, s.Credential = p.write(s.live, next, ForRollout), cmp.Or(p.credential(next), s.Credential)
			if missing == "" {
				p.rebasable(s, p.redoCommitted)
			}
		}
		if hopeless || (missing != "" && p.now.Sub(s.Write.Since) > from.Service(s.name).Rollout.Deadline.Duration) {
			p.abandon(s, missing)
		}
	}
}

// awaitsOldTasks reports whether a committed write would start a task beside one
// that has yet to exit. Requests wait behind it, so that lasts only until the deadline.
func (p *planner) awaitsOldTasks(s service, next swarm.ServiceSpec) bool {
	want := p.record(s.Write.Record).Service(s.name)
	if p.now.Sub(s.Write.Since) > want.Rollout.Deadline.Duration {
		return false
	}
	if s.live == nil {
		obstacle, _ := p.obstacleToCreating(want)
		return obstacle != ""
	}
	return rollout.Overtakes(s.live, next)
}

// write adds the step that creates next, or lays it over live. It returns why it could not.
func (p *planner) write(live *observed.Service, next swarm.ServiceSpec, purpose Purpose) (problem string) {
	bound, err := spec.Bind(next, p.ids)
	if err != nil {
		return err.Error()
	}
	step := Step{Verb: Create, Purpose: purpose, Name: next.Name, Spec: bound, Credential: p.credential(next)}
	if live != nil {
		step.Verb, step.ID, step.Version = Update, live.ID, live.Version
	}
	p.plan.Steps = append(p.plan.Steps, step)
	return ""
}

func (p *planner) remove(live *observed.Service, purpose Purpose) {
	p.plan.Steps = append(p.plan.Steps, Step{Verb: Remove, Purpose: purpose, Name: live.Spec.Name, ID: live.ID})
}

func (p *planner) credential(s swarm.ServiceSpec) string {
	if container := s.TaskTemplate.ContainerSpec; container != nil && p.in.Credential != nil {
		return p.in.Credential(container.Image)
	}
	return ""
}
