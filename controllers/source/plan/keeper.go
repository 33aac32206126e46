package plan

import (
	"cmp"
	"slices"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
)

// submission is a revision that a Source stored. The zero value is none.
type submission struct {
	sourceapi.Submission
	source string
}

// lastSubmission is the newest that any Source has stored for a stack. The revisions' labels
// show one that is not yet in the status, and the status remembers one that has been removed.
func (in Input) lastSubmission(source, name string, recorded sourceapi.Submission) submission {
	var last submission
	if recorded.ID != "" {
		last = submission{recorded, source}
	}
	for _, revision := range in.Stacks[name].Revisions {
		from := revision.Provenance()
		// A followed image's revision is a copy of a submission, and counts only if nothing else is left of any.
		copies := revision.Follows() != "" && (last.ID != "" || in.anyHasRecorded(name))
		if from.Source != "" && revision.Index > last.Index && !copies {
			last = submission{sourceapi.Submission{
				ID: revision.ID, Index: revision.Index, Commit: from.Commit, Manifest: revision.Manifest,
			}, from.Source}
		}
	}
	return last
}

// anyHasRecorded reports whether the status of any Source has a submission of a stack.
func (in Input) anyHasRecorded(name string) bool {
	recorded := func(other Other) bool { return stackStatus(other.State, name).Submitted.ID != "" }
	return recorded(Other{State: in.Stored}) || slices.ContainsFunc(in.Others, recorded)
}

// claim is one Source's to a stack.
type claim struct {
	source string
	// submitted is the index of its last revision for the stack, or 0. since is that of its own first config.
	submitted, since uint64
}

// keeperOf chooses among the Sources that name a stack: the one that last submitted it, or else the oldest.
func keeperOf(in Input, since uint64, own sourceapi.StackStatus) string {
	claims := []claim{{in.Name, own.Submitted.Index, since}}
	for _, other := range in.Others {
		entry := stackStatus(other.State, own.Name)
		c := claim{other.Name, entry.Submitted.Index, other.Since}
		if last := in.lastSubmission(other.Name, own.Name, entry.Submitted); last.source == other.Name {
			c.submitted = last.Index
		}
		names := entry.Name != "" && entry.State != sourceapi.StackLeft
		if other.State == nil || other.State.Commit.Hash == "" {
			// It has not read its repository yet, so it may well have what it had before.
			names = slices.Contains(other.Listed, own.Name) || c.submitted > 0
		}
		if names {
			claims = append(claims, c)
		}
	}
	return slices.MinFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(b.submitted, a.submitted), cmp.Compare(a.since, b.since))
	}).source
}
