package image_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers"
	"github.com/stackop/stackop/controllers/image"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/test/model"
	"github.com/stackop/stackop/test/virtual"
)

const patience = 30 * time.Minute

// world is one replica on a model swarm. Most tests have one stack, shop.
type world struct {
	*model.Swarm
	t         *testing.T
	scheduler *virtual.Scheduler
	shop      deployed
	stop      func()
	serial    int
	// keyring and compile are used from the next restart, and metrics are those since the last.
	keyring *secrets.Keyring
	compile load.CompileFunc
	metrics *prometheus.Registry

	// asked has each of the replica's questions to a registry, as "tags app", "head app:1" or "pull app:1".
	asked []string
	// reads counts its reads of the stacks' own configs.
	reads int
	// direct, if set, is called with each question that does not go through the engine, and may fail it.
	direct func(ctx context.Context, question string) error
	// listed, if set, is the list of tags that the replica is given in place of the true one.
	listed []string
	// beforeCreate, if set, is called before the replica creates a config.
	beforeCreate func(swarm.ConfigSpec)
	// beforeLabel, if set, is called before the replica updates a config, and may fail that. Errors are then expected.
	beforeLabel func(swarm.Config) error
	// deaf is set while the replica's events are lost in silence.
	deaf bool
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{Swarm: model.New(model.Options{Managers: 3}), t: t, stop: func() {}}
	w.shop = deployed{w, "shop"}
	w.Push("app:1.4.0")
	w.Push("app:stable")
	w.Push("other:1")
	w.Load("stackop:test")
	w.scheduler = virtual.New(w.Swarm)
	w.restart()
	t.Cleanup(func() { w.stop() })
	return w
}

// restart replaces the replica with one that remembers nothing.
func (w *world) restart() {
	w.stop()
	w.serial++
	w.metrics = prometheus.NewRegistry()
	log := funcr.New(func(_, line string) {
		if strings.Contains(line, `"error"=`) && w.beforeLabel == nil {
			w.t.Error(line)
		}
	}, funcr.Options{})
	replica := controllers.New(controllers.Options{
		Stack: stack.Options{Image: "stackop:test", Parallelism: 1, Keyring: w.keyring, Compile: w.compile},
		Image: image.Options{Keyring: w.keyring, Metrics: w.metrics},
		Manager: manager.Options{
			Engine: connection{w.scheduler.Connect(w.Swarm), w}, Scheduler: w.scheduler, Log: log,
			Replica: lease.Controller{ID: fmt.Sprint("c", w.serial)},
		},
	})
	ctx, cancel := context.WithCancel(context.Background())
	stopped := false
	w.scheduler.Go(func() {
		if err := replica.Run(ctx); err != nil {
			w.t.Error(err)
		}
		stopped = true
	})
	w.stop = func() {
		cancel()
		w.scheduler.Run(time.Minute, func() bool { return stopped })
	}
	w.until("the replica ready", func() bool { return replica.Ready() == nil })
}

// connection is the replica's engine.
type connection struct {
	engine.Engine
	w *world
}

// Services starts every pass over a stack. It takes a moment, so that a test sees the swarm between two passes.
func (c connection) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	c.w.scheduler.Sleep(10 * time.Millisecond)
	return c.Engine.Services(ctx, filter)
}

func (c connection) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	return c.Engine.Events(ctx, opened, func(event engine.Event) {
		if !c.w.deaf {
			handle(event)
		}
	})
}

func (c connection) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	config, err := c.Engine.Config(ctx, idOrName)
	if config.Spec.Labels[v1alpha1.LabelStack] != "" || strings.HasPrefix(idOrName, v1alpha1.FollowNamePrefix) {
		c.w.reads++
	}
	return config, err
}

func (c connection) CreateConfig(ctx context.Context, config swarm.ConfigSpec) (string, error) {
	if c.w.beforeCreate != nil {
		c.w.beforeCreate(config)
	}
	return c.Engine.CreateConfig(ctx, config)
}

