package stack_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// baked takes web's tag, its rollout settings, more of its fields, and more services.
const baked = `
	services:
	  web: {image: "app:$1", deploy: {replicas: 2}, x-stackop: {rollout: {bake: 5m, $2}}, $3}
	  $4`

const metricCheck = `checks: [{prometheus: {url: "http://p", query: q, max: 1}}, {http: {port: 8080}}]`

func (w *world) baking() bool {
	web := w.status().Services["web"]
	return web != nil && web.Change != nil && web.Change.Stage == v1alpha1.StageBaking && web.Bake.Trial.Soaking != 0
}

// bakes runs a revision from the start of web's bake to Ready, and returns how long that took.
func (w *world) bakes(revision object) time.Duration {
	w.t.Helper()
	w.until("the bake", w.baking)
	since := w.Now()
	revision.await(v1alpha1.PhaseReady)
	return w.Since(since)
}

func (w *world) wantAbout(got, want time.Duration) {
	w.t.Helper()
	if got < want-time.Second || got > want+35*time.Second {
		w.t.Errorf("it took %s, want about %s", got, want)
	}
}

func TestEveryStrategyBakesAndIsPutBackByAFailure(t *testing.T) {
	for _, strategy := range []string{"Canary", "Rolling", "BlueGreen"} {
		for cause, spoil := range map[string]func(*world){
			"above the max of 1": func(w *world) { w.SetMetric("q", 2) },
			"task failed":        func(w *world) { w.KillTask(w.Running("shop_web")[0].ID) },
			"aborted":            func(w *world) { w.do(v1alpha1.VerbAbort) },
		} {
			t.Run(strategy+" "+cause, func(t *testing.T) {
				settings := "bake: 5m, strategy: " + strategy + ", " + metricCheck
				w := newWorld(t)
				w.SetMetric("q", 0)
				w.deploy(proxied, "1", settings, "a")
				revision := w.store(proxied, "2", settings, "a")
				w.until("the bake", w.baking)
				w.pass(4 * time.Minute)
				if w.awaitPhase(v1alpha1.PhasePromoting, "baking for 5m"); w.has("web-canary") {
					t.Error("the canary outlasts the promotion")
				}

				spoil(w)
				revision.await(v1alpha1.PhaseFailed, cause, "Put back: web")
				if w.runs("web", 4, "app:1"); w.has("web-check-1") {
					t.Error("a check is left")
				}

				// This is argoproj/argo-rollouts#2824.
				w.SetMetric("q", 0)
				w.do(v1alpha1.VerbRetry)
				w.wantAbout(w.bakes(revision), 5*time.Minute)
				w.runs("web", 4, "app:2")
			})
		}
	}
}

func TestAFailedBakeKeepsAStatefulServiceAndAOneShot(t *testing.T) {
	const volume, migrate = "volumes: [/srv:/data], depends_on: [migrate]", `migrate: {image: "job:%s", deploy: {restart_policy: {condition: none}}}`
	w := newWorld(t)
	w.SetMetric("q", 0)
	w.deploy(baked, "1", metricCheck, volume, fmt.Sprintf(migrate, "1"))
	revision := w.store(baked, "2", metricCheck, volume, fmt.Sprintf(migrate, "2"))
	w.until("the bake", w.baking)
	w.SetMetric("q", 2)

	revision.await(v1alpha1.PhaseFailed, "its bake failed", "Kept on the new version: migrate (going back would run it), web (failed)")
	w.wrote("update migrate", "update web")

	w.SetMetric("q", 0)
	w.pass(10 * time.Minute)
	w.do(v1alpha1.VerbRetry)
	w.wantAbout(w.bakes(revision), 5*time.Minute)
	w.wrote()
}

