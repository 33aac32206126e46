package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

// idleStack has no tasks, so that a rollout is nothing but writes.
const idleStack = `
	services:
	  a: &idle
	    image: ${PROBE}:1
	    environment: {N: "${N}"}
	    deploy: {replicas: 0}
	  b: *idle
	  c: *idle`

// wantAllAtVersion ends the test unless every service of idleStack is at version n.
func wantAllAtVersion(t *testing.T, s *lab.Stack, n int) {
	t.Helper()
	services := s.Services()
	for _, name := range []string{"a", "b", "c"} {
		if env := services[name].Spec.TaskTemplate.ContainerSpec.Env; !slices.Equal(env, []string{fmt.Sprint("N=", n)}) {
			t.Fatalf("%s has %s, want N=%d", name, env, n)
		}
	}
}

// keepWritingLabel writes a counter to a label of a service four times a second, as a
// cron tool might. stop returns the last count that was written.
func keepWritingLabel(t *testing.T, s *lab.Stack, service string) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	e, written := s.Lab.Nodes[1].Engine(t), 0
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-tick {
			found, err := e.Services(ctx, engine.Filter{NamePrefixes: []string{s.Full(service)}})
			if err != nil || len(found) == 0 {
				continue
			}
			live := found[0]
			live.Spec.Labels["cron.count"] = strconv.Itoa(written + 1)
			if e.UpdateService(context.WithoutCancel(ctx), live.ID, live.Version, live.Spec, "") == nil {
				written++
			}
		}
	})
	return func() int {
		cancel()
		running.Wait()
		s.AllowWrites(written, "the test's other client makes them")
		return written
	}
}

func TestHundredAppliesBesideAnotherWriter(t *testing.T) {
	s := sideBySide(t)
	s.Apply(idleStack, "N=0").OK(t)
	stop := keepWritingLabel(t, s, "b")

	for n := 1; n <= 100; n++ {
		s.Apply(idleStack, fmt.Sprint("N=", n)).OK(t)
		wantAllAtVersion(t, s, n)
	}

	written := stop()
	t.Logf("100 applies beside %d updates by the other client", written)
	if got := s.Service("b").Spec.Labels["cron.count"]; got != strconv.Itoa(written) {
		t.Errorf("the other client's label is %q, and it last wrote %d", got, written)
	}
	// The default limit, and the one in force.
	s.AwaitStatus("old revisions are collected", func(v1alpha1.StackStatus) bool {
		const kept = v1alpha1.DefaultHistoryLimit + 1
		return len(s.Configs(v1alpha1.KindStack)) <= kept && len(s.Configs(v1alpha1.KindRecord)) <= kept
	})
}

func TestOneOfSeveralAppliesWinsWhole(t *testing.T) {
	s := sideBySide(t)
	// None can end before all have been stored, since promotion waits for the hold to end.
	s.Deploy(idleStack, "N=0")
	s.Do(v1alpha1.VerbHold)

	results := make([]lab.Result, 4)
	var applies sync.WaitGroup
	for i := range results {
		args, via := s.ApplyArgs(idleStack, fmt.Sprint("N=", i+1)), s.Via(s.Lab.Managers()[i%3])
		applies.Go(func() { results[i] = via.Stackop(args...) })
	}
	s.AwaitStatus("all four are stored", func(status v1alpha1.StackStatus) bool { return status.Revision == 5 })
	s.Do(v1alpha1.VerbRelease)
	applies.Wait()

	winner := slices.IndexFunc(results, func(r lab.Result) bool { return r.Code == 0 })
	for i, result := range results {
		if i != winner {
			result.Exits(t, 4)
		}
	}
	wantAllAtVersion(t, s, winner+1)
}

// docker/cli#2235
func TestReplicasSetByHandSurvive(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  web:
		    image: ${PROBE}:${TAG}
		    deploy: {update_config: {parallelism: 0, monitor: 1s}}`
	s.Deploy(compose, "TAG=1")
	s.Edit(t, "service", "update", "-d", "--replicas", "7", "--label-add", "team=shop", s.Full("web"))
	s.AwaitRunning("web", 7)

	s.Deploy(compose, "TAG=2")

	s.Runs("web", 7, "2")
	wantLabel(t, s, "service", s.Full("web"), "team", "shop")
}

// moby/moby#39891
func TestCronRunDuringAnApply(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  report:
		    image: ${PROBE}:${TAG}
		    environment: {MODE: job, AFTER: 10s}
		    deploy: {replicas: 0, restart_policy: {condition: none}}`
	s.Deploy(compose, "TAG=1")
	s.Edit(t, "service", "scale", "-d", s.Full("report")+"=1")
	run := s.AwaitRunning("report", 1)[0]

	// Swarm forgets the task once the service is back at 0, so its own node is watched.
	node, container := s.Lab.Node(t, run.NodeID), run.Status.ContainerStatus.ContainerID
	logs := node.Background(t, lab.Program(t, "docker"), "logs", "--follow", container)

	s.Apply(compose, "TAG=2").OK(t)

	if printed := logs.Wait().OK(t); printed != "done" {
		t.Errorf("the run was cut short: it printed %q", printed)
	}
	s.AwaitStatus("the new spec is written, with no replica", func(v1alpha1.StackStatus) bool {
		report := s.Service("report").Spec
		return lab.Tag(report.TaskTemplate) == "2" && *report.Mode.Replicated.Replicas == 0
	})
	if slices.ContainsFunc(s.Tasks("report"), func(task swarm.Task) bool { return task.ID != run.ID }) {
		t.Error("the apply added a run")
	}
}

// moby/swarmkit#1379
func TestApplyDuringSwarmsOwnUpdate(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {strategy: Rolling}}
		services:
		  web:
		    image: ${PROBE}:${TAG}
		    deploy: {replicas: 3, update_config: {delay: 1s, monitor: 1s}}`
	s.Deploy(compose, "TAG=1")
	s.Edit(t, "service", "update", "-d", "--force", s.Full("web"))

	s.Apply(compose, "TAG=2").OK(t)

	s.Runs("web", 3, "2")
	if force := s.Service("web").Spec.TaskTemplate.ForceUpdate; force != 1 {
		t.Errorf("ForceUpdate is %d, want the other writer's 1", force)
	}
}
