package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/snapshot"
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
	if verdict.Phase != v1alpha1.PhaseRejected {
		verdict.Revision = p.recordKeeper()
	}
	p.status.Verdicts = append(p.status.Verdicts, verdict)
	p.status.Marks.ActionIndex = max(p.status.Marks.ActionIndex, action.Index)
}

// PreviewAction says why the controllers would reject a request that was stored now, or nothing if they would not.
// queued is set if an earlier revision or action is still to be answered, and so could change that.
func PreviewAction(snap *snapshot.Stack, request v1alpha1.ActionSpec) (rejection string, queued bool) {
	p := newPlanner(Input{Snapshot: snap})
	queued = len(snap.Unnumbered()) > 0 || slices.ContainsFunc(p.status.Verdicts, isPendingRollback) ||
		slices.ContainsFunc(snap.Actions, func(action store.Action) bool { return !p.isAnswered(action) })
	verdict := p.carryOut(store.Action{Request: request, Index: math.MaxInt64})
	if verdict.Phase == v1alpha1.PhaseRejected {
		rejection = verdict.Message
	}
	return rejection, queued
}

// hadNoRevision reports whether an action is from before the stack, or from an earlier one of the same name.
func (s state) hadNoRevision(action store.Action) bool {
	first := s.status.Marks.FirstIndex
	switch {
	case action.Request.Verb == v1alpha1.VerbDelete:
		return first > action.Index
	case first == 0:
		return len(s.status.Services)+len(s.status.Held) == 0 || predatesStack(s.snap.Stack, action)
	default:
		// A rebuilt Status knows only the manifests that had been labelled.
		older := func(r store.Revision) bool { return r.Index < action.Index }
		return first > action.Index && !slices.ContainsFunc(s.snap.Revisions, older)
	}
}

func (p *planner) carryOut(action store.Action) v1alpha1.Verdict {
	request, marks := action.Request, p.status.Marks
	switch {
	case action.Invalid != "":
		return rejected(action.Invalid)
	case p.hadNoRevision(action):
		return rejected("stack " + p.snap.Name + " had no revision when this action was created")
	case action.Index <= marks.ActionIndex:
		return rejected("a newer action has already been answered; ask again if you still mean this one")
	case request.Verb == v1alpha1.VerbHold:
		return p.hold(request.Service)
	case request.Verb == v1alpha1.VerbRelease:
		return p.release(request.Service)
	case request.Verb == v1alpha1.VerbScale && request.Reset:
		return p.resetScale(request.Service)
	case request.Verb == v1alpha1.VerbScale:
		return p.scale(action)
	case action.Index < marks.TargetIndex:
		return p.overtakenByRevision()
	case request.Verb == v1alpha1.VerbDelete:
		return p.startDelete(action)
	case request.Verb == v1alpha1.VerbRollback:
		return p.acceptRollback(request)
	case request.Verb == v1alpha1.VerbRestart:
		return p.acceptRestart(action)
	case request.Verb == v1alpha1.VerbAbort && request.Revision == 0 &&
		p.status.Rollout == nil && p.status.Restart != nil:
		return p.abortRestart()
	}

	number := cmp.Or(request.Revision, p.status.Revision)
	revision := p.revision(number)
	switch {
	case revision == nil && request.Revision == 0:
		return rejected("the stack has no valid revision; apply one")
	case revision == nil:
		return p.noSuchRevision(number)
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
	case request.Now:
		revision.Now = true
		return done(fmt.Sprintf("revision %d goes on with no soak, steps, bake or approval", number))
	default:
		return p.promote(revision, request.Revision != 0)
	}
}

func (s state) overtakenByRevision() v1alpha1.Verdict {
	return rejected(fmt.Sprintf("revision %d is newer than this action; ask again if you still mean it",
		s.status.Revision))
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
		return rejected("the canary of " + text.List(unhealthy) + " is not healthy; wait for it, or run " +
			p.command(v1alpha1.VerbAbort))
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
	revision.Now, revision.Refused = action.Request.Now, false
	p.status.Rollout = &v1alpha1.RolloutStatus{Revision: revision.Number, Retry: true, Since: p.now}
	p.tell(p.names(), change.Cancel)
	return done(fmt.Sprintf("revision %d is being tried again", revision.Number))
}

// knownServices lists the services of the status and of the target, whose rollout may not have begun.
func (s state) knownServices() []string {
	names := s.names()
	for _, service := range s.targetSpecs().Services {
		names = append(names, service.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s state) noSuchRevision(number int) v1alpha1.Verdict {
	return rejected(fmt.Sprintf("there is no revision %d; `stackop history %s` lists those that are kept",
		number, s.snap.Name))
}

func (s state) noSuchService(name string) v1alpha1.Verdict {
	known := text.List(s.knownServices())
	return rejected(fmt.Sprintf("stack %s has no service %s; it has %s", s.snap.Name, name, known))
}

func (p *planner) startDelete(action store.Action) v1alpha1.Verdict {
	if len(p.status.Held) > 0 {
		return rejected("a person holds some of the stack; run " + p.command(v1alpha1.VerbRelease) + " first")
	}
	p.supersede("the stack is being deleted")
	p.status.Deletion = &v1alpha1.DeletionStatus{Index: action.Index}
	return v1alpha1.Verdict{Phase: v1alpha1.PhaseDeleting, Message: "waiting for the stack's tasks to exit"}
}
