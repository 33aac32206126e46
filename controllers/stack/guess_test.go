package stack_test

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// onFailure has a service $1 on image $2, with more settings $3, and more services $4.
const onFailure = `
	x-stackop: {rollout: {soak: 5s, deadline: 90s}}
	services:
	  $1: {image: "$2", deploy: {restart_policy: {condition: on-failure}}$3}
	  $4`

// stopped is a server that `docker stop` ends after a minute. Swarm cannot tell that from a job.
const stopped = "job:slow"

func (w *world) getsACanary(file string, values ...string) {
	w.t.Helper()
	revision := w.store(file, values...)
	w.until("a canary", func() bool { return w.has(values[0] + "-canary") })
	revision.await(v1alpha1.PhaseReady)
}

func TestStoppedServerIsStillAServer(t *testing.T) {
	for name, c := range map[string][2]string{
		"by staying up":                      {"web", ""},
		"by its health check, whatever name": {"migrate", ", healthcheck: {test: [CMD, ok], interval: 1s}"},
		"by its port, whatever name":         {"migrate", ", ports: [80:80]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(onFailure, c[0], stopped, c[1], "")
			w.awaitPhase(v1alpha1.PhaseDegraded, "exited 0", "service update --force", "oneShot: true")
			w.restart()
			w.pass(time.Minute)
			w.wrote()
			w.getsACanary(onFailure, c[0], "app:2", c[1], "")
			w.runs(c[0], 1, "app:2")
		})
	}
}

func TestServerIsRecognizedAgainWithoutItsStatus(t *testing.T) {
	w := newWorld(t)
	w.deploy(onFailure, "web", stopped, "", "")
	w.removeAll(v1alpha1.KindStatus)
	w.awaitPhase(v1alpha1.PhaseDegraded, "exited 0")
}

func TestServerWhoseUpdateExitsZeroIsPutBack(t *testing.T) {
	const rolling = ", x-stackop: {rollout: {strategy: Rolling}}"
	w := newWorld(t)
	w.deploy(onFailure, "web", "app:1", rolling, "")
	w.store(onFailure, "web", "job:1", rolling, "").await(v1alpha1.PhaseFailed, "exited 0", "Put back: web")
	w.runs("web", 1, "app:1")
}

func TestServerThatOnceExitedAtOnceIsNoOneShotForEver(t *testing.T) {
	t.Run("its next version stays up", func(t *testing.T) {
		w := newWorld(t)
		w.deploy(onFailure, "web", "job:1", "", "")
		w.store(onFailure, "web", "app:1", "", "").await(v1alpha1.PhaseReady)
		w.getsACanary(onFailure, "web", "app:2", "", "")
	})
	t.Run("another service waits for it, so a person decides", func(t *testing.T) {
		const dependant = "app: {image: 'app:1', depends_on: [web]}"
		w := newWorld(t)
		w.deploy(onFailure, "web", "job:1", "", dependant)
		w.store(onFailure, "web", "app:1", "", dependant).await(v1alpha1.PhaseFailed, "oneShot: false")
		w.do(v1alpha1.VerbRetry)
		w.awaitPhase(v1alpha1.PhaseReady)
		w.getsACanary(onFailure, "web", "app:2", "", dependant)
	})
	t.Run("a person starts it again", func(t *testing.T) {
		w := newWorld(t)
		w.Load("local:1", "MODE=job")
		w.deploy(onFailure, "web", "local:1", "", "")
		w.Load("local:1")
		w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ForceUpdate++ })
		w.pass(time.Minute)
		w.getsACanary(onFailure, "web", "app:2", "", "")
	})
}

func TestSlowMigrationIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.deploy(onFailure, "db-migrate", "job:slow", "", "")
	w.pass(2 * time.Minute)
	w.awaitPhase(v1alpha1.PhaseReady)
	w.store(onFailure, "db-migrate", "job:slow", "", "").await(v1alpha1.PhaseReady)
	w.wrote()
	w.store(onFailure, "db-migrate", "job:slow", ", user: a", "").await(v1alpha1.PhaseReady)
	if writes := w.Writes().To("service").Strings(); len(writes) != 1 {
		t.Errorf("wrote %q", writes)
	}
}

func TestCanaryThatMayBeAMigrationRunsOnce(t *testing.T) {
	w := newWorld(t)
	w.deploy(onFailure, "schema", "job:slow", "", "")
	w.awaitPhase(v1alpha1.PhaseDegraded, "oneShot: true")
	w.store(onFailure, "schema", "job:2", "", "").await(v1alpha1.PhaseFailed, "oneShot: true")
	if runs := w.status().Marks.Trial; runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}
