package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/follow"
	"github.com/stackop/stackop/internal/cli/view"
)

// ending is what to say of a revision's outcome, and the code to exit with.
type ending struct {
	view.Ending
	code int
}

func endingOf(stack string, outcome follow.Outcome) ending {
	revision, state := outcome.Revision, outcome.State
	if state == nil {
		state = &v1alpha1.StackStatus{}
	}
	subject := "The revision of " + stack
	if revision.Number > 0 {
		subject = fmt.Sprintf("Revision %d of %s", revision.Number, stack)
	}
	end := func(code int, phase v1alpha1.Phase, headline, detail string, next ...view.Step) ending {
		return ending{view.Ending{Phase: phase, Headline: subject + " " + headline, Detail: detail, Next: next}, code}
	}
	step := func(verb, purpose string) view.Step {
		return view.Step{Command: "stackop " + verb + " " + stack, Purpose: purpose}
	}

	switch outcome.Result {
	case follow.Ready:
		switch {
		case state.Revision > revision.Number:
			return end(exitOK, v1alpha1.PhaseReady, fmt.Sprintf("was Ready, and revision %d has come since.", state.Revision), "")
		case state.Phase == v1alpha1.PhaseDegraded:
			return end(exitOK, v1alpha1.PhaseDegraded, "is in force, but the stack is Degraded.", state.Message, step("status", "see which tasks are missing"))
		default:
			return end(exitOK, v1alpha1.PhaseReady, "is Ready.", "")
		}
	case follow.Invalid:
		return end(exitInvalid, v1alpha1.PhaseInvalid, "is Invalid, and changed nothing.", revision.Message)
	case follow.Failed:
		next := []view.Step{step("retry", "try it again, once the cause is mended")}
		if state.StableRevision == 0 {
			return end(exitFailed, v1alpha1.PhaseFailed, "Failed.", revision.Message, next...)
		}
		return end(exitFailed, v1alpha1.PhaseFailed, fmt.Sprintf("Failed. Revision %d stays in force.", state.StableRevision), revision.Message, next...)
	case follow.AwaitingPromotion:
		promote := step("promote", "go on")
		promote.Command += fmt.Sprintf(" --revision %d", revision.Number)
		return end(exitAwaiting, v1alpha1.PhaseAwaitingPromotion, "is AwaitingPromotion.", "", promote, step("abort", "give it up"))
	case follow.Superseded:
		return end(exitSuperseded, v1alpha1.PhaseSuperseded, "was Superseded before it was Ready.", revision.Message, step("history", "see what came after it"))
	default:
		return end(exitOther, v1alpha1.PhaseOrphaned, "was removed before it was Ready.", state.Message)
	}
}

func failedServices(state *v1alpha1.StackStatus) []string {
	if state == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(state.Services)), func(name string) bool {
		change := state.Services[name].Change
		return change == nil || change.Stage != v1alpha1.StageFailed
	})
}
