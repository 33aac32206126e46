package stack_test

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

const slowDatabase = `
	x-stackop: {rollout: {deadline: 30s}}
	volumes: {data: {}}
	services:
	  db: {image: "app:$1", stop_grace_period: 5m, environment: {HAS: data, DRAIN: 4m}, volumes: [data:/data], deploy: {$2}}`

// Swarm waits a minute for an old task, and the deadline is shorter still.
func TestLongDrainNeverOverlaps(t *testing.T) {
	for name, deploy := range map[string]string{
		"replicated": "",
		"global":     "mode: global, placement: {constraints: [node.hostname==n2]}",
		"rolls back": "update_config: {failure_action: rollback}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.neverTogether()
			w.deploy(slowDatabase, "1", deploy)
			w.says(notes(w.preview(slowDatabase, "2", deploy)), "stopped first", "5m0s")
			w.store(slowDatabase, "2", deploy).await(v1alpha1.PhaseReady)
			w.runs("db", 1, "app:2")

			w.store(slowDatabase, "crash", deploy).await(v1alpha1.PhaseFailed, "Put back: db")
			w.runs("db", 1, "app:2")

			w.store(slowDatabase, "3", deploy)
			w.pass(time.Minute)
			w.do(v1alpha1.VerbAbort)
			w.awaitPhase(v1alpha1.PhaseFailed, "Put back: db")
			w.runs("db", 1, "app:2")
		})
	}
}

func TestDriftOfASlowDatabaseIsCorrectedWithoutOverlap(t *testing.T) {
	w := newWorld(t)
	w.deploy(slowDatabase, "1", "")
	w.do(v1alpha1.VerbHold)
	w.edit("db", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.User = "root" })
	w.pass(5 * time.Minute)
	w.neverTogether()
	w.do(v1alpha1.VerbRelease)
	w.pass(time.Minute)
	w.runs("db", 0, "")
	w.pass(4 * time.Minute)
	w.runs("db", 1, "app:1")
	w.wrote("update db", "update db")
	w.awaitPhase(v1alpha1.PhaseReady)
}

func TestAddingAConstraintThatFitsRestartsNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(slowDatabase, "1", "")
	before := w.taskIDs("db")
	w.store(slowDatabase, "1", "placement: {constraints: [node.role==manager]}").await(v1alpha1.PhaseReady)
	if w.taskIDs("db") != before {
		t.Error("db was restarted")
	}
}

// Swarm would keep such a task, as it does through a change of placement alone.
func TestPortChangeReachesATaskOfAnEarlierPlacement(t *testing.T) {
	const placed = "placement: {constraints: [node.role==manager]}"
	w := newWorld(t)
	w.deploy(pinnedDatabase, "1", "", "80:80")
	w.deploy(pinnedDatabase, "1", placed, "80:80")
	before := w.taskIDs("db")
	w.deploy(pinnedDatabase, "1", placed, "81:80")
	if w.taskIDs("db") == before {
		t.Error("db kept the task that has the old port")
	}
}

func TestPlanSaysWhereAnOverlapCannotBePrevented(t *testing.T) {
	for deploy, words := range map[string]string{
		"replicas: 2":                         "two may run at once",
		"update_config: {order: start-first}": "two tasks run at once",
	} {
		t.Run(deploy, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(slowDatabase, "1", deploy)
			w.says(notes(w.preview(slowDatabase, "2", deploy)), words)
		})
	}
}

// The scheduler holds the new task back until the old one has left the port.
func TestDrainDoesNotCountAgainstTheDeadline(t *testing.T) {
	const file = `
	x-stackop: {rollout: {strategy: Rolling, deadline: 30s}}
	services:
	  web:
	    image: app:$1
	    stop_grace_period: 5m
	    environment: {DRAIN: 4m}
	    ports: [{published: 80, target: 8080, mode: host}]
	    deploy: {mode: global}`
	w := newWorld(t)
	w.deploy(file, "1")
	w.store(file, "2").await(v1alpha1.PhaseReady)
}

func TestWaitingForADrainWritesOnlyTheClock(t *testing.T) {
	const file = `
	services:
	  web: {image: "app:$1", stop_grace_period: 2m, environment: {DRAIN: 100s}}`
	w := newWorld(t)
	w.deploy(file, "1")
	w.store(file, "2")
	w.until("the canary", func() bool { return w.taskIDs("web-canary") != "" })
	revision := w.store(file, "3")
	w.pass(5 * time.Second)
	if n := w.writesDuring(90 * time.Second); n > 3 {
		t.Errorf("%d writes", n)
	}
	revision.await(v1alpha1.PhaseReady)
}
