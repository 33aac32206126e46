package stack_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestReleaseOfAMisspeltServiceKeepsEverythingHeld(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.do(v1alpha1.VerbHold)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease, Service: "wbe"}).await(v1alpha1.PhaseRejected, "it has web")
	if held := w.status().Held; !slices.Equal(held, []string{v1alpha1.HoldAll}) {
		t.Errorf("the hold is now of %q", held)
	}
}

func TestReleaseOfOneServiceBeforeTheRolloutBeginsKeepsTheOthersHeld(t *testing.T) {
	w := newWorld(t)
	w.stop()
	w.store(`services: {api: {image: "app:1"}, web: {image: "app:1"}}`)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold})
	release := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease, Service: "api"})
	w.restart()

	release.await(v1alpha1.PhaseDone)
	w.pass(time.Minute)
	w.wrote("create api")
}

func TestRemovedServiceOfAnOrphanedStackStaysHeldWhenAnotherIsReleased(t *testing.T) {
	const file = `services: {web: {image: "app:1"}, db: {image: "app:1"}}`
	w := newWorld(t)
	first := w.store(file)
	w.awaitRunning("db", 1)
	w.do(v1alpha1.VerbHold)
	w.must(w.RemoveService(t.Context(), "shop_db"))
	first.remove()
	w.pass(time.Minute)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease, Service: "web"}).await(v1alpha1.PhaseDone)
	w.store(file)
	w.pass(time.Minute)
	if w.has("db") {
		t.Error("db was created while it was held")
	}
}

func TestAbsentServiceStaysHeldWhenAnotherIsReleasedUnderATargetThatNeverBegan(t *testing.T) {
	const file = `services: {web: {image: "app:$1"}, db: {image: "app:1", depends_on: [web]}}`
	w := newWorld(t)
	w.store(file, "1")
	w.until("web created", func() bool { return w.has("web") })
	w.stop()
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold})
	aborted := w.store(file, "2")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
	w.restart()
	aborted.await(v1alpha1.PhaseFailed)

	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease, Service: "web"}).await(v1alpha1.PhaseDone)
	w.store(file, "1")
	w.pass(time.Minute)
	if w.has("db") {
		t.Error("db was created while it was held")
	}
}
