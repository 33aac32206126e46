package view

import (
	"slices"
	"strconv"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/web/feed"
)

// History is a stack's timeline.
type History struct {
	StackHeader
	// Entries are newest first.
	Entries []Entry
}

// Entry is one revision. Its actions are newest first too.
type Entry struct {
	report.Revision
	Badge    Badge
	DiffPath string
	// More counts the changes that are left out.
	More   int
	Offers []Offer
}

// Diff is what differs between two revisions.
type Diff struct {
	StackHeader
	From, To   int
	Comparison feed.Reading[feed.Comparison]
}

func (History) template() string { return "history" }
func (Diff) template() string    { return "diff" }

// HistoryOf takes the revisions oldest first.
func HistoryOf(header StackHeader, revisions []report.Revision) History {
	history := History{StackHeader: header}
	for _, r := range slices.Backward(revisions) {
		entry := Entry{
			Revision: r, DiffPath: header.DiffPath(r.Revision),
			Badge: phaseBadge(r.Phase, header.Stale && r.CanGoStale()),
		}
		const mostChanges = 8
		if len(r.Changes) > mostChanges {
			entry.Changes, entry.More = r.Changes[:mostChanges], len(r.Changes)-mostChanges
		}
		entry.Actions = slices.Clone(r.Actions)
		slices.Reverse(entry.Actions)
		if header.mayAct() && r.WasReady && r.Revision != header.Revision {
			to := strconv.Itoa(r.Revision)
			entry.Offers = []Offer{header.offer("Roll back to this", v1alpha1.VerbRollback, "to", to)}
		}
		history.Entries = append(history.Entries, entry)
	}
	return history
}
