package manager

import (
	"sync"

	"github.com/stackop/stackop/internal/swarm/engine"
)

const maxBacklog = 1 << 14

// backlog holds the events that have been read and not yet handled, because
// the engine drops those of a client that reads slowly. It has one consumer.
type backlog struct {
	pushed Signal

	mu     sync.Mutex
	events []engine.Event
}

func newBacklog(s Scheduler) *backlog { return &backlog{pushed: s.NewSignal()} }

// push returns false if the backlog is full.
func (b *backlog) push(event engine.Event) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.events) >= maxBacklog {
		return false
	}
	b.events = append(b.events, event)
	b.pushed.Notify()
	return true
}

func (b *backlog) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.events) == 0
}

func (b *backlog) pop() engine.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	event := b.events[0]
	b.events = b.events[1:]
	return event
}
