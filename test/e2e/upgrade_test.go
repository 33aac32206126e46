package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
	"github.com/stackop/stackop/test/release"
)

// upgradeStack has a config and a secret, because their names come from hashes that an upgrade must keep.
const upgradeStack = `
	x-stackop:
	  rollout: {soak: 1s, retries: 0, promote: ${PROMOTE:-Auto}, checks: [${CHECKS:-}]}
	services:
	  migrate:
	    image: ${PROBE}:1
	    environment: {MODE: job}
	    deploy: {mode: replicated-job, restart_policy: {condition: none}}
	  web:
	    image: ${PROBE}:${TAG:-1}
	    environment: {MODE: ${MODE:-serve}}
	    depends_on: [migrate]
	    configs: [site]
	    secrets: [token]
	    deploy: {` + fastUpdate + `}
	configs: {site: {file: ./site.conf}}
	secrets: {token: {file: ./token.txt}}`

// The exit codes of the released CLI.
const (
	exitFailed            = 3
	exitAwaitingPromotion = 7
)

// It changes the controllers, so it has a swarm of its own. One replica is
// installed, so that the one new controller has to take over every stack.
func TestUpgradeFromTheReleaseWritesNoService(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{})
	released := release.Build(t)
	l.PushProbe(t, "1", "2")
	l.Run(released, "install", "--replicas", "1", "--push", lab.ControllerImage).OK(t)
	oldController := awaitOnlyController(t, l, released)

	// Each stack has a finished job. One is left Ready, one Failed, and one with a canary that awaits promotion.
	ready, failed, awaiting := l.NewStack(t), l.NewStack(t), l.NewStack(t)
	stacks := []*lab.Stack{ready, failed, awaiting}
	apply := func(s *lab.Stack, vars ...string) *lab.Process {
		return s.Background(t, released, s.ApplyArgs(upgradeStack, vars...)...)
	}
	var firstApplies []*lab.Process
	for _, s := range stacks {
		writeContent(s, "a page", "a token")
		firstApplies = append(firstApplies, apply(s))
	}
	for _, process := range firstApplies {
		process.Wait().OK(t)
	}
	crashing, checked := apply(failed, "TAG=2", "MODE=crash"), apply(awaiting, "TAG=2", manual, "CHECKS="+httpCheck)
	crashing.Wait().Exits(t, exitFailed, "non-zero exit (1)")
	checked.Wait().Exits(t, exitAwaitingPromotion)
	awaitServices(t, ready, "migrate", "web")
	awaitServices(t, failed, "migrate", "web", "web-canary")
	awaitServices(t, awaiting, "migrate", "web", "web-canary", "web-check-1")
	awaitStoppedCanary(t, failed)

	before := map[*lab.Stack]map[string]serviceState{}
	for _, s := range stacks {
		before[s] = serviceStates(s)
		if tasks := s.Tasks("migrate"); len(tasks) != 1 || tasks[0].Status.State != swarm.TaskStateComplete {
			t.Fatalf("the job of %s has not finished exactly once: %+v", s.Name, tasks)
		}
	}
	wantUnwritten := func(s *lab.Stack, after string) {
		t.Helper()
		if diff := cmp.Diff(before[s], serviceStates(s)); diff != "" {
			t.Fatalf("the services of %s changed after %s (-before +now):\n%s", s.Name, after, diff)
		}
	}

	ready.Stackop("scale", ready.Name, "web=3").Exits(t, 1, "too old for scale", "stackop install")
	ready.Stackop(append(ready.ApplyArgs(upgradeStack, "TAG=2"), "--now")...).Exits(t, 1, "too old for --now")

	l.Stackop("install").OK(t)
	if awaitOnlyController(t, l, l.Binary(t)) == oldController {
		t.Fatalf("the upgrade kept the controller %s", oldController)
	}
	for _, s := range stacks {
		awaitPasses(s)
		wantUnwritten(s, "the upgrade")
	}

	wantStatus(t, ready, released, statusSummary{v1alpha1.PhaseReady, 1, 1})
	wantStatus(t, failed, released, statusSummary{v1alpha1.PhaseFailed, 2, 1})
	wantStatus(t, awaiting, released, statusSummary{v1alpha1.PhaseAwaitingPromotion, 2, 1})

	// A revision that differs only in its rollout settings must resolve to the specs that the release wrote,
	// whichever CLI stores it.
	apply(ready, manual).Wait().OK(t)
	ready.Apply(upgradeStack, "CHECKS="+httpCheck).OK(t)
	wantStatus(t, ready, released, statusSummary{v1alpha1.PhaseReady, 3, 3})

	wantUnwritten(awaiting, "the upgrade")
	awaiting.Run(released, "promote", "--wait", "--timeout", lab.Patience.String(), awaiting.Name).OK(t)

	wantStatus(t, awaiting, released, statusSummary{v1alpha1.PhaseReady, 2, 2})
	awaiting.Runs("web", 1, "2")
	awaitServices(t, awaiting, "migrate", "web")
	if diff := cmp.Diff(before[awaiting]["migrate"], serviceStates(awaiting)["migrate"]); diff != "" {
		t.Errorf("the promotion changed the finished job (-before +now):\n%s", diff)
	}
	wantUnwritten(ready, "revisions that change no service")
	wantUnwritten(failed, "another stack's promotion")
}

