package stack_test

import (
	"context"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// connection is a replica's engine.
type connection struct {
	engine.Engine
	w *world
}

// Services starts every pass. It takes a moment, so that a test sees the swarm between two passes.
func (c connection) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	c.w.scheduler.Sleep(10 * time.Millisecond)
	return c.Engine.Services(ctx, filter)
}

// logger fails the test at any error of the replica, unless the test has caused a fault.
func (w *world) logger() logr.Logger {
	return funcr.New(func(_, line string) {
		if !w.faulty && strings.Contains(line, `"error"=`) {
			w.t.Error(line)
		}
	}, funcr.Options{})
}

// freeze lets time pass with the replica standing still, wherever it is.
func (w *world) freeze(d time.Duration) {
	w.faulty = true
	w.Advance(d)
}
