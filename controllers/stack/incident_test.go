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
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// incidentFile has the tags of web and migrate, web's replicas and the rollout's settings as $1 to $4.
const incidentFile = `
x-stackop:
  rollout: {$4}
services:
  migrate:
    image: job:$2
    deploy: {restart_policy: {condition: none}}
  db:
    image: app:1
    volumes: ["data:/data"]
  web:
    image: app:$1
    depends_on: [migrate, db]
    deploy: {replicas: $3}
volumes: {data: {}}
`

func (w *world) scale(service string, replicas int) object {
	return w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: service, Replicas: &replicas})
}

func (w *world) awaitRunning(service string, n int) {
	w.t.Helper()
	w.until(fmt.Sprint(n, " tasks of ", service), func() bool { return len(w.Running(stack+"_"+service)) == n })
}

func (w *world) runningIDs(service string) (ids []string) {
	for _, task := range w.Running(stack + "_" + service) {
		ids = append(ids, task.ID)
	}
	slices.Sort(ids)
	return ids
}

func (w *world) history() []report.Revision {
	w.t.Helper()
	snap, err := load.Once(w.t.Context(), w.Swarm, stack)
	w.must(err)
	return report.HistoryOf(snap, false)
}

func (w *world) planOf(file string, variables ...string) report.Plan {
	w.t.Helper()
	preview, err := report.PlanOf(w.t.Context(), w.Swarm, w.input(file, variables...))
	w.must(err)
	return preview
}

func filled(file string, values ...string) string {
	for i, value := range values {
		file = strings.ReplaceAll(file, fmt.Sprint("$", i+1), value)
	}
	return file
}

func TestScaleAfterAFailedReleaseRunsNoOneShot(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "2", "")
	w.store(incidentFile, "crash", "2", "2", "").await(v1alpha1.PhaseFailed)
	w.Writes()

	// Raising replicas in the files is what would run the old migration again.
	w.says(strings.Join(w.planOf(filled(incidentFile, "1", "1", "4", "")).Warnings, "\n"),
		"migrate would run the older image job:1, after job:2", "`stackop scale shop SERVICE=N`")
	if warnings := w.planOf(filled(incidentFile, "2", "3", "2", "")).Warnings; strings.Contains(fmt.Sprint(warnings), "older") {
		t.Errorf("a newer migration is warned of: %q", warnings)
	}

	before := w.runningIDs("web")
	w.scale("web", 4).await(v1alpha1.PhaseDone, "from 2 to 4")
	w.pass(time.Hour)
	w.wrote("update web")
	w.runs("web", 4, "app:1")
	if after := w.runningIDs("web"); !slices.Contains(after, before[0]) || !slices.Contains(after, before[1]) {
		t.Error("scaling replaced a task")
	}
	if status := w.status(); status.Revision != 2 || status.Services["web"].Drift != nil {
		t.Errorf("scaling made revision %d, and the drift %+v", status.Revision, status.Services["web"].Drift)
	}
	w.warns("web: scaled to 4", "`stackop scale shop --reset web`")
}

func TestAnOlderMigrationIsKnownByItsDigestToo(t *testing.T) {
	w := newWorld(t)
	w.Push("job:beef", "MODE=job")
	w.Push("job:abba", "MODE=job")
	w.deploy(incidentFile, "1", "beef", "1", "")
	w.deploy(incidentFile, "1", "abba", "1", "")
	w.says(fmt.Sprint(w.planOf(filled(incidentFile, "1", "beef", "1", "")).Warnings), "older image job:beef, after job:abba")
	w.deploy(incidentFile, "1", "beef", "1", "")
	if warnings := w.planOf(filled(incidentFile, "1", "abba", "1", "")).Warnings; strings.Contains(fmt.Sprint(warnings), "older") {
		t.Errorf("going forward again is warned of: %q", warnings)
	}
}

