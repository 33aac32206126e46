// Package feed reads the swarm for the page. All tabs share each reading, so their number does not matter to the swarm.
// Nothing is read while nobody looks, and nothing is ever written.
package feed

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

const (
	// recheck is the longest that a value is believed on the strength of events, which can be lost.
	recheck = 30 * time.Second
	// Each heartbeat is an event, so a stream that has been silent for this long is opened again.
	maxSilence = lease.DeadAfter
)

// Feed is safe for concurrent use.
type Feed struct {
	// ctx ends the reads, which outlive the requests that start them.
	ctx    context.Context
	client client.Client
	log    logr.Logger

	statuses statusMirror
	watched  watchedStacks
	nodes    *cache.Cache
	// requests counts the events about revisions, actions, Sources and Syncs. No name tells those apart.
	requests atomic.Uint64
	// follows counts those about followed images.
	follows atomic.Uint64

	mu    sync.Mutex
	slots map[string]anySlot
}

// Start returns a Feed that follows the swarm's events until ctx ends.
func Start(ctx context.Context, e engine.Engine, log logr.Logger) *Feed {
	f := &Feed{
		ctx: ctx, client: client.New(e), log: log, nodes: cache.New(e, clock.RealClock{}, log),
		slots: map[string]anySlot{},
	}
	go func() {
		for ctx.Err() == nil {
			_ = f.survive(f.listen) // The readings say if the swarm does not answer.
			f.invalidate()
			_ = parallel.Sleep(ctx, retryAfter)
		}
	}()
	go func() {
		for ctx.Err() == nil {
			_ = parallel.Sleep(ctx, unusedLife)
			f.forgetUnused()
		}
	}()
	return f
}

func (f *Feed) listen() error {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	silence := time.AfterFunc(maxSilence, cancel)
	defer silence.Stop()
	return f.client.Engine.Events(ctx, f.invalidate, func(event engine.Event) {
		silence.Reset(maxSilence)
		f.handle(event)
	})
}

func (f *Feed) handle(event engine.Event) {
	is := func(prefix string) bool { return strings.HasPrefix(event.Name, prefix) }
	switch {
	case event.Type == engine.TypeNode:
		f.nodes.InvalidateNodes()
	case event.Type != engine.TypeConfig,
		is(v1alpha1.ControllerNamePrefix), is(v1alpha1.LeasesNamePrefix), is(v1alpha1.RecordNamePrefix):
	case is(v1alpha1.StatusNamePrefix):
		f.statuses.markChanged(event.Name)
	case is(v1alpha1.FollowNamePrefix):
		f.follows.Add(1)
	default:
		f.requests.Add(1)
	}
}

// invalidate is for a gap in the events.
func (f *Feed) invalidate() {
	f.statuses.markAllChanged()
	f.nodes.InvalidateNodes()
	f.requests.Add(1)
	f.follows.Add(1)
}

func (f *Feed) forgetUnused() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(f.slots, func(_ string, s anySlot) bool { return s.isUnused(now) })
}

// survive keeps a panic to the one value that was being read. Anyone with a manager can store what is read here.
func (f *Feed) survive(read func() error) (err error) {
	if panicked := parallel.Recover(func() { err = read() }); panicked != nil {
		f.log.Error(panicked, "a read for the page has failed")
		return errors.New("the page has met a fault of its own; its log has the details")
	}
	return err
}
