package web

import (
	"slices"

	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/web/feed"
	"github.com/stackop/stackop/internal/web/view"
)

func (s *Server) showSources(x exchange) {
	var sources feed.Reading[[]report.Source]
	s.showLive(x, view.InSources, func(stale bool) view.Page {
		return pageOf("Sources", sources, func(sources []report.Source) view.Body {
			return view.Sources{Sources: sources, Stale: stale}
		})
	}, into(&sources, s.feed.Sources))
}

func (s *Server) showSource(x exchange) {
	var (
		name    = x.r.PathValue("source")
		sources feed.Reading[[]report.Source]
		syncs   feed.Reading[[]report.Sync]
	)
	s.showLive(x, view.InSources, func(stale bool) view.Page {
		return pageOf("Source "+name, sources, func(sources []report.Source) view.Body {
			i := slices.IndexFunc(sources, func(source report.Source) bool { return source.Source == name })
			if i < 0 {
				return view.Problem{Title: "There is no Source " + name, Detail: "It may have been removed."}
			}
			body := view.Source{Source: sources[i], Operator: x.person.Operator, Asked: x.r.FormValue("sync")}
			body.Stale = stale
			isAnothers := func(s report.Sync) bool { return s.Source != name }
			body.Syncs = slices.DeleteFunc(slices.Clone(syncs.Value), isAnothers)
			return body
		})
	}, into(&sources, s.feed.Sources), into(&syncs, s.feed.Syncs))
}
