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
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Every write is a round of Raft, so their number is what a deploy costs the swarm.
func TestWritesOfOursDoNotGrowWithTheServices(t *testing.T) {
	for _, services := range []int{3, 500} {
		t.Run(fmt.Sprint(services), func(t *testing.T) {
			w := newWorld(t)
			var file strings.Builder
			file.WriteString("services:\n  first: {image: 'app:$1', deploy: {replicas: 0}}\n")
			for i := range services - 1 {
				fmt.Fprintf(&file, "  s%d: {image: 'app:1', deploy: {replicas: 0}}\n", i)
			}
			for _, c := range []struct {
				tag                 string
				toServices, configs int
			}{{"1", services, 6}, {"1", 0, 5}, {"2", 1, 6}} {
				w.store(file.String(), c.tag).await(v1alpha1.PhaseReady)
				writes := slices.DeleteFunc(w.Writes(), func(e engine.Event) bool { return strings.HasPrefix(e.Name, v1alpha1.ControllerNamePrefix) })
				if len(writes.To(engine.TypeService)) != c.toServices || len(writes.To(engine.TypeConfig)) > c.configs {
					t.Errorf("%d writes to services, and these to configs: %q", len(writes.To(engine.TypeService)), writes.To(engine.TypeConfig).Strings())
				}
			}
		})
	}
}

// deafened loses every event while deaf is set.
type deafened struct {
	engine.Engine
	deaf bool
}

func (d *deafened) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	return d.Engine.Events(ctx, opened, func(event engine.Event) {
		if !d.deaf {
			handle(event)
		}
	})
}

func TestCountOutlastsAnOlderManifestWhoseEventIsLost(t *testing.T) {
	const counted = `services: {web: {image: "app:$2", deploy: {replicas: $1}}}`
	for name, count := range map[string]int{"a new count": 3, "the count in force": 1} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			lossy := &deafened{Engine: w.engine}
			w.engine = lossy
			w.restart()
			w.deploy(counted, "1", "1")
			lossy.deaf = true
			w.store(counted, "2", "1")
			w.pass(time.Second)
			lossy.deaf = false
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: &count}).await(v1alpha1.PhaseDone)

			w.stop()
			newer := w.store(counted, "2", "2")
			w.restart()
			newer.await(v1alpha1.PhaseReady)
			w.pass(time.Minute)
			w.runs("web", count, "app:2")
		})
	}
}

func TestScaleIsNotRejectedForAManifestThatWasNeverLabelled(t *testing.T) {
	w := newWorld(t)
	w.stop()
	first := w.store(oneService, "1")
	scale := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(3)})
	// So a controller leaves the labels if it dies half way through them, and the Status is then lost.
	second, err := w.Config(t.Context(), w.store(oneService, "2").id)
	w.must(err)
	numbered := v1alpha1.RevisionStatus{Number: 2, Phase: v1alpha1.PhaseProgressing, Record: store.RevisionKey(second.Version.Index)}
	w.must(w.LabelConfig(t.Context(), second, store.RevisionOf(second).Labels(stack, numbered)))

	w.restart()
	first.await(v1alpha1.PhaseSuperseded)
	scale.await(v1alpha1.PhaseDone)
}

// Another replica may have seen the action before the manifest, and it must not be both rejected and carried out.
func TestActionForAStackWithNoConfigIsRejectedEvenIfAManifestFollows(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindLeases)
	scale := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(5)})
	w.store(oneService, "1")
	w.restart()
	scale.await(v1alpha1.PhaseRejected)
}

// slowScaling lets the first update of a service land half a minute after it has timed out.
type slowScaling struct {
	engine.Engine
	w    *world
	sent bool
}

func (s *slowScaling) UpdateService(ctx context.Context, id string, v swarm.Version, spec swarm.ServiceSpec, auth string) error {
	if !s.sent {
		s.sent = true
		s.w.scheduler.AfterFunc(30*time.Second, func() { _ = s.w.UpdateService(context.WithoutCancel(ctx), id, v, spec, auth) })
		s.w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(1)})
		s.w.scheduler.Sleep(time.Second)
		return engine.ErrUnknownOutcome
	}
	return s.Engine.UpdateService(ctx, id, v, spec, auth)
}