func TestANewerRevisionDoesNotWaitForABake(t *testing.T) {
	const api = `api: {image: "app:%s", depends_on: [web]}`
	start := func(t *testing.T) *world {
		w := newWorld(t)
		w.deploy(baked, "1", "", "", fmt.Sprintf(api, "1"))
		w.store(baked, "2", "", "", fmt.Sprintf(api, "2"))
		w.until("the bake", w.baking)
		w.pass(2 * time.Minute)
		w.wrote("update web") // The next wave does wait.
		return w
	}
	t.Run("one that changes the service replaces it", func(t *testing.T) {
		w := start(t)
		w.store(baked, "3", "", "", fmt.Sprintf(api, "1"))
		w.pass(15 * time.Second)
		w.runs("web-canary", 1, "app:3")
	})
	t.Run("one that leaves it alone takes the rest of its bake over", func(t *testing.T) {
		w := start(t)
		newer := w.store(baked, "2", "", "", fmt.Sprintf(api, "3"))
		w.pass(time.Minute)
		w.runs("api", 1, "app:3")
		w.wantAbout(w.bakes(newer), 2*time.Minute)
	})
	t.Run("and fails with it", func(t *testing.T) {
		w := start(t)
		newer := w.store(baked, "2", "", "", fmt.Sprintf(api, "3"))
		w.pass(time.Minute)
		w.KillTask(w.Running("shop_web")[0].ID)
		newer.await(v1alpha1.PhaseFailed, "Put back: api, web")
	})
}

func TestABakeGoesOnThroughWhatIsNotTheVersionsFault(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(*world)
		left    time.Duration
	}{
		"a takeover": {(*world).restart, 3 * time.Minute},
		"a drained node": {func(w *world) {
			w.SetAvailability(w.Running("shop_web")[0].NodeID, swarm.NodeAvailabilityDrain)
		}, 3 * time.Minute},
		"a dead node":     {func(w *world) { w.KillNode(w.Running("shop_web")[0].NodeID) }, 3 * time.Minute},
		"a removed check": {func(w *world) { w.must(w.RemoveService(w.t.Context(), "shop_web-check-2")) }, 3 * time.Minute},
		"a killed check":  {func(w *world) { w.KillTask(w.Running("shop_web-check-1")[0].ID) }, 3 * time.Minute},
		"a lost Status":   {func(w *world) { w.removeAll(v1alpha1.KindStatus) }, 5 * time.Minute},
		"a promote by number": {func(w *world) {
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote}).await(v1alpha1.PhaseRejected, "is baking", "--revision 2")
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Revision: 2})
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.SetMetric("q", 0)
			w.deploy(baked, "1", metricCheck, "", "")
			revision := w.store(baked, "2", metricCheck, "", "")
			w.until("the bake", w.baking)
			w.pass(2 * time.Minute)

			since := w.Now()
			c.disturb(w)
			revision.await(v1alpha1.PhaseReady)
			w.wantAbout(w.Since(since), c.left)
			w.wrote("update web")
		})
	}
}

func TestPlanSaysWhatABakeCannotDo(t *testing.T) {
	query := func(q string) string { return `checks: [{prometheus: {url: "http://p", max: 1, query: '` + q + `'}}]` }
	w := newWorld(t)
	w.deploy(baked, "1", "", "", "")
	w.says(w.notesOn(baked, "2", metricCheck, "", ""), "bakes for 5m0s, which watches its tasks, check prometheus q, check http :8080/")
	w.says(w.notesOn(baked, "2", query(`up{task=~"{{stable.tasks}}"}`), "", ""), "the bake leaves it out")
	w.says(w.notesOn(baked, "2", query(`up{job="web-canary"}`), "", ""), "the bake has none")
	w.says(w.preview(baked+"\nnetworks: {host: {external: true}}", "2", metricCheck, "networks: [host]", "").Refusal, "nothing could reach it")
}

func TestBakeOutlastsAScalingAndALostStatusWithNoRevisionInForce(t *testing.T) {
	w := newWorld(t)
	w.store(baked, "1", "", "", "")
	w.awaitRunning("web", 2)
	revision := w.store(baked, "2", "", "", "")
	w.until("the bake", w.baking)
	w.scale("web", 3)
	w.awaitRunning("web", 3)
	w.removeAll(v1alpha1.KindStatus)
	since := w.Now()
	revision.await(v1alpha1.PhaseReady)
	w.wantAbout(w.Since(since), 5*time.Minute)
}
