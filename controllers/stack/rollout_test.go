package stack_test

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

const (
	oneService = `
	services:
	  web: {image: "app:$1", deploy: {replicas: 2}}`

	manual = "x-stackop: {rollout: {promote: Manual}}" + oneService

	threeWaves = `
	services:
	  db: {image: "app:$1", volumes: ["data:/data"]}
	  api: {image: "app:$2", depends_on: [db]}
	  web: {image: "app:$3", depends_on: [api]}
	volumes: {data: {}}`
)

func TestWavesGoInOrder(t *testing.T) {
	w := newWorld(t)
	w.store(threeWaves, "1", "1", "1").await(v1alpha1.PhaseReady)
	w.wrote("create db", "create api", "create web")
	w.store(threeWaves, "2", "1", "2").await(v1alpha1.PhaseReady, "changed db, web")
	w.wrote("update db", "update web")
}

func TestFailureInALaterWave(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	w.store(threeWaves, "2", "2", "crash").await(v1alpha1.PhaseFailed, "web: canary", "Put back: api", "db (it is stateful", "stackop retry shop")
	w.wrote("update db", "update api", "update api")
	w.runs("db", 1, "app:2")
	w.runs("api", 1, "app:1")
	w.runs("web-canary", 0, "")

	w.pass(time.Hour)
	w.wrote()
	if !w.has("web-canary") || w.has("api-canary") {
		t.Error("only the canary that failed should be kept")
	}
}

func TestStatefulServiceThatFailsIsPutBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	w.store(threeWaves, "crash", "2", "2").await(v1alpha1.PhaseFailed, "db: task failed", "Put back: db")
	w.wrote("update db", "update db")
	w.runs("db", 1, "app:1")
}

func TestMissingImageCostsARollingServiceNoTask(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	revision := w.store(threeWaves, "later", "1", "1")
	revision.await(v1alpha1.PhaseFailed, "db:", "the registry said")
	w.wrote()

	w.Push("app:later")
	w.do(v1alpha1.VerbRetry)
	revision.await(v1alpha1.PhaseReady)
	w.runs("db", 1, "app:later")
	if live, _ := w.Service("shop_db"); len(live.Spec.TaskTemplate.ContainerSpec.Image) < len("app:later@sha256:") {
		t.Errorf("the retry did not pin %s", live.Spec.TaskTemplate.ContainerSpec.Image)
	}
}

func TestSwarmsOwnRollbackFailsTheRevision(t *testing.T) {
	const file = `
	x-stackop: {rollout: {strategy: Rolling}}
	services:
	  web: {image: "app:$1", deploy: {replicas: 2, update_config: {parallelism: 1, failure_action: rollback}}}`
	w := newWorld(t)
	w.deploy(file, "1")
	w.store(file, "crash").await(v1alpha1.PhaseFailed, "non-zero exit")
	w.pass(time.Minute)
	w.runs("web", 2, "app:1")

	w.store(file, "2").await(v1alpha1.PhaseReady)
	w.runs("web", 2, "app:2")
}

func TestNewServiceHasUntilTheDeadline(t *testing.T) {
	w := newWorld(t)
	start := w.Now()
	revision := w.store(oneService, "crash")
	revision.await(v1alpha1.PhaseFailed, "deadline of 5m", "non-zero exit (1)")
	if took := w.Since(start); took < 5*time.Minute || took > 6*time.Minute {
		t.Errorf("it failed after %s", took)
	}

	w.do(v1alpha1.VerbRetry)
	w.awaitPhase(v1alpha1.PhaseFailed, "deadline")
	w.store(oneService, "1").await(v1alpha1.PhaseReady)
	w.runs("web", 2, "app:1")
}

func TestUnchangedServiceNeverHoldsARevisionUp(t *testing.T) {
	const file = `
	x-stackop: {rollout: {deadline: 20s}}
	services:
	  broken: {image: "app:crash"}
	  web: {image: "app:$1"}`
	w := newWorld(t)
	w.store(file, "1").await(v1alpha1.PhaseFailed, "broken")
	w.store(file, "2").await(v1alpha1.PhaseReady)
	w.awaitPhase(v1alpha1.PhaseDegraded, "broken")
}

func TestDegradedAndRecovered(t *testing.T) {
	const file = `
	services:
	  web: {image: "app:1", deploy: {placement: {constraints: [node.hostname==n2]}}}`
	w := newWorld(t)
	w.deploy(file)
	w.SetAvailability("n2", swarm.NodeAvailabilityDrain)
	w.awaitPhase(v1alpha1.PhaseDegraded, "web", "no suitable node")
	w.SetAvailability("n2", swarm.NodeAvailabilityActive)
	w.awaitPhase(v1alpha1.PhaseReady)
	w.wrote()
}

func TestManualPromotionHasNoDeadline(t *testing.T) {
	w := newWorld(t)
	w.deploy(manual, "1")
	revision := w.store(manual, "2")
	revision.await(v1alpha1.PhaseCanary)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote}).await(v1alpha1.PhaseRejected, "--revision 2")
	revision.await(v1alpha1.PhaseAwaitingPromotion, "stackop promote shop")

	w.restart()
	w.pass(time.Second)
	w.Writes()
	w.pass(50 * time.Minute)
	if writes := w.Writes().To("config", "stackop.status.shop"); len(writes) > 0 {
		t.Errorf("the status was written %d times while nothing happened", len(writes))
	}
	w.do(v1alpha1.VerbPromote)
	revision.await(v1alpha1.PhaseReady)
}

