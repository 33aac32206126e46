// Package web serves the page. A request passes the guards of guard.go, and a handler then draws what package feed
// has read with package view, or has package steer preview or store an action.
package web

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/web/access"
	"github.com/stackop/stackop/internal/web/feed"
	"github.com/stackop/stackop/internal/web/steer"
)

// Options are the settings of a page.
type Options struct {
	Engine engine.Engine
	Gate   *access.Gate
	Hosts  access.Hosts
	// Log gets the logins, the actions and the faults.
	Log logr.Logger
}

// Server is the page's http.Handler.
type Server struct {
	Options
	feed    *feed.Feed
	steerer *steer.Steerer
	mux     *http.ServeMux
}

// New returns a Server that reads the swarm until ctx ends.
func New(ctx context.Context, options Options) *Server {
	s := &Server{
		Options: options, feed: feed.Start(ctx, options.Engine, options.Log),
		steerer: &steer.Steerer{Client: client.New(options.Engine)}, mux: http.NewServeMux(),
	}
	for _, r := range s.routes() {
		s.mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) {
			x := s.exchangeOf(w, request)
			if r.forOperators && !x.person.Operator {
				x.problem(http.StatusForbidden, "You may only look",
					"Only an operator can act. `stackop install --ui-operators` names them.")
				return
			}
			r.serve(x)
		})
	}
	return s
}

// route is for somebody who has a session. No other request reaches one.
type route struct {
	pattern      string
	forOperators bool
	serve        func(exchange)
}

func (s *Server) routes() []route {
	return []route{
		{"GET /{$}", false, s.showStacks},
		{"GET /stacks/{stack}", false, s.showStack},
		{"GET /stacks/{stack}/history", false, s.showHistory},
		{"GET /stacks/{stack}/diff", false, s.showDiff},
		{"GET /stacks/{stack}/actions/{verb}", true, s.act},
		{"POST /stacks/{stack}/actions/{verb}", true, s.act},
		{"GET /sources", false, s.showSources},
		{"GET /sources/{source}", false, s.showSource},
		{"GET /sources/{source}/sync", true, s.sync},
		{"POST /sources/{source}/sync", true, s.sync},
		{"GET /controllers", false, s.showControllers},
		{"GET /assets/{name}", false, serveAsset},
		{"GET /login", false, func(x exchange) { x.redirect("/") }},
		{"POST /logout", false, s.logOut},
		{"/", false, func(x exchange) { x.problem(http.StatusNotFound, "There is no such page", "") }},
	}
}

// Serve answers on listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	server := &http.Server{
		Handler: New(ctx, options), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, WriteTimeout: 2 * time.Minute,
		IdleTimeout: 2 * time.Minute,
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	// An action that is being stored gets a moment to end.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(ctx)
	return server.Close()
}
