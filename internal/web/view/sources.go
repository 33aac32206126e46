package view

import (
	"net/url"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
)

// Sources is the view of all Sources.
type Sources struct {
	Sources []report.Source
	Stale   bool
}

// Source is the view of one.
type Source struct {
	report.Source
	Operator bool
	// Syncs are newest first. Asked is the ID of the one that the person has just stored.
	Syncs []report.Sync
	Asked string
}

func (Sources) template() string { return "sources" }
func (Source) template() string  { return "source" }

// Ready counts the stacks of a Source that run what its commit asks for.
func (Sources) Ready(source report.Source) (ready int) {
	for _, stack := range source.Stacks {
		if stack.State == sourceapi.StackReady {
			ready++
		}
	}
	return ready
}

// Offers has the Sync of the whole Source.
func (s Source) Offers() []Offer { return s.offer("Sync now", url.Values{}) }

// OffersFor has the Sync that puts a stack back in step with git.
func (s Source) OffersFor(stack report.SourceStack) []Offer {
	if stack.State != sourceapi.StackOutOfStep {
		return nil
	}
	return s.offer("Resubmit", url.Values{"resubmit": {stack.Stack}})
}

func (s Source) offer(label string, query url.Values) []Offer {
	if !s.Operator {
		return nil
	}
	query.Set("seen", s.Commit)
	path := SourcePath(s.Source.Source) + "/sync?" + query.Encode()
	return []Offer{{Label: label, For: query.Get("resubmit"), Path: path}}
}

func stackStateBadge(state sourceapi.StackState) Badge {
	return Badge{describe.SourceStackTone(state), inWords(string(state))}
}
