package virtual

import (
	"context"
	"slices"

	"github.com/stackop/stackop/internal/manager"
)

type signal struct {
	scheduler *Scheduler
	notified  bool
	waiting   []*routine
}

// NewSignal implements manager.Scheduler.
func (s *Scheduler) NewSignal() manager.Signal { return &signal{scheduler: s} }

func (g *signal) Notify() {
	if len(g.waiting) == 0 {
		g.notified = true
		return
	}
	g.scheduler.wake(g.waiting[0], 0)
	g.waiting = g.waiting[1:]
}

func (g *signal) Wait(ctx context.Context) {
	if g.notified || ctx.Err() != nil {
		g.notified = false
		return
	}
	r := g.scheduler.current
	r.ctx, g.waiting = ctx, append(g.waiting, r)
	r.yield(struct{}{})
	g.waiting = slices.DeleteFunc(g.waiting, func(other *routine) bool { return other == r })
}
