package stack_test

import (
	"cmp"
	"context"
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

// In each of these someone removes one of our configs at a bad moment.

func TestPuttingBackKeepsLabelsOfARecordThatWasLost(t *testing.T) {
	const file = `
	services:
	  web: {image: "app:$1", deploy: {labels: {route: shop}}}
	  front: {image: "app:$2", depends_on: [web]}`
	w := newWorld(t)
	w.deploy(file, "1", "1")
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord)
	w.pass(time.Minute)

	w.store(file, "2", "crash").await(v1alpha1.PhaseFailed, "Put back: web")
	if w.stableLabel("route") != "shop" {
		t.Error("web has lost its label")
	}
}

func TestDeleteKeepsItsOrderAndLeavesNothingWhenARecordIsLost(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	action := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.until("web removed", func() bool { return !w.has("web") })
	w.removeAll(v1alpha1.KindRecord)

	w.until("api removed", func() bool { return !w.has("api") })
	w.pass(time.Second)
	if !w.has("db") {
		t.Error("db was removed while api drained")
	}
	action.await(v1alpha1.PhaseDone)
	if _, err := w.Network(t.Context(), "shop_default"); err == nil {
		t.Error("the network outlived its stack")
	}
}

func TestDeleteWaitsForTheTaskOfACanaryThatTheLostStatusKnew(t *testing.T) {
	const file = `
	x-stackop: {rollout: {promote: Manual}}
	services:
	  db: {image: "app:1"}
	  web: {image: "app:$1", depends_on: [db], stop_grace_period: 2m, environment: {DRAIN: $2}}`
	w := newWorld(t)
	w.deploy(file, "1", "1s")
	w.store(file, "2", "60s").await(v1alpha1.PhaseAwaitingPromotion)
	deletion := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.awaitGone("web")
	w.pass(10 * time.Second)
	w.removeAll(v1alpha1.KindStatus)
	w.pass(10 * time.Second)
	if !w.has("db") {
		t.Error("db was removed while the canary drained")
	}
	deletion.await(v1alpha1.PhaseDone)
}

func TestRevisionThatADeleteCutShortStaysEndedIfTheDeleteIsLost(t *testing.T) {
	const file = `
	services:
	  migrate: {image: "job:$1", deploy: {restart_policy: {condition: none}}}
	  web: {image: "app:$1", stop_grace_period: 2m, environment: {DRAIN: 60s}, x-stackop: {rollout: {promote: Manual}}}`
	w := newWorld(t)
	w.deploy(file, "1")
	w.store(file, "2").await(v1alpha1.PhaseAwaitingPromotion)
	deletion := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.awaitGone("migrate")
	w.stop()
	deletion.remove()
	w.removeAll(v1alpha1.KindStatus)
	w.restart()
	w.pass(5 * time.Minute)
	if w.has("migrate") {
		t.Error("the migration was created again")
	}
}

func TestLateCreateOfTheStatusDoesNotWindTheStackBack(t *testing.T) {
	w := newWorld(t)
	w.store(migrated, "job:1", "1")
	w.until("the first Status", func() bool { return len(w.configs(v1alpha1.KindStatus)) > 0 })
	first := w.configs(v1alpha1.KindStatus)[0]
	w.awaitPhase(v1alpha1.PhaseReady)
	w.deploy(migrated, "job:2", "1")

	w.removeAll(v1alpha1.KindStatus)
	_, err := w.CreateConfig(t.Context(), first.Spec)
	w.must(err)
	w.pass(5 * time.Minute)
	w.wrote()
	w.awaitPhase(v1alpha1.PhaseReady, "revision 2")
}

func TestLateWriteOfAnOlderRevisionIsCorrectedWithoutADigest(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	older, _ := w.Service("shop_web")
	w.Load("local:1")
	w.deploy(strings.ReplaceAll(oneService, "app:", "local:"), "1")

	w.edit("web", func(s *swarm.ServiceSpec) { *s = older.Spec })
	w.pass(time.Minute)
	w.runs("web", 2, "local:1")
}

// unwritable is an engine on which no update of a service gets an answer.
type unwritable struct{ engine.Engine }

func (unwritable) UpdateService(context.Context, string, swarm.Version, swarm.ServiceSpec, string) error {
	return engine.NewError(engine.ErrUnknownOutcome, "context deadline exceeded")
}

func TestCommittedWriteEndsWhenItsRecordIsRebuiltWithoutItsDigest(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	sound := w.engine
	w.engine, w.faulty = unwritable{sound}, true
	w.restart()
	revision := w.store(threeWaves, "2", "1", "1")
	w.until("the commit", func() bool { return w.status().Services["db"].Write != nil })

	w.stop()
	w.Load("app:2")
	w.SetRegistryDown(true)
	w.removeAll(v1alpha1.KindRecord)
	w.engine = sound
	w.restart()
	revision.await(v1alpha1.PhaseReady)
	w.runs("db", 1, "app:2")
	w.wrote("update db")
}

