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

const (
	// proxied takes the image's tag, the rollout settings and the router's host.
	proxied = `
	services:
	  web:
	    image: app:$1
	    x-stackop: {rollout: {$2}}
	    deploy:
	      replicas: 4
	      labels:
	        traefik.http.routers.web.rule: Host('$3')
	        traefik.http.services.web.loadbalancer.server.port: "8080"
	        traefik.http.services.web.loadbalancer.server.weight: "100"`

	ruleLabel   = "traefik.http.routers.web.rule"
	weightLabel = "traefik.http.services.web.loadbalancer.server.weight"
	shared      = "traffic: Shared"
)

// canaryLabel is empty if web has no canary.
func (w *world) canaryLabel(key string) string {
	canary, _ := w.Service(stack + "_web-canary")
	return canary.Spec.Labels[key]
}

func (w *world) canaryInProxy() bool { return w.canaryLabel(ruleLabel) != "" }

func (w *world) stableLabel(key string) string {
	stable, _ := w.Service(stack + "_web")
	return stable.Spec.Labels[key]
}

// timeOutOfProxy runs until done, and returns how long the canary had been out of the proxy by then.
func (w *world) timeOutOfProxy(what string, done func() bool) time.Duration {
	w.t.Helper()
	lastIn := w.Now()
	w.until(what, func() bool {
		if w.canaryInProxy() {
			lastIn = w.Now()
		}
		return done()
	})
	return w.Since(lastIn)
}

func TestIsolatedCanaryStaysOutOfTheProxy(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", "", "a")
	revision := w.store(proxied, "2", "", "a")
	w.until("the revision Ready", func() bool {
		if w.has("web-canary") && (w.canaryInProxy() || w.canaryLabel("traefik.enable") != "false") {
			t.Fatal("the canary is in the proxy")
		}
		return revision.label(v1alpha1.LabelPhase) == string(v1alpha1.PhaseReady)
	})
}

func TestSharedCanaryJoinsTheProxyOnlyOnceItsChecksPass(t *testing.T) {
	const settings = shared + ", checks: [{http: {port: 8080}}]"
	w := newWorld(t)
	w.deploy(proxied, "1", settings, "a")
	revision := w.store(proxied, "2", settings, "a")
	w.until("the canary in the proxy", w.canaryInProxy)
	if len(w.Running("shop_web-check-1")) == 0 {
		t.Error("it joined before its check had passed")
	}
	revision.await(v1alpha1.PhaseReady)
}

func TestSharedCanaryThatFailsItsCheckNeverJoins(t *testing.T) {
	const settings = shared + ", checks: [{http: {port: 8080}}]"
	w := newWorld(t)
	w.Push("app:errors", "MODE=errors")
	w.deploy(proxied, "1", settings, "a")
	revision := w.store(proxied, "errors", settings, "a")
	w.until("the revision Failed", func() bool {
		if w.canaryInProxy() {
			t.Fatal("the canary is in the proxy")
		}
		return revision.label(v1alpha1.LabelPhase) == string(v1alpha1.PhaseFailed)
	})
	w.wrote()
}

func TestPromotedCanaryLeavesTheProxyBeforeItIsRemoved(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", shared, "a")
	revision := w.store(proxied, "2", shared, "a")
	w.until("the canary in the proxy", w.canaryInProxy)
	out := w.timeOutOfProxy("the canary gone", func() bool { return !w.has("web-canary") })
	if out < v1alpha1.DefaultProxyDelay {
		t.Errorf("it was removed %s after it left the proxy", out)
	}
	revision.await(v1alpha1.PhaseReady)
	w.wrote("update web")
}

func TestStoppedCanaryThatStillDrainsIsNotRemovedWithinTheProxysDelay(t *testing.T) {
	const settings = shared + ", proxyDelay: 5s"
	w := newWorld(t)
	w.Push("app:slow", "DRAIN=9s")
	w.deploy(proxied, "1", settings, "a")
	w.store(proxied, "slow", settings, "a")
	w.until("the canary in the proxy", w.canaryInProxy)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
	w.until("the canary stopped", func() bool { return !w.canaryInProxy() })
	w.store(proxied, "3", settings, "a")
	out := w.timeOutOfProxy("the canary gone", func() bool { return !w.has("web-canary") })
	if out < 5*time.Second {
		t.Errorf("it was removed %s after it left the proxy", out)
	}
}

func TestCanaryLeavesTheProxyBeforeAPromotionThatChangesARoute(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", shared, "old")
	revision := w.store(proxied, "2", shared, "new")
	w.until("the canary in the proxy", w.canaryInProxy)
	if rule := w.canaryLabel(ruleLabel); rule != "Host('old')" {
		t.Errorf("the canary's rule is %s, and the proxy would drop the route", rule)
	}
	out := w.timeOutOfProxy("the promotion", func() bool { return w.stableLabel(ruleLabel) == "Host('new')" })
	if out < v1alpha1.DefaultProxyDelay {
		t.Errorf("the route changed %s after the canary left the proxy", out)
	}
	revision.await(v1alpha1.PhaseReady)
}

