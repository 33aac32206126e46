package stacks_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/lab"
)

// The lab's one node is drained, since no public image can be pulled there.
var shared = lab.Shared{
	Options: lab.Options{Managers: 1, Engine: lab.Newest},
	Setup: func(t testing.TB, l *lab.Lab) {
		l.Edit(t, "node", "update", "--availability", "drain", l.Nodes[0].Name)
	},
}

func TestMain(m *testing.M) {
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

// deployment is a sample in the lab.
type deployment struct {
	sample
	lab.Shell
	engine engine.Engine
	bundle *bundle.Bundle
}

// eachSample runs test on the valid samples that the stock CLI accepts, or
// rejects. They run side by side, except those that want the same port or name.
func eachSample(t *testing.T, accepted bool, test func(*testing.T, deployment)) {
	all := samples(t)
	l := shared.Get(t)
	for _, s := range all {
		b, err := bundle.Load(s.options())
		if s.accepted != accepted || (err != nil && !accepted) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			if err != nil {
				t.Fatal(err)
			}
			d := deployment{sample: s, Shell: l.WithEnv(s.environ...), engine: l.Engine(t), bundle: b}
			d.reserve(t)
			d.createExternal(t)
			t.Cleanup(func() { d.remove(t) })
			test(t, d)
		})
	}
}

// reservations holds a *sync.Mutex for each port and name that a stack has wanted.
var reservations sync.Map

func (d deployment) reserve(t *testing.T) {
	wanted := map[string]bool{}
	for _, line := range d.external {
		wanted[line] = true
	}
	for _, network := range d.bundle.Stack.Networks {
		wanted["network "+network.Name] = true
	}
	for _, object := range d.bundle.Stack.Objects {
		wanted[fmt.Sprint(object.Kind, " ", object.Stock)] = object.Stock != ""
	}
	for _, service := range d.bundle.Stack.Services {
		for _, port := range service.Spec.EndpointSpec.Ports {
			wanted[fmt.Sprint("port ", port.PublishedPort)] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[key] {
			lock, _ := reservations.LoadOrStore(key, new(sync.Mutex))
			lock.(*sync.Mutex).Lock()
			t.Cleanup(lock.(*sync.Mutex).Unlock)
		}
	}
}

func (d deployment) createExternal(t *testing.T) {
	for _, line := range d.external {
		kind, name, _ := strings.Cut(line, " ")
		if kind == "network" {
			d.Docker("network", "create", "--driver", "overlay", name).OK(t)
		} else {
			d.WithStdin("dummy").Docker(kind, "create", name, "-").OK(t)
		}
		t.Cleanup(func() {
			lab.Eventually(t, "the removal of "+line, func() error { return d.Docker(kind, "rm", name).Err() })
		})
	}
}

func (d deployment) deployWithTheStockCLI(t *testing.T) map[string]swarm.Service {
	d.Docker("stack", "deploy", "--detach", "--resolve-image", "never", "-c", d.file(), d.name).OK(t)
	return d.services(t)
}

func (d deployment) remove(t *testing.T) {
	lab.Eventually(t, "the removal of "+d.name, func() error { return d.Docker("stack", "rm", d.name).Err() })
}

func (d deployment) own() engine.Filter {
	return engine.Filter{Labels: []string{v1alpha1.LabelNamespace + "=" + d.name}}
}

func (d deployment) services(t *testing.T) map[string]swarm.Service {
	list, err := d.engine.Services(t.Context(), d.own())
	if err != nil {
		t.Fatal(err)
	}
	services := map[string]swarm.Service{}
	for _, service := range list {
		services[service.Spec.Name] = service
	}
	return services
}

// ids finds every config and secret of the swarm.
func (d deployment) ids(t *testing.T) spec.IDs {
	ids := spec.IDs{Configs: map[string]string{}, Secrets: map[string]string{}}
	configs, err := d.engine.Configs(t.Context(), engine.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	for _, config := range configs {
		ids.Configs[config.Spec.Name] = config.ID
	}
	secrets, err := d.engine.Secrets(t.Context(), engine.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range secrets {
		ids.Secrets[secret.Spec.Name] = secret.ID
	}
	return ids
}
