package stack_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// cutOff is an engine that takes no heartbeat during the first image lookup, which lasts long enough to lose the leases.
type cutOff struct {
	engine.Engine
	w         *world
	meanwhile func()
	cut, over bool
}

func (c *cutOff) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	if !c.over {
		c.cut = true
		c.w.scheduler.Sleep(2 * lease.DeadAfter)
		c.meanwhile()
		c.cut, c.over = false, true
		c.w.scheduler.Sleep(lease.BeatInterval)
	}
	return c.Engine.ResolveImage(ctx, reference, auth)
}

func (c *cutOff) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	if c.cut {
		return engine.NewError(engine.ErrUnknownOutcome, "context deadline exceeded")
	}
	return c.Engine.LabelConfig(ctx, config, labels)
}

func TestPassThatOutlastsItsTermWritesNothing(t *testing.T) {
	w := newWorld(t)
	var revision object
	w.engine, w.faulty = &cutOff{Engine: w.engine, w: w, meanwhile: func() { revision.remove() }}, true
	w.restart()
	revision = w.store(oneService, "1")
	w.Writes()

	w.pass(2 * time.Minute)
	for _, write := range w.Writes() {
		if write.Action == engine.Created {
			t.Errorf("%s was created for a manifest that had been removed", write.Name)
		}
	}
}

// slowCreate takes its time over the first create of a network, or of a Record.
type slowCreate struct {
	engine.Engine
	network func() error
	record  func()
}

func (s *slowCreate) CreateNetwork(ctx context.Context, name string, options network.CreateOptions) (string, error) {
	if delay := s.network; delay != nil {
		s.network = nil
		return "", delay()
	}
	return s.Engine.CreateNetwork(ctx, name, options)
}

func (s *slowCreate) CreateConfig(ctx context.Context, config swarm.ConfigSpec) (string, error) {
	if delay := s.record; delay != nil && config.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindRecord) {
		s.record = nil
		delay()
	}
	return s.Engine.CreateConfig(ctx, config)
}

func TestPassCreatesNothingMoreOnceACreateHasTimedOut(t *testing.T) {
	w := newWorld(t)
	var revision object
	w.engine, w.faulty = &slowCreate{Engine: w.engine, network: func() error {
		revision.remove()
		w.removeAll(v1alpha1.KindRecord)
		w.scheduler.Sleep(time.Second)
		return engine.NewError(engine.ErrUnknownOutcome, "context deadline exceeded")
	}}, true
	w.restart()
	revision = w.store(adoptable, "1")
	w.pass(2 * time.Minute)
	for _, write := range w.Writes() {
		if strings.HasPrefix(write.Name, "shop_site") {
			t.Errorf("%s was created for a manifest that had been removed", write.Name)
		}
	}
}

func TestPassThatLapsesAtOneRecordStoresNoOther(t *testing.T) {
	w := newWorld(t)
	w.deployByHand(strings.ReplaceAll(adoptable, "$1", "1"))
	var revision object
	connection := &cutOff{Engine: w.engine, over: true}
	w.engine, w.faulty = &slowCreate{Engine: connection, record: func() {
		connection.cut = true
		revision.remove()
		w.scheduler.Sleep(2 * lease.DeadAfter)
		connection.cut = false
	}}, true
	w.restart()
	revision = w.store(strings.Replace(adoptable, "app:1", "app:2", 1), "1")
	w.pass(2 * time.Minute)
	for _, write := range w.Writes() {
		if strings.HasPrefix(write.Name, v1alpha1.RecordNamePrefix+"shop.live") {
			t.Errorf("%s was created for a manifest that had been removed", write.Name)
		}
	}
}

// pausedRemoval takes its time over the first removal of a config.
type pausedRemoval struct {
	engine.Engine
	delay func()
}

func (s *pausedRemoval) RemoveConfig(ctx context.Context, id string) error {
	err := s.Engine.RemoveConfig(ctx, id)
	if delay := s.delay; delay != nil {
		s.delay = nil
		delay()
	}
	return err
}

func TestPassThatLapsesAtOneRemovalMakesNoOther(t *testing.T) {
	w := newWorld(t)
	w.deploy(adoptable, "1")
	connection := &cutOff{Engine: w.engine, over: true}
	slow := &pausedRemoval{Engine: connection}
	w.engine, w.faulty = slow, true
	w.restart()
	w.pass(time.Minute)
	slow.delay = func() {
		connection.cut = true
		w.scheduler.Sleep(2 * lease.DeadAfter)
	}
	action := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.pass(2 * time.Minute)
	if _, err := w.Network(t.Context(), "shop_default"); err != nil {
		t.Errorf("the network was removed in a term that had ended: %v", err)
	}

	connection.cut = false
	action.await(v1alpha1.PhaseDone)
}

// lostLeases gives no answer to the first update of the Leases, and keeps it for later.
type lostLeases struct {
	engine.Engine
	w         *world
	meanwhile func()
	land      func() error
}

func (l *lostLeases) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	if l.land != nil || len(lease.Parse(labels).Held()) == 0 {
		return l.Engine.LabelConfig(ctx, config, labels)
	}
	l.land = func() error { return l.w.LabelConfig(context.WithoutCancel(ctx), config, labels) }
	l.meanwhile()
	return engine.ErrUnknownOutcome
}

func TestUnansweredWriteOfTheLeasesIsFenced(t *testing.T) {
	w := newWorld(t)
	var release object
	lost := &lostLeases{Engine: w.engine, w: w, meanwhile: func() {
		release = w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease})
	}}
	w.engine, w.faulty = lost, true
	w.restart()
	w.deploy(oneService, "1")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold}).await(v1alpha1.PhaseDone)
	release.await(v1alpha1.PhaseDone)
	if err := lost.land(); !errors.Is(err, engine.ErrConflict) {
		t.Errorf("the hold's write has landed after the release, with the error %v", err)
	}
}
