package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Read takes a snapshot of a stack. The empty name reads the manifests that name none.
func (m *Mirror) Read(ctx context.Context, stack string) (*Stack, error) {
	s := &Stack{Name: stack, Services: map[string]*observed.Service{}, Networks: map[string]engine.Network{}}
	var services []swarm.Service
	if stack != "" {
		var err error
		if services, err = m.readServices(ctx, s); err != nil {
			return nil, err
		}
	}
	mounted := mountedConfigs(services)
	if err := m.readConfigs(ctx, s, mounted); err != nil {
		return nil, err
	}
	// Asking can bring a newer Status, which has absences of its own.
	for {
		confirmed := s.statusVersion()
		if asked, err := m.confirmAbsences(ctx, s); err != nil || !asked {
			return s, err
		}
		if err := m.readConfigs(ctx, s, mounted); err != nil || s.statusVersion() == confirmed {
			return s, err
		}
	}
}

func (s *Stack) statusVersion() uint64 {
	if s.Status == nil {
		return 0
	}
	return s.Status.Version.Index
}

// Leases reads only a stack's Leases, which say whether the rest is worth reading. It returns nil if there is none.
func (m *Mirror) Leases(ctx context.Context, stack string) (*swarm.Config, error) {
	var e *entry
	if m.locked(func() { e = m.configs.byName[store.LeasesName(stack)] }); e == nil {
		return nil, nil
	}
	err := m.refresh(ctx, e)
	var config *swarm.Config
	m.locked(func() {
		if m.configs.byID[e.id] == e && e.content != nil {
			config = &e.content.config
		}
	})
	return config, err
}

func (m *Mirror) readConfigs(ctx context.Context, s *Stack, mounted map[string]bool) error {
	var entries []*entry
	m.locked(func() { entries = m.configs.of(s.Name) })
	for _, e := range entries {
		if err := m.refresh(ctx, e); err != nil {
			return err
		}
	}

	s.Revisions, s.Actions, s.Credentials, s.Unreadable, s.Status, s.Leases = nil, nil, nil, nil, nil, nil
	s.Records, s.Seen, s.Objects = map[v1alpha1.RecordKey]store.Record{}, map[string]time.Time{}, map[ObjectName]Object{}
	var contents []*content
	m.locked(func() {
		for _, e := range m.configs.of(s.Name) {
			if e.content == nil || (e.content.unanswered() && (mounted[e.id] || m.mounted[e.id])) {
				continue
			}
			s.Seen[e.id] = e.seen
			contents = append(contents, e.content)
		}
	})
	for _, c := range contents {
		s.add(c)
	}
	if s.Twin = ""; s.Status == nil {
		m.locked(func() { s.Twin = m.configs.twinOf(s.Name) })
	}
	slices.SortFunc(s.Revisions, func(a, b store.Revision) int { return cmp.Compare(a.Index, b.Index) })
	slices.SortFunc(s.Actions, func(a, b store.Action) int { return cmp.Compare(a.Index, b.Index) })
	slices.SortFunc(s.Credentials, func(a, b swarm.Config) int { return cmp.Compare(a.Version.Index, b.Version.Index) })
	return nil
}

func (s *Stack) add(c *content) {
	if c.unreadable != "" {
		s.Unreadable = append(s.Unreadable, c.unreadable)
	}
	switch name := c.config.Spec.Name; c.class.Kind {
	case v1alpha1.KindStack:
		s.Revisions = append(s.Revisions, store.RevisionOf(c.config))
	case v1alpha1.KindAction:
		s.Actions = append(s.Actions, c.action)
	case v1alpha1.KindCredentials:
		s.Credentials = append(s.Credentials, c.config)
	case v1alpha1.KindContent:
		s.addConfig(c)
	case v1alpha1.KindRecord:
		if record, err := c.record(); err == nil {
			s.Records[record.Key] = record
		} else {
			s.Unreadable = append(s.Unreadable, err.Error())
		}
	case v1alpha1.KindStatus:
		if name == store.StatusName(s.Name) && (s.Status == nil || s.Status.Version.Index < c.config.Version.Index) {
			s.Status = &c.status
		}
	case v1alpha1.KindLeases:
		if name == store.LeasesName(s.Name) && (s.Leases == nil || s.Leases.Version.Index < c.config.Version.Index) {
			s.Leases = &c.config
		}
	default:
	}
}

// confirmAbsences asks the engine for what should be there and is not. A
// missing manifest aborts a rollout and a missing Status is rebuilt, so
// neither may be concluded from an event that is merely late.
func (m *Mirror) confirmAbsences(ctx context.Context, s *Stack) (asked bool, err error) {
	state := s.State()
	hasPast := len(s.Services)+len(s.Actions)+len(s.Records) > 0 ||
		slices.ContainsFunc(s.Revisions, func(r store.Revision) bool { return r.Status().Number > 0 })
	if s.Name != "" && ((state == nil && hasPast) || (state != nil && state.Deletion != nil)) {
		return true, m.fetchStack(ctx, s.Name)
	}
	if state == nil {
		return false, nil
	}
	var missing []string
	wantRecord := func(key v1alpha1.RecordKey) {
		if _, found := s.Records[key]; key != "" && !found {
			missing = append(missing, store.RecordName(s.Name, key))
		}
	}
	for _, revision := range state.Revisions {
		if _, found := s.Revision(revision.Index); !found {
			missing = append(missing, revision.ID)
		}
		if revision.Number == state.Revision {
			wantRecord(revision.Record)
		}
	}
	for _, verdict := range state.Verdicts {
		if !slices.ContainsFunc(s.Actions, func(a store.Action) bool { return a.ID == verdict.ID }) {
			missing = append(missing, verdict.ID)
		}
	}
	wantRecord(state.Stable)
	for _, service := range state.Services {
		wantRecord(service.From)
		wantRecord(service.Back)
	}
	slices.Sort(missing)
	for _, idOrName := range slices.Compact(missing) {
		if err := m.Fetch(ctx, idOrName); err != nil {
			return false, err
		}
	}
	return len(missing) > 0, nil
}

// fetchStack lists everything that carries a stack's label, and doubts the
// rest of what the mirror has for it. A deleted stack must not be rebuilt from memory.
func (m *Mirror) fetchStack(ctx context.Context, stack string) error {
	configs, err := m.engine.Configs(ctx, engine.Filter{Labels: []string{v1alpha1.LabelStack + "=" + stack}})
	if err != nil {
		return fmt.Errorf("listing the configs of %s: %w", stack, err)
	}
	listed := make(map[string]bool, len(configs))
	for _, config := range configs {
		listed[config.ID] = true
		m.adopt(config)
	}
	m.locked(func() {
		for id, e := range m.configs.byStack[stack] {
			if !listed[id] {
				e.changes++
			}
		}
	})
	return nil
}

// ReadOnce takes a snapshot with no Sync and no events, for a command that
// looks once. It finds only the manifests that carry the stack's label.
func (m *Mirror) ReadOnce(ctx context.Context, stack string) (*Stack, error) {
	networks, err := m.engine.Networks(ctx, engine.Filter{})
	if err != nil {
		return nil, fmt.Errorf("listing networks: %w", err)
	}
	m.locked(func() { m.configs, m.networks, m.nodes = newConfigIndex(), newNetworkIndex(), nil })
	for _, network := range networks {
		m.NetworkCreated(network)
	}
	if err := m.fetchStack(ctx, stack); err != nil {
		return nil, err
	}
	return m.Read(ctx, stack)
}
