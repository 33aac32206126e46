package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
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

func (s state) isAnswered(action store.Action) bool {
	return action.Finished() || slices.ContainsFunc(s.status.Verdicts, func(v v1alpha1.Verdict) bool {
		return v.ID == action.ID
	})
}

// answer carries out an action. Its effect and its verdict are stored by one
// compare-and-swap, which is why it takes effect exactly once.
func (p *planner) answer(action store.Action) {
	verdict := p.carryOut(action)
	verdict.ID = action.ID
	p.status.Verdicts = append(p.status.Verdicts, verdict)
	p.status.Marks.ActionIndex = max(p.status.Marks.ActionIndex, action.Index)
}

func (p *planner) carryOut(action store.Action) v1alpha1.Verdict {
	request, marks := action.Request, p.status.Marks
	hadNoRevision := marks.FirstIndex > action.Index ||
		(marks.FirstIndex == 0 && request.Verb != v1alpha1.VerbDelete && len(p.status.Services) == 0)
	switch {
	case action.Invalid != "":
		return rejected(action.Invalid)
	case hadNoRevision:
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
		return p.acceptRollback(request.Revision)
	}

	number := cmp.Or(request.Revision, p.status.Revision)
	revision := p.revision(number)
	switch {
	case revision == nil && request.Revision == 0:
		return rejected("the stack has no valid revision")
	case revision == nil:
		return rejected(fmt.Sprintf("there is no revision %d", number))
	case number != p.status.Revision:
		return rejected(fmt.Sprintf("revision %d is %s; the newest valid one is %d",
			number, revision.Phase, p.status.Revision))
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
// request that names the revision may cut a soak or a bake short.
func (p *planner) promote(revision *v1alpha1.RevisionStatus, named bool) v1alpha1.Verdict {
	canaries, baking := p.where(change.Input.HasCanary), p.where(isBaking)
	cutShort := p.command(v1alpha1.VerbPromote, fmt.Sprintf("--revision %d", revision.Number))
	switch {
	case len(canaries) == 0 && len(baking) > 0 && named:
		p.tell(baking, change.Approve)
		return done(fmt.Sprintf("revision %d: ending the bake of %s", revision.Number, text.List(baking)))
	case len(canaries) == 0 && len(baking) > 0:
		return rejected(fmt.Sprintf("revision %d is baking; to cut that short, run %s", revision.Number, cutShort))
	case len(canaries) == 0:
		return rejected(fmt.Sprintf("revision %d is %s, and has no canary to promote", revision.Number, revision.Phase))
	case !named && revision.Phase != v1alpha1.PhaseAwaitingPromotion:
		return rejected(fmt.Sprintf("revision %d is %s, not AwaitingPromotion; to cut its soak short, run %s",
			revision.Number, revision.Phase, cutShort))
	}
	if unhealthy := p.among(canaries, func(s change.Input) bool { return !s.CanaryIsHealthy() }); len(unhealthy) > 0 {
		return rejected("the canary of " + text.List(unhealthy) + " is not healthy")
	}
	p.tell(canaries, change.Approve)
	revision.Phase = v1alpha1.PhaseCanary // A second promote must not count for the next step.
	return done(fmt.Sprintf("revision %d: promoting %s", revision.Number, text.List(canaries)))
}

func (p *planner) retry(revision *v1alpha1.RevisionStatus, action store.Action) v1alpha1.Verdict {
	if revision.Phase != v1alpha1.PhaseFailed {
		return rejected(fmt.Sprintf("revision %d is %s; only a Failed one can be retried",
			revision.Number, revision.Phase))
	}
	// A Record never changes, so an image that the registry has been given since needs a new one.
	unresolved := func(s spec.Service) bool { return s.Unresolved != "" }
	if r := p.record(revision.Record); r != nil &&
		(slices.ContainsFunc(r.Services, unresolved) || p.hasUnprovenImage(revision)) {
		revision.Record = store.RetryKey(revision.Index, action.Index)
	}
	revision.Phase, revision.Message, revision.Cause = v1alpha1.PhaseProgressing, "", ""
	p.status.Rollout = &v1alpha1.RolloutStatus{Revision: revision.Number, Retry: true, Since: p.now}
	p.tell(p.names(), change.Cancel)
	return done(fmt.Sprintf("revision %d is being tried again", revision.Number))
}

// holdable lists the services of the status and of the target, whose rollout may not have begun.
func (s state) holdable() []string {
	names := s.names()
	if target := s.target(); target != nil {
		specs := cmp.Or(s.targetRecord(), s.in.Drafts[target.ID].Stack, &spec.Stack{})
		for i := range specs.Services {
			names = append(names, specs.Services[i].Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s state) noSuchService(name string) v1alpha1.Verdict {
	return rejected(fmt.Sprintf("stack %s has no service %s; it has %s", s.snap.Name, name, text.List(s.holdable())))
}

func (p *planner) hold(name string) v1alpha1.Verdict {
	switch {
	case name == "":
		p.status.Held = []string{v1alpha1.HoldAll}
		return done("every service is held, until " + p.command(v1alpha1.VerbRelease))
	case !slices.Contains(p.holdable(), name):
		return p.noSuchService(name)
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
	case name != "" && p.status.Holds(v1alpha1.HoldAll) && !slices.Contains(p.holdable(), name):
		return p.noSuchService(name)
	}
	p.tell(p.where(func(s change.Input) bool { return s.Held && (name == "" || name == s.Name) }), change.Release)
	if name == "" {
		p.status.Held = nil
		return done("every service is released")
	}
	if p.status.Holds(v1alpha1.HoldAll) {
		p.status.Held = p.holdable()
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
