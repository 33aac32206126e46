package web

import (
	"context"

	"github.com/stackop/stackop/internal/report/doctor"
	"github.com/stackop/stackop/internal/web/feed"
	"github.com/stackop/stackop/internal/web/view"
)

func (s *Server) showControllers(x exchange) {
	var (
		health   feed.Health
		findings feed.Reading[[]doctor.Finding]
	)
	s.showLive(x, view.InControllers, func(bool) view.Page {
		return view.Page{Title: "Controllers", Body: view.ControllersOf(health.Controllers, findings)}
	}, func(ctx context.Context) { health = s.feed.Health(ctx) }, into(&findings, s.feed.Findings))
}