func TestCountOutlastsTheLateWriteOfAnEarlierOne(t *testing.T) {
	w := newWorld(t)
	w.deploy(`services: {web: {image: "app:1"}}`)
	w.engine, w.faulty = &slowScaling{Engine: w.engine, w: w}, true
	w.restart()
	w.scale("web", 3)
	w.pass(2 * time.Minute)
	w.runs("web", 1, "app:1")
}

func TestScaleOfARevisionThatNeverBeganIsTakenAfterTheStatusIsLost(t *testing.T) {
	w := newWorld(t)
	w.stop()
	revision := w.store(oneService, "1")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
	w.restart()
	revision.await(v1alpha1.PhaseFailed)
	w.stop()
	w.removeAll(v1alpha1.KindStatus)
	scale := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(3)})
	w.restart()
	scale.await(v1alpha1.PhaseDone)
}

func TestScaleThatComesWithTheAdoptionIsWrittenAndKept(t *testing.T) {
	w := newWorld(t)
	w.stop()
	w.deployByHand(strings.ReplaceAll(adoptable, "$1", "1"))
	revision := w.store(strings.Replace(adoptable, `"app:1",`,
		`"app:2", deploy: {replicas: 2}, x-stackop: {rollout: {promote: Manual}},`, 1), "1")
	w.scale("web", 4)
	w.restart()
	revision.await(v1alpha1.PhaseAwaitingPromotion)
	w.runs("web", 4, "app:1")
	w.do(v1alpha1.VerbAbort)
	w.pass(time.Minute)
	w.runs("web", 4, "app:1")
}

func TestScaleOutlastsAnUnreadRevisionThatTheServiceRunsAlready(t *testing.T) {
	const file = `services: {web: {image: "app:1", deploy: {replicas: $1}}}`
	w := newWorld(t)
	w.deploy(file, "1")
	second := w.deploy(file, "2")
	w.stop()
	record := store.RecordName(stack, w.status().Stable)
	second.remove()
	w.must(w.RemoveConfig(t.Context(), record))
	w.removeAll(v1alpha1.KindStatus)
	w.scale("web", 3)
	again := w.store(file, "2")
	w.restart()
	again.await(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	w.runs("web", 3, "app:1")
}

// scaleToTwoAndLose leaves web with a person's count, and with only its live spec for a baseline.
func (w *world) scaleToTwoAndLose(revision object) {
	w.t.Helper()
	w.scale("web", 2)
	w.awaitRunning("web", 2)
	revision.remove()
	w.removeAll(v1alpha1.KindRecord)
	w.pass(time.Minute)
}

func TestScaleOfAServiceWhoseRecordIsLost(t *testing.T) {
	const file = `services: {web: {image: "app:1", deploy: {replicas: $1}}}`
	for manifest, want := range map[string]int{"1": 3, "2": 2} {
		t.Run("then a manifest with "+manifest, func(t *testing.T) {
			w := newWorld(t)
			w.scaleToTwoAndLose(w.deploy(file, "1"))
			w.scale("web", 3)
			w.awaitRunning("web", 3)
			w.deploy(file, manifest)
			w.pass(time.Minute)
			w.runs("web", want, "app:1")
		})
	}
}

func TestCountOfAnAdoptedServiceOutlastsAFailedRevisionWithTheSameCount(t *testing.T) {
	const file = `services: {web: {image: "app:$1", deploy: {replicas: $2}},
  late: {image: "app:$3", depends_on: [web], x-stackop: {rollout: {promote: Manual}}}}`
	w := newWorld(t)
	w.deploy(file, "1", "4", "1")
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	revision := w.store(file, "2", "1", "2")
	w.scale("web", 1)
	w.restart()
	revision.await(v1alpha1.PhaseAwaitingPromotion)
	w.runs("web", 1, "app:2")

	w.do(v1alpha1.VerbAbort)
	revision.await(v1alpha1.PhaseFailed)
	w.pass(time.Minute)
	w.runs("web", 1, "app:1")
}

func TestCountInAnAdoptedBaselineIsNoChangeOfTheManifest(t *testing.T) {
	const file = `services: {web: {image: "app:1", deploy: {replicas: 1}}}`
	w := newWorld(t)
	w.deploy(file)
	w.scale("web", 3).await(v1alpha1.PhaseDone)
	w.awaitRunning("web", 3)
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindAction)
	w.edit("web", func(s *swarm.ServiceSpec) { s.Labels[v1alpha1.LabelSpecHash] = "that of an earlier baseline" })
	w.Writes()

	revision := w.store(file)
	w.scale("web", 3)
	w.restart()
	revision.await(v1alpha1.PhaseReady)
	w.runs("web", 3, "app:1")
	w.wrote()
}