// The next pass could not tell such a Status from a copy, and would drop the commit that fences the write.
func TestNoServiceIsWrittenUnderANewStatusWithNoManifest(t *testing.T) {
	w := newWorld(t)
	w.deploy(renamed, "db", "app:1", exclusiveThings["volume"], "1", "true")
	w.store(renamed, "pg", "app:1", exclusiveThings["volume"], "1", "true")
	w.until("db is stopped", func() bool { db, _ := w.Service("shop_db"); return spec.Stopped(db.Spec) })
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	w.pass(3 * time.Minute)

	w.engine = beforeUpdate{w.engine, func() {
		if store.NeverUpdated(w.configs(v1alpha1.KindStatus)[0]) {
			t.Error("the Status was never updated")
		}
	}}
	w.restart()
	w.awaitRunning("db", 1)
}

type beforeUpdate struct {
	engine.Engine
	check func()
}

func (b beforeUpdate) UpdateService(ctx context.Context, id string, v swarm.Version, next swarm.ServiceSpec, auth string) error {
	b.check()
	return b.Engine.UpdateService(ctx, id, v, next, auth)
}

func TestLateCreateOfTheStatusUndoesNoAction(t *testing.T) {
	w := newWorld(t)
	w.store(oneService, "1")
	w.until("the first Status", func() bool { return len(w.configs(v1alpha1.KindStatus)) > 0 })
	first := w.configs(v1alpha1.KindStatus)[0]
	w.awaitPhase(v1alpha1.PhaseReady)
	w.scale("web", 4).await(v1alpha1.PhaseDone)
	w.awaitRunning("web", 4)

	w.removeAll(v1alpha1.KindStatus)
	_, err := w.CreateConfig(t.Context(), first.Spec)
	w.must(err)
	w.pass(5 * time.Minute)
	w.runs("web", 4, "app:1")
}

func TestStopThatLandsLateFailsNoRollout(t *testing.T) {
	const file = `{services: {db: {image: "app:$1", volumes: ["data:/data"]}}, volumes: {data: {}}}`
	for _, tags := range [][]string{{"1"}, {"1", "2"}} {
		t.Run(strings.Join(tags, " to "), func(t *testing.T) {
			w := newWorld(t)
			last := tags[len(tags)-1]
			if len(tags) > 1 {
				w.deploy(file, tags[0])
			}
			revision := w.store(file, last)
			w.until("the write", func() bool {
				db := w.status().Services["db"]
				return db != nil && db.Watch != nil && db.Write == nil
			})
			w.edit("db", func(s *swarm.ServiceSpec) { *s = spec.Stop(*s) })
			revision.await(v1alpha1.PhaseReady)
			w.runs("db", 1, "app:"+last)
		})
	}
}

func TestLostStatusMakesNoOlderFailureTheTargetAgain(t *testing.T) {
	w := newWorld(t)
	for _, job := range []string{"job:1", "job:2"} {
		revision := w.store(migrated, job, "1")
		w.until("the run", func() bool {
			run := cmp.Or(w.status().Services["migrate"], &v1alpha1.ServiceStatus{}).Run
			return run != nil && run.State == v1alpha1.ResultPassed && revision.label(v1alpha1.LabelPhase) != ""
		})
		w.do(v1alpha1.VerbAbort)
		revision.await(v1alpha1.PhaseFailed)
		if job == "job:2" {
			revision.remove()
		}
	}
	w.pass(time.Minute)
	w.removeAll(v1alpha1.KindStatus)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRetry}).await(v1alpha1.PhaseRejected)
}

func TestStoppedServiceRemembersItsPortThroughAnEditAndATotalLoss(t *testing.T) {
	const file = `{x-stackop: {prune: true}, services: {$1: {image: "app:1", ports: ["80:8080"]}}}`
	w := newWorld(t)
	w.deploy(file, "old")
	revision := w.store(file, "new")
	w.awaitRunning("old", 0)
	w.until("the taker", func() bool { return w.has("new") })
	w.stop()
	w.edit("old", func(s *swarm.ServiceSpec) { s.Labels["edited"] = "yes" })
	revision.remove()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	w.restart()
	w.pass(time.Minute)
	w.runs("old", 0, "")

	w.must(w.RemoveService(t.Context(), "shop_new"))
	w.awaitRunning("old", 1)
	if old, _ := w.Service("shop_old"); len(old.Spec.EndpointSpec.Ports) != 1 || old.Spec.Labels["stackop.freed-ports"] != "" {
		t.Errorf("it has the ports %v, and the labels %v", old.Spec.EndpointSpec.Ports, old.Spec.Labels)
	}
}

