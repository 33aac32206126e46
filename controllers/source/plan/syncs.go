package plan

import (
	"slices"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Answer is the result of one Sync.
type Answer struct {
	Sync    store.Sync
	Phase   v1alpha1.Phase
	Message string
}

// answerSyncs answers those that need no poll or have had theirs, and marks the stacks that they ask for again.
func answerSyncs(in Input, status *sourceapi.SourceStatus) []Answer {
	var answers []Answer
	for _, sync := range in.Syncs {
		answer := Answer{Sync: sync, Phase: v1alpha1.PhaseRejected}
		switch {
		case sync.Invalid != "":
			answer.Message = sync.Invalid
		case len(sync.Request.Resubmit) > 0 && sync.Index <= status.Synced:
			// Its effect has been stored, whatever has become of the Source since.
			answer.Phase, answer.Message = v1alpha1.PhaseDone, fetchedNote(status.Commit)
		case len(sync.Request.Resubmit) > 0 && sync.Index < status.Since:
			// An earlier Source of this name may have carried it out, with an answer that this replica has missed.
			answer.Message = "it is older than the Source; ask again if you still mean it"
		case in.Invalid != "":
			answer.Message = "the Source is Invalid: " + in.Invalid
		case in.Spec.Suspend:
			answer.Message = "the Source is suspended; `stackop source resume " + in.Name + "` ends that"
		case in.Poll == nil || !slices.Contains(in.Poll.Serves, sync.ID):
			continue
		case in.Poll.Failure != "":
			answer.Message = in.Poll.Failure
		default:
			answer.Phase, answer.Message = resubmit(sync, in.Poll.Fetched, status)
		}
		answers = append(answers, answer)
	}
	return answers
}

// resubmit takes effect once, because the mark and the effect are stored by one write.
func resubmit(sync store.Sync, fetched *Fetched, status *sourceapi.SourceStatus) (v1alpha1.Phase, string) {
	done := fetchedNote(fetched.Commit)
	if len(sync.Request.Resubmit) == 0 {
		return v1alpha1.PhaseDone, done
	}
	if fetched.Refused != "" {
		return v1alpha1.PhaseRejected, fetched.Refused
	}
	for _, name := range sync.Request.Resubmit {
		if !slices.ContainsFunc(fetched.Stacks, func(want Wanted) bool { return want.Name == name }) {
			return v1alpha1.PhaseRejected, name + " is not a stack of the commit " + text.Commit(fetched.Commit.Hash)
		}
	}
	status.Synced = sync.Index
	for i, stack := range status.Stacks {
		status.Stacks[i].Resubmit = stack.Resubmit || slices.Contains(sync.Request.Resubmit, stack.Name)
	}
	return v1alpha1.PhaseDone, done
}

func fetchedNote(commit sourceapi.Commit) string {
	return "fetched the commit " + text.Commit(commit.Hash)
}
