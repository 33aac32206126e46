package stack_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

func (w *world) restartOf(service string) object {
	return w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRestart, Service: service})
}

func (w *world) replaced(service string, before []string) {
	w.t.Helper()
	after := w.runningIDs(service)
	if len(after) != len(before) || slices.ContainsFunc(after, func(id string) bool { return slices.Contains(before, id) }) {
		w.t.Errorf("%s had the tasks %q, and has %q", service, before, after)
	}
}

func TestRestartReplacesTasksAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "3", "")
	before, db := w.runningIDs("web"), w.runningIDs("db")
	restart := w.restartOf("")
	restart.await(v1alpha1.PhaseProgressing)
	w.restart()
	w.until("the end", func() bool {
		if up := len(w.Running(stack + "_web")); up < 3 {
			t.Fatalf("only %d tasks are up", up)
		}
		return restart.label(v1alpha1.LabelPhase) != string(v1alpha1.PhaseProgressing)
	})
	restart.await(v1alpha1.PhaseDone, "restarted web", "db (it is stateful", "migrate (it is a one-shot")
	w.pass(time.Minute)
	w.wrote("update web")
	w.replaced("web", before)

	w.restartOf("db").await(v1alpha1.PhaseDone)
	w.replaced("db", db)
	w.Writes()
	w.store(incidentFile, "1", "1", "3", "").await(v1alpha1.PhaseReady, "no service changed")
	w.wrote()
	if status := w.status(); status.Revision != 2 || status.Restart != nil || status.Services["web"].Drift != nil {
		t.Errorf("the status is %+v", status)
	}
}

func TestRestartKeepsDriftThatIsOnlyReported(t *testing.T) {
	w := newWorld(t)
	w.deploy("x-stackop: {drift: Report}\nservices: {web: {image: 'app:1'}}")
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Env = []string{"HOTFIX=1"} })
	w.pass(time.Minute)
	w.restartOf("web").await(v1alpha1.PhaseDone)
	w.says(fmt.Sprint(w.Running(stack + "_web")[0].Spec.ContainerSpec.Env), "HOTFIX=1")
}

func TestAFailedRestartLeavesTheOldTasksUp(t *testing.T) {
	w := newWorld(t)
	w.Load("local:1")
	w.deploy(`
	x-stackop: {images: Unresolved}
	services:
	  api: {image: "local:1", deploy: {replicas: 3}, healthcheck: {test: [CMD, /probe], interval: 1s, retries: 2}}
	  web: {image: "app:1", depends_on: [api]}`)
	api, web := w.runningIDs("api"), w.runningIDs("web")
	w.Load("local:1", "MODE=crash") // As when what it needs to start is down.
	w.restartOf("").await(v1alpha1.PhaseFailed, "api: task", "Not reached: web", "`stackop logs shop api`")
	w.pass(time.Minute)
	if !slices.Equal(api, w.runningIDs("api")) || !slices.Equal(web, w.runningIDs("web")) {
		t.Errorf("api had %q, and has %q", api, w.runningIDs("api"))
	}

	// A write resumes an update that Swarm has only paused.
	w.Load("local:1")
	w.scale("api", 4)
	w.awaitRunning("api", 4)
	w.pass(time.Minute)
	if kept := slices.DeleteFunc(w.runningIDs("api"), func(id string) bool { return !slices.Contains(api, id) }); len(kept) != 3 {
		t.Errorf("after a scaling, only %d of the old tasks are left", len(kept))
	}
}

func TestRestartWaitsForASlowDatabaseToExit(t *testing.T) {
	w := newWorld(t)
	w.Push("db:slow", "DRAIN=90s")
	w.deploy("services: {db: {image: 'db:slow', stop_grace_period: 2m, volumes: ['data:/data']}}\nvolumes: {data: {}}")
	before, restart := w.runningIDs("db"), w.restartOf("db")
	w.until("the end", func() bool {
		if up := len(w.Running(stack + "_db")); up > 1 {
			t.Fatalf("%d databases run at once", up)
		}
		return restart.label(v1alpha1.LabelPhase) == string(v1alpha1.PhaseDone)
	})
	w.replaced("db", before)
}

func TestWhatEndsARestart(t *testing.T) {
	for name, c := range map[string]struct {
		event func(w *world)
		says  string
	}{
		"an abort":      {func(w *world) { w.do(v1alpha1.VerbAbort) }, "aborted"},
		"a hold":        {func(w *world) { w.do(v1alpha1.VerbHold) }, "on hold"},
		"a revision":    {func(w *world) { w.store(incidentFile, "2", "1", "3", "") }, "revision 2 came"},
		"a delete":      {func(w *world) { w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}) }, "deleted"},
		"a lost Status": {func(w *world) { w.removeAll(v1alpha1.KindStatus) }, "Status was lost"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(incidentFile, "1", "1", "3", "")
			restart := w.restartOf("web")
			w.until("the write", func() bool {
				r := w.status().Services["web"].Restart
				return r != nil && r.Written
			})
			w.restartOf("db").await(v1alpha1.PhaseRejected, "another restart")
			c.event(w)
			restart.await(v1alpha1.PhaseFailed, c.says)
			if live, _ := w.Service(stack + "_web"); live.Spec.TaskTemplate.ForceUpdate > 1 {
				t.Error("it was restarted twice")
			}
		})
	}
}

func TestNoRestartDuringARollout(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "2", "")
	w.store(incidentFile, "2", "1", "2", "").await(v1alpha1.PhaseCanary)
	w.restartOf("web").await(v1alpha1.PhaseRejected, "revision 2 is being rolled out", "`stackop abort shop`")
}
