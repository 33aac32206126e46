package model

import (
	"context"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

type listener struct{ handle func(engine.Event) }

// Listen calls handle for each event until stop is called. handle runs inside the
// change that it reports, so it must not call the Swarm.
func (s *Swarm) Listen(handle func(engine.Event)) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &listener{handle}
	s.listeners = append(s.listeners, l)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listeners = slices.DeleteFunc(s.listeners, func(other *listener) bool { return other == l })
	}
}

// OnTask calls handle at every change to a task. No real engine has such events.
// handle must not call the Swarm.
func (s *Swarm) OnTask(handle func(swarm.Task)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onTask = handle
}

// Events implements engine.Engine.
func (s *Swarm) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	var pending []engine.Event // Guarded by s.mu.
	arrived := make(chan struct{}, 1)
	stop := s.Listen(func(event engine.Event) {
		pending = append(pending, event)
		select {
		case arrived <- struct{}{}:
		default:
		}
	})
	defer stop()

	opened()
	for {
		select {
		case <-ctx.Done():
			return engine.NewError(engine.ErrUnknownOutcome, "the event stream ended: "+ctx.Err().Error())
		case <-arrived:
		}
		s.mu.Lock()
		batch := pending
		pending = nil
		s.mu.Unlock()
		for _, event := range batch {
			handle(event)
		}
	}
}

func (s *Swarm) emit(kind engine.ObjectType, action engine.EventAction, id, name string) {
	for _, l := range s.listeners {
		l.handle(engine.Event{Type: kind, Action: action, ID: id, Name: name})
	}
}
