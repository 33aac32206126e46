package stack_test

import (
	"context"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// cutOff is an engine that takes no heartbeat during the first image lookup, which lasts long enough to lose the leases.
type cutOff struct {
	engine.Engine
	w         *world
	meanwhile func()
	cut, over bool
}

func (c *cutOff) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	if !c.over {
		c.cut = true
		c.w.scheduler.Sleep(2 * lease.DeadAfter)
		c.meanwhile()
		c.cut, c.over = false, true
		c.w.scheduler.Sleep(lease.BeatInterval)
	}
	return c.Engine.ResolveImage(ctx, reference, auth)
}

func (c *cutOff) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	if c.cut {
		return engine.NewError(engine.ErrUnknownOutcome, "context deadline exceeded")
	}
	return c.Engine.LabelConfig(ctx, config, labels)
}

func TestPassThatOutlastsItsTermWritesNothing(t *testing.T) {
	w := newWorld(t)
	var revision object
	w.engine, w.faulty = &cutOff{Engine: w.engine, w: w, meanwhile: func() { revision.remove() }}, true
	w.restart()
	revision = w.store(oneService, "1")
	w.Writes()

	w.pass(2 * time.Minute)
	for _, write := range w.Writes() {
		if write.Action == engine.Created {
			t.Errorf("%s was created for a manifest that had been removed", write.Name)
		}
	}
}