func TestTaskThatIsOlderThanARevisionDoesNotFailItAfterATotalLoss(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	revision := w.store(oneService, "1")
	w.KillTask(w.Running("shop_web")[0].ID)
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Env = []string{"A=1"} })
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Env = nil })
	w.restart()
	revision.await(v1alpha1.PhaseReady)
}

// unlabelling is an engine on which some configs never get their labels.
type unlabelling struct {
	engine.Engine
	ids []string
}

func (u *unlabelling) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	if slices.Contains(u.ids, config.ID) {
		return engine.ErrUnknownOutcome
	}
	return u.Engine.LabelConfig(ctx, config, labels)
}

func TestLostStatusIsNotRebuiltWithoutAManifestThatARecordNames(t *testing.T) {
	w := newWorld(t)
	connection := &unlabelling{Engine: w.engine}
	w.engine, w.faulty = connection, true
	w.restart()
	w.deploy(migrated, "job:1", "1")
	older := w.store(migrated, "job:1", "2")
	older.await(v1alpha1.PhaseCanary)
	compose := strings.NewReplacer("$1", "job:2", "$2", "2", "\t", "    ").Replace(migrated)
	newest := w.create([]byte("apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nmetadata: {name: shop}\nspec:\n  compose:"+compose), nil)
	connection.ids = []string{older.id, newest.id}
	w.until("the second run", func() bool {
		status := w.status()
		return status.Revision == 3 && status.Services["migrate"].From == store.Target(&status).Record
	})
	w.pass(time.Second)
	w.Writes()

	// As a replica that has taken over, and has yet to hear of the newest manifest.
	w.removeAll(v1alpha1.KindStatus)
	w.cache.ConfigRemoved(newest.id)
	connection.ids = nil
	w.pass(time.Minute)
	w.wrote("update web")
}

// afterUpdate calls then once an update of a service has landed, and before the replica knows of that.
type afterUpdate struct {
	engine.Engine
	then func(swarm.ServiceSpec)
}

func (a afterUpdate) UpdateService(ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string) error {
	defer a.then(s)
	return a.Engine.UpdateService(ctx, id, v, s, auth)
}

func TestPuttingBackStandsIfItsRecordIsLostAsItLands(t *testing.T) {
	w := newWorld(t)
	first := w.store(baked, "1", "", "", "")
	w.awaitRunning("web", 2)
	record := store.RecordName(stack, w.status().Services["web"].From)
	second := w.store(baked, "2", "", "", "")
	w.until("the bake", w.baking)
	first.remove()
	w.engine = afterUpdate{w.engine, func(s swarm.ServiceSpec) {
		if strings.HasPrefix(s.TaskTemplate.ContainerSpec.Image, "app:1") {
			w.must(w.RemoveConfig(t.Context(), record))
			w.scheduler.Sleep(time.Second)
		}
	}}
	w.restart()
	w.do(v1alpha1.VerbAbort)
	second.await(v1alpha1.PhaseFailed)
	w.pass(5 * time.Minute)
	w.runs("web", 2, "app:1")
}

func TestLateCreateIsStoppedIfAnotherServiceHasItsPort(t *testing.T) {
	const file = `{x-stackop: {prune: true}, services: {$1: {image: "app:1", ports: [{published: 80, target: 80, mode: host}]}}}`
	w := newWorld(t)
	w.deploy(file, "old")
	late, _ := w.Service("shop_old")
	w.deploy(file, "new")
	w.until("the old one pruned", func() bool { return !w.has("old") })
	w.store(strings.Replace(file, `"app:1",`, `"app:2", x-stackop: {rollout: {promote: Manual}},`, 1), "new").
		await(v1alpha1.PhaseAwaitingPromotion)

	_, err := w.CreateService(t.Context(), late.Spec, "")
	w.must(err)
	w.until("the old one stopped", func() bool {
		old, _ := w.Service("shop_old")
		return spec.Stopped(old.Spec)
	})
}

func TestVersionThatALateWriteReplacesIsNotTakenAsProved(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	older, _ := w.Service("shop_web")
	revision := w.store(oneService, "2")
	w.until("the write", func() bool {
		web := w.status().Services["web"]
		return web.Watch != nil && web.Write == nil
	})

	w.edit("web", func(s *swarm.ServiceSpec) { *s = older.Spec })
	revision.await(v1alpha1.PhaseReady)
	w.runs("web", 2, "app:2")
}

