package stack_test

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

const withMigration = `
	services:
	  migrate: {image: "$1", deploy: $3}
	  web: {image: "app:$2", depends_on: [migrate]}`

var oneShotModes = map[string]string{
	"restart none":   "{restart_policy: {condition: none}}",
	"global":         "{mode: global, restart_policy: {condition: none}}",
	"replicated job": "{mode: replicated-job, restart_policy: {condition: none}}",
	"global job":     "{mode: global-job, restart_policy: {condition: on-failure, max_attempts: 1}}",
}

func forEachOneShot(t *testing.T, test func(w *world, mode string)) {
	for name, mode := range oneShotModes {
		t.Run(name, func(t *testing.T) { test(newWorld(t), mode) })
	}
}

func TestFinishedOneShotIsNeverWrittenAgain(t *testing.T) {
	forEachOneShot(t, func(w *world, mode string) {
		w.deploy(withMigration, "job:1", "1", mode)
		w.store(withMigration, "job:2", "2", mode).await(v1alpha1.PhaseReady)
		w.wrote("update migrate", "update web")

		w.do(v1alpha1.VerbRollback)
		w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
		w.warns("migrate", "rollback")
		w.wrote("update web")

		w.removeAll(v1alpha1.KindStatus)
		w.restart()
		w.store(withMigration, "job:1", "1", mode).await(v1alpha1.PhaseReady)
		w.edit("web", func(*swarm.ServiceSpec) {})
		w.pass(time.Minute)
		w.wrote()
	})
}

func TestFailedOneShot(t *testing.T) {
	forEachOneShot(t, func(w *world, mode string) {
		w.deploy(withMigration, "job:1", "1", mode)
		w.store(withMigration, "app:crash", "2", mode).await(v1alpha1.PhaseFailed, "migrate", "non-zero exit (1)")
		w.pass(time.Minute)
		tasks := len(w.TasksOf("shop_migrate"))
		w.ChangeLeader()
		w.pass(time.Minute)
		if now := len(w.TasksOf("shop_migrate")); now > tasks {
			w.t.Errorf("Swarm ran it again: %d tasks, then %d", tasks, now)
		}
		w.Writes()

		w.store(withMigration, "app:crash", "3", mode).await(v1alpha1.PhaseFailed, "does not change it", "retry")
		w.wrote()
		w.do(v1alpha1.VerbRetry)
		w.awaitPhase(v1alpha1.PhaseFailed, "migrate: task failed")
		w.runs("web", 1, "app:1")

		w.store(withMigration, "job:2", "3", mode).await(v1alpha1.PhaseReady)
		w.runs("web", 1, "app:3")
	})
}

func TestLaterRevisionWaitsForARunUnderWay(t *testing.T) {
	mode := oneShotModes["restart none"]
	w := newWorld(t)
	w.deploy(withMigration, "job:1", "1", mode)
	w.store(withMigration, "job:slow", "2", mode)
	w.pass(10 * time.Second)
	revision := w.store(withMigration, "job:slow", "3", mode)
	w.pass(40 * time.Second)
	if w.has("web-canary") {
		t.Error("the app started before its migration had finished")
	}
	revision.await(v1alpha1.PhaseReady)
	w.wrote("update migrate", "update web")
}

func TestRevisionWaitsForARunWhoseCreateLandedLate(t *testing.T) {
	mode := oneShotModes["restart none"]
	w := newWorld(t)
	w.deploy(withMigration, "job:slow", "1", mode)
	late, _ := w.Service("shop_migrate")
	w.deploy(`services: {web: {image: "app:1"}}`)
	w.must(w.RemoveService(t.Context(), "shop_migrate"))
	w.pass(time.Minute)

	_, err := w.CreateService(t.Context(), late.Spec, "")
	w.must(err)
	w.pass(time.Second)
	revision := w.store(withMigration, "job:slow", "2", mode)
	w.pass(20 * time.Second)
	if w.has("web-canary") {
		t.Error("the app started before its migration had finished")
	}
	revision.await(v1alpha1.PhaseReady)
}

func TestOneShotThatKeepsRunningNamesTheSetting(t *testing.T) {
	newWorld(t).store(withMigration, "app:1", "1", oneShotModes["restart none"]).await(v1alpha1.PhaseFailed, "oneShot: false")
}

func TestOnFailureIsAOneShotOnceItHasFinished(t *testing.T) {
	const mode = "{restart_policy: {condition: on-failure}}"
	w := newWorld(t)
	w.deploy(withMigration, "job:1", "1", mode)
	w.store(withMigration, "job:slow", "1", mode).await(v1alpha1.PhaseReady)
	w.wrote("update migrate")

	live, _ := w.Service("shop_migrate")
	w.must(w.RemoveService(t.Context(), live.ID))
	w.Writes()
	w.store(withMigration, "job:slow", "1", mode).await(v1alpha1.PhaseReady)
	w.warns("migrate", "could run it")
	w.wrote()
}

func TestCronServiceIsWrittenBetweenRuns(t *testing.T) {
	const mode = "{replicas: 0, restart_policy: {condition: none}}"
	w := newWorld(t)
	w.deploy(withMigration, "job:slow", "1", mode)
	w.edit("migrate", func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas = new(uint64(1)) })

	w.store(withMigration, "job:2", "1", mode).await(v1alpha1.PhaseReady)
	w.warns("when the run under way has ended")
	w.wrote()

	w.pass(2 * time.Minute)
	w.wrote("update migrate")
	live, _ := w.Service("shop_migrate")
	w.says(live.Spec.TaskTemplate.ContainerSpec.Image, "job:2")
	for _, task := range w.TasksOf("shop_migrate") {
		w.says(task.Spec.ContainerSpec.Image+" "+string(task.Status.State), "job:slow", "complete")
	}
}

func TestCronRunThatStartsRightAfterTheCreateFailsNoRevision(t *testing.T) {
	w := newWorld(t)
	revision := w.store(withMigration, "job:1", "1", "{replicas: 0, restart_policy: {condition: none}}")
	w.until("the cron service", func() bool { return w.has("migrate") })
	w.edit("migrate", func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas = new(uint64(1)) })
	revision.await(v1alpha1.PhaseReady)
}