func TestHowLongAScaleLasts(t *testing.T) {
	for name, c := range map[string]struct {
		then func(w *world)
		want int
		// ended is set if the status no longer has the scale.
		ended bool
	}{
		"a revision that leaves the count alone keeps it": {func(w *world) { w.deploy(incidentFile, "2", "1", "2", "") }, 5, false},
		"one that changes the count ends it":              {func(w *world) { w.deploy(incidentFile, "2", "1", "3", "") }, 3, true},
		"so does one that only takes it over": {func(w *world) {
			w.deploy(incidentFile, "1", "1", "5", "")
			w.removeAll(v1alpha1.KindStatus)
		}, 5, true},
		"one that changes it and fails does not": {func(w *world) {
			w.store(incidentFile, "crash", "1", "3", "").await(v1alpha1.PhaseFailed)
		}, 5, false},
		"nor does one that is put back": {func(w *world) {
			w.store(incidentFile, "late", "1", "3", "strategy: Rolling, bake: 1m").await(v1alpha1.PhaseFailed, "Put back: web")
		}, 5, false},
		"a reset ends it": {func(w *world) {
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Reset: true}).await(v1alpha1.PhaseDone, "web goes back to 2")
		}, 2, true},
		"so does scaling to the manifest's count": {func(w *world) { w.scale("web", 2).await(v1alpha1.PhaseDone) }, 2, true},
		"drift is corrected to it": {func(w *world) {
			w.edit("web", func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas = new(uint64(1)) })
		}, 5, false},
		"a removed service comes back with it": {func(w *world) {
			live, _ := w.Service(stack + "_web")
			w.must(w.RemoveService(w.t.Context(), live.ID))
		}, 5, false},
		"it outlasts the Status, the Leases and the action": {func(w *world) {
			w.removeAll(v1alpha1.KindStatus, v1alpha1.KindLeases, v1alpha1.KindAction)
			w.restart()
		}, 5, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(incidentFile, "1", "1", "2", "")
			w.scale("web", 5).await(v1alpha1.PhaseDone)
			w.awaitRunning("web", 5)
			c.then(w)
			w.pass(5 * time.Minute)
			if got, scale := len(w.Running(stack+"_web")), w.status().Services["web"].Scale; got != c.want || (scale == nil) != c.ended {
				t.Errorf("web has %d tasks, want %d; its scale is %+v", got, c.want, scale)
			}
		})
	}
}

func TestScaleDuringACanaryOutlastsItsPromotion(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "2", "")
	revision := w.store(incidentFile, "2", "1", "3", "promote: Manual")
	revision.await(v1alpha1.PhaseAwaitingPromotion)
	canary := w.runningIDs("web-canary")
	w.Writes()
	w.scale("web", 6).await(v1alpha1.PhaseDone)
	w.awaitRunning("web", 6)
	w.runs("web", 6, "app:1")
	if writes := w.Writes().To(engine.TypeService); len(writes) != 1 || !slices.Equal(canary, w.runningIDs("web-canary")) {
		t.Errorf("scaling wrote %v", writes.Strings())
	}
	w.do(v1alpha1.VerbPromote)
	revision.await(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	w.runs("web", 6, "app:2")
}

func TestScaleWhereTheManifestLeavesTheCountAlone(t *testing.T) {
	for name, file := range map[string]string{
		"no replicas": "services: {web: {image: 'app:1'}}",
		"ignored":     "services: {web: {image: 'app:1', deploy: {replicas: 1}, x-stackop: {ignore: [replicas]}}}",
		"Report":      "x-stackop: {drift: Report}\nservices: {web: {image: 'app:1', deploy: {replicas: 1}}}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(file)
			w.scale("web", 3)
			w.awaitRunning("web", 3)
			if name != "Report" {
				w.must(w.RemoveService(t.Context(), stack+"_web"))
				w.pass(time.Minute)
				w.runs("web", 3, "app:1")
			}
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Reset: true})
			w.awaitRunning("web", 1)
			w.scale("web", 0)
			w.awaitRunning("web", 0)
			w.edit("web", func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas = new(uint64(2)) })
			w.pass(time.Minute)
			w.wrote()
			w.runs("web", 2, "app:1")
		})
	}
}

