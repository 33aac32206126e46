package stack_test

import (
	"context"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// These tests are of what must outlast a stack's manifests, and of what must not.

// blockedWeb has web wait for ever behind a migration.
const blockedWeb = `
	services:
	  migrate: {image: "job:$1", deploy: {mode: replicated-job}}
	  web: {image: "app:1", depends_on: [migrate], deploy: {replicas: 1}}`

func TestHoldOutlastsEveryManifestAndService(t *testing.T) {
	w := newWorld(t)
	w.stop()
	first := w.store(oneService, "1")
	hold := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold})
	w.restart()
	hold.await(v1alpha1.PhaseDone)
	first.remove()
	w.pass(time.Minute)

	second := w.store(oneService, "2")
	w.pass(time.Minute)
	w.wrote()
	w.do(v1alpha1.VerbRelease)
	second.await(v1alpha1.PhaseReady)
}

func TestCountOfAServiceThatNeverRanOutlastsItsManifest(t *testing.T) {
	w := newWorld(t)
	first := w.store(blockedWeb, "slow")
	first.await(v1alpha1.PhaseProgressing)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(3)}).await(v1alpha1.PhaseDone)
	first.remove()
	w.awaitPhase(v1alpha1.PhaseOrphaned)

	w.deploy(blockedWeb, "1")
	w.runs("web", 3, "app:1")
}

func TestActionFromBeforeTheFirstRevisionIsRecorded(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindStatus)
	hold := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold})
	w.store(oneService, "1")
	w.restart()
	hold.await(v1alpha1.PhaseDone)
	if actions := store.RevisionOf(w.configs(v1alpha1.KindStack)[0]).Actions(); len(actions) != 1 {
		t.Errorf("the revision has the actions %v", actions)
	}
}

// forgetful loses the events of removals, and reads no services while it is down.
type forgetful struct {
	engine.Engine
	down bool
}

func (f *forgetful) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	return f.Engine.Events(ctx, opened, func(event engine.Event) {
		if event.Action != engine.Removed {
			handle(event)
		}
	})
}

func (f *forgetful) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	if f.down {
		return nil, engine.ErrUnknownOutcome
	}
	return f.Engine.Services(ctx, filter)
}

func TestManifestThatOnlyTheCacheHasCreatesNoStack(t *testing.T) {
	w := newWorld(t)
	lossy := &forgetful{Engine: w.engine}
	w.engine, w.faulty = lossy, true
	w.restart()
	lossy.down = true
	manifest := w.store(oneService, "1")
	w.pass(3 * time.Second)
	manifest.remove()
	lossy.down = false
	w.pass(time.Minute)
	w.wrote()
}

func TestStackThatOnlyTheCacheHasGetsNoNetwork(t *testing.T) {
	w := newWorld(t)
	lossy := &deafened{Engine: w.engine}
	w.engine, w.faulty = lossy, true
	w.restart()
	w.deploy(`services: {web: {image: "app:1", deploy: {replicas: 0}}}`)
	w.pass(time.Minute)
	lossy.deaf = true
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	w.pass(time.Second)
	lossy.deaf = false
	w.removeAll(v1alpha1.KindLeases)
	w.must(w.RemoveService(t.Context(), "shop_web"))
	w.must(w.RemoveNetwork(t.Context(), "shop_default"))
	w.pass(time.Minute)
	if _, err := w.Network(t.Context(), "shop_default"); err == nil {
		t.Error("the network was created again")
	}
}

func TestContentOfARevisionThatNeverBeganOutlastsItsAbort(t *testing.T) {
	const file = `{x-stackop: {historyLimit: 0}, configs: {site: {file: ./site}}, services: {web: {image: "app:1", configs: [site]}}}`
	w := newWorld(t)
	w.apply(file, "SITE=1")
	w.stop()
	input := w.input(file, "SITE=2")
	w.must(w.client().StoreContent(t.Context(), input.Bundle))
	revision := w.create(input.Manifest, nil)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
	w.restart()
	revision.await(v1alpha1.PhaseFailed)
	w.pass(25 * time.Hour)

	w.do(v1alpha1.VerbRetry)
	revision.await(v1alpha1.PhaseReady)
}
