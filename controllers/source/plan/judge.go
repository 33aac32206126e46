package plan

import (
	"cmp"
	"fmt"
	"slices"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// judge says how a stack stands towards its last submission. The messages leave out
// what changes during a rollout, because each new one is a write of the whole status.
func judge(source string, entry sourceapi.StackStatus, stack Stack) (sourceapi.StackState, string) {
	submitted, status := entry.Submitted, stack.Status
	outOfStep := func(why string) (sourceapi.StackState, string) {
		return sourceapi.StackOutOfStep, fmt.Sprintf("%s, which stands until the stack changes in git, "+
			"or until you run `stackop source sync %s --resubmit %s`", why, source, entry.Name)
	}
	own := store.RevisionByID(status, submitted.ID)
	exists := slices.ContainsFunc(stack.Revisions, func(r Revision) bool { return r.ID == submitted.ID })
	switch {
	case status != nil && status.Deletion != nil && status.Deletion.Index > submitted.Index:
		return outOfStep("someone has deleted it")
	case own == nil && exists:
		return stack.judgeUnlisted(submitted.ID)
	case status == nil:
		return outOfStep("someone has deleted it")
	case own != nil && own.Phase == v1alpha1.PhaseInvalid:
		return sourceapi.StackFailed, own.Message
	}

	target, revision, found := stack.numbered(status.Revision)
	switch {
	case found && revision.Manifest == submitted.Manifest:
		return stack.judgeTarget(entry.Name, target, revision)
	case own != nil && own.Cause != "" && !own.WasReady:
		return sourceapi.StackFailed, failedMessage(*own)
	case !found || target.Index < submitted.Index:
		return outOfStep("someone has removed its revision")
	case revision.Restores() != "":
		return outOfStep(fmt.Sprintf("someone has rolled it back with revision %d", target.Number))
	default:
		return outOfStep(fmt.Sprintf("someone has deployed revision %d", target.Number))
	}
}

// judgeUnlisted is for a revision that the stack's status does not list yet, or never will.
func (s Stack) judgeUnlisted(id string) (sourceapi.StackState, string) {
	revision := s.Revisions[slices.IndexFunc(s.Revisions, func(r Revision) bool { return r.ID == id })]
	if shown := revision.Status(); shown.Phase == v1alpha1.PhaseInvalid {
		return sourceapi.StackFailed, shown.Message
	}
	if reason := revision.Spec.Labels[v1alpha1.LabelBlocked]; reason != "" {
		return sourceapi.StackProgressing, "the controllers cannot go on with it: " + reason
	}
	return sourceapi.StackProgressing, ""
}

// judgeTarget is for a stack whose newest revision has the manifest that was submitted.
func (s Stack) judgeTarget(
	name string, target v1alpha1.RevisionStatus, revision Revision,
) (sourceapi.StackState, string) {
	// How a followed image fares says nothing of the commit, once that is in force.
	if _, stable, found := s.numbered(s.Status.StableRevision); found && stable.Manifest == revision.Manifest &&
		revision.Follows() != "" && s.Status.Phase != v1alpha1.PhaseDegraded {
		return sourceapi.StackReady, ""
	}
	switch {
	case target.Phase == v1alpha1.PhaseFailed:
		return sourceapi.StackFailed, failedMessage(target)
	case s.Status.Phase == v1alpha1.PhaseDegraded:
		return sourceapi.StackDegraded, "it lacks tasks; see `stackop status " + name + "`"
	case target.Phase == v1alpha1.PhaseReady:
		return sourceapi.StackReady, ""
	case target.Phase == v1alpha1.PhaseAwaitingPromotion:
		return sourceapi.StackAwaiting, "it waits for " + text.Command(v1alpha1.VerbPromote, name)
	case len(s.Status.Held) > 0:
		return sourceapi.StackProgressing, "it is held until " + text.Command(v1alpha1.VerbRelease, name)
	default:
		return sourceapi.StackProgressing, ""
	}
}

func failedMessage(revision v1alpha1.RevisionStatus) string {
	return cmp.Or(revision.Cause, revision.Message)
}

// numbered finds a revision by its number, with its manifest.
func (s Stack) numbered(number int) (status v1alpha1.RevisionStatus, revision Revision, found bool) {
	listed := store.RevisionByNumber(s.Status, number)
	if listed == nil {
		return status, revision, false
	}
	i := slices.IndexFunc(s.Revisions, func(r Revision) bool { return r.ID == listed.ID })
	if i < 0 {
		return status, revision, false
	}
	return *listed, s.Revisions[i], true
}
