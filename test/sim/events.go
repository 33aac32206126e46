package sim

import (
	"context"
	"time"

	"github.com/stackop/stackop/internal/swarm/engine"
)

var errStreamLost = engine.NewError(engine.ErrUnknownOutcome, "the event stream ended")

// hear queues an event for the process's stream. It runs inside the model.
func (p *process) hear(event engine.Event) {
	isBeat := isHeartbeat(event.Name) && event.Action == engine.Updated
	if !isBeat && p.world.strikes(lostEvents, 1) {
		p.world.logf(p.id, "misses the event %s %s %s", event.Action, event.Type, event.Name)
		p.world.missed = true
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

func (l line) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	l.streamLost = false
	// A manager that is cut off has yet to send what it has missed, even to a new stream.
	if l.past == nil {
		l.events = nil
	}
	opened()
	for ctx.Err() == nil && !l.streamLost {
		switch {
		case l.past != nil:
			l.wait(l.healsAt - l.world.now + time.Millisecond) // The stream is open, and silent.
		case len(l.events) > 0:
			event := l.events[0]
			l.events = l.events[1:]
			l.wait(l.latency())
			handle(event)
		default:
			l.streamNews.Wait(ctx)
		}
	}
	return errStreamLost
}