func TestRetryAndRollbackGoPastNoManifestWhoseEventWasLost(t *testing.T) {
	for _, verb := range []v1alpha1.Verb{v1alpha1.VerbRetry, v1alpha1.VerbRollback} {
		t.Run(string(verb), func(t *testing.T) {
			w := newWorld(t)
			lossy := &deafened{Engine: w.engine}
			w.engine = lossy
			w.restart()
			w.deploy(oneService, "1")
			w.store(oneService, "crash").await(v1alpha1.PhaseFailed)
			lossy.deaf = true
			unseen := w.store(oneService, "2")
			w.pass(time.Second)
			lossy.deaf = false

			action := w.act(v1alpha1.ActionSpec{Verb: verb})
			w.until("the answer", func() bool { return action.label(v1alpha1.LabelPhase) != "" })
			if number := unseen.label(v1alpha1.LabelRevision); number != "3" {
				t.Errorf("the older manifest is revision %q, want 3", number)
			}
		})
	}
}

func TestTaskFromBeforeARetryDoesNotFailItWhenTheStatusIsLost(t *testing.T) {
	const file = `{services: {db: {image: "app:$1", volumes: ["data:/data"]}}, volumes: {data: {}}}`
	w := newWorld(t)
	w.deploy(file, "1")
	revision := w.store(file, "2")
	newTaskRuns := func() bool {
		running := w.Running("shop_db")
		return len(running) == 1 && strings.HasPrefix(running[0].Spec.ContainerSpec.Image, "app:2")
	}
	w.until("the new task", newTaskRuns)
	w.KillTask(w.Running("shop_db")[0].ID)
	revision.await(v1alpha1.PhaseFailed)
	w.do(v1alpha1.VerbRetry)
	w.until("the second try's task", newTaskRuns)

	w.removeAll(v1alpha1.KindStatus)
	revision.await(v1alpha1.PhaseReady)
}

func TestAbortDoesNotWaitBehindAWriteWhoseConfigHasGone(t *testing.T) {
	const file = `{services: {web: {image: "app:1", configs: [site]}}, configs: {site: {file: ./site}}}`
	w := newWorld(t)
	w.apply(file, "SITE=a")
	sound := w.engine
	w.engine, w.faulty = unwritable{sound}, true
	w.restart()
	revision := w.submit(file, "SITE=b")
	w.until("the commit", func() bool { return w.status().Services["web"].Write != nil })
	w.stop()
	canary, _ := w.Service("shop_web-canary")
	w.must(w.RemoveService(t.Context(), canary.ID))
	w.must(w.RemoveConfig(t.Context(), canary.Spec.TaskTemplate.ContainerSpec.Configs[0].ConfigID))

	w.engine = sound
	w.restart()
	w.do(v1alpha1.VerbAbort)
	revision.await(v1alpha1.PhaseFailed, "aborted")
}

// overtaking is an engine on which another service's create lands just ahead of the first that is sent.
type overtaking struct {
	engine.Engine
	late *swarm.ServiceSpec
}

func (e *overtaking) CreateService(ctx context.Context, s swarm.ServiceSpec, auth string) (string, error) {
	if late := e.late; late != nil {
		e.late = nil
		if _, err := e.Engine.CreateService(ctx, *late, ""); err != nil {
			return "", err
		}
	}
	return e.Engine.CreateService(ctx, s, auth)
}

func TestCreateThatALateOneCostsItsPortIsMadeAgain(t *testing.T) {
	const file = `{x-stackop: {prune: true}, services: {$1: {image: "app:1", ports: [$2]}}}`
	w := newWorld(t)
	w.deploy(file, "old", `"80:80"`)
	late, _ := w.Service("shop_old")
	w.deploy(file, "between", "")
	w.until("the old one pruned", func() bool { return !w.has("old") })
	w.engine = &overtaking{w.engine, &late.Spec}
	w.restart()

	w.store(file, "new", `"80:80"`).await(v1alpha1.PhaseReady)
	w.runs("new", 1, "app:1")
}

func TestGiversWayBackIsWrittenAfterItsRecordIsLost(t *testing.T) {
	w := newWorld(t)
	w.neverTogether()
	thing := exclusiveThings["bind path"]
	w.deploy(renamed, "db", "app:1", thing, "1", "false")
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	sound := w.engine
	w.engine, w.faulty = unstartable{sound}, true
	w.restart()
	revision := w.store(renamed, "postgres", "app:crash", thing, "1", "true")
	w.until("db's start committed", func() bool {
		db := w.status().Services["db"]
		return db != nil && db.Write != nil && !db.Write.Stop
	})
	w.stop()
	w.must(w.RemoveConfig(t.Context(), store.RecordName(stack, w.status().Services["db"].From)))
	w.engine = sound
	w.restart()
	revision.await(v1alpha1.PhaseFailed, "Put back: db")
	w.runs("db", 1, "app:1")
}

// unstartable gives no answer to any update of a service but a stop.
type unstartable struct{ engine.Engine }

func (e unstartable) UpdateService(ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string) error {
	if spec.Stopped(s) {
		return e.Engine.UpdateService(ctx, id, v, s, auth)
	}
	return unwritable{}.UpdateService(ctx, id, v, s, auth)
}
