package controllers

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

const (
	resyncInterval = 10 * time.Minute
	// backlog is how many events may wait. The engine drops those of a client that reads slowly.
	backlog = 1 << 14
	// silence is how long the stream may be without even our own heartbeat's event.
	silence = 3 * lease.BeatInterval
)

var (
	errBacklog = errors.New("events came faster than they could be read")
	errSilent  = errors.New("the event stream has gone silent")
)

// followEvents keeps the mirror current. Whenever an event may have been lost,
// it opens a new stream and lists everything again.
func (l *loop) followEvents(ctx context.Context) {
	for ; ctx.Err() == nil; sleep(ctx, time.Second) {
		if err := l.followStream(ctx); ctx.Err() == nil {
			l.Log.Info("events may have been lost, so everything will be listed again", "reason", err.Error())
		}
	}
}

func (l *loop) followStream(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop(nil)

	events, opened := make(chan engine.Event, backlog), make(chan struct{})
	l.heard.Store(new(l.Clock.Now()))
	group.Go(func() {
		stop(l.Engine.Events(ctx, func() { close(opened) }, func(event engine.Event) {
			l.heard.Store(new(l.Clock.Now()))
			select {
			case events <- event:
			default:
				stop(errBacklog)
			}
		}))
	})
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-opened:
	}
	if err := l.sync(ctx); err != nil {
		return err
	}
	// Events about services may have been lost too, and no list of configs shows that.
	l.enqueue(keys(l.cache.Groups()))
	l.syncedOnce.Do(func() { close(l.synced) })

	resync, watchdog := time.NewTicker(resyncInterval), time.NewTicker(time.Second)
	defer resync.Stop()
	defer watchdog.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case event := <-events:
			err = l.handle(ctx, event)
		case <-resync.C:
			err = l.sync(ctx)
		case <-watchdog.C:
			// A manager that is cut off keeps the stream open.
			if l.members.Healthy() && l.Clock.Since(*l.heard.Load()) > silence {
				err = errSilent
			}
		}
		if err != nil {
			return err
		}
	}
}

func (l *loop) sync(ctx context.Context) error {
	stacks, err := l.Sync(ctx)
	l.metrics.countSync()
	l.enqueue(stacks)
	return err
}

func (l *loop) handle(ctx context.Context, event engine.Event) error {
	step := func(ctx context.Context) ([]string, error) { return l.Notice(ctx, event) }
	if event.Action != engine.Updated && strings.HasPrefix(event.Name, v1alpha1.ControllerNamePrefix) {
		step = l.Observe // A replica has come or gone, and its stacks should not wait for the next look.
	}
	stacks, err := step(ctx)
	l.enqueue(stacks)
	return err
}