func TestRevisionIsFailedOnlyOnceTheProxyHasDroppedItsCanary(t *testing.T) {
	for name, end := range map[string]func(*world){
		"aborted": func(w *world) { w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort}) },
		"killed":  func(w *world) { w.KillTask(w.Running("shop_web-canary")[0].ID) },
	} {
		t.Run(name, func(t *testing.T) {
			const settings = shared + ", retries: 0"
			w := newWorld(t)
			w.deploy(proxied, "1", settings, "a")
			revision := w.store(proxied, "2", settings, "a")
			w.until("the canary in the proxy", w.canaryInProxy)
			end(w)
			out := w.timeOutOfProxy("the revision Failed", func() bool {
				return revision.label(v1alpha1.LabelPhase) == string(v1alpha1.PhaseFailed)
			})
			if out < v1alpha1.DefaultProxyDelay {
				t.Errorf("it was Failed %s after the canary left the proxy", out)
			}
			w.runs("web-canary", 0, "")
			w.wrote()
		})
	}
}

func TestSupersededCanaryLeavesTheProxyBeforeItIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", shared, "a")
	w.store(proxied, "2", shared, "a")
	w.until("the canary in the proxy", w.canaryInProxy)
	first := w.canaryLabel(v1alpha1.LabelTrial)
	newer := w.store(proxied, "3", shared, "a")
	out := w.timeOutOfProxy("the canary replaced", func() bool { return w.canaryLabel(v1alpha1.LabelTrial) != first })
	if out < v1alpha1.DefaultProxyDelay {
		t.Errorf("it was removed %s after it left the proxy", out)
	}
	newer.await(v1alpha1.PhaseReady)
	w.runs("web", 4, "app:3")
}

func TestStepsRaiseTheWeightInOrder(t *testing.T) {
	const steps = "steps: [{weight: 10, soak: 20s}, {weight: 50, soak: 20s, pause: true}, {weight: 80, soak: 20s}]"
	w := newWorld(t)
	w.deploy(proxied, "1", steps, "a")
	revision := w.store(proxied, "2", steps, "a")
	var weights []string
	watchUntil := func(phase v1alpha1.Phase) {
		w.until(string(phase), func() bool {
			if weight := w.canaryLabel(weightLabel); weight != "" {
				weights = slices.Compact(append(weights, weight))
			}
			return revision.label(v1alpha1.LabelPhase) == string(phase)
		})
	}
	watchUntil(v1alpha1.PhaseAwaitingPromotion)
	w.says(revision.label(v1alpha1.LabelMessage), "with its weight set to 50%")

	w.restart()
	w.pass(10 * time.Minute)
	w.wrote()
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote})
	watchUntil(v1alpha1.PhaseReady)

	// Beside four tasks of weight 100, these give one canary 10%, 50% and 80%.
	if want := []string{"44", "400", "1600"}; !slices.Equal(weights, want) {
		t.Errorf("the canary's weights were %q, want %q", weights, want)
	}
}

func TestStepsWithoutTraefikAreRefusedBeforeAnyWrite(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.store("x-stackop: {rollout: {steps: [{weight: 10}]}}"+oneService, "2").await(v1alpha1.PhaseFailed, "need Traefik")
	if w.wrote(); w.has("web-canary") {
		t.Error("a canary was started")
	}
}

// slowToLeave is an engine on which a write that takes a canary out of the proxy is held up.
type slowToLeave struct {
	engine.Engine
	w *world
}

func (s slowToLeave) UpdateService(ctx context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string) error {
	if spec.Name == "shop_web-canary" && spec.Labels[ruleLabel] == "" {
		s.w.scheduler.Sleep(v1alpha1.DefaultProxyDelay)
	}
	return s.Engine.UpdateService(ctx, id, version, spec, auth)
}

