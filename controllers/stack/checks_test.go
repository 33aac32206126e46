package stack_test

import (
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
