package virtual

import (
	"context"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// Connect returns the swarm as an engine whose event stream blocks on the Scheduler.
func (s *Scheduler) Connect(swarm *model.Swarm) engine.Engine { return connection{swarm, s} }

type connection struct {
	*model.Swarm
	scheduler *Scheduler
}

func (c connection) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	defer c.Listen(handle)()
	opened()
	c.scheduler.NewSignal().Wait(ctx)
	return engine.NewError(engine.ErrUnknownOutcome, "the event stream ended")
}
