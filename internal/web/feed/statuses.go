package feed

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/store"
)

// mostFetchedByName is the number of changed statuses from which one list of all is the simpler call.
const mostFetchedByName = 50

// Stack is one stack's Status.
type Stack struct {
	report.Summary
	// State is nil if it is damaged, or from a newer release.
	State *v1alpha1.StackStatus

	// index is the config's version. serial rises with each change that is seen, even in a swarm that was restored.
	index, serial uint64
}

// Stacks are sorted by name.
type Stacks []*Stack

// Find returns nil if there is no such stack.
func (s Stacks) Find(name string) *Stack {
	i, found := slices.BinarySearchFunc(s, name, func(s *Stack, name string) int { return cmp.Compare(s.Stack, name) })
	if !found {
		return nil
	}
	return s[i]
}

// Stacks lists every stack once, and from then on fetches those that events name.
func (f *Feed) Stacks(ctx context.Context) Reading[Stacks] {
	return get(ctx, f, query[Stacks]{
		key: "stacks", version: f.statuses.changes.Load(), maxAge: recheck,
		read: func(ctx context.Context) (Stacks, error) { return f.statuses.read(ctx, f.client) },
	})
}

// statusMirror is a copy of every Status.
type statusMirror struct {
	changes atomic.Uint64

	mu sync.Mutex
	// changed has the names of the configs to fetch. It is nil if all must be listed.
	changed map[string]bool

	// These belong to the one read that is under way.
	stacks map[string]*Stack
	listed time.Time
	serial uint64
}

func (m *statusMirror) markChanged(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.changed) >= mostFetchedByName {
		m.changed = nil
	} else if m.changed != nil {
		m.changed[name] = true
	}
	m.changes.Add(1)
}

func (m *statusMirror) markAllChanged() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed = nil
	m.changes.Add(1)
}

// takeChanged returns the prefixes of the names to read again.
func (m *statusMirror) takeChanged() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := m.changed
	m.changed = map[string]bool{}
	if changed == nil || time.Since(m.listed) >= recheck {
		m.listed = time.Now()
		return []string{v1alpha1.StatusNamePrefix}
	}
	return slices.Sorted(maps.Keys(changed))
}

func (m *statusMirror) read(ctx context.Context, c client.Client) (Stacks, error) {
	if prefixes := m.takeChanged(); len(prefixes) > 0 {
		statuses, err := c.StatusesNamed(ctx, prefixes)
		if err != nil {
			m.markAllChanged()
			return nil, err
		}
		m.replace(prefixes, statuses)
	}
	return slices.SortedFunc(maps.Values(m.stacks), func(a, b *Stack) int { return cmp.Compare(a.Stack, b.Stack) }), nil
}

// replace puts statuses in the place of all whose configs have one of the prefixes.
func (m *statusMirror) replace(prefixes []string, statuses []client.NamedStatus) {
	next := make(map[string]*Stack, len(m.stacks))
	for name, stack := range m.stacks {
		config := store.StatusName(name)
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(config, prefix) }) {
			next[name] = stack
		}
	}
	m.serial++
	for _, status := range statuses {
		stack := m.stacks[status.Stack]
		if stack == nil || stack.index != status.Version.Index {
			stack = &Stack{Summary: report.SummaryOf(status), index: status.Version.Index, serial: m.serial}
			if status.State != nil && !store.Newer(status.Config) {
				stack.State = status.State
				isNull := func(_ string, s *v1alpha1.ServiceStatus) bool { return s == nil }
				maps.DeleteFunc(stack.State.Services, isNull)
			}
		}
		next[status.Stack] = stack
	}
	m.stacks = next
}
