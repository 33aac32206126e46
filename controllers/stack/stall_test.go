package stack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

const slowToStart = `
	services:
	  web:
	    image: app:$1
	    healthcheck: {test: [CMD, check], interval: 3s}
	    deploy: {replicas: 3, update_config: {order: start-first, monitor: 2s}}`

func TestPromotionOutlastsTheNodeOfAStartingTask(t *testing.T) {
	for name, lose := range map[string]func(w *world, node string){
		"killed":  func(w *world, node string) { w.KillNode(node) },
		"drained": func(w *world, node string) { w.SetAvailability(node, swarm.NodeAvailabilityDrain) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(slowToStart, "1")
			revision := w.store(slowToStart, "2")
			starting := func(task swarm.Task) bool { return task.Status.State == swarm.TaskStateStarting }
			w.until("a new task is starting", func() bool { return slices.ContainsFunc(w.TasksOf("shop_web"), starting) })

			tasks := w.TasksOf("shop_web")
			lose(w, tasks[slices.IndexFunc(tasks, starting)].NodeID)

			revision.await(v1alpha1.PhaseReady)
			w.runs("web", 3, "app:2")
			// The second write only resumes the update, and is no drift.
			w.pass(time.Hour)
			w.wrote("update web", "update web")
		})
	}
}

func TestUpdateThatSwarmGivesUpInSilenceIsResumed(t *testing.T) {
	w := newWorld(t)
	w.deploy(slowToStart, "1")
	revision := w.store(slowToStart, "2")
	starting := func(task swarm.Task) bool { return task.Status.State == swarm.TaskStateStarting }
	w.until("a new task is starting", func() bool { return slices.ContainsFunc(w.TasksOf("shop_web"), starting) })

	w.edit("web", func(*swarm.ServiceSpec) {})
	tasks := w.TasksOf("shop_web")
	w.SetAvailability(tasks[slices.IndexFunc(tasks, starting)].NodeID, swarm.NodeAvailabilityDrain)

	revision.await(v1alpha1.PhaseReady)
	w.runs("web", 3, "app:2")
}

func TestUpdateThatWaitsInSilenceForADeadNodeIsResumed(t *testing.T) {
	const file = `services: {web: {image: "app:$1", deploy: {mode: global}}}`
	for node := range 3 {
		t.Run(fmt.Sprint(node), func(t *testing.T) {
			w := newWorld(t)
			w.deploy(file, "1")
			dead := w.Running("shop_web")[node].NodeID
			revision := w.store(file, "2")
			w.until("the update", func() bool {
				web, _ := w.Service("shop_web")
				return web.UpdateStatus != nil
			})
			w.edit("web", func(*swarm.ServiceSpec) {})
			w.KillNode(dead)
			revision.await(v1alpha1.PhaseReady)
		})
	}
}

func TestNodeThatIsActivatedUnheardIsNotTakenForAStall(t *testing.T) {
	const file = `services: {web: {image: "app:$1", ports: [{published: 80, target: 80, mode: host}], deploy: {mode: global}}}`
	w := newWorld(t)
	events := &deafened{Engine: w.engine}
	w.engine = events
	w.restart()
	w.deploy(file, "1")
	paused := w.Running("shop_web")[0].NodeID
	w.SetAvailability(paused, swarm.NodeAvailabilityPause)
	revision := w.store(strings.Replace(file, "deploy:", "x-stackop: {rollout: {strategy: Rolling}}, deploy:", 1), "2")
	w.until("the update", func() bool {
		web, _ := w.Service("shop_web")
		return web.UpdateStatus != nil
	})
	w.pass(time.Second)
	events.deaf = true
	w.SetAvailability(paused, swarm.NodeAvailabilityActive)
	w.pass(time.Second)
	events.deaf = false
	revision.await(v1alpha1.PhaseReady)
	w.wrote("update web")
}

// No rollout watches a correction of drift.
func TestCorrectionThatSwarmGivesUpInSilenceIsResumed(t *testing.T) {
	w := newWorld(t)
	w.deploy(slowToStart, "1")
	w.do(v1alpha1.VerbHold)
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Image = "app:2" })
	w.pass(time.Minute)
	w.runs("web", 3, "app:2")
	w.do(v1alpha1.VerbRelease)
	starting := func(task swarm.Task) bool { return task.Status.State == swarm.TaskStateStarting }
	w.until("a new task is starting", func() bool { return slices.ContainsFunc(w.TasksOf("shop_web"), starting) })

	w.edit("web", func(*swarm.ServiceSpec) {})
	tasks := w.TasksOf("shop_web")
	w.SetAvailability(tasks[slices.IndexFunc(tasks, starting)].NodeID, swarm.NodeAvailabilityDrain)

	w.pass(time.Minute)
	w.runs("web", 3, "app:1")
}

func TestSlowCorrectionIsNotHurried(t *testing.T) {
	const file = `services: {web: {image: "app:1", deploy: {replicas: 3, update_config: {delay: 2m}}}}`
	w := newWorld(t)
	w.deploy(file)
	w.do(v1alpha1.VerbHold)
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Image = "app:2" })
	w.pass(10 * time.Minute)
	w.Writes()

	w.do(v1alpha1.VerbRelease)
	w.pass(10 * time.Minute)
	w.runs("web", 3, "app:1")
	w.wrote("update web")
}
