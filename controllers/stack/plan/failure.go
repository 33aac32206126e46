package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// fail turns the rollout round. The first cause is the one reported.
func (p *planner) fail(cause string) {
	r := p.status.Rollout
	r.Failure = cmp.Or(r.Failure, text.Line(cause))
	p.target().Cause = r.Failure
	p.again(rollout.Soon)
}

func (p *planner) failService(s service, cause string) {
	s.Change.Stage, s.Change.Detail = v1alpha1.StageFailed, cause
	p.fail(s.name + ": " + cause)
}

// abort fails the rollout for a person, who will want to look at every canary.
func (p *planner) abort(cause string) {
	for _, s := range where(p.services(), service.hasCanary) {
		s.Change.Stage, s.Change.Detail = v1alpha1.StageFailed, cause
	}
	p.fail(cause)
}

// putBack returns what the failed rollout changed to its earlier spec. The
// revision is Failed only when that is over, so that whoever waits for it can act at once.
func (p *planner) putBack() {
	busy := where(p.services(), func(s service) bool {
		p.unwind(s)
		// Swarm can report a stopped canary's task as ended while it still drains, and answers the proxy.
		if len(p.siblings[s.name]) > 0 && p.proxyMayLag(s.ServiceStatus, p.targetRecord().Service(s.name)) {
			return true
		}
		return s.Write != nil || s.at(v1alpha1.StagePuttingBack) || s.at(v1alpha1.StageWritten) ||
			(!p.status.Holds(s.name) && slices.ContainsFunc(p.siblings[s.name], func(live *observed.Service) bool { return !laidToRest(s, live) }))
	})
	revision := p.target()
	if len(busy) > 0 {
		revision.Phase = v1alpha1.PhaseProgressing
		revision.Message = p.status.Rollout.Failure + "; undoing the rollout of " + text.List(namesOf(busy))
		p.again(rollout.Soon)
		return
	}
	p.markFailed(revision, p.status.Rollout.Failure)
	p.status.Rollout = nil
}

// laidToRest reports whether a sibling is the failed canary that is kept, with no task left running.
func laidToRest(s service, live *observed.Service) bool {
	return s.Change != nil && rollout.BelongsTo(live, s.Change.Trial) && sibling.Stopped(live.Spec) &&
		!slices.ContainsFunc(live.Tasks, func(t observed.Task) bool { return rollout.Alive(t) && t.NodeID != "" })
}

// unwind takes one service a step towards where it should be left.
func (p *planner) unwind(s service) {
	if s.Write != nil {
		return
	}
	if s.Change == nil && s.Back != "" {
		s.Change = written(v1alpha1.ChangeUpdate) // A superseded revision changed it.
	}
	switch {
	case s.Change == nil:
		s.Watch = nil
		return
	case s.at(v1alpha1.StagePuttingBack):
		p.restore(s)
		return
	case s.at(v1alpha1.StagePutBack), s.at(v1alpha1.StageKept):
		return
	case !s.at(v1alpha1.StageFailed):
		s.Change.Trial = nil // Its canary is not the one that failed.
	}

	untouched := s.at(v1alpha1.StageWaiting) || s.at(v1alpha1.StageTrial)
	switch {
	case s.Back == "" && (untouched || (s.From == "" && !s.at(v1alpha1.StageFailed))):
		s.Change, s.Watch = nil, nil
	case s.Back == "" && s.at(v1alpha1.StageFailed):
		s.Watch = nil
	case s.Back == "":
		p.keep(s, "")
	case p.status.Holds(s.name):
		p.keep(s, "a person holds it")
	case s.Change.Kind == v1alpha1.ChangeRun || s.Change.Kind == v1alpha1.ChangeSchedule || (s.live != nil && s.From != s.Back && spec.IsJob(s.live.Spec)):
		p.keep(s, "going back would run it")
	case (untouched || s.Change.Trial != nil) && s.From != p.target().Record && p.failedInTrial() &&
		s.live != nil && rollout.HealthOf(s.live).Whole() && !s.live.Updating():
		// A failed canary costs no stable task of its own wave or a later one.
		p.keep(s, "a superseded revision updated it well")
	case s.live != nil && spec.Stateful(s.live.Spec) && s.From != s.Back && !s.at(v1alpha1.StageFailed):
		p.unwindStateful(s)
	default:
		p.startRestoring(s)
	}
}

