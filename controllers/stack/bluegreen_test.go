package stack_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	blueGreen  = "strategy: BlueGreen"
	greenLabel = "traefik.http.routers.web-stackop-green.rule"
)

func (w *world) switched() bool { return w.canaryLabel(greenLabel) != "" }

func (w *world) awaitSoak() {
	w.t.Helper()
	w.until("the soak", func() bool { return w.trial().Soaking != 0 })
}

// untilOneColour runs until the revision has a phase, and fails if the green tasks stop while a proxy may still use them.
func (w *world) untilOneColour(revision object, phase v1alpha1.Phase) {
	w.t.Helper()
	var lastSwitched time.Time
	w.until(string(phase), func() bool {
		if w.switched() {
			lastSwitched = w.Now()
		}
		if up := len(w.Running("shop_web-canary")); up < 4 && w.Since(lastSwitched) < v1alpha1.DefaultProxyDelay {
			w.t.Fatalf("%d green tasks run %s after they last had the routes", up, w.Since(lastSwitched))
		}
		return revision.label(v1alpha1.LabelPhase) == string(phase)
	})
	w.runs("web-canary", 0, "")
}

func TestBlueGreenSwitchesAfterChecksAndApprovalAndSoaksBeforeItWrites(t *testing.T) {
	const settings = blueGreen + `, promote: Manual, checks: [{prometheus: {url: "http://p", query: q, max: 1}}, {http: {port: 8080}}, {job: {image: "job:1"}}]`
	w := newWorld(t)
	w.SetMetric("q", 0)
	w.deploy(proxied, "1", settings, "a")
	revision := w.store(proxied, "2", settings, "a")

	revision.await(v1alpha1.PhaseAwaitingPromotion, "to take all traffic")
	w.runs("web-canary", 4, "app:2")
	if w.pass(time.Minute); w.switched() || w.has("web-check-1") || len(w.trial().Checks) != 2 {
		t.Fatalf("before the approval it has switched, or asks Prometheus: %+v", w.trial())
	}

	w.do(v1alpha1.VerbPromote)
	w.until("the switch", w.switched)
	since := w.Now()
	w.until("the promotion", func() bool { return w.status().Phase == v1alpha1.PhasePromoting })
	if lasted := w.Since(since); lasted < v1alpha1.DefaultProxyDelay+v1alpha1.DefaultSoak || len(w.trial().Checks) != 3 {
		t.Errorf("it was promoted %s after the switch, with the checks %+v", lasted, w.trial().Checks)
	}
	w.until("the way back", func() bool { return !w.switched() })
	w.runs("web", 4, "app:2")
	w.untilOneColour(revision, v1alpha1.PhaseReady)
	w.wrote("update web")
}

// blueGreenStages lead to each point at which a rollout can be disturbed.
var blueGreenStages = map[string]func(*world) bool{
	"starting":  func(w *world) bool { return w.has("web-canary") },
	"decided":   func(w *world) bool { return w.trial().Switched },
	"switched":  (*world).switched,
	"soaking":   func(w *world) bool { return w.trial().Soaking != 0 },
	"committed": func(w *world) bool { return w.status().Phase == v1alpha1.PhasePromoting },
	"half updated": func(w *world) bool {
		return w.status().Phase == v1alpha1.PhasePromoting && w.status().Services["web"].Watch.Most >= 2
	},
	"handing back": func(w *world) bool { return w.canaryLabel(v1alpha1.LabelRetired) != "" },
}

// This is argoproj/argo-rollouts#3242. The revision also changes the route, which a putting back has to wait for.
func TestAbortAtAnyPointOfBlueGreenLeavesOneColour(t *testing.T) {
	for name, reached := range blueGreenStages {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(proxied, "1", blueGreen, "old")
			stable := w.taskIDs("web")
			revision := w.store(proxied, "2", blueGreen, "new")
			w.until(name, func() bool { return reached(w) })
			written := w.status().Phase == v1alpha1.PhasePromoting

			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
			if w.switched() {
				w.until("the way back", func() bool { return !w.switched() })
				w.runs("web", 4, "app:1")
			}
			w.untilOneColour(revision, v1alpha1.PhaseFailed)
			if w.runs("web", 4, "app:1"); w.stableLabel(ruleLabel) != "Host('old')" || (!written && w.taskIDs("web") != stable) {
				t.Errorf("the route is %s, and the tasks went from %s to %s", w.stableLabel(ruleLabel), stable, w.taskIDs("web"))
			}
		})
	}
}

