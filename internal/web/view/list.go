package view

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/web/feed"
)

// pageSize keeps a list of any length quick to draw, and to refresh.
const pageSize = 50

// The groups of the list, in their order.
const (
	needsPerson = iota
	underWay
	atRest
	groupCount
)

// List is the view of all stacks.
type List struct {
	Query string
	// Total counts all stacks, and Matches those that the query finds.
	Total, Matches int
	// Groups count the matches, and have the rows of this page.
	Groups      [groupCount]Group
	Page, Pages int
}

// Group is the stacks that stand alike.
type Group struct {
	Title string
	Tone  describe.Tone
	Count int
	Rows  []Row
}

// Row is one stack.
type Row struct {
	report.Summary
	Badge Badge
	// Flags are what its phase does not say, such as that it has drifted.
	Flags []string

	group int
}

func (List) template() string { return "list" }

// ListOf puts what needs a person first. blockages are by stack, and may name some that have no status.
func ListOf(stacks feed.Stacks, blockages map[string]string, stale bool, query string, page int) List {
	list := List{Query: query, Groups: [groupCount]Group{
		needsPerson: {Title: "Needs a person", Tone: describe.Caution},
		underWay:    {Title: "Under way", Tone: describe.Busy},
		atRest:      {Title: "At rest", Tone: describe.Good},
	}}
	if stale {
		list.Groups[atRest].Tone = describe.Idle
	}
	all := slices.Clip(stacks)
	for _, name := range slices.Sorted(maps.Keys(blockages)) {
		if stacks.Find(name) == nil {
			all = append(all, &feed.Stack{Summary: report.Summary{Stack: name}})
		}
	}
	var rows []Row
	words := strings.Fields(strings.ToLower(query))
	for _, stack := range all {
		if row := rowOf(stack, blockages[stack.Stack], stale); row.matches(words, stack.State) {
			rows = append(rows, row)
			list.Groups[row.group].Count++
		}
	}
	isBad := func(r Row) bool { return describe.PhaseTone(r.Phase) == describe.Bad }
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.group, b.group), firstIf(isBad(a), isBad(b)))
	})
	list.Total, list.Matches, list.Pages = len(all), len(rows), max((len(rows)+pageSize-1)/pageSize, 1)
	list.Page = min(max(page, 1), list.Pages)
	for _, row := range rows[(list.Page-1)*pageSize : min(list.Page*pageSize, len(rows))] {
		list.Groups[row.group].Rows = append(list.Groups[row.group].Rows, row)
	}
	return list
}

// firstIf orders the one for which something holds before the other.
func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func rowOf(stack *feed.Stack, blockage string, stale bool) Row {
	row := Row{Summary: stack.Summary, Badge: phaseBadge(stack.Phase, stale), group: atRest}
	state := cmp.Or(stack.State, &v1alpha1.StackStatus{})
	flag := func(holds bool, word string) {
		if holds {
			row.Flags = append(row.Flags, word)
		}
	}
	flag(blockage != "", "Blocked")
	flag(stack.State == nil && stack.Phase != "", "Unreadable")
	flag(newestIsInvalid(state) && stack.Phase != v1alpha1.PhaseInvalid, "Invalid revision")
	flag(meta.IsStatusConditionTrue(state.Conditions, v1alpha1.ConditionDrifted), "Drifted")
	flag(len(state.Held) > 0, "Held")
	// The messages of these two phases go on to name commands, where the page has buttons.
	switch target := store.Target(state); {
	case blockage != "":
		row.Message = blockage
	case stack.Phase == v1alpha1.PhaseFailed && target != nil:
		row.Message = cmp.Or(target.Cause, row.Message)
	case stack.Phase == v1alpha1.PhaseAwaitingPromotion:
		row.Message = fmt.Sprintf("revision %d waits to be promoted or aborted", stack.Revision)
	}
	switch {
	case report.NeedsPerson(stack.Phase) || len(row.Flags) > 0:
		row.group = needsPerson
	case stack.Phase != v1alpha1.PhaseReady || state.Restart != nil:
		row.group = underWay
	}
	return row
}

// newestIsInvalid may hold while the stack has an older revision's phase.
func newestIsInvalid(state *v1alpha1.StackStatus) bool {
	n := len(state.Revisions)
	return n > 0 && state.Revisions[n-1].Phase == v1alpha1.PhaseInvalid
}

// matches wants every word in the name, the phase, a flag or the name of a service.
func (r Row) matches(words []string, state *v1alpha1.StackStatus) bool {
	if len(words) == 0 {
		return true
	}
	texts := append([]string{r.Stack, string(r.Phase)}, r.Flags...)
	if state != nil {
		texts = slices.AppendSeq(texts, maps.Keys(state.Services))
	}
	all := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
}

// PagePath is the URL of the page that is step pages from this one, or empty if there is none.
func (l List) PagePath(step int) string {
	page := l.Page + step
	query := url.Values{"page": {strconv.Itoa(page)}}
	if l.Query != "" {
		query.Set("q", l.Query)
	}
	return text.When(page >= 1 && page <= l.Pages, "/?"+query.Encode())
}