// failedInTrial reports whether the rollout failed because a change did not prove itself.
func (p *planner) failedInTrial() bool {
	name, _, _ := strings.Cut(p.status.Rollout.Failure, ": ")
	status := p.status.Services[name]
	return status != nil && status.Change != nil && status.Change.Trial != nil && status.From != p.target().Record
}

// unwindStateful lets an update run its course: going back half way is what corrupts data.
func (p *planner) unwindStateful(s service) {
	well := rollout.HealthOf(s.live).Whole()
	if s.at(v1alpha1.StageWritten) && s.Watch != nil {
		verdict := p.judge(s)
		if verdict.State == v1alpha1.ResultPending {
			s.Change.Detail = verdict.Detail
			return
		}
		well = verdict.Passed()
	}
	if well {
		p.keep(s, "")
	} else {
		p.startRestoring(s)
	}
}

func (p *planner) keep(s service, why string) {
	switch {
	case why != "":
	case s.Change.Kind == v1alpha1.ChangeCreate:
		why = "it is new"
	case s.Change.Kind == v1alpha1.ChangeUpdate || s.Change.Kind == v1alpha1.ChangeRecreate:
		why = "it is stateful, and updated well"
	default:
		why = "going back would run it"
	}
	s.Change.Stage, s.Change.Detail, s.Back, s.Watch = v1alpha1.StageKept, why, "", nil
}

func (p *planner) startRestoring(s service) {
	s.Change.Stage, s.Watch = v1alpha1.StagePuttingBack, nil
	p.restore(s)
}

func (p *planner) restore(s service) {
	switch {
	case p.status.Holds(s.name):
		p.keep(s, "a person holds it")
	case s.Watch != nil:
		verdict := p.judge(s)
		if s.Change.Detail = verdict.Detail; verdict.State != v1alpha1.ResultPending {
			s.Change.Stage, s.Watch, s.Back = v1alpha1.StagePutBack, nil, ""
		}
	case s.Back == "":
		p.keep(s, "the Record to go back to is lost")
	default:
		obstacle, hopeless := p.commit(s, s.Back)
		s.Change.Detail = cmp.Or(obstacle, "putting back")
		if obstacle == "" {
			s.Watch = p.watchReturn(s)
		} else if hopeless || (s.Removal == nil && s.live != nil && len(p.plan.Networks)+len(p.plan.Objects) == 0) {
			p.keep(s, "it could not be put back: "+obstacle)
		}
	}
}

// watchReturn waits for the old version's tasks without judging the update:
// Swarm may have paused it or rolled it back, and there is nowhere further to go.
func (p *planner) watchReturn(s service) *v1alpha1.Watch {
	watch := rollout.NewWatch(s.live, p.next(s), p.now)
	watch.NewTasks, watch.Replaces = watch.NewTasks || (s.live != nil && !rollout.HealthOf(s.live).Whole()), false
	return watch
}

// markFailed gives a revision its last word: the cause, what was left where, and what to do.
func (p *planner) markFailed(revision *v1alpha1.RevisionStatus, cause string) {
	parts := []string{strings.TrimSuffix(cause, ".")}
	var putBack, kept, canaries []string
	for _, s := range p.services() {
		switch {
		case s.at(v1alpha1.StagePutBack):
			putBack = append(putBack, s.name)
		case s.at(v1alpha1.StageKept):
			kept = append(kept, s.name+" ("+s.Change.Detail+")")
		case s.at(v1alpha1.StageFailed) && s.live != nil && s.From == revision.Record:
			kept = append(kept, s.name+" (failed)")
		}
		for _, live := range p.siblings[s.name] {
			if laidToRest(s, live) {
				canaries = append(canaries, live.Spec.Name)
			}
		}
	}
	if len(putBack) > 0 {
		parts = append(parts, "Put back: "+text.List(putBack))
	}
	if len(kept) > 0 {
		parts = append(parts, "Kept on the new version: "+text.List(kept))
	}
	if len(canaries) > 0 {
		parts = append(parts, "See `docker service logs "+canaries[0]+"`")
	}
	parts = append(parts, "Apply a new revision, or run "+p.command(v1alpha1.VerbRetry))
	revision.Phase, revision.Cause, revision.Message = v1alpha1.PhaseFailed, cause, text.Line(strings.Join(parts, ". "))
	p.notify(v1alpha1.EventFailed, revision.Message)
}
