// Package controllers runs one replica of the operator.
//
// A Controller is a set of steps, each short and none starting a goroutine
// that outlives it, so that a simulation can call them in any order. Serve
// drives them from events, timers and a work queue.
package controllers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/reconcile"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// defaultParallelism is about where a manager's write rate stops growing.
const defaultParallelism = 16

// Options are what a Controller works with.
type Options struct {
	Engine engine.Engine
	Clock  clock.PassiveClock
	Log    logr.Logger
	// ID is new at each start. Image is the one that checks run from.
	ID, Version, Image, Node string
	// Keyring opens registry credentials. It may be nil.
	Keyring *secrets.Keyring
	// Parallelism bounds the calls that one pass makes at once. The default is 16.
	Parallelism int
	// Compile replaces load.Compile.
	Compile load.CompileFunc

	metrics  *metrics
	notifier *notifier
}

// Controller is one replica. It is safe for concurrent use, except that one
// stack must not be reconciled twice at once, nor Sync or Survey run beside itself.
type Controller struct {
	Options
	cache      *cache.Cache
	members    *lease.Members
	reconciler *reconcile.Reconciler

	// surveyed sums up each stack's services and task counts at the last Survey.
	surveyed map[string]uint64

	mu sync.Mutex
	// owned are the stacks that this replica last worked on.
	owned map[string]standing
}

// standing is what the metrics say of a stack.
type standing struct {
	phase                      v1alpha1.Phase
	revision                   int
	leases, drifted, unhealthy int
	held, undelivered          int
}

// New returns a Controller. Call Beat, Observe and Sync before the first Reconcile.
func New(o Options) *Controller {
	shared := cache.New(o.Engine, o.Clock)
	shared.AddIndex(load.Index)
	members := lease.NewMembers(o.Engine, o.Clock, lease.Controller{ID: o.ID, Version: o.Version, Node: o.Node})
	return &Controller{
		Options: o, cache: shared, members: members, owned: map[string]standing{},
		reconciler: reconcile.New(reconcile.Options{
			Engine: o.Engine, Clock: o.Clock, Cache: shared, Members: members, Keyring: o.Keyring,
			ID: o.ID, Image: o.Image, Node: o.Node, Compile: o.Compile, Notify: o.notifier != nil,
			Parallelism: cmp.Or(o.Parallelism, defaultParallelism),
		}),
	}
}

// Beat writes the heartbeat. Call it every lease.BeatInterval.
func (c *Controller) Beat(ctx context.Context) error { return c.members.Beat(ctx) }

// Observe looks at the other replicas' heartbeats. Call it about once a second.
// When one has come or gone it returns every stack, even with an error.
func (c *Controller) Observe(ctx context.Context) ([]string, error) {
	changed, err := c.members.Observe(ctx)
	if !changed {
		return nil, err
	}
	c.Log.Info("the live controllers have changed", "live", c.members.Live())
	return keys(c.cache.Groups()), err
}

// Sync lists all configs, and returns the stacks for which that brought news.
// Call it at the start, and whenever an event may have been lost.
func (c *Controller) Sync(ctx context.Context) ([]string, error) {
	groups, err := c.cache.Sync(ctx)
	return keys(groups), err
}

func keys(groups []cache.Group) []string {
	var stacks []string
	for _, group := range groups {
		stacks = append(stacks, group.Key)
	}
	return stacks
}

// Notice takes in an event, and returns the stacks that it may concern. After an error, call Sync.
func (c *Controller) Notice(ctx context.Context, event engine.Event) ([]string, error) {
	handled, err := c.cache.Handle(ctx, event)
	if handled.Group.Index != "" {
		return []string{handled.Group.Key}, err
	}
	var stacks []string
	for i, r := range event.Name {
		if (event.Type == engine.TypeService || event.Type == engine.TypeSecret) && r == '_' && i > 0 && c.cache.HasGroup(load.Group(event.Name[:i])) {
			stacks = append(stacks, event.Name[:i])
		}
	}
	return stacks, err
}

// Survey returns the stacks whose services or task counts have moved since the
// last one. Swarm has no task events, and this costs one call however many stacks there are.
func (c *Controller) Survey(ctx context.Context) ([]string, error) {
	counts, err := c.Engine.ServiceCounts(ctx)
	if err != nil {
		return nil, fmt.Errorf("counting tasks: %w", err)
	}
	c.cache.InvalidateNodes()
	sums := make(map[string]uint64, len(c.surveyed))
	for _, count := range counts {
		// A version is unique to its service, so it weighs that service's counts.
		sums[count.Stack] += count.Version * (1 + count.Running<<16 + count.Desired<<40)
	}
	moved := slices.DeleteFunc(keys(c.cache.Groups()), func(stack string) bool { return stack == "" || sums[stack] == c.surveyed[stack] })
	c.surveyed = sums
	return moved, nil
}

// Reconcile takes a stack one step, if it is this replica's. It returns when
// to come back even if no event comes, or 0 for never.
func (c *Controller) Reconcile(ctx context.Context, stack string) (again time.Duration, err error) {
	log := c.Log.WithValues("stack", stack)
	result, err := c.reconciler.Reconcile(logr.NewContext(ctx, log), stack, c.notifier.delivered(stack))
	if before, after := result.Before, result.After; after != nil && (before == nil || before.Phase != after.Phase || before.Revision != after.Revision) {
		log.Info("the phase has changed", "phase", after.Phase, "revision", after.Revision, "message", after.Message)
	}
	c.metrics.count(result)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case result.Released:
		delete(c.owned, stack)
		c.notifier.offer(stack, nil)
	case result.After != nil:
		c.owned[stack] = standingOf(result.After)
		c.notifier.offer(stack, result.After.Outbox)
	}
	return result.Again, err
}

func standingOf(status *v1alpha1.StackStatus) standing {
	s := standing{phase: status.Phase, revision: status.Revision, undelivered: len(status.Outbox)}
	for name, service := range status.Services {
		if status.Holds(name) {
			s.held++
		} else {
			s.leases++
		}
		if service.Drift != nil && len(service.Drift.Fields) > 0 {
			s.drifted++
		}
		if service.Unhealthy != nil {
			s.unhealthy++
		}
	}
	return s
}

func (c *Controller) standings() map[string]standing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.owned)
}

// Leave hands this replica's work to the others. Call it when no other step is running.
//
// Removing the heartbeat frees every lease at once. Each table is then put
// right for people to read, as far as ctx allows; its next holder does that anyway.
func (c *Controller) Leave(ctx context.Context) error {
	if err := c.members.Leave(ctx); err != nil {
		return err
	}
	for _, stack := range slices.Sorted(maps.Keys(c.standings())) {
		if err := c.reconciler.Release(ctx, stack); err != nil {
			c.Log.V(1).Info("a lease was not handed back", "stack", stack, "reason", err.Error())
		}
		if ctx.Err() != nil {
			break
		}
	}
	return nil
}
