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
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// ownWrites are the writes since the last look, without the heartbeats.
func (w *world) ownWrites() []string {
	return slices.DeleteFunc(w.Writes().Strings(), func(write string) bool {
		return strings.Contains(write, v1alpha1.ControllerNamePrefix)
	})
}

// writesAtMost lets time pass, and counts the writes.
func (w *world) writesAtMost(most int, d time.Duration) {
	w.t.Helper()
	w.Writes()
	w.pass(d)
	if writes := w.ownWrites(); len(writes) > most {
		w.t.Errorf("%d writes in %s, want at most %d; the first are %q", len(writes), d, most, writes[:min(len(writes), 8)])
	}
}

func (w *world) createNamed(name string, labels map[string]string) object {
	id, err := w.CreateConfig(w.t.Context(), store.Labelled(name, labels))
	w.must(err)
	return object{w, id}
}

func (o object) awaitBlocked(words ...string) {
	o.w.t.Helper()
	o.w.until("it blocked", func() bool { return o.label(v1alpha1.LabelBlocked) != "" })
	o.w.says(o.label(v1alpha1.LabelBlocked), words...)
}

func (o object) awaitUnblocked() {
	o.w.t.Helper()
	o.w.until("it unblocked", func() bool {
		return o.label(v1alpha1.LabelBlocked) == "" && !strings.Contains(o.label(v1alpha1.LabelMessage), "blocked")
	})
}

func TestConfigWithOneOfOurNamesShowsOnTheManifest(t *testing.T) {
	for name, labels := range map[string]map[string]string{
		"stackop.status.shop": nil,
		"stackop.leases.shop": {v1alpha1.LabelKind: string(v1alpha1.KindLeases), v1alpha1.LabelStack: "other"},
		"STACKOP.STATUS.SHOP": nil,
		"stackop.leases.Shop": nil,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			theirs := w.createNamed(name, labels)
			older, revision := w.store(oneService, "1"), w.store(oneService, "2")
			action := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease})
			for _, request := range []object{older, revision, action} {
				request.awaitBlocked("docker config rm " + name)
				w.says(request.label(v1alpha1.LabelMessage), "blocked", name)
			}
			w.writesAtMost(0, 30*time.Minute)
			if w.has("web") {
				t.Error("a service was created with no Status")
			}

			theirs.remove()
			revision.await(v1alpha1.PhaseReady)
			older.await(v1alpha1.PhaseSuperseded)
			action.await(v1alpha1.PhaseRejected, "no service is held")
			for _, request := range []object{older, revision, action} {
				request.awaitUnblocked()
			}
			w.runs("web", 2, "app:2")
		})
	}
}

func TestConfigWithTheNameOfARecordFailsItsRevision(t *testing.T) {
	for _, spell := range []func(string) string{strings.ToLower, strings.ToUpper} {
		t.Run(spell("Case"), func(t *testing.T) {
			w := newWorld(t)
			w.stop()
			revision := w.store(oneService, "1")
			stored, _ := w.Config(t.Context(), revision.id)
			name := spell(store.RecordName(stack, store.RevisionKey(stored.Version.Index)))
			theirs := w.createNamed(name, nil)
			w.restart()
			revision.await(v1alpha1.PhaseFailed, "docker config rm "+name)
			w.pass(time.Second)
			w.writesAtMost(0, time.Hour)

			theirs.remove()
			w.do(v1alpha1.VerbRetry)
			revision.await(v1alpha1.PhaseReady)
		})
	}
}

func TestObjectInANewerFormatShowsOnTheManifest(t *testing.T) {
	for _, kind := range []v1alpha1.Kind{v1alpha1.KindStatus, v1alpha1.KindRecord, v1alpha1.KindStack} {
		t.Run(string(kind), func(t *testing.T) {
			w := newWorld(t)
			w.deploy(oneService, "1")
			newer := w.configs(kind)[0]
			newer.Spec.Labels[v1alpha1.LabelFormat] = "99"
			w.must(w.LabelConfig(t.Context(), newer, newer.Spec.Labels))
			newer, _ = w.Config(t.Context(), newer.ID)

			revision := w.store(oneService, "2")
			revision.awaitBlocked(newer.Spec.Name, "newer")
			w.pass(time.Second)
			w.writesAtMost(0, time.Hour)
			if now, _ := w.Config(t.Context(), newer.ID); now.Version != newer.Version {
				t.Errorf("it was written to, and has the labels %v", now.Spec.Labels)
			}

			w.must(w.RemoveConfig(t.Context(), newer.ID))
			revision.await(v1alpha1.PhaseReady)
			revision.awaitUnblocked()
		})
	}
}

func TestCopiedActionStaysACopyWhileItsStackIsBlocked(t *testing.T) {
	w := newWorld(t)
	revision := w.deploy(oneService, "1")
	e := &broken{w.engine, func() error { return engine.NewError(engine.ErrUnknownOutcome, "trouble") }}
	w.engine, w.faulty = e, true
	w.restart()
	copied := w.create(manifest.EncodeAction(v1alpha1.ActionSpec{Stack: stack, Verb: v1alpha1.VerbDelete}),
		store.Action{Index: 900000}.Labels(stack, v1alpha1.PhaseDone, "deleted"))
	revision.awaitBlocked()
	w.pass(time.Minute)

	e.fault = nil
	copied.await(v1alpha1.PhaseRejected, "a copy")
	w.runs("web", 2, "app:1")
}

// broken is an engine on which reading a stack's tasks goes wrong, for as long as fault is set.
type broken struct {
	engine.Engine
	fault func() error
}

func (b *broken) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	if b.fault != nil {
		return nil, b.fault()
	}
	return b.Engine.Tasks(ctx, filter)
}

func TestPassThatAlwaysFailsShowsOnTheManifest(t *testing.T) {
	for name, fault := range map[string]func(w *world) error{
		"an error that differs each time": func(w *world) error {
			return engine.NewError(engine.ErrUnknownOutcome, fmt.Sprint("trouble at ", w.Now()))
		},
		"a panic": func(*world) error { panic("trouble") },
		"a timeout": func(w *world) error {
			w.scheduler.Sleep(3 * time.Minute)
			return engine.NewError(engine.ErrUnknownOutcome, "trouble")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			inForce := w.deploy(oneService, "1")
			e := &broken{w.engine, func() error { return fault(w) }}
			w.engine, w.faulty = e, true
			w.restart()
			inForce.awaitBlocked("trouble")
			inForce.await(v1alpha1.PhaseReady, "changed web")

			revision := w.store(oneService, "2")
			revision.awaitBlocked("every pass fails", "trouble")
			revision.await(v1alpha1.PhaseProgressing, "blocked", "trouble")
			inForce.awaitUnblocked()
			w.writesAtMost(1, 15*time.Minute)

			// Another replica, which has not seen the fault, clears it away.
			e.fault = nil
			w.pass(3 * time.Minute)
			w.restart()
			revision.await(v1alpha1.PhaseReady)
			revision.awaitUnblocked()
		})
	}
}

func TestFewFailedPassesLeaveNoTrace(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	e := &broken{w.engine, func() error { return engine.NewError(engine.ErrUnknownOutcome, "an election") }}
	w.engine, w.faulty = e, true
	w.restart()
	w.writesAtMost(0, 8*time.Second)
}
