package stack_test

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestRemovingAFieldOfANewerEngineIsDrift(t *testing.T) {
	const file = `services: {web: {image: "app:1", healthcheck: {test: [CMD, ok], interval: 1s, start_interval: 2s}}}`
	w := newWorld(t)
	w.deploy(file)
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Healthcheck.StartInterval = 0 })
	w.pass(time.Minute)

	w.wrote("update web")
	if web, _ := w.Service("shop_web"); web.Spec.TaskTemplate.ContainerSpec.Healthcheck.StartInterval != 2*time.Second {
		t.Error("start_interval was not put back")
	}
}

func TestServiceThatARevisionLeavesOutHasNotDrifted(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	w.store(threeWaves, "2", "1", "2")
	w.until("web's canary", func() bool { return w.has("web-canary") })
	w.Writes()

	w.store(oneService, "3").await(v1alpha1.PhaseReady)
	w.wrote("update web")
	w.runs("db", 1, "app:2")
}
