//go:build !race

package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/sim"
)

// A simulation that cannot fail proves nothing. Each safeguard is taken out by
// an engine that undoes it, and some seed must then break the rule that it guards.
func TestSabotageIsCaught(t *testing.T) {
	const mostSeeds = 2000
	for _, c := range []struct {
		without string
		wrap    func(e engine.Engine, id string) engine.Engine
		breaks  sim.Rule
	}{
		{"the version check", func(e engine.Engine, _ string) engine.Engine { return unversioned{e} }, sim.LostUpdate},
		{"the commit before promotion", func(e engine.Engine, _ string) engine.Engine { return &uncommitted{Engine: e} }, sim.WrittenAfterEnd},
		{"the lease", func(e engine.Engine, id string) engine.Engine { return unleased{e, id} }, sim.NoLease},
	} {
		t.Run("without "+c.without, func(t *testing.T) {
			for seed := range uint64(mostSeeds) {
				found := sim.Run(sim.Options{Seed: seed, New: func(e engine.Engine, s manager.Scheduler, id string, log logr.Logger) sim.Controller {
					return newController(c.wrap(e, id), s, id, log)
				}}).Violation
				if found != nil && found.Rule == c.breaks && run(seed, nil).Violation == nil {
					t.Logf("seed %d: %v", seed, found)
					return
				}
			}
			t.Errorf("none of %d seeds broke the rule %q", mostSeeds, c.breaks)
		})
	}
}

// unversioned sends an update of a service that conflicts again, with whatever version the service has now.
type unversioned struct{ engine.Engine }

func (e unversioned) UpdateService(ctx context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string) error {
	err := e.Engine.UpdateService(ctx, id, version, spec, auth)
	if !errors.Is(err, engine.ErrConflict) {
		return err
	}
	services, _ := e.Services(ctx, engine.Filter{NamePrefixes: []string{spec.Name}})
	if i := slices.IndexFunc(services, func(s swarm.Service) bool { return s.ID == id }); i >= 0 {
		version = services[i].Version
	}
	return e.Engine.UpdateService(ctx, id, version, spec, auth)
}

// uncommitted keeps a controller's promotions to itself. It reads back the
// Status that it wrote, while the swarm has one in which they are yet to be decided.
type uncommitted struct {
	engine.Engine
	told, meant map[string]string
}

func (e *uncommitted) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	before := store.StatusOf(config).State
	after := store.StatusOf(swarm.Config{Spec: store.Labelled(config.Spec.Name, labels)}).State
	if before == nil || after == nil {
		return e.Engine.LabelConfig(ctx, config, labels)
	}
	if maps.Equal(config.Spec.Labels, e.meant) {
		before = store.StatusOf(swarm.Config{Spec: store.Labelled(config.Spec.Name, e.told)}).State
	}
	for name, service := range after.Services {
		if was := before.Services[name]; service.Write != nil && was != nil && was.Change != nil && was.Change.Stage == v1alpha1.StageTrial {
			after.Services[name] = was
		}
	}
	state, err := json.Marshal(after)
	if err != nil {
		return err
	}
	e.told, e.meant = maps.Clone(labels), labels
	e.told[v1alpha1.LabelState] = string(state)
	return e.Engine.LabelConfig(ctx, config, e.told)
}

func (e *uncommitted) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	config, err := e.Engine.Config(ctx, idOrName)
	if e.told != nil && maps.Equal(config.Spec.Labels, e.told) {
		config.Spec.Labels = maps.Clone(e.meant)
	}
	return config, err
}

// unleased shows a controller every lease that any controller holds as its own.
type unleased struct {
	engine.Engine
	id string
}

func (e unleased) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	config, err := e.Engine.Config(ctx, idOrName)
	for key, value := range config.Spec.Labels {
		if holder, epoch, _ := strings.Cut(value, " "); strings.HasPrefix(key, v1alpha1.LabelLeasePrefix) && holder != lease.Person {
			config.Spec.Labels[key] = e.id + " " + epoch
		}
	}
	return config, err
}