func TestNamedPromoteCutsTheSoakShort(t *testing.T) {
	const file = "x-stackop: {rollout: {soak: 10h}}" + oneService
	w := newWorld(t)
	w.deploy(file, "1")
	revision := w.store(file, "2")
	w.until("a canary", func() bool { return w.has("web-canary") })
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Revision: 2}).await(v1alpha1.PhaseRejected, "not healthy")
	w.pass(time.Minute)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Revision: 2}).await(v1alpha1.PhaseDone)
	revision.await(v1alpha1.PhaseReady)
}

func TestAbortDuringPromotionPutsBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	revision := w.store(oneService, "2")
	revision.await(v1alpha1.PhasePromoting)
	w.do(v1alpha1.VerbAbort)
	revision.await(v1alpha1.PhaseFailed, "aborted", "Put back: web")
	w.runs("web", 2, "app:1")
}

// The first revision has promoted api when the second, which leaves api as it is, fails.
func TestSupersededChangesGoBackToo(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	superseded := w.store(threeWaves, "1", "2", "2")
	w.until("web's canary", func() bool { return w.has("web-canary") })
	w.store(threeWaves, "1", "2", "crash").await(v1alpha1.PhaseFailed, "Put back: api")
	superseded.await(v1alpha1.PhaseSuperseded)
	w.runs("api", 1, "app:1")
}

func TestFailedCanaryLeavesASupersededUpdateOfItsOwnService(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	w.store(threeWaves, "1", "2", "2")
	w.until("web's canary", func() bool { return w.has("web-canary") })
	w.Writes()
	w.store(threeWaves, "1", "crash", "2").await(v1alpha1.PhaseFailed, "api (a superseded revision")
	w.pass(time.Minute)
	w.wrote()
}

func TestHoldPausesTheRolloutAndDriftCorrection(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold, Service: "nope"}).await(v1alpha1.PhaseRejected, "it has web")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold, Service: "web"}).await(v1alpha1.PhaseDone)
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Env = []string{"FIX=1"} })
	revision := w.store(oneService, "2")
	w.pass(10 * time.Minute)
	w.says(w.status().Message, "held by a person")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}).await(v1alpha1.PhaseRejected, "release")
	w.wrote()

	w.do(v1alpha1.VerbRelease)
	revision.await(v1alpha1.PhaseReady)
	w.wrote("update web")
}

func TestRecreate(t *testing.T) {
	const file = `
	services:
	  web: {image: "app:$1", deploy: {mode: $2}, x-stackop: {recreate: $3}}
	  front: {image: "app:$4", depends_on: [web]}`
	w := newWorld(t)
	w.deploy(file, "1", "replicated", "false", "1")
	w.store(file, "1", "global", "false", "2").await(v1alpha1.PhaseFailed, "recreate")
	w.wrote()

	w.store(file, "2", "global", "true", "crash").await(v1alpha1.PhaseFailed, "Put back: web")
	w.wrote("remove web", "create web", "remove web", "create web")
	w.runs("web", 1, "app:1")

	w.store(file, "2", "global", "true", "1").await(v1alpha1.PhaseReady)
	w.runs("web", 3, "app:2")
}

func TestCanaryNameThatAServiceHas(t *testing.T) {
	const file = `
	services:
	  web: {image: "app:$1"}
	  web-canary: {image: "app:1"}`
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.store(oneService, "crash").await(v1alpha1.PhaseFailed)
	w.store(file, "2").await(v1alpha1.PhaseReady)
	w.runs("web", 2, "app:2")
	w.runs("web-canary", 1, "app:1")
}

func TestMissingPrerequisitesChangeNothing(t *testing.T) {
	for name, c := range map[string]struct{ extra, top, words string }{
		"network": {"networks: [edge]", "networks: {edge: {external: true}}", "docker network create"},
		"secret":  {"secrets: [key]", "secrets: {key: {external: true}}", "docker secret create key"},
	} {
		t.Run(name, func(t *testing.T) {
			const file = `
			$3
			services:
			  api: {image: "app:$1"}
			  web: {image: "app:$1", depends_on: [api], $2}`
			w := newWorld(t)
			w.deploy(file, "1", "", "")
			w.store(file, "2", c.extra, c.top).await(v1alpha1.PhaseFailed, c.words)
			w.wrote()
		})
	}
}

func TestCheckRunsOnItsControllersNode(t *testing.T) {
	const file = "x-stackop: {rollout: {checks: [{http: {port: 8080}}]}}" + oneService
	w := newWorld(t)
	w.deploy(file, "1")
	w.node = "n2"
	w.restart()
	w.SetAvailability("n2", swarm.NodeAvailabilityDrain)
	revision := w.store(file, "2")
	w.pass(10 * time.Second)
	if len(w.Running("shop_web-check-1")) > 0 {
		t.Error("the check runs on a node that may not have the image")
	}

	w.node = "n3"
	w.restart()
	revision.await(v1alpha1.PhaseReady)
}

func TestSupersededVersionThatHadNoTrialIsNotKept(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.store(oneService, "2").await(v1alpha1.PhaseCanary)
	w.must(w.RemoveService(t.Context(), stack+"_web"))
	w.until("web created again", func() bool { return w.has("web") && len(w.Running("shop_web")) == 2 })
	w.store(oneService, "crash").await(v1alpha1.PhaseFailed, "Put back: web")
	w.runs("web", 2, "app:1")
}
