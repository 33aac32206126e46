package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Mirror is a copy of the swarm's configs, networks and nodes. Listing configs
// downloads them all, so it does that seldom: an event only marks one config
// stale, and it is fetched when its stack is next read.
//
// It is safe for concurrent use, and holds no lock across an engine call.
type Mirror struct {
	engine engine.Engine
	clock  clock.PassiveClock

	mu       sync.Mutex
	configs  configIndex
	networks networkIndex
	nodes    map[string]observed.Node // nil when stale
	// nodeEvents counts invalidations, so that a list that raced with one is not kept.
	nodeEvents int
	// mounted holds the configs that look like manifests but that a service mounts.
	mounted map[string]bool
	// touched is non-nil during a full list: what changed meanwhile is newer than the list.
	touched map[string]bool
}

// NewMirror returns an empty mirror. Call Sync before the first Read.
func NewMirror(e engine.Engine, c clock.PassiveClock) *Mirror {
	return &Mirror{engine: e, clock: c, configs: newConfigIndex(), networks: newNetworkIndex()}
}

// Sync lists every config and network, and returns the stacks for which that
// brought news. Only one may run at a time.
func (m *Mirror) Sync(ctx context.Context) ([]string, error) {
	m.locked(func() { m.touched = map[string]bool{} })
	defer m.locked(func() { m.touched = nil })

	configs, err := m.engine.Configs(ctx, engine.Filter{})
	if err != nil {
		return nil, fmt.Errorf("listing configs: %w", err)
	}
	networks, err := m.engine.Networks(ctx, engine.Filter{})
	if err != nil {
		return nil, fmt.Errorf("listing networks: %w", err)
	}
	listed := make(map[string]*content, len(configs))
	for _, config := range configs {
		if !strings.HasPrefix(config.Spec.Name, v1alpha1.ControllerNamePrefix) {
			listed[config.ID] = m.decode(config)
		}
	}
	mounted, err := m.findMounted(ctx, listed)
	if err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.mounted = mounted
	m.networks.replace(networks, m.touched)
	m.forgetNodes()
	return m.configs.replace(listed, m.touched, m.clock.Now()), nil
}

// decode reuses what was decoded before, unless the config has changed.
func (m *Mirror) decode(config swarm.Config) *content {
	var known *content
	m.locked(func() {
		if e := m.configs.byID[config.ID]; e != nil {
			known = e.content
		}
	})
	if known != nil && known.config.Version == config.Version {
		return known
	}
	return decode(config)
}

// findMounted costs a list of all services, so it is done only when there is a new manifest to vet.
func (m *Mirror) findMounted(ctx context.Context, listed map[string]*content) (map[string]bool, error) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(listed)), (*content).unanswered) {
		return map[string]bool{}, nil
	}
	services, err := m.engine.Services(ctx, engine.Filter{})
	if err != nil {
		return nil, fmt.Errorf("listing services: %w", err)
	}
	return mountedConfigs(services), nil
}

func mountedConfigs(services []swarm.Service) map[string]bool {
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

// Stacks lists every stack that has an object of ours. The empty name stands
// for the manifests that name none.
func (m *Mirror) Stacks() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.configs.byStack))
}

// Notice takes in an event, and returns the stacks that it may concern. After
// an error the mirror has missed something, and needs a Sync.
func (m *Mirror) Notice(ctx context.Context, event engine.Event) ([]string, error) {
	if event.Type == engine.TypeConfig {
		return m.noticeConfig(ctx, event)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch event.Type {
	case engine.TypeNode:
		m.forgetNodes()
		return nil, nil
	case engine.TypeNetwork:
		m.touch(event.ID)
		m.networks.notice(event)
		return nil, nil
	default:
		return m.stacksNamedBy(event.Name), nil
	}
}

func (m *Mirror) noticeConfig(ctx context.Context, event engine.Event) ([]string, error) {
	if strings.HasPrefix(event.Name, v1alpha1.ControllerNamePrefix) {
		return nil, nil
	}
	if event.Action == engine.Removed {
		return stacksOf(m.ConfigRemoved(event.ID)), nil
	}
	e := m.markStale(event.ID, event.Name, classByName(event.Name))
	var class store.Class
	m.locked(func() { class = e.class })
	if class.Kind == "" {
		// Only its content can say whose it is.
		if err := m.refresh(ctx, e); err != nil {
			return nil, err
		}
		m.locked(func() { class = e.class })
	}
	return stacksOf(class), nil
}

// classByName spares every replica a read of each stack's busiest objects.
func classByName(name string) store.Class {
	if stack, ok := strings.CutPrefix(name, v1alpha1.StatusNamePrefix); ok {
		return store.Class{Kind: v1alpha1.KindStatus, Stack: stack}
	}
	if stack, ok := strings.CutPrefix(name, v1alpha1.LeasesNamePrefix); ok {
		return store.Class{Kind: v1alpha1.KindLeases, Stack: stack}
	}
	if stack, ok := store.StackOfRecord(name); ok {
		return store.Class{Kind: v1alpha1.KindRecord, Stack: stack}
	}
	return store.Class{}
}

// stacksNamedBy finds the stacks that an object called STACK_something may
// belong to. A stack's name can hold an underscore too.
func (m *Mirror) stacksNamedBy(name string) []string {
	var stacks []string
	for i, r := range name {
		if r == '_' && i > 0 && m.configs.byStack[name[:i]] != nil {
			stacks = append(stacks, name[:i])
		}
	}
	return stacks
}

// ConfigChanged notes that a config was, or may have been, written. class is
// used if the mirror has not met it before.
func (m *Mirror) ConfigChanged(id, name string, class store.Class) {
	m.markStale(id, name, class)
}

func (m *Mirror) markStale(id, name string, class store.Class) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.touch(id)
	e := m.configs.ensure(id, name, class, m.clock.Now())
	e.changes++
	return e
}

// Doubt has every config fetched again when its stack is next read.
func (m *Mirror) Doubt() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.configs.byID {
		e.changes++
	}
}

// ConfigRemoved forgets a config, and returns what it was.
func (m *Mirror) ConfigRemoved(id string) store.Class {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.touch(id)
	return m.configs.remove(id)
}

// refresh fetches a config if it has changed since it was last fetched.
func (m *Mirror) refresh(ctx context.Context, e *entry) error {
	var changes, fetched int
	m.locked(func() { changes, fetched = e.changes, e.fetched })
	if fetched >= changes {
		return nil
	}
	config, err := m.engine.Config(ctx, e.id)
	if errors.Is(err, engine.ErrNotFound) {
		m.ConfigRemoved(e.id)
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading config %s: %w", e.name, err)
	}
	decoded := m.decode(config)
	m.locked(func() {
		if m.configs.byID[e.id] == e {
			m.configs.fill(e, decoded)
			e.fetched = max(e.fetched, changes)
		}
	})
	return nil
}

// Fetch asks the engine for a config by ID or name, whatever the mirror
// believes. It is how an absence is confirmed before anything rests on it.
func (m *Mirror) Fetch(ctx context.Context, idOrName string) error {
	config, err := m.engine.Config(ctx, idOrName)
	if errors.Is(err, engine.ErrNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading config %s: %w", idOrName, err)
	}
	m.adopt(config)
	return nil
}

func (m *Mirror) adopt(config swarm.Config) {
	decoded := m.decode(config)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.touch(config.ID)
	m.configs.fill(m.configs.ensure(config.ID, config.Spec.Name, decoded.class, m.clock.Now()), decoded)
}

func (m *Mirror) touch(id string) {
	if m.touched != nil {
		m.touched[id] = true
	}
}

func (m *Mirror) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}
