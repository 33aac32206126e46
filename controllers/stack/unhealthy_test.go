package stack_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// A task that exits 0 before it is healthy reads as running for a moment. Each
// interval puts that moment at another point between two passes.
func TestTaskThatWasNeverHealthyNeverPasses(t *testing.T) {
	const file = `
	x-stackop: {rollout: {retries: 0, deadline: 30s, $1}}
	services:
	  web:
	    image: app:$2
	    healthcheck: {test: [CMD, ok], interval: $3, retries: 1}
	    deploy: {update_config: {monitor: 10ms}}`
	for rollout, writes := range map[string][]string{"soak: 0s": nil, "strategy: Rolling": {"update web", "update web"}} {
		for i := range 13 {
			interval := fmt.Sprintf("%dms", 2000+20*i)
			t.Run(rollout+" "+interval, func(t *testing.T) {
				w := newWorld(t)
				w.Push("app:sick", "MODE=unhealthy")
				w.deploy(file, rollout, "1", interval)
				w.store(file, rollout, "sick", interval).await(v1alpha1.PhaseFailed)
				w.wrote(writes...)
			})
		}
	}
}

func TestServiceThatKeepsRelapsingStaysDegraded(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "late")
	w.pass(time.Minute)
	for range 120 {
		if w.pass(time.Second); w.status().Phase != v1alpha1.PhaseDegraded {
			t.Fatalf("it is %s", w.status().Phase)
		}
	}
}

func TestFailedCanaryKeepsNoCrashLoopOfASupersededRevision(t *testing.T) {
	const file = `{x-stackop: {rollout: {soak: 1s, retries: 0, promote: $2}}, services: {web: {image: "app:$1"}}}`
	w := newWorld(t)
	w.deploy(file, "1", "Auto")
	w.store(file, "late", "Auto").await(v1alpha1.PhasePromoting)
	w.pass(time.Second)
	last := w.store(file, "2", "Manual")
	last.await(v1alpha1.PhaseAwaitingPromotion)
	w.pass(time.Minute)
	w.awaitRunning("web", 0)
	w.awaitRunning("web", 1)
	w.KillTask(w.Running("shop_web-canary")[0].ID)
	last.await(v1alpha1.PhaseFailed)
	w.runs("web", 1, "app:1")
}

func TestDatabaseThatASupersededRevisionUpdatedIsKeptOnlyIfItStaysUp(t *testing.T) {
	const file = `
	services:
	  migrate: {image: "job:$1", deploy: {mode: replicated-job}}
	  db: {image: "app:$2", depends_on: [migrate], volumes: ["data:/data"]}
	volumes: {data: {}}`
	for image, want := range map[string]string{"soon": "app:1", "2": "app:2"} {
		t.Run(image, func(t *testing.T) {
			w := newWorld(t)
			w.Push("app:soon", "MODE=crash-later", "AFTER=3s")
			w.deploy(file, "1", "1")
			w.store(file, "1", image)
			w.awaitRunning("db", 0)
			w.awaitRunning("db", 1)
			last := w.store(file, "slow", "3")
			last.await(v1alpha1.PhaseProgressing)
			w.do(v1alpha1.VerbAbort)
			last.await(v1alpha1.PhaseFailed)
			w.runs("db", 1, want)
		})
	}
}

func TestFailedCanaryKeepsNoSupersededVersionWhoseOnlyTaskHasCrashed(t *testing.T) {
	const file = `{x-stackop: {rollout: {soak: 1s, retries: 0, promote: $2}}, services: {web: {image: "app:$1"}}}`
	w := newWorld(t)
	w.deploy(file, "1", "Auto")
	w.store(file, "late", "Auto").await(v1alpha1.PhasePromoting)
	w.pass(time.Second)
	last := w.store(file, "2", "Manual")
	last.await(v1alpha1.PhaseAwaitingPromotion)
	w.awaitRunning("web", 0)
	w.awaitRunning("web", 1)
	w.KillTask(w.Running("shop_web-canary")[0].ID)
	last.await(v1alpha1.PhaseFailed)
	w.runs("web", 1, "app:1")
}
