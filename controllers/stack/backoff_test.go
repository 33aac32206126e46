package stack_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// stubborn is an engine that fails every call of one method, and counts them. Its events
// come late, as a real one's do, so that a write's event can outlast the pass after it.
type stubborn struct {
	engine.Engine
	w      *world
	method string
	kind   error
	tries  int
}

func (w *world) failEvery(method string, kind error) *stubborn {
	e := &stubborn{Engine: w.engine, w: w, method: method, kind: kind}
	w.engine, w.faulty = e, true
	w.restart()
	return e
}

func (s *stubborn) or(method string, call func() error) error {
	if method != s.method {
		return call()
	}
	s.tries++
	return engine.NewError(s.kind, "the engine says no")
}

func (s *stubborn) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	return s.Engine.Events(ctx, opened, func(event engine.Event) {
		s.w.scheduler.Go(func() {
			s.w.scheduler.Sleep(100 * time.Millisecond)
			handle(event)
		})
	})
}

func (s *stubborn) CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (id string, err error) {
	err = s.or("CreateService", func() error { id, err = s.Engine.CreateService(ctx, spec, auth); return err })
	return id, err
}

func (s *stubborn) CreateNetwork(ctx context.Context, name string, o network.CreateOptions) (id string, err error) {
	err = s.or("CreateNetwork", func() error { id, err = s.Engine.CreateNetwork(ctx, name, o); return err })
	return id, err
}

func (s *stubborn) UpdateService(ctx context.Context, id string, v swarm.Version, spec swarm.ServiceSpec, auth string) error {
	return s.or("UpdateService", func() error { return s.Engine.UpdateService(ctx, id, v, spec, auth) })
}

func (s *stubborn) RemoveService(ctx context.Context, id string) error {
	return s.or("RemoveService", func() error { return s.Engine.RemoveService(ctx, id) })
}

func (s *stubborn) RemoveConfig(ctx context.Context, id string) error {
	if config, _ := s.Config(ctx, id); strings.HasPrefix(config.Spec.Name, v1alpha1.ControllerNamePrefix) {
		return s.Engine.RemoveConfig(ctx, id)
	}
	return s.or("RemoveConfig", func() error { return s.Engine.RemoveConfig(ctx, id) })
}

func TestWriteThatKeepsFailingBacksOff(t *testing.T) {
	const idle = `
	x-stackop: {historyLimit: 0}
	services: {web: {image: "app:$1", deploy: {replicas: 0}}}`
	nothing, deploy := func(*world) {}, func(w *world) { w.deploy(idle, "1") }
	update := func(w *world) { w.store(idle, "2") }
	remove := func(w *world) { w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}) }
	unlabel := func(w *world) {
		w.edit("web", func(s *swarm.ServiceSpec) { delete(s.Labels, v1alpha1.LabelSpecHash) })
	}
	for _, c := range []struct {
		name, method  string
		before, cause func(*world)
	}{
		{"a create", "CreateService", nothing, update},
		{"a network", "CreateNetwork", nothing, update},
		{"an update", "UpdateService", deploy, update},
		{"the hash labels", "UpdateService", deploy, unlabel},
		{"a removal", "RemoveService", deploy, remove},
		{"garbage", "RemoveConfig", deploy, update},
	} {
		for _, kind := range []error{engine.ErrUnknownOutcome, engine.ErrNotFound, engine.ErrRefused} {
			t.Run(c.name+", "+kind.Error(), func(t *testing.T) {
				w := newWorld(t)
				c.before(w)
				e := w.failEvery(c.method, kind)
				c.cause(w)
				w.writesAtMost(14, time.Minute)
				if e.tries == 0 || e.tries > 25 {
					t.Errorf("%d tries in a minute", e.tries)
				}
				// A rollout stores its clock twice a minute, until its deadline.
				w.pass(10 * time.Minute)
				w.writesAtMost(0, 5*time.Minute)
			})
		}
	}
}

func TestWriteThatKeepsConflictingBacksOffAndShows(t *testing.T) {
	w := newWorld(t)
	e := w.failEvery("CreateService", engine.ErrConflict)
	revision := w.store(oneService, "1")
	w.pass(5 * time.Minute)
	e.tries = 0
	w.pass(time.Minute)
	if e.tries > 12 {
		t.Errorf("%d tries in a minute", e.tries)
	}
	revision.awaitBlocked("another writer")
	e.method = ""
	revision.await(v1alpha1.PhaseReady)
	revision.awaitUnblocked()
}

func TestGarbageThatIsRefusedDoesNotSlowARollout(t *testing.T) {
	const file = `
	x-stackop: {historyLimit: 0}
	services: {web: {image: "app:$1"}}`
	w := newWorld(t)
	w.deploy(file, "1")
	e := w.failEvery("", engine.ErrRefused)
	rollOut := func(tag string) (time.Duration, int) {
		w.Writes()
		began := w.Now()
		w.store(file, tag).await(v1alpha1.PhaseReady)
		took := w.Since(began)
		w.pass(time.Minute)
		return took, len(w.ownWrites())
	}
	usual, usualWrites := rollOut("2")
	e.method = "RemoveConfig"
	rollOut("1")
	if took, writes := rollOut("3"); took > usual+2*time.Second || writes > usualWrites+4 || e.tries == 0 {
		t.Errorf("it took %s and %d writes after %d refusals; without garbage, %s and %d", took, writes, e.tries, usual, usualWrites)
	}
}

func TestRefusalDoesNotOutliveANewRevision(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	e := w.failEvery("UpdateService", engine.ErrRefused)
	w.edit("web", func(s *swarm.ServiceSpec) { delete(s.Labels, v1alpha1.LabelSpecHash) })
	w.pass(time.Minute)
	w.warns("the engine says no")
	e.method = ""
	w.deploy(oneService, "2")
	w.runs("web", 2, "app:2")
}
