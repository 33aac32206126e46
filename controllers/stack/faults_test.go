package stack_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// The simulation found each of these. They are told here in the fewest steps.

const migrated = `
	services:
	  migrate: {image: "$1", deploy: {restart_policy: {condition: none}}}
	  web: {image: "app:$2"}`

func TestDeleteDuringAPromotion(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.store(oneService, "2").await(v1alpha1.PhasePromoting)
	w.do(v1alpha1.VerbDelete)
	if w.has("web") {
		t.Error("web outlived its stack")
	}
}

func TestSecondUpdateWaitsForADatabaseToExit(t *testing.T) {
	const database = `
	services:
	  db: {image: "app:$1", volumes: ["data:/data"], environment: {DRAIN: 8s}}
	volumes: {data: {}}`
	w := newWorld(t)
	w.deploy(database, "1")
	w.store(database, "2")
	w.pass(2 * time.Second)
	newest := w.store(database, "3")
	w.until("the newest revision Ready", func() bool {
		copies := slices.DeleteFunc(w.TasksOf(stack+"_db"), func(task swarm.Task) bool { return task.Status.State != swarm.TaskStateRunning })
		if len(copies) > 1 {
			t.Fatal("two databases are running")
		}
		return newest.label(v1alpha1.LabelPhase) == string(v1alpha1.PhaseReady)
	})
}

func TestNoDeadlineRunsWhileTheControllerIsAway(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	revision := w.store(oneService, "2")
	w.until("a canary", func() bool { return w.has("web-canary") })
	w.SetAvailability("n1", swarm.NodeAvailabilityPause)
	w.SetAvailability("n2", swarm.NodeAvailabilityPause)
	w.SetAvailability("n3", swarm.NodeAvailabilityPause)

	w.freeze(time.Hour)
	w.pass(time.Second)
	w.SetAvailability("n1", swarm.NodeAvailabilityActive)
	revision.await(v1alpha1.PhaseReady)
}

func TestCreateThatLandsDuringADelete(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	late, _ := w.Service(stack + "_web")
	action := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.until("web forgotten", func() bool { return w.status().Services["web"] == nil })

	_, err := w.CreateService(t.Context(), late.Spec, "")
	w.must(err)
	action.await(v1alpha1.PhaseDone)
	if w.has("web") {
		t.Error("web outlived its stack")
	}
}

func TestRebuiltStatusKnowsAFailedRunBehindARollback(t *testing.T) {
	w := newWorld(t)
	w.deploy(migrated, "job:1", "1")
	w.store(migrated, "app:crash", "2").await(v1alpha1.PhaseFailed)
	w.do(v1alpha1.VerbRollback)
	w.awaitPhase(v1alpha1.PhaseReady)

	w.removeAll(v1alpha1.KindStatus)
	w.pass(time.Minute)
	w.store(migrated, "app:crash", "3").await(v1alpha1.PhaseFailed, "its last run failed")
}

func TestRemovedServiceGoesBackWhenItsRevisionFails(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.must(w.RemoveService(t.Context(), stack+"_web"))
	w.store(oneService, "crash").await(v1alpha1.PhaseFailed, "Put back: web")
	w.runs("web", 2, "app:1")
}

func TestRebuiltStatusMissesARemovedService(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.must(w.RemoveService(t.Context(), stack+"_web"))
	w.removeAll(v1alpha1.KindStatus)
	w.pass(time.Minute)
	w.runs("web", 2, "app:1")
}

func TestLostRecordCostsNoOneElseTheirLabel(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.edit("web", func(s *swarm.ServiceSpec) { s.Labels["theirs"] = "yes" })
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord)
	w.pass(time.Minute)

	w.deploy(oneService, "2")
	if web, _ := w.Service(stack + "_web"); web.Spec.Labels["theirs"] != "yes" {
		t.Errorf("the labels are %v", web.Spec.Labels)
	}
}

func TestDeleteWaitsForACanaryBeforeItsDependencies(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	w.store(threeWaves, "1", "1", "2")
	w.until("web's canary", func() bool { return len(w.Running("shop_web-canary")) > 0 })
	canary := w.Running("shop_web-canary")[0]
	w.stop()
	w.must(w.RemoveService(t.Context(), "shop_web"))
	w.pass(time.Minute)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.restart()

	w.until("api removed", func() bool { return !w.has("api") })
	tasks, err := w.Tasks(t.Context(), engine.Filter{})
	w.must(err)
	if slices.ContainsFunc(tasks, func(task swarm.Task) bool { return task.ID == canary.ID && task.Status.State == swarm.TaskStateRunning }) {
		t.Error("api was removed under the canary of web, which depends on it")
	}
}

