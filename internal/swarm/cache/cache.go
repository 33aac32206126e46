// Package cache is one replica's copy of the swarm's configs, networks and
// nodes. It knows no kind of object: each controller adds an Index that claims
// its own configs, and groups them by key.
//
// Listing configs downloads them all, so the cache does that seldom. An event
// only marks one config stale, and it is fetched when its group is next read.
package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
)

// Cache is safe for concurrent use, and holds no lock across an engine call.
type Cache struct {
	engine  engine.Engine
	clock   clock.PassiveClock
	log     logr.Logger
	indexes []Index

	mu       sync.Mutex
	configs  configTable
	networks networkTable
	nodes    map[string]observed.Node // nil when stale
	// nodeEvents counts invalidations, so that a list that raced with one is not kept.
	nodeEvents int
	// mounted holds the IDs of the configs that some service mounted at the last Sync.
	mounted map[string]bool
	// touched is non-nil during a full list. It holds the IDs of what changed meanwhile, which is newer than the list.
	touched map[string]bool
}

// New returns an empty cache. Add the indexes, and then call Sync.
func New(e engine.Engine, c clock.PassiveClock, log logr.Logger) *Cache {
	return &Cache{engine: e, clock: c, log: log, configs: newConfigTable(), networks: newNetworkTable()}
}

// Event says that something has changed, or may have.
type Event struct {
	// Event is the engine's. It is zero when the cache was listed again, or the work was shared out anew.
	engine.Event
	// Group is set if the object is a config that an Index has claimed.
	Group Group
}

// Sync lists every config and network, and returns the groups that it found
// changed. Only one may run at a time.
func (c *Cache) Sync(ctx context.Context) ([]Group, error) {
	c.locked(func() { c.touched = map[string]bool{} })
	defer c.locked(func() { c.touched = nil })

	configs, err := c.engine.Configs(ctx, engine.Filter{})
	if err != nil {
		return nil, fmt.Errorf("cannot list configs: %w", err)
	}
	networks, err := c.engine.Networks(ctx, engine.Filter{})
	if err != nil {
		return nil, fmt.Errorf("cannot list networks: %w", err)
	}
	listed := make(map[string]*Config, len(configs))
	for _, config := range configs {
		if !IsHeartbeat(config.Spec.Name) {
			listed[config.ID] = c.classify(config)
		}
	}
	mounted, err := c.findMounted(ctx, listed)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.mounted = mounted
	c.networks.replace(networks, c.touched)
	c.invalidateNodes()
	return c.configs.replace(listed, c.touched, c.clock.Now()), nil
}

// Afresh returns another cache that has just listed everything, for a decision that must not rest on events.
func (c *Cache) Afresh(ctx context.Context) (*Cache, error) {
	fresh := New(c.engine, c.clock, c.log)
	fresh.indexes = c.indexes
	_, err := fresh.Sync(ctx)
	return fresh, err
}

// Missed lists everything, and returns what the cache has had no event for in a group:
// the unanswered requests that it lacks, and the configs that have gone.
func (c *Cache) Missed(ctx context.Context, group Group) ([]Member, error) {
	cached, err := c.Configs(ctx, group)
	if err != nil {
		return nil, err
	}
	fresh, err := c.Afresh(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := fresh.Configs(ctx, group)
	gone := slices.DeleteFunc(cached, func(member Member) bool {
		_, exists := fresh.PeekConfig(member.Spec.Name)
		return exists
	})
	return append(gone, slices.DeleteFunc(listed, func(member Member) bool {
		_, known := c.PeekConfig(member.Spec.Name)
		return known || !member.Unanswered
	})...), err
}

// findMounted costs a list of all services, so it is done only when there is a new request to check.
func (c *Cache) findMounted(ctx context.Context, listed map[string]*Config) (map[string]bool, error) {
	unanswered := func(config *Config) bool { return config.Unanswered }
	if !slices.ContainsFunc(slices.Collect(maps.Values(listed)), unanswered) {
		return nil, nil
	}
	services, err := c.engine.Services(ctx, engine.Filter{})
	if err != nil {
		return nil, fmt.Errorf("cannot list services: %w", err)
	}
	return MountedConfigs(services), nil
}

// MountedConfigs returns the IDs of the configs that the services mount.
func MountedConfigs(services []swarm.Service) map[string]bool {
	mounted := map[string]bool{}
	for _, service := range services {
		if container := service.Spec.TaskTemplate.ContainerSpec; container != nil {
			for _, reference := range container.Configs {
				mounted[reference.ConfigID] = true
			}
		}
	}
	return mounted
}

// Handle takes in an event of the engine. After an error the cache has missed something, and needs a Sync.
func (c *Cache) Handle(ctx context.Context, event engine.Event) (Event, error) {
	handled := Event{Event: event}
	var err error
	switch event.Type {
	case engine.TypeConfig:
		handled.Group, err = c.handleConfig(ctx, event)
	case engine.TypeNode:
		c.InvalidateNodes()
	case engine.TypeNetwork:
		c.locked(func() {
			c.touch(event.ID)
			c.networks.handle(event)
		})
	default:
	}
	return handled, err
}

func (c *Cache) handleConfig(ctx context.Context, event engine.Event) (group Group, err error) {
	if IsHeartbeat(event.Name) {
		return Group{}, nil
	}
	if event.Action == engine.Removed {
		return c.ConfigRemoved(event.ID), nil
	}
	e := c.markStale(event.ID, event.Name, c.groupByName(event.Name))
	c.locked(func() { group = e.group })
	if group == (Group{}) {
		// Only its content can say whose it is.
		err = c.refresh(ctx, e)
		c.locked(func() { group = e.group })
	}
	return group, err
}

// IsHeartbeat reports whether a config of this name is a replica's heartbeat.
// Those change all the time and are always read afresh, so they are not cached.
func IsHeartbeat(name string) bool { return strings.HasPrefix(name, v1alpha1.ControllerNamePrefix) }

func (c *Cache) touch(id string) {
	if c.touched != nil {
		c.touched[id] = true
	}
}

func (c *Cache) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}
