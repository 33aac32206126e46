package sim

import (
	"context"
	"time"

	"github.com/stackop/stackop/internal/swarm/engine"
)

var errStreamLost = engine.NewError(engine.ErrUnknownOutcome, "the event stream ended")

// receive queues an event for the process's stream. It runs inside the model.
func (p *process) receive(event engine.Event) {
	isBeat := isHeartbeat(event.Name) && event.Action == engine.Updated
	if !isBeat && p.world.injects(LostEvent, 1) {
		p.world.logf(p.id, "misses the event %s %s %s", event.Action, event.Type, event.Name)
		p.world.eventLost = true
		p.world.noteMissed(event)
		return
	}
	p.events = append(p.events, event)
	p.streamNews.Notify()
}

// resync closes the process's stream, so that it opens another and lists everything.
func (p *process) resync() {
	p.streamLost = true
	p.streamNews.Notify()
}

func (c connection) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	c.streamLost = false
	// A manager that is cut off has yet to send what it has missed, even to a new stream.
	if c.staleSwarm == nil {
		c.events = nil
	}
	opened()
	for ctx.Err() == nil && !c.streamLost {
		switch {
		case c.staleSwarm != nil:
			c.wait(c.staleUntil - c.world.now + time.Millisecond) // The stream is open, and silent.
		case len(c.events) > 0:
			event := c.events[0]
			c.events = c.events[1:]
			c.wait(c.latency())
			handle(event)
		default:
			c.streamNews.Wait(ctx)
		}
	}
	return errStreamLost
}