func TestServiceThatAppearsBeforeItsCreateGetsACanary(t *testing.T) {
	const file = `
	services:
	  migrate: {image: "$1", deploy: {restart_policy: {condition: none}}}
	  web: {image: "app:$2", depends_on: [migrate]}`
	w := newWorld(t)
	w.deploy(file, "job:1", "1")
	late, _ := w.Service("shop_web")
	w.do(v1alpha1.VerbHold)
	w.must(w.RemoveService(t.Context(), late.ID))
	revision := w.store(file, "job:slow", "crash")
	w.pass(20 * time.Second)
	w.do(v1alpha1.VerbRelease)

	_, err := w.CreateService(t.Context(), late.Spec, "")
	w.must(err)
	w.Writes()
	revision.await(v1alpha1.PhaseFailed, "canary")
	w.runs("web", 1, "app:1")
}

func TestPuttingBackGoesOnAfterAKilledTask(t *testing.T) {
	const file = `
	x-stackop: {rollout: {strategy: Rolling}}
	services:
	  web: {image: "app:$1", deploy: {replicas: 2, update_config: {delay: 10s, monitor: 20s}}}`
	w := newWorld(t)
	w.deploy(file, "1")
	revision := w.store(file, "2")
	running := func(image string) []swarm.Task {
		return slices.DeleteFunc(w.Running("shop_web"), func(task swarm.Task) bool {
			return !strings.HasPrefix(task.Spec.ContainerSpec.Image, image)
		})
	}
	w.until("both updated", func() bool { return len(running("app:2")) == 2 })
	w.do(v1alpha1.VerbAbort)
	w.until("one put back", func() bool { return len(running("app:1")) == 1 })
	w.KillTask(running("app:1")[0].ID)
	revision.await(v1alpha1.PhaseFailed, "Put back: web")
	w.runs("web", 2, "app:1")
}

func TestDeleteFindsTheNetworkWithOnlyTheLiveSpecs(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord)
	w.pass(time.Minute)
	w.do(v1alpha1.VerbDelete)
	if _, err := w.Network(t.Context(), "shop_default"); err == nil {
		t.Error("the network outlived its stack")
	}
}

func TestPuttingBackARemovedServiceWaitsForNoPerson(t *testing.T) {
	const file = `{services: {web: {image: "app:${TAG}", configs: [site]}}, configs: {site: {file: ./site}}}`
	w := newWorld(t)
	w.apply(file, "TAG=1", "SITE=a")
	web, _ := w.Service("shop_web")
	revision := w.submit(file, "TAG=2", "SITE=b")
	revision.await(v1alpha1.PhaseCanary)
	w.stop()
	w.must(w.RemoveService(t.Context(), web.ID))
	w.must(w.RemoveConfig(t.Context(), web.Spec.TaskTemplate.ContainerSpec.Configs[0].ConfigID))
	w.restart()
	w.until("its turn", func() bool { return w.status().Services["web"].Back != "" })

	w.do(v1alpha1.VerbAbort)
	revision.await(v1alpha1.PhaseFailed, "could not be put back", "does not exist")
}

// timingOut is an engine on which some creates of a service get no answer, after the 20 s that a manager waits.
type timingOut struct {
	engine.Engine
	w       *world
	creates int
}

func (e *timingOut) CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (string, error) {
	if e.creates == 0 {
		return e.Engine.CreateService(ctx, spec, auth)
	}
	e.creates--
	e.w.scheduler.Sleep(20 * time.Second)
	return "", engine.NewError(engine.ErrUnknownOutcome, "context deadline exceeded")
}

func TestWritesThatTimeOutUseUpLittleOfADeadline(t *testing.T) {
	const file = "x-stackop: {rollout: {deadline: 30s}}" + oneService
	for creates, want := range map[int]v1alpha1.Phase{2: v1alpha1.PhaseReady, 1000: v1alpha1.PhaseFailed} {
		t.Run(string(want), func(t *testing.T) {
			w := newWorld(t)
			w.deploy(file, "1")
			w.engine, w.faulty = &timingOut{w.engine, w, creates}, true
			w.restart()
			w.store(file, "2").await(want)
		})
	}
}
