package plan

import (
	"cmp"
	"slices"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

// The status has an entry for each stack, so these keep it within a config.
const (
	maxStackMessage  = 600
	maxStackWarnings = 2
	maxStackWarning  = 300
)

const cannotStore = "its revision cannot be stored: "

// planStacks gives each stack its state, and returns those that are due to be submitted.
func planStacks(in Input, status *sourceapi.SourceStatus, wanted []Wanted) ([]sourceapi.StackStatus, []Submit) {
	entries, after := map[string]sourceapi.StackStatus{}, map[string][]string{}
	var changed []Submit
	for _, want := range wanted {
		entry, submit := planStack(in, status, want)
		entries[want.Name], after[want.Name] = entry, want.After
		if submit != nil {
			changed = append(changed, *submit)
		}
	}
	var due []Submit
	for _, submit := range changed {
		entry := entries[submit.Stack]
		switch blocker, failure := firstNotReady(submit.Stack, after, entries), in.SubmitErrors[submit.Stack]; {
		case blocker != "":
			entry.WaitsFor = blocker
			entry.Message = "it comes after " + blocker + ", which is " + string(entries[blocker].State)
		case failure != "":
			entry.Message, due = cannotStore+failure, append(due, submit)
		default:
			entry.Message, due = "it is about to be submitted", append(due, submit)
		}
		entries[submit.Stack] = entry
	}
	for _, old := range status.Stacks {
		if _, listed := entries[old.Name]; !listed {
			if entry, runsOn := left(in, old); runsOn {
				entries[old.Name] = entry
			}
		}
	}

	var stacks []sourceapi.StackStatus
	for _, entry := range entries {
		entry.Message = text.Within(entry.Message, maxStackMessage)
		stacks = append(stacks, entry)
	}
	slices.SortFunc(stacks, func(a, b sourceapi.StackStatus) int { return cmp.Compare(a.Name, b.Name) })
	return stacks, due
}

// planStack returns a Submit if what the commit asks of the stack differs from what was last submitted.
func planStack(in Input, status *sourceapi.SourceStatus, want Wanted) (sourceapi.StackStatus, *Submit) {
	entry, stack := stackStatus(status, want.Name), in.Stacks[want.Name]
	entry.Name, entry.Warnings, entry.WaitsFor = want.Name, nil, ""
	for _, warning := range want.Warnings[:min(len(want.Warnings), maxStackWarnings)] {
		entry.Warnings = append(entry.Warnings, text.Within(warning, maxStackWarning))
	}
	last := in.lastSubmission(in.Name, entry.Name, entry.Submitted)
	if last.source == in.Name && last.ID != entry.Submitted.ID {
		entry.Submitted, entry.Resubmit = last.Submission, false
	}
	same := entry.Submitted.Manifest == want.Manifest
	if same {
		entry.Submitted.Inputs = want.Inputs
	}

	switch keeper := keeperOf(in, status.Since, entry); {
	case keeper != in.Name:
		entry.State = sourceapi.StackContested
		entry.Message = "the Source " + keeper + " has it, and only one Source may deploy a stack; " +
			"take it out of one of the two"
	case want.Invalid != "":
		entry.State, entry.Message = sourceapi.StackInvalid, want.Invalid
	case last.source != in.Name || entry.Resubmit || (!same && entry.Submitted.Inputs != want.Inputs):
		entry.State = sourceapi.StackWaiting
		return entry, &Submit{Stack: want.Name, Follows: last.ID, First: last.source != in.Name}
	default:
		entry.State, entry.Message = judge(in.Name, entry, stack)
	}
	return entry, nil
}

// firstNotReady finds a stack that name comes after, directly or not, and that does not run what the commit asks for.
func firstNotReady(name string, after map[string][]string, entries map[string]sourceapi.StackStatus) string {
	seen := map[string]bool{}
	for queue := slices.Clone(after[name]); len(queue) > 0; queue = queue[1:] {
		other := queue[0]
		if entries[other].State != sourceapi.StackReady {
			return other
		}
		if !seen[other] {
			seen[other], queue = true, append(queue, after[other]...)
		}
	}
	return ""
}

// left is the entry of a stack that the commit lacks. It lasts for as long as the stack runs what the Source gave it.
func left(in Input, entry sourceapi.StackStatus) (_ sourceapi.StackStatus, runsOn bool) {
	stack := in.Stacks[entry.Name]
	last := in.lastSubmission(in.Name, entry.Name, entry.Submitted)
	if last.source != in.Name || len(stack.Revisions) == 0 {
		return entry, false
	}
	newest := stack.Revisions[len(stack.Revisions)-1]
	return sourceapi.StackStatus{
		Name: entry.Name, State: sourceapi.StackLeft, Submitted: last.Submission,
		Message: "it has left the repository, and runs on; `stackop delete " + entry.Name + "` removes it",
	}, newest.Manifest == last.Manifest || newest.Restores() != ""
}

// refreshStacks follows the stacks with no commit in hand. It can tell only how their last submissions fare.
func refreshStacks(in Input, status *sourceapi.SourceStatus) []sourceapi.StackStatus {
	var stacks []sourceapi.StackStatus
	for _, entry := range status.Stacks {
		keep := true
		switch entry.State {
		case sourceapi.StackWaiting, sourceapi.StackInvalid, sourceapi.StackContested:
		case sourceapi.StackLeft:
			entry, keep = left(in, entry)
		default:
			entry.State, entry.Message = judge(in.Name, entry, in.Stacks[entry.Name])
			entry.Message = text.Within(entry.Message, maxStackMessage)
		}
		if keep {
			stacks = append(stacks, entry)
		}
	}
	return stacks
}
