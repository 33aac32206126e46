package stack_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// slowFile would take hours, and a person. $1 is the tag, and $2 more of the rollout.
const slowFile = `
services:
  web:
    image: app:$1
    deploy:
      replicas: 2
      labels:
        traefik.http.routers.web.rule: Host(x)
        traefik.http.services.web.loadbalancer.server.port: "8080"
        traefik.http.services.web.loadbalancer.server.weight: "100"
    x-stackop:
      rollout: {soak: 1h, bake: 1h, promote: Manual, checks: [{http: {port: 8080}}], $2}
`

func (w *world) applyNow(file string) object {
	w.t.Helper()
	input := w.input(file)
	input.Now = true
	submission, err := w.client().Submit(w.t.Context(), input)
	w.must(err)
	if request := cmp.Or(submission.Retry, submission.Hurry); request != nil {
		w.act(*request).await(v1alpha1.PhaseDone)
	}
	return object{w, submission.RevisionID}
}

func (w *world) within(limit time.Duration, do func()) {
	w.t.Helper()
	began := w.Now()
	do()
	if took := w.Now().Sub(began); took > limit {
		w.t.Errorf("it took %s, want at most %s", took, limit)
	}
}

func TestNowSkipsEveryWaitAndNoProof(t *testing.T) {
	for name, rollout := range map[string]string{
		"Isolated": "", "Shared": "traffic: Shared", "BlueGreen": "strategy: BlueGreen",
		"steps": "steps: [{weight: 10, pause: true}, {weight: 50}]",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Push("app:errors", "MODE=errors")
			w.Push("app:soon", "MODE=crash-later", "AFTER=2s")
			w.deploy(slowFile, "1", rollout)
			for _, bad := range []string{"crash", "soon", "errors"} {
				w.applyNow(filled(slowFile, bad, rollout)).await(v1alpha1.PhaseFailed)
				w.wrote()
			}
			w.within(3*time.Minute, func() { w.applyNow(filled(slowFile, "2", rollout)).await(v1alpha1.PhaseReady) })
			w.runs("web", 2, "app:2")

			w.within(3*time.Minute, func() {
				w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback, Now: true}).await(v1alpha1.PhaseDone)
				w.until("the rollback", func() bool { return w.status().StableRevision == 6 })
			})
			w.runs("web", 2, "app:1")

			// It was for one rollout.
			next := w.store(slowFile, "3", rollout)
			w.pass(30 * time.Minute)
			if phase := next.label(v1alpha1.LabelPhase); !v1alpha1.Phase(phase).InFlight() {
				t.Errorf("the next revision is %s", phase)
			}
			var hurried []int
			for _, r := range w.history() {
				if r.Now {
					hurried = append(hurried, r.Revision)
				}
			}
			if !slices.Equal(hurried, []int{2, 3, 4, 5, 6}) {
				t.Errorf("history shows --now for %v", hurried)
			}
		})
	}
}

func TestNowHurriesTheRevisionThatTheInputEquals(t *testing.T) {
	file := filled(slowFile, "2", "")
	for name, reach := range map[string]func(w *world, revision object){
		"in its soak": func(_ *world, revision object) { revision.await(v1alpha1.PhaseCanary) },
		"in its bake": func(w *world, revision object) {
			w.pass(time.Hour + time.Minute)
			w.do(v1alpha1.VerbPromote)
			w.pass(5 * time.Minute)
			revision.await(v1alpha1.PhasePromoting)
		},
		"after an abort": func(w *world, revision object) {
			revision.await(v1alpha1.PhaseCanary)
			w.do(v1alpha1.VerbAbort)
			revision.await(v1alpha1.PhaseFailed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(slowFile, "1", "")
			revision := w.submit(file)
			reach(w, revision)
			w.within(time.Minute, func() {
				if w.applyNow(file) != revision {
					t.Error("it made a new revision")
				}
				revision.await(v1alpha1.PhaseReady)
			})
			w.says(revision.label(v1alpha1.LabelNow), "true")
		})
	}
}

func TestARetryWithoutNowTakesItsTime(t *testing.T) {
	w := newWorld(t)
	w.deploy(slowFile, "1", "")
	revision := w.applyNow(filled(slowFile, "4", ""))
	revision.await(v1alpha1.PhaseFailed)
	w.Push("app:4")
	w.do(v1alpha1.VerbRetry)
	w.removeAll(v1alpha1.KindStatus)
	w.pass(30 * time.Minute)
	revision.await(v1alpha1.PhaseCanary)
}
