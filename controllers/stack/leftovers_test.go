package stack_test

import (
	"context"
	"testing"
	"time"

	"github.com/docker/docker/api/types/network"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

func TestCanaryGoesThoughNoConfigLeadsToItsStack(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.store(oneService, "2")
	w.until("web's canary", func() bool { return len(w.Running("shop_web-canary")) > 0 })
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindLeases)
	w.restart()

	w.until("no canary", func() bool { return !w.has("web-canary") })
}

func TestDeleteTakesWhatAManifestJustBeforeItNames(t *testing.T) {
	const file = `
	services:
	  web: {image: "app:$1", configs: [site]}
	configs: {site: {content: hello}}`
	w := newWorld(t)
	// With no service and no network to wait for, the pass that takes the delete also ends it.
	var deletion object
	w.faulty, w.engine = true, withoutNetworks{w.engine, func() {
		if deletion.id == "" {
			w.store(file, "2")
			deletion = w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
		}
	}}
	w.restart()
	w.store(file, "1")
	w.until("the delete", func() bool { return deletion.id != "" })
	deletion.await(v1alpha1.PhaseDone)

	if left := w.configs(v1alpha1.KindContent); len(left) > 0 {
		t.Errorf("%s outlived its stack", left[0].Spec.Name)
	}
}

// withoutNetworks answers no create of a network, and calls meanwhile.
type withoutNetworks struct {
	engine.Engine
	meanwhile func()
}

func (e withoutNetworks) CreateNetwork(context.Context, string, network.CreateOptions) (string, error) {
	e.meanwhile()
	return "", engine.NewError(engine.ErrUnknownOutcome, "no answer")
}

func TestRolloutCreatesAServiceThatWentWithItsBaseline(t *testing.T) {
	w := newWorld(t)
	w.deployByHand(adoptable)
	revision := w.store(`
	x-stackop: {adopt: true}
	services:
	  web: {image: "app:1", configs: [site]}
	  job: {image: "job:slow", deploy: {restart_policy: {condition: none}}}
	configs: {site: {content: hello}}`)
	w.until("the job", func() bool { return w.has("job") })
	w.stop()
	w.must(w.RemoveService(t.Context(), "shop_web"))
	w.must(w.RemoveConfig(t.Context(), store.RecordName(stack, w.status().Services["web"].From)))
	w.restart()

	revision.await(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	w.runs("web", 1, "app:1")
}

func TestPuttingBackToWhatRunsWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "3")
	w.deploy(oneService, "1")
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	w.restart()
	var revision object
	for _, tag := range []string{"2", "1"} {
		revision = w.store(oneService, tag)
		revision.await(v1alpha1.PhasePromoting)
		w.pass(4 * time.Second)
	}
	w.Writes()
	w.do(v1alpha1.VerbAbort)
	revision.await(v1alpha1.PhaseFailed)

	if writes := w.Writes().To("service", "shop_web"); len(writes) > 0 {
		t.Errorf("wrote %q", writes.Strings())
	}
}
