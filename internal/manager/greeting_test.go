package manager_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// This file is all that a controller for a new kind takes. A Greeting is a
// config that starts with "kind: Greeting", and is answered in a label.

const labelGreetedBy = "example.greeted-by"

var greetings = cache.Index{Name: "greeting", Classify: func(config swarm.Config) (cache.Class, bool) {
	return cache.Class{Key: config.Spec.Name}, bytes.HasPrefix(config.Spec.Data, []byte("kind: Greeting"))
}}

type greeter struct{ manager *manager.Manager }

func newGreeter(m *manager.Manager) manager.Controller {
	m.Cache().AddIndex(greetings)
	return greeter{m}
}

func (greeter) Name() string { return "greeting" }

func (greeter) Keys(event cache.Event) []string {
	if event.Group.Index != greetings.Name {
		return nil
	}
	return []string{event.Group.Key}
}

func (g greeter) Reconcile(ctx context.Context, request manager.Request) (manager.Result, error) {
	config, err := g.manager.Cache().ConfigNamed(ctx, request.Key)
	self := g.manager.Members().Self().ID
	if err != nil || config == nil || config.Spec.Labels[labelGreetedBy] == self {
		return manager.Result{}, err
	}
	return manager.Result{}, g.manager.Engine().LabelConfig(ctx, config.Config, map[string]string{labelGreetedBy: self})
}

func TestControllerForANewKind(t *testing.T) {
	w := newWorld(t)
	greeters := func() map[string]int {
		w.pass(5 * time.Second)
		configs, _ := w.Configs(t.Context(), engine.Filter{Labels: []string{labelGreetedBy}})
		counts := map[string]int{}
		for _, config := range configs {
			counts[config.Spec.Labels[labelGreetedBy]]++
		}
		return counts
	}
	w.create("before-the-start", "kind: Greeting")
	w.create("not-a-greeting", "kind: Other")
	stop := w.start("c1", newGreeter)
	w.start("c2", newGreeter)
	for i := range 19 {
		w.create(fmt.Sprint("hello-", i), "kind: Greeting")
	}
	if got := greeters(); got["c1"] == 0 || got["c2"] == 0 || got["c1"]+got["c2"] != 20 {
		t.Errorf("the 20 greetings are not shared between the replicas: %v", got)
	}

	stop()
	if got := greeters(); !maps.Equal(got, map[string]int{"c2": 20}) {
		t.Errorf("the replica that is left has not taken over: %v", got)
	}
}
