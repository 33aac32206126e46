// Package plan decides what a Source does next: which stacks it submits, what its status
// says, and what it tells the forge. It is pure; package source reads its input and carries it out.
package plan

import (
	"cmp"
	"maps"
	"slices"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

// Plan is one move. Its revisions are stored first, then its status, then its answers.
type Plan struct {
	Submit []Submit
	// Supply lists the rollouts that lack a config or a secret, which the Source may have.
	Supply  []Supply
	Status  *sourceapi.SourceStatus
	Answers []Answer

	// Outdated means that another replica may have seen a newer commit, so the repository must be asked again.
	Outdated bool
	// Requeue means that there is more to do once the status is stored.
	Requeue bool
}

// Submit is a revision to store.
type Submit struct {
	Stack string
	// Follows is the ID of the revision that any Source last stored for the stack, or empty. The new one is named
	// after it, so that of several replicas or Sources that go on from there, only one succeeds.
	Follows string
	// First is set unless that revision is this Source's.
	First bool
}

// Supply is a rollout that has waited for something since a time.
type Supply struct {
	Stack string
	// Manifest is the hash of its revision.
	Manifest string
	Since    v1alpha1.Instant
}

// Make plans one move.
func Make(in Input) Plan {
	status := cmp.Or(in.Stored.DeepCopy(), &sourceapi.SourceStatus{Since: in.Config.Index})
	status.Warnings = slices.Clone(in.Warnings)
	p := Plan{Status: status, Outdated: isOutdated(in)}

	active := in.Invalid == "" && !in.Spec.Suspend
	var fetched *Fetched
	switch {
	case !active || (in.Poll == nil && in.Config.State == nil):
		status.Unreachable = ""
	case in.Poll != nil && !p.Outdated:
		status.Unreachable, fetched = text.Line(in.Poll.Failure), in.Poll.Fetched
	}
	if fetched != nil {
		status.Commit, status.Config, status.Refused = fetched.Commit, in.Config.ID, text.Line(fetched.Refused)
	}
	deployable := fetched != nil && fetched.Refused == ""
	if !p.Outdated {
		p.Answers = answerSyncs(in, status)
	}

	p.Supply = supplies(in)
	var due []Submit
	if deployable {
		status.Stacks, due = planStacks(in, status, fetched.Stacks)
	} else {
		status.Stacks = refreshStacks(in, status)
	}
	// A commit is stored before any of its revisions. That fences a replica which has an older one in hand.
	if p.Requeue = len(due) > 0 && !isCommitted(in.Config.State, status); !p.Requeue {
		p.Submit = due
	}

	status.Phase, status.Message = summarize(in, status)
	planReports(in, status)
	planNotifications(in, status, fetched != nil)
	return p
}

func isCommitted(stored, planned *sourceapi.SourceStatus) bool {
	return stored != nil && stored.Commit.Hash == planned.Commit.Hash && stored.Config == planned.Config &&
		stored.Synced == planned.Synced
}

// isOutdated reports whether someone has acted on another commit since the poll began. That one may be newer.
func isOutdated(in Input) bool {
	if in.Poll == nil || in.Poll.Fetched == nil {
		return false
	}
	fetched := in.Poll.Fetched
	if s := in.Stored; s != nil && s.Commit.Hash != fetched.Commit.Hash && s.Commit.Hash != fetched.Before {
		return true
	}
	for name := range in.Stacks {
		last := in.lastSubmission(in.Name, name, stackStatus(in.Stored, name).Submitted)
		if last.source == in.Name && last.Index > fetched.After && last.Commit != fetched.Commit.Hash {
			return true
		}
	}
	return false
}

// stackStatus returns the zero value if there is no such entry.
func stackStatus(status *sourceapi.SourceStatus, name string) sourceapi.StackStatus {
	if status == nil {
		return sourceapi.StackStatus{}
	}
	i, found := slices.BinarySearchFunc(status.Stacks, name, func(s sourceapi.StackStatus, name string) int {
		return cmp.Compare(s.Name, name)
	})
	if !found {
		return sourceapi.StackStatus{}
	}
	return status.Stacks[i]
}

// supplies goes by the manifest, as the branch may have moved on since the revision was stored.
func supplies(in Input) []Supply {
	var lacking []Supply
	for _, name := range slices.Sorted(maps.Keys(in.Stacks)) {
		stack := in.Stacks[name]
		if stack.Status == nil || stack.Status.Rollout == nil || stack.Status.Rollout.Lacking == 0 {
			continue
		}
		if _, revision, found := stack.numbered(stack.Status.Revision); found {
			lacking = append(lacking, Supply{name, revision.Manifest, stack.Status.Rollout.Lacking})
		}
	}
	return lacking
}
