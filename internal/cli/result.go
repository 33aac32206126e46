package cli

import (
	"cmp"
	"fmt"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/view"
	"github.com/stackop/stackop/internal/client"
)

// finalMessage returns what to say of a revision's result, and the code to exit with.
func finalMessage(stack string, result client.RevisionResult) (message view.FinalMessage, code int) {
	revision, status := result.Revision, cmp.Or(result.Status, &v1alpha1.StackStatus{})
	subject := "The revision of " + stack
	if revision.Number > 0 {
		subject = fmt.Sprintf("Revision %d of %s", revision.Number, stack)
	}
	say := func(phase v1alpha1.Phase, headline, detail string, next ...view.Suggestion) view.FinalMessage {
		return view.FinalMessage{Phase: phase, Headline: subject + " " + headline, Detail: detail, Next: next}
	}
	run := func(verb, purpose string) view.Suggestion {
		return view.Suggestion{Command: "stackop " + verb + " " + stack, Purpose: purpose}
	}

	switch result.State {
	case client.Ready:
		switch {
		case status.Revision > revision.Number:
			headline := fmt.Sprintf("was Ready, and revision %d has come since.", status.Revision)
			return say(v1alpha1.PhaseReady, headline, ""), exitOK
		case status.Phase == v1alpha1.PhaseDegraded:
			next := run("status", "see which tasks are missing")
			return say(v1alpha1.PhaseDegraded, "is in force, but the stack is Degraded.", status.Message, next), exitOK
		default:
			return say(v1alpha1.PhaseReady, "is Ready.", ""), exitOK
		}
	case client.Invalid:
		return say(v1alpha1.PhaseInvalid, "is Invalid, and changed nothing.", revision.Message), exitInvalid
	case client.Failed:
		headline := "Failed."
		if status.StableRevision > 0 {
			headline += fmt.Sprintf(" Revision %d stays in force.", status.StableRevision)
		}
		next := run("retry", "try it again, once the cause is fixed")
		return say(v1alpha1.PhaseFailed, headline, revision.Message, next), exitFailed
	case client.AwaitingPromotion:
		promote, abort := run("promote", "continue the rollout"), run("abort", "stop it")
		promote.Command += fmt.Sprintf(" --revision %d", revision.Number)
		return say(v1alpha1.PhaseAwaitingPromotion, "is AwaitingPromotion.", "", promote, abort), exitAwaiting
	case client.Superseded:
		headline, next := "was Superseded before it was Ready.", run("history", "see what came after it")
		return say(v1alpha1.PhaseSuperseded, headline, revision.Message, next), exitSuperseded
	default:
		return say(v1alpha1.PhaseOrphaned, "was removed before it was Ready.", status.Message), exitOther
	}
}