func (c connection) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	if c.w.beforeLabel != nil {
		if err := c.w.beforeLabel(config); err != nil {
			return err
		}
	}
	return c.Engine.LabelConfig(ctx, config, labels)
}

func (c connection) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	c.w.asked = append(c.w.asked, "pull "+reference)
	return c.Engine.ResolveImage(ctx, reference, auth)
}

func (c connection) ListTags(ctx context.Context, repository, auth string) ([]string, error) {
	if err := c.askDirectly(ctx, "tags "+repository); err != nil || c.w.listed != nil {
		return c.w.listed, err
	}
	return c.w.ListTags(ctx, repository, auth)
}

func (c connection) TagDigest(ctx context.Context, reference, auth string) (string, error) {
	if err := c.askDirectly(ctx, "head "+reference); err != nil {
		return "", err
	}
	return c.w.TagDigest(ctx, reference, auth)
}

func (c connection) askDirectly(ctx context.Context, question string) error {
	c.w.asked = append(c.w.asked, question)
	c.w.scheduler.Sleep(50 * time.Millisecond)
	if c.w.direct != nil {
		return c.w.direct(ctx, question)
	}
	return nil
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	held := false
	w.scheduler.Run(patience, func() bool {
		held = holds()
		return held
	})
	if !held {
		status := w.shop.status()
		w.t.Fatalf("never saw %s; shop is %s at revision %d: %s; its images: %s",
			what, status.Phase, status.Revision, status.Message, w.shop.message())
	}
}

func (w *world) pass(d time.Duration) { w.scheduler.Run(d, func() bool { return false }) }

func (w *world) says(text string, words ...string) {
	w.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			w.t.Errorf("%q does not say %q", text, word)
		}
	}
}

// writes returns those since the last look, less the heartbeats.
func (w *world) writes() model.Writes {
	return slices.DeleteFunc(w.Writes(), func(write engine.Event) bool {
		return strings.HasPrefix(write.Name, v1alpha1.ControllerNamePrefix)
	})
}

// wrote checks the writes to shop's stable services since the last look.
func (w *world) wrote(services ...string) {
	w.t.Helper()
	var got []string
	for _, write := range w.Writes().To(engine.TypeService) {
		if name := strings.TrimPrefix(write.Name, "shop_"); !strings.Contains(name, "-") {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, services) {
		w.t.Errorf("wrote to %q, want %q", got, services)
	}
}

// staysQuiet lets many intervals pass, after a few in which things may settle, and checks that nothing is written.
func (w *world) staysQuiet() {
	w.t.Helper()
	revision := w.shop.status().Marks.Revision
	w.pass(3 * time.Minute)
	w.Writes()
	w.pass(10 * time.Minute)
	if writes, now := w.writes(), w.shop.status().Marks.Revision; len(writes) > 0 || now != revision {
		w.t.Errorf("went from revision %d to %d, and wrote %q", revision, now, writes.Strings())
	}
}

func (w *world) configs(kind v1alpha1.Kind) []swarm.Config {
	configs, err := w.Configs(w.t.Context(), engine.Filter{Labels: []string{v1alpha1.LabelKind + "=" + string(kind)}})
	w.must(err)
	return configs
}

func (w *world) removeAll(kinds ...v1alpha1.Kind) {
	for _, kind := range kinds {
		for _, config := range w.configs(kind) {
			w.must(w.RemoveConfig(w.t.Context(), config.ID))
		}
	}
}

func (w *world) create(name string, labels map[string]string, data []byte) string {
	id, err := w.CreateConfig(w.t.Context(), swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: data})
	w.must(err)
	return id
}

// metric sums the series of one name that have a label with this value.
func (w *world) metric(name, value string) (sum float64) {
	families, err := w.metrics.Gather()
	w.must(err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name && series.GetLabel()[0].GetValue() == value {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}
