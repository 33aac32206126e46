package stack_test

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

const checkedByAJob = `
	x-stackop: {rollout: {promote: Manual, checks: [{job: {image: "job:1"}}]}}
	services:
	  web: {image: "app:$1", deploy: {placement: {constraints: [node.hostname==n3]}}}`

func TestJobCheckRunsOnTheCanarysNode(t *testing.T) {
	w := newWorld(t)
	w.deploy(checkedByAJob, "1")
	w.store(checkedByAJob, "2").await(v1alpha1.PhaseAwaitingPromotion)

	if job, canary := w.TasksOf(stack + "_web-check-1")[0], w.Running(stack + "_web-canary")[0]; job.NodeID != canary.NodeID {
		t.Errorf("the job ran on %s, and the canary on %s", job.NodeID, canary.NodeID)
	}
}

func TestJobCheckRunsElsewhereIfTheCanarysNodeIsPaused(t *testing.T) {
	w := newWorld(t)
	w.deploy(checkedByAJob, "1")
	revision := w.store(checkedByAJob, "2")
	w.until("the canary has a node", func() bool {
		canary := w.TasksOf(stack + "_web-canary")
		return len(canary) > 0 && canary[0].NodeID != ""
	})
	w.SetAvailability("n3", swarm.NodeAvailabilityPause)

	revision.await(v1alpha1.PhaseAwaitingPromotion)
}

func TestCheckThatOutlivesItsCanaryAndTheStatusHoldsNothingUp(t *testing.T) {
	w := newWorld(t)
	w.deploy(checkedByAJob, "1")
	revision := w.store(checkedByAJob, "2")
	revision.await(v1alpha1.PhaseAwaitingPromotion)
	w.stop()
	w.must(w.RemoveService(t.Context(), stack+"_web-canary"))
	w.removeAll(v1alpha1.KindStatus)
	w.restart()

	w.until("a new canary", func() bool { return w.has("web-canary") })
	revision.await(v1alpha1.PhaseAwaitingPromotion)
}

func TestACheckMountsItsSecretAndTheServiceDoesNot(t *testing.T) {
	const file = `
	x-stackop: {rollout: {promote: Manual, checks: [{prometheus: {url: "http://p", query: q, max: 1, tokenSecret: token}}]}}
	secrets: {token: {file: ./token}, tenant: {external: true}}
	services:
	  web: {image: "app:${TAG}", x-stackop: {rollout: {}}}`
	w := newWorld(t)
	w.SetMetric("q", 0)
	w.apply(file, "TAG=1")
	w.apply(file, "TAG=1", "TOKEN=rotated")
	w.wrote("create web")

	w.submit(file, "TAG=2", "TOKEN=rotated").await(v1alpha1.PhaseAwaitingPromotion)
	check, _ := w.Service("shop_web-check-1")
	if mounted := check.Spec.TaskTemplate.ContainerSpec.Secrets; len(mounted) != 1 || mounted[0].SecretName != w.input(file, "TAG=2", "TOKEN=rotated").Secrets[0].Name {
		t.Errorf("the check mounts %+v", mounted)
	}

	w.submit(strings.Replace(file, "rollout: {}", "rollout: {checks: [{http: {port: 80, headersSecret: tenant}}]}", 1), "TAG=3").
		await(v1alpha1.PhaseFailed, "external secret tenant does not exist")
}
