package stack_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers"
	controller "github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
	"github.com/stackop/stackop/test/virtual"
)

const (
	stack    = "shop"
	patience = 20 * time.Minute
)

// world is one replica and one stack on a model swarm, with no faults. test/sim adds those.
type world struct {
	*model.Swarm
	cache     *cache.Cache
	t         *testing.T
	scheduler *virtual.Scheduler
	// engine is what the replica talks to: the swarm, unless a test wraps it. The next restart applies it and options.
	engine  engine.Engine
	node    string
	options controller.Options
	// stop ends the replica, and returns once it has handed over.
	stop   func()
	serial int
	// faulty is set by a test in which passes may fail.
	faulty bool
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{Swarm: model.New(model.Options{Managers: 3, RunningAfterExit: 100 * time.Millisecond}), t: t}
	for _, tag := range []string{"1", "2", "3"} {
		w.Push("app:" + tag)
		w.Push("job:"+tag, "MODE=job", "AFTER=2s")
	}
	w.Push("app:crash", "MODE=crash")
	w.Push("app:late", "MODE=crash-later", "AFTER=8s")
	w.Push("job:slow", "MODE=job", "AFTER=1m")
	w.Load("stackop:test")
	w.scheduler, w.options = virtual.New(w.Swarm), controller.Options{Image: "stackop:test", Parallelism: 1}
	w.engine, w.stop = w.scheduler.Connect(w.Swarm), func() {}
	w.restart()
	t.Cleanup(func() { w.stop() })
	return w
}

// restart replaces the replica with one that remembers nothing.
func (w *world) restart() {
	w.stop()
	w.serial++
	replica := controllers.New(controllers.Options{Stack: w.options, Manager: manager.Options{
		Engine: connection{w.engine, w}, Scheduler: w.scheduler, Log: w.logger(),
		Replica: lease.Controller{ID: fmt.Sprint("c", w.serial), Node: w.node},
	}})
	w.cache = replica.Cache()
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
		status := w.status()
		w.t.Fatalf("never saw %s; the stack is %s: %s; warnings %q", what, status.Phase, status.Message, status.Warnings)
	}
}

func (w *world) pass(d time.Duration) { w.scheduler.Run(d, func() bool { return false }) }

// object is a manifest or an action.
type object struct {
	w  *world
	id string
}

func (w *world) create(data []byte, labels map[string]string) object {
	w.serial++
	id, err := w.CreateConfig(w.t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: fmt.Sprint("m", w.serial), Labels: labels}, Data: data,
	})
	w.must(err)
	return object{w, id}
}

// store creates a revision from a Compose file, after replacing each $1, $2... with a value.
func (w *world) store(file string, values ...string) object {
	for i, value := range values {
		file = strings.ReplaceAll(file, fmt.Sprint("$", i+1), value)
	}
	return w.create([]byte(strings.ReplaceAll(file, "\t", "")), map[string]string{v1alpha1.LabelStack: stack})
}

func (w *world) deploy(file string, values ...string) object {
	w.t.Helper()
	revision := w.store(file, values...)
	revision.await(v1alpha1.PhaseReady)
	w.pass(time.Second)
	w.Writes()
	return revision
}

func (w *world) act(request v1alpha1.ActionSpec) object {
	request.Stack = stack
	return w.create(manifest.EncodeAction(request), nil)
}

func (w *world) do(verb v1alpha1.Verb) {
	w.t.Helper()
	w.act(v1alpha1.ActionSpec{Verb: verb}).await(v1alpha1.PhaseDone)
}

func (o object) label(key string) string {
	config, _ := o.w.Config(o.w.t.Context(), o.id)
	return config.Spec.Labels[key]
}

func (o object) await(phase v1alpha1.Phase, words ...string) {
	o.w.t.Helper()
	o.w.until(string(phase), func() bool { return o.label(v1alpha1.LabelPhase) == string(phase) })
	o.w.says(o.label(v1alpha1.LabelMessage), words...)
}

func (o object) remove() { o.w.must(o.w.RemoveConfig(o.w.t.Context(), o.id)) }

func (w *world) says(text string, words ...string) {
	w.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			w.t.Errorf("%q does not say %q", text, word)
		}
	}
}

func (w *world) status() v1alpha1.StackStatus {
	if config, err := w.Config(w.t.Context(), store.StatusName(stack)); err == nil {
		return *store.StatusOf(config).State
	}
	return v1alpha1.StackStatus{}
}

func (w *world) awaitPhase(phase v1alpha1.Phase, words ...string) {
	w.t.Helper()
	w.until("the stack "+string(phase), func() bool { return w.status().Phase == phase })
	w.says(w.status().Message, words...)
}

func (w *world) warns(words ...string) {
	w.t.Helper()
	w.says(strings.Join(w.status().Warnings, "\n"), words...)
}

func (w *world) has(service string) bool {
	_, found := w.Service(stack + "_" + service)
	return found
}

// runs checks the images of a service's running tasks.
func (w *world) runs(service string, n int, image string) {
	w.t.Helper()
	var images []string
	for _, task := range w.Running(stack + "_" + service) {
		reference, _, _ := strings.Cut(task.Spec.ContainerSpec.Image, "@")
		images = append(images, reference)
	}
	if !slices.Equal(images, slices.Repeat([]string{image}, n)) {
		w.t.Errorf("%s runs %q, want %d of %s", service, images, n, image)
	}
}

// wrote checks the writes to stable services since the last look, as "verb name".
func (w *world) wrote(want ...string) {
	w.t.Helper()
	var got []string
	for _, write := range w.Writes().To(engine.TypeService) {
		if name := strings.TrimPrefix(write.Name, stack+"_"); !strings.Contains(name, "-") {
			got = append(got, string(write.Action)+" "+name)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("wrote %q, want %q", got, want)
	}
}

// edit changes a service as a person or another tool would.
func (w *world) edit(service string, change func(*swarm.ServiceSpec)) {
	found, err := w.Services(w.t.Context(), engine.Filter{NamePrefixes: []string{stack + "_" + service}})
	w.must(err)
	live := found[slices.IndexFunc(found, func(s swarm.Service) bool { return s.Spec.Name == stack+"_"+service })]
	change(&live.Spec)
	w.must(w.UpdateService(w.t.Context(), live.ID, live.Version, live.Spec, ""))
	w.Writes()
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