func TestProxyDelayRunsFromWhenTheCanaryHasReallyLeft(t *testing.T) {
	abort := func(w *world) { w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort}) }
	failed := func(w *world) bool { return w.status().Phase == v1alpha1.PhaseFailed }
	for name, c := range map[string]struct {
		disturb func(*world)
		done    func(*world) bool
	}{
		"the write is slow": {func(w *world) {
			w.engine = slowToLeave{w.engine, w}
			w.restart()
			abort(w)
		}, failed},
		"the canary is removed with its labels on": {func(w *world) {
			w.must(w.RemoveService(w.t.Context(), "shop_web-canary"))
			abort(w)
		}, failed},
		"the Status is lost": {func(w *world) {
			abort(w)
			w.until("the canary out", func() bool { return !w.canaryInProxy() })
			w.pass(time.Second)
			w.removeAll(v1alpha1.KindStatus)
		}, failed},
		"the Status is lost, and so is the canary": {func(w *world) {
			w.must(w.RemoveService(w.t.Context(), "shop_web-canary"))
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort}).await(v1alpha1.PhaseDone)
			w.removeAll(v1alpha1.KindStatus)
		}, failed},
		"the stable service is created again with another route": {func(w *world) {
			w.must(w.RemoveService(w.t.Context(), "shop_web"))
		}, func(w *world) bool { return w.has("web") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(proxied, "1", shared, "old")
			w.store(proxied, "2", shared, "new")
			w.until("the canary in the proxy", w.canaryInProxy)
			w.pass(time.Second)
			c.disturb(w)
			if out := w.timeOutOfProxy("the end of the wait", func() bool { return c.done(w) }); out < v1alpha1.DefaultProxyDelay {
				t.Errorf("the wait ended %s after the canary left the proxy", out)
			}
		})
	}
}

func (w *world) trial() v1alpha1.Trial {
	if web := w.status().Services["web"]; web != nil && web.Change != nil && web.Change.Trial != nil {
		return *web.Change.Trial
	}
	return v1alpha1.Trial{}
}

// notesOn joins what `stackop plan` says of a file's changes.
func (w *world) notesOn(file string, values ...string) (notes string) {
	for _, change := range w.preview(file, values...).Changes {
		notes += strings.Join(change.Notes, "\n")
	}
	return notes
}

func TestEachSoakStartsOnceItsTrafficCanArrive(t *testing.T) {
	const steps = "soak: 30s, deadline: 15s, steps: [{weight: 10}, {weight: 50}]"
	w := newWorld(t)
	w.deploy(proxied, "1", steps, "a")
	w.store(proxied, "2", steps, "a")

	for _, weight := range []string{"44", "400"} {
		w.until("the weight "+weight, func() bool { return w.canaryLabel(weightLabel) == weight })
		since := w.Now()
		w.until("the step over", func() bool {
			return w.canaryLabel(weightLabel) != weight || w.status().Phase != v1alpha1.PhaseCanary
		})
		if lasted := w.Since(since); lasted < v1alpha1.DefaultProxyDelay+30*time.Second {
			t.Errorf("the weight %s lasted %s", weight, lasted)
		}
	}
}

func TestCopyLabelsGetACanaryPastAConstraint(t *testing.T) {
	const file = proxied + `
	        tier: public
	  proxy: {image: "app:1", command: ['--providers.swarm.constraints=Label("tier", "public")']}`
	w := newWorld(t)
	w.deploy(file, "1", "", "a")
	w.says(w.notesOn(file, "2", shared, "a"), "shop_proxy selects services by the label tier", "copyLabels: [tier]")
	w.says(w.preview(file, "2", "strategy: BlueGreen", "a").Refusal, "copyLabels: [tier]")

	w.store(file, "2", shared+", copyLabels: [tier, absent]", "a")
	w.until("the revision in force", func() bool {
		if copied := w.canaryLabel("tier") == "public"; copied != w.canaryInProxy() {
			t.Fatalf("it has the label: %t; it is in the proxy: %t", copied, w.canaryInProxy())
		}
		return w.status().StableRevision == 2
	})
}

func TestPlanSaysWhenNothingChecksAServiceButItsExit(t *testing.T) {
	const file = `services: {web: {image: "app:$1", $2}}`
	w := newWorld(t)
	w.deploy(file, "1", "")
	for fields, line := range map[string]string{
		"ports: ['80:8080']": "`x-stackop: {rollout: {checks: [{http: {port: 8080, path: /}}]}}`",
		"ports: ['80:8080'], x-stackop: {rollout: {strategy: Rolling, checks: [{http: {port: 1}}]}}": "}}], bake: 1m}}`",
		"":                                   "`healthcheck: {test:",
		"healthcheck: {test: [CMD, /probe]}": "",
		"x-stackop: {rollout: {checks: [{job: {image: 'job:1'}}]}}":                        "",
		"x-stackop: {rollout: {strategy: Rolling, bake: 1m, checks: [{http: {port: 1}}]}}": "",
	} {
		notes := w.notesOn(file, "2", fields)
		if strings.Contains(notes, "nothing checks") != (line != "") || !strings.Contains(notes, line) {
			t.Errorf("with %s the notes are:\n%s", fields, notes)
		}
	}
}

