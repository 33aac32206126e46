package web

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/web/feed"
	"github.com/stackop/stackop/internal/web/view"
)

func (s *Server) showStacks(x exchange) {
	var (
		stacks    feed.Reading[feed.Stacks]
		blockages feed.Reading[map[string]string]
	)
	s.showLive(x, view.InStacks, func(stale bool) view.Page {
		return pageOf("Stacks", stacks, func(stacks feed.Stacks) view.Body {
			return view.ListOf(stacks, blockages.Value, stale, x.r.FormValue("q"), x.number("page"))
		})
	}, into(&stacks, s.feed.Stacks), into(&blockages, s.feed.Blockages))
}

// stackView is one of the views of a stack that has a status.
type stackView struct {
	// read gives what draw needs beyond the header.
	read func(ctx context.Context, stack *feed.Stack)
	draw func(header view.StackHeader) view.Page
}

// showOfStack also says what became of a stack that has no status. That view is live too, as one may come.
func (s *Server) showOfStack(x exchange, own stackView) {
	var (
		name      = x.r.PathValue("stack")
		header    = view.StackHeader{Operator: x.person.Operator}
		stacks    feed.Reading[feed.Stacks]
		stack     *feed.Stack
		blockages feed.Reading[map[string]string]
	)
	read := func(ctx context.Context) {
		stacks = s.feed.Stacks(ctx)
		if stack = stacks.Value.Find(name); stack != nil && stack.State != nil {
			header.Summary = stack.Summary
			own.read(ctx, stack)
		}
	}
	s.showLive(x, view.InStacks, func(stale bool) view.Page {
		header.Stale, header.Blocked = stale, blockages.Value[name]
		if stack == nil || stack.State == nil {
			return pageOf(name, stacks, func(feed.Stacks) view.Body {
				return view.NoStatus(name, stack != nil, header.Blocked)
			})
		}
		header.State = stack.State
		page := own.draw(header)
		page.NoteOutage(stacks.Err, stacks.At)
		return page
	}, read, into(&blockages, s.feed.Blockages))
}

func (s *Server) showStack(x exchange) {
	var facts view.StackFacts
	s.showOfStack(x, stackView{
		read: func(ctx context.Context, stack *feed.Stack) { facts = s.readStack(ctx, stack, x.r.FormValue("action")) },
		draw: func(header view.StackHeader) view.Page {
			page := view.Page{
				Title: header.Stack + ": " + string(header.Phase), Body: view.StackOf(header, facts, x.flag("all")),
			}
			page.NoteOutage(facts.Services.Err, facts.Services.At)
			return page
		},
	})
}

// readStack is given the ID of an action whose result is to be shown, or nothing.
func (s *Server) readStack(ctx context.Context, stack *feed.Stack, actionID string) (facts view.StackFacts) {
	together(ctx,
		func(ctx context.Context) {
			if facts.Services = s.feed.Services(ctx, stack); facts.Services.Known() && report.InTrouble(stack.State) {
				facts.Logs = s.feed.Logs(ctx, stack, facts.Services.Value)
			}
		},
		func(ctx context.Context) {
			if target := store.Target(stack.State); target != nil {
				facts.Provenance = s.feed.Provenance(ctx, target.ID).Value
			}
		},
		func(ctx context.Context) {
			if v1alpha1.IsSwarmName(actionID) {
				facts.Action = s.feed.Action(ctx, actionID).Value
			}
		},
		func(ctx context.Context) { facts.Follows = s.feed.Follows(ctx).Value[stack.Stack] },
		into(&facts.Sources, s.feed.Sources),
	)
	return facts
}

func (s *Server) showHistory(x exchange) {
	var history feed.Reading[[]report.Revision]
	s.showOfStack(x, stackView{
		read: func(ctx context.Context, stack *feed.Stack) { history = s.feed.History(ctx, stack) },
		draw: func(header view.StackHeader) view.Page {
			return pageOf(header.Stack+": history", history, func(revisions []report.Revision) view.Body {
				return view.HistoryOf(header, revisions)
			})
		},
	})
}

func (s *Server) showDiff(x exchange) {
	var (
		from, to   int
		comparison feed.Reading[feed.Comparison]
	)
	s.showOfStack(x, stackView{
		read: func(ctx context.Context, stack *feed.Stack) {
			to = cmp.Or(x.number("to"), stack.Revision)
			from = cmp.Or(x.number("from"), view.RevisionBefore(stack.State, to), to)
			comparison = s.feed.Diff(ctx, stack, from, to)
		},
		draw: func(header view.StackHeader) view.Page {
			page := view.Page{
				Title: fmt.Sprintf("%s: from %d to %d", header.Stack, from, to),
				Body:  view.Diff{StackHeader: header, From: from, To: to, Comparison: comparison},
			}
			page.NoteOutage(comparison.Err, comparison.At)
			return page
		},
	})
}
