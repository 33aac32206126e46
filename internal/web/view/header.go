package view

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/text"
)

// StackHeader is what all the views of one stack share.
type StackHeader struct {
	report.Summary
	State *v1alpha1.StackStatus
	// Blocked is why the controllers cannot go on with the stack, if so.
	Blocked  string
	Operator bool
}

// Offer is a link to the preview of an action.
type Offer struct {
	Label, Path string
	// For names the service, for a reader who cannot see which card the link is in.
	For string
	// Main is set for the one that the stack waits for.
	Main bool
}

// offer names the revision that is on the screen. parameters are names and values in turn.
func (h StackHeader) offer(label string, verb v1alpha1.Verb, parameters ...string) Offer {
	query := url.Values{"seen": {strconv.Itoa(h.Revision)}}
	for pair := range slices.Chunk(parameters, 2) {
		query.Set(pair[0], pair[1])
	}
	return Offer{
		Label: label, For: query.Get("service"),
		Path: StackPath(h.Stack) + "/actions/" + string(verb) + "?" + query.Encode(),
	}
}

func (h StackHeader) mayAct() bool { return h.Operator && h.State.Deletion == nil }

// Offers are the actions on the whole stack that do not depend on a rollout.
func (h StackHeader) Offers() (offers []Offer) {
	if !h.mayAct() {
		return nil
	}
	isEarlierAndReady := func(r v1alpha1.RevisionStatus) bool { return r.WasReady && r.Number < h.Revision }
	if slices.ContainsFunc(h.State.Revisions, isEarlierAndReady) {
		offers = append(offers, h.offer("Roll back", v1alpha1.VerbRollback))
	}
	if len(h.State.Held) > 0 {
		offers = append(offers, h.offer("Release all", v1alpha1.VerbRelease))
	}
	if !h.State.Holds(v1alpha1.HoldAll) {
		offers = append(offers, h.offer("Hold all", v1alpha1.VerbHold))
	}
	return offers
}

// Tab is a link to one of a stack's views.
type Tab struct {
	Label, Path string
	Current     bool
}

// Tabs takes the label of the view that is shown.
func (h StackHeader) Tabs(current string) []Tab {
	tab := func(label, path string) Tab { return Tab{label, StackPath(h.Stack) + path, label == current} }
	return []Tab{tab("Services", ""), tab("History", "/history"), tab("Compare", "/diff")}
}

// Comparable lists the numbers of the revisions that a Diff can be made of, newest first.
func (h StackHeader) Comparable() (numbers []int) {
	for _, revision := range slices.Backward(h.State.Revisions) {
		if revision.Phase != v1alpha1.PhaseInvalid {
			numbers = append(numbers, revision.Number)
		}
	}
	return numbers
}

// RevisionBefore is the one to compare a revision with by default: the last before it
// that was Ready, or else that is valid. It is 0 if none is kept.
func RevisionBefore(state *v1alpha1.StackStatus, number int) int {
	var ready, valid int
	for _, revision := range state.Revisions {
		if revision.Number < number && revision.Phase != v1alpha1.PhaseInvalid {
			if valid = revision.Number; revision.WasReady {
				ready = revision.Number
			}
		}
	}
	return cmp.Or(ready, valid)
}

// DiffPath is the URL of what a revision changes, or empty if there is nothing to compare it with.
func (h StackHeader) DiffPath(number int) string {
	before := RevisionBefore(h.State, number)
	return text.When(before > 0 && slices.Contains(h.Comparable(), number),
		fmt.Sprintf("%s/diff?from=%d&to=%d", StackPath(h.Stack), before, number))
}

// NoStatus explains a stack that cannot be shown. unreadable is set if it does have a Status.
func NoStatus(stack string, unreadable bool, blocked string) Problem {
	switch {
	case blocked != "":
		return Problem{"The controllers cannot go on with " + stack, blocked}
	case unreadable:
		return Problem{
			"The status of " + stack + " cannot be read",
			"It is damaged, or from a newer release than this page. `stackop doctor` says which.",
		}
	default:
		return Problem{"There is no stack " + stack, "It may have been deleted. If it is deployed, it appears here."}
	}
}