func TestStableTasksAreNotCutWhileAWeightCountsOnThem(t *testing.T) {
	w := newWorld(t)
	const file = proxied + `
	  api: {image: "app:$1", x-stackop: {rollout: {soak: 1h, checks: [{prometheus: {url: "http://p", query: q, max: 1}}]}}}`
	w.SetMetric("q", 0)
	w.deploy(file, "1", shared, "a")
	w.store(file, "2", shared+", steps: [{weight: 10, soak: 1h}]", "a")
	w.until("the canary in the proxy", w.canaryInProxy)
	w.edit("web", func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas = new(uint64(8)) })
	w.pass(time.Minute)
	w.Writes()

	w.SetMetric("q", 2)
	w.awaitRunning("web", 4)
	writes := w.Writes().To(engine.TypeService)
	first := slices.IndexFunc(writes, func(e engine.Event) bool { return strings.HasPrefix(e.Name, "shop_web") })
	if writes[first].Name != "shop_web-canary" {
		t.Errorf("the writes were %q", writes.Strings())
	}
}

func TestStableTasksAreNotCutWhileAWeightMayBeOnItsWay(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", shared, "a")
	sound := w.engine
	w.engine, w.faulty = unwritable{sound}, true
	w.restart()
	w.store(proxied, "2", shared+", checks: [{http: {port: 8080}}], steps: [{weight: 10, soak: 1h}]", "a")
	w.until("the canary's joining sent", func() bool { return w.status().Services["web"].InProxy })
	w.stop()
	w.engine = sound
	w.Writes()

	w.scale("web", 1)
	w.store(proxied, "3", shared, "a")
	w.restart()
	w.awaitRunning("web", 1)
	if writes := w.Writes().To(engine.TypeService); writes[0].Name != "shop_web-canary" {
		t.Errorf("the writes were %q", writes.Strings())
	}
}

func TestWeightAllowsForALowerCountThatMayLandLate(t *testing.T) {
	for name, back := range map[string]v1alpha1.ActionSpec{
		"scaled back": {Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(4)},
		"reset":       {Verb: v1alpha1.VerbScale, Reset: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(proxied, "1", shared, "a")
			w.stopWithCountUnwritten(2)
			w.restart()
			w.act(back).await(v1alpha1.PhaseDone)

			revision := w.store(proxied, "2", shared+", deadline: 30s, steps: [{weight: 10, soak: 5s, pause: true}]", "a")
			w.pass(time.Minute)
			// Beside tasks of weight 100, 22 is 10% for two of them, and 44 for four.
			if weight := w.canaryLabel(weightLabel); weight != "22" {
				t.Errorf("the weight is %s while the count of 2 may still land", weight)
			}
			w.says(w.status().Message, "an earlier scaling")
			revision.await(v1alpha1.PhaseAwaitingPromotion)
			if weight := w.canaryLabel(weightLabel); weight != "44" {
				t.Errorf("the step passed with the weight %s", weight)
			}
			w.runs("web", 4, "app:1")
		})
	}
}

func TestServiceWithNoPastWaitsForTheProxyToDropItsCanary(t *testing.T) {
	w := newWorld(t)
	w.store(proxied, "1", shared, "a")
	w.awaitRunning("web", 4)
	w.store(proxied, "2", shared+", promote: Manual", "a").await(v1alpha1.PhaseAwaitingPromotion)
	w.stop()
	w.must(w.RemoveService(t.Context(), "shop_web"))
	w.removeAll(v1alpha1.KindStatus)
	w.store(strings.Replace(proxied, "{$2}", "{$2, proxyDelay: 1m}", 1), "3", shared, "b")
	w.restart()
	if out := w.timeOutOfProxy("web created", func() bool { return w.has("web") }); out < time.Minute {
		t.Errorf("web got another route %s after its canary left the proxy", out)
	}
}

// A new stack of the same name would otherwise give the proxy a second description of the route.
func TestDeleteEndsOnlyOnceTheProxyHasDroppedItsCanary(t *testing.T) {
	const settings = shared + ", proxyDelay: 1m"
	w := newWorld(t)
	w.deploy(proxied, "1", settings, "a")
	w.store(proxied, "2", settings, "a")
	w.until("the canary in the proxy", w.canaryInProxy)

	began := w.Now()
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}).await(v1alpha1.PhaseDone)
	if took := w.Now().Sub(began); took < time.Minute {
		t.Errorf("the delete was done after %s", took)
	}
}

func TestNoCanaryMeetsAPromotionWhoseCommitWasLostInTheProxy(t *testing.T) {
	w := newWorld(t)
	w.deploy(proxied, "1", shared, "a")
	revision := w.store(proxied, "2", shared, "b")
	w.until("the canary in the proxy", w.canaryInProxy)
	w.stop()
	w.removeAll(v1alpha1.KindStatus)
	w.restart()
	w.until("the old canary gone", func() bool { return !w.has("web-canary") })

	for range 60 {
		if w.pass(time.Second); w.canaryInProxy() {
			t.Fatal("a new canary has the old route, which a write on its way would change")
		}
	}
	revision.await(v1alpha1.PhaseReady)
}