// awaitOnlyController waits until one controller is left, which has the version of binary. It returns its ID.
func awaitOnlyController(t *testing.T, l *lab.Lab, binary string) (id string) {
	t.Helper()
	lab.Eventually(t, "the only controller has the version of "+binary, func() error {
		var versions struct {
			Client      string
			Controllers []struct{ ID, Version string }
		}
		if err := json.Unmarshal([]byte(l.Run(binary, "version", "-o", "json").OK(t)), &versions); err != nil {
			t.Fatal(err)
		}
		containers := l.Nodes[0].ControllerContainers()
		if len(containers) != 1 || len(versions.Controllers) != 1 || versions.Controllers[0].Version != versions.Client {
			return fmt.Errorf("the containers are %s, and the versions %+v", containers, versions)
		}
		id = versions.Controllers[0].ID
		return nil
	})
	return id
}

// awaitPasses waits until two actions for a stack have been answered in turn. They name no existing revision, so
// they change nothing. Passes over one stack do not overlap, so by the second answer a whole pass has made its writes.
func awaitPasses(s *lab.Stack) {
	for range 2 {
		s.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Revision: 99}).Await(v1alpha1.PhaseRejected)
	}
}

// awaitStoppedCanary waits until Swarm has reacted to the write that stops a failed canary, which moves its version.
func awaitStoppedCanary(t *testing.T, s *lab.Stack) {
	t.Helper()
	lab.Eventually(t, "the failed canary has a task that fits no node", func() error {
		tasks := s.Tasks("web-canary")
		if len(tasks) == 0 || tasks[len(tasks)-1].Status.State != swarm.TaskStatePending {
			return fmt.Errorf("its tasks are %+v", tasks)
		}
		return nil
	})
}

// serviceState is what a write, a restart or another run of a job would change.
type serviceState struct {
	ID      string
	Version uint64
	// Tasks has the state of each task by its ID, ended ones too.
	Tasks map[string]swarm.TaskState
}

// serviceStates covers all services of a stack, canaries and checks too.
func serviceStates(s *lab.Stack) map[string]serviceState {
	states := map[string]serviceState{}
	for name, service := range s.Services() {
		state := serviceState{ID: service.ID, Version: service.Version.Index, Tasks: map[string]swarm.TaskState{}}
		for _, task := range s.Tasks(name) {
			state.Tasks[task.ID] = task.Status.State
		}
		states[name] = state
	}
	return states
}

// statusSummary is part of the document that `status -o json` prints.
type statusSummary struct {
	Phase                    v1alpha1.Phase
	Revision, StableRevision int
}

func wantStatus(t *testing.T, s *lab.Stack, binary string, want statusSummary) {
	t.Helper()
	document := s.Run(binary, "status", "-o", "json", s.Name).OK(t)
	var got statusSummary
	if err := json.Unmarshal([]byte(document), &got); err != nil || got != want {
		t.Fatalf("want the status %+v, got %+v (%v) from:\n%s", want, got, err, document)
	}
}
