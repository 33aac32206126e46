package web

import (
	"context"
	"net/http"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/web/feed"
	"github.com/stackop/stackop/internal/web/view"
)

// drawer makes a live view. It is given whether no controller keeps the statuses up to date.
type drawer func(stale bool) view.Page

// showLive runs reads side by side, and then draws a view that refreshes itself.
func (s *Server) showLive(x exchange, section view.Section, draw drawer, reads ...func(context.Context)) {
	var health feed.Health
	reads = append(reads, func(ctx context.Context) { health = s.feed.Health(ctx) })
	together(x.r.Context(), reads...)

	page, status := draw(health.Stale != ""), http.StatusOK
	page.Section, page.Live, page.Stale = section, true, health.Stale
	page.NoteOutage(health.Controllers.Err, health.Controllers.At)
	if _, missing := page.Body.(view.Problem); missing {
		status = http.StatusNotFound
	}
	x.render(status, page)
}

func together(ctx context.Context, reads ...func(context.Context)) {
	parallel.Each(len(reads), len(reads), func(i int) { reads[i](ctx) })
}

// into makes a read that keeps its reading.
func into[T any](reading *feed.Reading[T], read func(context.Context) feed.Reading[T]) func(context.Context) {
	return func(ctx context.Context) { *reading = read(ctx) }
}

// pageOf draws a reading, or says that it has yet to come.
func pageOf[T any](title string, reading feed.Reading[T], draw func(T) view.Body) view.Page {
	page := view.Page{Title: title, Body: view.Loading{}}
	if reading.Known() {
		page.Body = draw(reading.Value)
	}
	page.NoteOutage(reading.Err, reading.At)
	return page
}