func TestNewCountBesideANewBaselineIsOnlyAScaling(t *testing.T) {
	const file = `services: {web: {image: "app:1", depends_on: [api], deploy: {replicas: 1, labels: {team: shop}}},
  api: {image: "app:$1"}}`
	w := newWorld(t)
	w.scaleToTwoAndLose(w.deploy(file, "1"))
	w.stop()
	w.edit("web", func(s *swarm.ServiceSpec) { s.Labels[v1alpha1.LabelSpecHash] = "that of an earlier baseline" })
	w.Writes()

	revision := w.store(file, "2")
	w.scale("web", 3)
	w.restart()
	revision.await(v1alpha1.PhaseReady)
	w.runs("web", 3, "app:1")
	w.wrote("update web", "update api")
}

// stopWithCountUnwritten stops the controller once it has taken a count for web, and got no answer to the write.
func (w *world) stopWithCountUnwritten(replicas int) {
	w.t.Helper()
	sound := w.engine
	w.engine, w.faulty = unwritable{sound}, true
	w.restart()
	w.scale("web", replicas)
	w.until("the count taken", func() bool { return w.status().Services["web"].Scale != nil })
	w.stop()
	w.engine = sound
}

func TestOvertakenCountThatLandsLateIsUndoneAfterTwoMoreScalings(t *testing.T) {
	w := newWorld(t)
	w.deploy(`services: {web: {image: "app:1"}}`)
	w.stopWithCountUnwritten(2)
	w.scale("web", 1)
	last := w.scale("web", 1)
	w.restart()
	last.await(v1alpha1.PhaseDone)

	w.edit("web", func(s *swarm.ServiceSpec) { *s = spec.Scaled(*s, 2) })
	w.pass(time.Minute)
	w.runs("web", 1, "app:1")
}

func TestScaleThatIsOlderThanItsServiceIsRejectedWhenItIsReadLate(t *testing.T) {
	w := newWorld(t)
	lossy := &deafened{Engine: w.engine}
	w.engine = lossy
	w.restart()
	w.deploy(`services: {api: {image: "app:1"}}`)
	lossy.deaf = true
	scale := w.scale("web", 3)
	w.pass(time.Second)
	lossy.deaf = false
	w.deploy(`services: {api: {image: "app:1"}, web: {image: "app:1", deploy: {replicas: 1}}}`)
	w.restart()
	scale.await(v1alpha1.PhaseRejected, "newer than this action")
	w.runs("web", 1, "app:1")
}

func TestScaleThatIsReadLateIsRejectedIfItsRevisionNeverBegan(t *testing.T) {
	const file = `services: {web: {image: "app:1", deploy: {replicas: $1}}}`
	w := newWorld(t)
	lossy := &deafened{Engine: w.engine}
	w.engine = lossy
	w.restart()
	w.pass(time.Second)
	w.store(file, "1")
	lossy.deaf = true
	scale := w.scale("web", 4)
	lossy.deaf = false
	w.deploy(file, "2")
	w.restart()
	scale.await(v1alpha1.PhaseRejected, "newer than this action")
	w.runs("web", 2, "app:1")
}