func TestScaleDoesNotWaitForAnotherServicesWrite(t *testing.T) {
	const file = `
	services:
	  db: {image: "app:$1", volumes: ["data:/data"]}
	  web: {image: "app:1"}
	volumes: {data: {}}`
	w := newWorld(t)
	w.deploy(file, "1")
	w.engine, w.faulty = unanswering{w.engine, stack + "_db"}, true
	w.restart()
	w.store(file, "2")
	w.until("a commit", func() bool { return w.status().Services["db"].Write != nil })
	began := w.Now()
	w.scale("web", 3)
	w.awaitRunning("web", 3)
	if w.status().Services["db"].Write == nil {
		t.Errorf("the scaling waited %s for the commit to end", w.Now().Sub(began))
	}
}

// unanswering loses every update of one service.
type unanswering struct {
	engine.Engine
	name string
}

func (e unanswering) UpdateService(ctx context.Context, id string, v swarm.Version, s swarm.ServiceSpec, auth string) error {
	if s.Name == e.name {
		return engine.NewError(engine.ErrUnknownOutcome, "no answer")
	}
	return e.Engine.UpdateService(ctx, id, v, s, auth)
}

func TestWhatCannotBeScaledOrRestarted(t *testing.T) {
	w := newWorld(t)
	w.deploy(`
	services:
	  agent: {image: "app:1", deploy: {mode: global}}
	  cron: {image: "job:1", deploy: {replicas: 0, restart_policy: {condition: none}}}
	  job: {image: "job:1", deploy: {mode: replicated-job}}
	  web: {image: "app:1"}`)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold, Service: "web"}).await(v1alpha1.PhaseDone)
	w.scale("agent", 2).await(v1alpha1.PhaseRejected, "global")
	for service, why := range map[string]string{"cron": "one-shot", "job": "one-shot", "web": "a person holds it", "wbe": "no service wbe"} {
		w.scale(service, 2).await(v1alpha1.PhaseRejected, why)
		w.restartOf(service).await(v1alpha1.PhaseRejected, why)
	}
	w.wrote()
}

func TestACorrectionOfDriftIsToldOnceWithItsTimeAndValues(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "2", "")
	at := text.Time(w.Now())
	w.edit("web", func(s *swarm.ServiceSpec) {
		s.Mode.Replicated.Replicas = new(uint64(5))
		s.TaskTemplate.ContainerSpec.Env = []string{"TOKEN=hunter2"}
	})
	w.pass(time.Minute)
	w.warns("corrected at "+at, "deploy.replicas went from 5 back to 2", "environment.TOKEN", "`stackop scale shop web=5`")
	if all := fmt.Sprint(w.configs(v1alpha1.KindStatus)); strings.Contains(all, "hunter2") {
		t.Errorf("the status has a variable's value: %s", all)
	}
	w.deploy(incidentFile, "1", "1", "2", "soak: 1s")
	if warnings := fmt.Sprint(w.status().Warnings); strings.Contains(warnings, "drifted") {
		t.Errorf("the next revision still warns: %s", warnings)
	}
}

func TestAServiceThatLacksTasksIsNotCalledReady(t *testing.T) {
	w := newWorld(t)
	w.deploy("services: {web: {image: 'app:1', healthcheck: {test: [CMD, /probe], interval: 20s}}}")
	w.scale("web", 2).await(v1alpha1.PhaseDone)
	w.until("the count", func() bool { return strings.HasSuffix(w.status().Services["web"].Summary, "1/2") })
	w.says(w.status().Services["web"].Summary, "Starting 1/2")
}
