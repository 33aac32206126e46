package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Notice is what goes on in a stack that is not simply Ready, and what to do about it.
type Notice struct {
	Tone                   describe.Tone
	Headline, Detail, Next string
	Offers                 []Offer
	// HasLogs is set where something has failed, whose last lines may say why.
	HasLogs bool
}

// noticeOf returns nil for a stack at rest.
func noticeOf(h StackHeader, status report.Status) *Notice {
	n := &Notice{Tone: describe.PhaseTone(h.Phase), Detail: status.Message, HasLogs: report.InTrouble(h.State)}
	revision := fmt.Sprint("Revision ", h.Revision)
	inForce := text.When(h.StableRevision > 0, fmt.Sprintf(" Revision %d stays in force.", h.StableRevision))
	promote, abort := h.offer("Promote", v1alpha1.VerbPromote), h.offer("Abort", v1alpha1.VerbAbort)
	switch rollout := h.State.Rollout; {
	case h.Phase == v1alpha1.PhaseFailed:
		retry := h.offer("Retry", v1alpha1.VerbRetry)
		retry.Main = true
		n.Headline, n.Offers = revision+" failed."+inForce, []Offer{retry}
		n.Detail = cmp.Or(cmp.Or(store.Target(h.State), &v1alpha1.RevisionStatus{}).Cause, n.Detail)
		n.Next = "Fix the cause, and deploy again. If the cause lay outside the manifest, retry this revision."
	case h.Phase == v1alpha1.PhaseAwaitingPromotion:
		promote.Main = true
		n.Headline, n.Detail, n.Offers = revision+" waits for a person.", "", []Offer{promote, abort}
		n.Next = "Look at the canary below. Then promote it, or abort the rollout."
	case h.Phase == v1alpha1.PhaseDegraded:
		n.Headline = "Some tasks are missing."
		n.Next = "Swarm keeps trying to start them, and the stack is Ready once they stay up. " +
			"If the last revision is the cause, roll back."
	case h.Phase == v1alpha1.PhaseInvalid:
		n.Headline, n.Next = "The manifest is invalid, and changed nothing.", "Correct it, and deploy again."
	case h.Phase == v1alpha1.PhaseOrphaned:
		n.Headline, n.Next = "The stack has no manifest. Its services run on.", "Deploy it again."
	case h.Phase == v1alpha1.PhaseDeleting:
		n.Headline = "The stack is being deleted."
	case rollout != nil && rollout.Failure != "":
		n.Tone, n.Headline = describe.Bad, revision+" has failed, and is being undone."
	case rollout != nil:
		n.Headline, n.Offers = revision+" is rolling out.", []Offer{abort}
		if slices.ContainsFunc(status.Services, canBeCutShort) {
			n.Offers = []Offer{promote, abort}
		}
	case h.State.Restart != nil:
		n.Tone, n.Headline = describe.Busy, "Tasks are being restarted."
	default:
		return nil
	}
	if !h.mayAct() {
		n.Offers = nil
	}
	return n
}

func canBeCutShort(s report.Service) bool {
	c := s.Change
	return c != nil && (c.Bake != nil || (c.Canary != nil && c.Stage == v1alpha1.StageTrial))
}
