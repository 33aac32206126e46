package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func done(message string) v1alpha1.Verdict {
	return v1alpha1.Verdict{Phase: v1alpha1.PhaseDone, Message: message}
}

func rejected(reason string) v1alpha1.Verdict {
	return v1alpha1.Verdict{Phase: v1alpha1.PhaseRejected, Message: reason}
}

func (p *planner) verdict(id string) *v1alpha1.Verdict {
	if i := slices.IndexFunc(p.status.Verdicts, func(v v1alpha1.Verdict) bool { return v.ID == id }); i >= 0 {
		return &p.status.Verdicts[i]
	}
	return nil
}

// answer carries out an action. Its effect and its verdict are stored by one
// compare-and-swap, which is why it takes effect exactly once.
func (p *planner) answer(action store.Action) {
	verdict := p.decide(action)
	verdict.ID = action.ID
	p.status.Verdicts = append(p.status.Verdicts, verdict)
	p.status.Marks.ActionIndex = max(p.status.Marks.ActionIndex, action.Index)
}

func (p *planner) decide(action store.Action) v1alpha1.Verdict {
	request, marks := action.Request, p.status.Marks
	switch {
	case action.Invalid != "":
		return rejected(action.Invalid)
	case marks.FirstIndex > action.Index || (marks.FirstIndex == 0 && request.Verb != v1alpha1.VerbDelete && len(p.status.Services) == 0):
		return rejected("stack " + p.snap.Name + " had no revision when this action was created")
	case action.Index <= marks.ActionIndex:
		return rejected("a newer action has already been answered")
	case request.Verb == v1alpha1.VerbHold:
		return p.hold(request.Service)
	case request.Verb == v1alpha1.VerbRelease:
		return p.release(request.Service)
	case action.Index < marks.TargetIndex:
		return rejected(fmt.Sprintf("revision %d is newer than this action", p.status.Revision))
	case request.Verb == v1alpha1.VerbDelete:
		return p.startDelete(action)
	case request.Verb == v1alpha1.VerbRollback:
		return p.rollback(request.Revision)
	}

	number := cmp.Or(request.Revision, p.status.Revision)
	revision := p.revision(number)
	switch {
	case revision == nil && request.Revision == 0:
		return rejected("the stack has no valid revision")
	case revision == nil:
		return rejected(fmt.Sprintf("there is no revision %d", number))
	case number != p.status.Revision:
		return rejected(fmt.Sprintf("revision %d is %s; the newest valid one is %d", number, revision.Phase, p.status.Revision))
	case request.Verb == v1alpha1.VerbRetry:
		return p.retry(revision, action)
	case p.status.Rollout == nil:
		return rejected(fmt.Sprintf("revision %d is %s, and not being rolled out", number, revision.Phase))
	case p.status.Rollout.Failure != "":
		return rejected(fmt.Sprintf("revision %d has already failed: %s", number, p.status.Rollout.Failure))
	case request.Verb == v1alpha1.VerbAbort:
		p.abort("aborted")
		return done(fmt.Sprintf("revision %d is aborted", number))
	default:
		return p.promote(revision, request.Revision != 0)
	}
}

// promote approves the current step of every canary in the wave. Only a
// request that names the revision may cut a soak short.
func (p *planner) promote(revision *v1alpha1.RevisionStatus, named bool) v1alpha1.Verdict {
	canaries := where(p.services(), service.hasCanary)
	switch {
	case len(canaries) == 0:
		return rejected(fmt.Sprintf("revision %d is %s, and has no canary to promote", revision.Number, revision.Phase))
	case !named && revision.Phase != v1alpha1.PhaseAwaitingPromotion:
		return rejected(fmt.Sprintf("revision %d is %s, not AwaitingPromotion; to cut its soak short, run %s",
			revision.Number, revision.Phase, p.command(v1alpha1.VerbPromote, fmt.Sprintf("--revision %d", revision.Number))))
	}
	if unwell := where(canaries, func(s service) bool { return !rollout.Promotable(s.Change.Trial, p.siblings[s.name]) }); len(unwell) > 0 {
		return rejected("the canary of " + text.List(namesOf(unwell)) + " is not healthy")
	}
	for _, s := range canaries {
		s.Change.Trial.Approved = true
	}
	revision.Phase = v1alpha1.PhaseCanary // A second promote must not count for the next step.
	return done(fmt.Sprintf("revision %d: promoting %s", revision.Number, text.List(namesOf(canaries))))
}

func (s service) hasCanary() bool {
	return s.at(v1alpha1.StageTrial) && s.Change.Strategy == v1alpha1.StrategyCanary
}

func (p *planner) retry(revision *v1alpha1.RevisionStatus, action store.Action) v1alpha1.Verdict {
	if revision.Phase != v1alpha1.PhaseFailed {
		return rejected(fmt.Sprintf("revision %d is %s; only a Failed one can be retried", revision.Number, revision.Phase))
	}
	// A Record never changes, so an image that the registry has been given since needs a new one.
	if r := p.record(revision.Record); r != nil && slices.ContainsFunc(r.Services, func(s spec.Service) bool { return s.Unresolved != "" }) {
		revision.Record = store.RetryKey(revision.Index, action.Index)
	}
	revision.Phase, revision.Message, revision.Cause = v1alpha1.PhaseProgressing, "", ""
	p.status.Rollout = &v1alpha1.RolloutStatus{Revision: revision.Number, Retry: true, Since: p.now}
	p.dropChanges()
	return done(fmt.Sprintf("revision %d is being tried again", revision.Number))
}

