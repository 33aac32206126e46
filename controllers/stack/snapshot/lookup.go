package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Lookup adds to a snapshot the networks, configs and secrets that its records
// name, and those of the drafts, as far as they exist.
func (m *Mirror) Lookup(ctx context.Context, s *Stack, drafts ...*spec.Stack) error {
	stacks := slices.Clone(drafts)
	for _, record := range s.Records {
		stacks = append(stacks, record.Stack)
	}
	external := map[string]bool{}
	names := map[spec.ObjectKind][]string{}
	for _, stack := range stacks {
		for _, network := range stack.Networks {
			external[network.Name] = external[network.Name] || network.External
		}
		for _, object := range stack.Objects {
			names[object.Kind] = append(names[object.Kind], object.Name, object.Content, object.Stock)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(external)) {
		if err := m.lookupNetwork(ctx, s, name, external[name]); err != nil {
			return err
		}
	}
	if err := m.lookupConfigs(ctx, s, distinct(names[spec.Config])); err != nil {
		return err
	}
	deleting := s.State() != nil && s.State().Deletion != nil
	if secrets := distinct(names[spec.Secret]); len(secrets) > 0 || deleting {
		return m.lookupSecrets(ctx, s, secrets)
	}
	return nil
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// lookupNetwork believes the mirror that one of our own is missing. Asking for
// a missing network makes the engine list them all, and creating it finds out anyway.
func (m *Mirror) lookupNetwork(ctx context.Context, s *Stack, name string, external bool) error {
	network, known := m.networkByName(name)
	var err error
	switch {
	case known && network.Driver == "":
		err = m.FetchNetwork(ctx, network.ID)
	case !known && external:
		err = m.FetchNetwork(ctx, name)
	}
	if network, known = m.networkByName(name); known {
		s.Networks[name] = network
	}
	return err
}

func (m *Mirror) lookupConfigs(ctx context.Context, s *Stack, names []string) error {
	collect := func() (missing []string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, name := range names {
			if e := m.configs.byName[name]; e != nil && e.content != nil {
				s.addConfig(e.content)
			} else {
				missing = append(missing, name)
			}
		}
		return missing
	}
	missing := collect()
	if len(missing) == 0 {
		return nil
	}
	configs, err := m.engine.Configs(ctx, engine.Filter{NamePrefixes: missing})
	if err != nil {
		return fmt.Errorf("listing the configs that %s mounts: %w", s.Name, err)
	}
	for _, config := range configs {
		if slices.Contains(missing, config.Spec.Name) {
			m.adopt(config)
		}
	}
	collect()
	return nil
}

func (s *Stack) addConfig(c *content) {
	s.Objects[ObjectName{spec.Config, c.config.Spec.Name}] = Object{
		ID: c.config.ID, Index: c.config.Version.Index, Labels: c.config.Spec.Labels, Digest: c.digest,
	}
}

func (m *Mirror) lookupSecrets(ctx context.Context, s *Stack, names []string) error {
	secrets, err := m.engine.Secrets(ctx, engine.Filter{NamePrefixes: append(names, s.Name+"_")})
	if err != nil {
		return fmt.Errorf("listing the secrets of %s: %w", s.Name, err)
	}
	for _, secret := range secrets {
		s.Objects[ObjectName{spec.Secret, secret.Spec.Name}] = Object{
			ID: secret.ID, Index: secret.Version.Index, Labels: secret.Spec.Labels,
		}
	}
	return nil
}