func TestTakeoverAtAnyPointOfBlueGreenSwitchesOnce(t *testing.T) {
	for name, reached := range blueGreenStages {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(proxied, "1", blueGreen, "a")
			revision := w.store(proxied, "2", blueGreen, "a")
			w.until(name, func() bool { return reached(w) })
			w.restart()
			w.untilOneColour(revision, v1alpha1.PhaseReady)

			var writes []string
			for _, write := range w.Writes().To(engine.TypeService) {
				writes = append(writes, string(write.Action)+" "+write.Name)
			}
			want := []string{"create shop_web-canary", "update shop_web-canary", "update shop_web", "update shop_web-canary", "remove shop_web-canary"}
			if !slices.Equal(writes, want) {
				t.Errorf("wrote %q", writes)
			}
		})
	}
}

func TestGreenThatFailsAfterTheSwitchGetsNoSecondTry(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", blueGreen, "a")
	revision := w.store(proxied, "2", blueGreen+", retries: 3", "a")
	w.awaitSoak()
	first := w.canaryLabel(v1alpha1.LabelTrial)
	w.KillTask(w.Running("shop_web-canary")[0].ID)

	revision.await(v1alpha1.PhaseFailed, "canary task failed")
	if w.wrote(); w.switched() || w.canaryLabel(v1alpha1.LabelTrial) != first {
		t.Error("it still has the routes, or was replaced")
	}
}

func TestBlueGreenIsRefusedWhereItCannotWork(t *testing.T) {
	for name, c := range map[string]struct{ file, words string }{
		"no proxy labels": {`services: {web: {image: "app:$1", x-stackop: {rollout: {$2}}}}`, "BlueGreen needs Traefik"},
		"stateful":        {proxied + "\n    volumes: [/srv:/data]", "writable volume"},
		"no room":         {proxied + "\n      resources: {reservations: {cpus: '2'}}", "room for a second set of 4 tasks"},
		"a tie": {proxied + `
	  api: {image: "app:1", deploy: {labels: {traefik.http.routers.api.rule: Path('/api'), traefik.http.routers.api.priority: "10"}}}`,
			"priority 10, which the router api of shop_api has"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(c.file, "1", blueGreen, "a")
			w.says(w.preview(c.file, "2", blueGreen, "a").Refusal, c.words)
			w.store(c.file, "2", blueGreen, "a").await(v1alpha1.PhaseFailed, c.words)
			if writes := w.Writes().To(engine.TypeService); len(writes) > 0 {
				t.Errorf("wrote %v", writes)
			}
		})
	}
}

func TestGreenKeepsTheRoutesIfTheStatusIsLostOnTheWayToTheVersionInForce(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", blueGreen, "a")
	w.store(proxied, "2", blueGreen, "a").await(v1alpha1.PhasePromoting)
	back := w.store(proxied, "1", blueGreen, "a")
	back.await(v1alpha1.PhasePromoting)
	w.pass(time.Second)
	w.removeAll(v1alpha1.KindStatus)

	w.until("the routes handed back", func() bool { return !w.switched() })
	w.runs("web", 4, "app:1")
	back.await(v1alpha1.PhaseReady)
}

func TestGreenWhoseTasksEndIsKeptIfTheStatusIsLost(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", blueGreen, "a")
	w.store(proxied, "2", blueGreen, "a").await(v1alpha1.PhasePromoting)
	w.pass(time.Second)
	w.removeAll(v1alpha1.KindStatus)
	w.pass(time.Second)
	for _, task := range w.Running("shop_web-canary") {
		w.KillTask(task.ID)
	}
	w.pass(2 * time.Second)
	if !w.has("web-canary") {
		t.Error("green was removed in the middle of the promotion")
	}
}