// rollback picks the revision to restore. awaitsRollback then has it copied.
func (p *planner) rollback(number int) v1alpha1.Verdict {
	if number == 0 {
		for _, r := range p.status.Revisions {
			if r.WasReady && (r.Number < p.status.Revision || p.target() == nil) {
				number = r.Number
			}
		}
	}
	switch source := p.revision(number); {
	case number == 0:
		return rejected("no earlier revision that reached Ready is kept")
	case source == nil:
		return rejected(fmt.Sprintf("there is no revision %d; `stackop history %s` lists those that are kept", number, p.snap.Name))
	case !source.WasReady:
		return rejected(fmt.Sprintf("revision %d never reached Ready", number))
	case p.record(source.Record) == nil:
		return rejected(fmt.Sprintf("the Record of revision %d has been removed, so its digests are not known; apply its manifest again", number))
	default:
		return v1alpha1.Verdict{Restores: number}
	}
}

// awaitsRollback has the revision of an accepted rollback created, and reports
// whether that is still to happen. queued are the manifests yet to be numbered.
func (p *planner) awaitsRollback(queued []store.Revision) bool {
	i := slices.IndexFunc(p.status.Verdicts, func(v v1alpha1.Verdict) bool { return v.Phase == "" })
	if i < 0 {
		return false
	}
	// Nothing is answered while it waits, so the mark is still the index of its action.
	verdict, index := &p.status.Verdicts[i], p.status.Marks.ActionIndex
	if j := slices.IndexFunc(p.status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Index == index }); j >= 0 {
		verdict.Phase = v1alpha1.PhaseDone
		verdict.Message = fmt.Sprintf("revision %d restores revision %d", p.status.Revisions[j].Number, verdict.Restores)
		return false
	}
	if len(queued) > 0 && queued[0].Index <= index {
		return false
	}
	refusal := p.in.Outcomes.refusal(Config, store.RollbackName(p.snap.Name, index))
	if source := p.revision(verdict.Restores); source != nil && refusal == "" {
		if manifest, found := p.snap.Revision(source.Index); found {
			p.plan.Rollback = new(manifest.Rollback(p.snap.Name, source.Record, index))
			p.again(rollout.Soon)
			return true
		}
	}
	verdict.Phase = v1alpha1.PhaseRejected
	verdict.Message = fmt.Sprintf("revision %d could not be copied: %s", verdict.Restores, cmp.Or(refusal, "it has been removed"))
	return false
}

func (p *planner) hold(name string) v1alpha1.Verdict {
	switch {
	case name == "":
		p.status.Held = []string{v1alpha1.HoldAll}
		return done("every service is held, until " + p.command(v1alpha1.VerbRelease))
	case p.status.Services[name] == nil && p.targetRecord().Service(name) == nil:
		return rejected(fmt.Sprintf("stack %s has no service %s; it has %s", p.snap.Name, name, text.List(namesOf(p.services()))))
	case p.status.Holds(name):
		return rejected(name + " is already held")
	default:
		p.status.Held = slices.Sorted(slices.Values(append(p.status.Held, name)))
		return done(name + " is held, until " + p.command(v1alpha1.VerbRelease, "--service", name))
	}
}

func (p *planner) release(name string) v1alpha1.Verdict {
	switch {
	case len(p.status.Held) == 0:
		return rejected("no service is held")
	case name != "" && !p.status.Holds(name):
		return rejected(name + " is not held")
	}
	// No deadline runs while a person has the service.
	for _, s := range where(p.services(), func(s service) bool { return p.status.Holds(s.name) && (name == "" || name == s.name) }) {
		if s.Watch != nil {
			s.Watch.Progress = p.now
		}
		if s.at(v1alpha1.StageTrial) {
			s.Change.Trial.Waiting = 0
		}
	}
	if name == "" {
		p.status.Held = nil
		return done("every service is released")
	}
	if p.status.Holds(v1alpha1.HoldAll) {
		p.status.Held = namesOf(p.services())
	}
	p.status.Held = slices.DeleteFunc(p.status.Held, func(held string) bool { return held == name })
	return done(name + " is released")
}

func (p *planner) startDelete(action store.Action) v1alpha1.Verdict {
	if len(p.status.Held) > 0 {
		return rejected("a person holds some of the stack; run " + p.command(v1alpha1.VerbRelease) + " first")
	}
	p.supersede("the stack is being deleted")
	p.status.Deletion = &v1alpha1.DeletionStatus{Index: action.Index}
	return v1alpha1.Verdict{Phase: v1alpha1.PhaseDeleting, Message: "waiting for the stack's tasks to exit"}
}
