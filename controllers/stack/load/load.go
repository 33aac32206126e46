// Package load gathers all that the planner needs: a snapshot of the stack,
// its new manifests compiled to specs, and the digests of their images.
// Configs, networks and nodes come from the cache. Services and tasks are read afresh each time.
package load

import (
	"context"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Options are what a Loader works with.
type Options struct {
	Engine engine.Engine
	// Cache must have the Index.
	Cache *cache.Cache
	Clock clock.PassiveClock
	// Compile is the package's own if nil.
	Compile CompileFunc
	// Unseal opens a sealed secret. It is nil outside the controllers.
	Unseal func(sealed string) ([]byte, error)
	// Parallelism bounds the registry lookups that are made at once.
	Parallelism int
}

// Loader is safe for concurrent use on different stacks.
type Loader struct {
	engine     engine.Engine
	cache      *cache.Cache
	clock      clock.PassiveClock
	compile    CompileFunc
	unseal     func(string) ([]byte, error)
	images     *images
	apiVersion atomic.Pointer[string]
}

// New returns a Loader.
func New(o Options) *Loader {
	if o.Compile == nil {
		o.Compile = Compile
	}
	return &Loader{
		engine: o.Engine, cache: o.Cache, clock: o.Clock, compile: o.Compile, unseal: o.Unseal,
		images: newImages(o.Engine, o.Clock, o.Parallelism),
	}
}

// ForStack returns a Loader that has no events to follow, for a command that looks
// at one stack once. It finds only the manifests that carry the stack's label.
func ForStack(ctx context.Context, e engine.Engine, stack string) (*Loader, error) {
	const parallelism = 8
	c := cache.New(e, clock.RealClock{}, logr.FromContextOrDiscard(ctx))
	c.AddIndex(Index)
	l := New(Options{Engine: e, Cache: c, Clock: clock.RealClock{}, Parallelism: parallelism})
	if err := c.FetchNetworks(ctx); err != nil {
		return nil, err
	}
	return l, l.fetchStack(ctx, stack)
}

// Once takes one snapshot with a Loader of ForStack.
func Once(ctx context.Context, e engine.Engine, stack string) (*snapshot.Stack, error) {
	l, err := ForStack(ctx, e, stack)
	if err != nil {
		return nil, err
	}
	return l.Snapshot(ctx, stack)
}
