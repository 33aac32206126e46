package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// fastUpdate is an update config that does not keep a test waiting.
const fastUpdate = "update_config: {parallelism: 0, order: start-first, monitor: 1s}"

// canaryStack is one task of one service. WEB adds a line to the service, and DEPLOY to its deploy section.
const canaryStack = `
	x-stackop:
	  rollout:
	    soak: ${SOAK:-2s}
	    deadline: ${DEADLINE:-2m}
	    retries: ${RETRIES:-0}
	    promote: ${PROMOTE:-Auto}
	    checks: [${CHECKS:-}]
	services:
	  web:
	    image: ${PROBE}:${TAG:-1}
	    environment: {MODE: ${MODE:-serve}, AFTER: 4s}
	    ${WEB:-}
	    deploy:
	      ` + fastUpdate + `
	      ${DEPLOY:-}`

const (
	manual    = "PROMOTE=Manual"
	httpCheck = "{http: {port: 8080}}"
)

// checkUntil checks a rule at every poll, until a revision has reached a phase.
func checkUntil(t *testing.T, revision lab.Object, until v1alpha1.Phase, rule func() error) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint(revision.Name, " is ", until), func() error {
		phase := revision.Phase()
		if err := rule(); err != nil {
			t.Fatalf("while %s was %s: %v", revision.Name, phase, err)
		}
		if phase != until && phase != v1alpha1.PhaseReady && phase != v1alpha1.PhaseFailed {
			return fmt.Errorf("it is %s", phase)
		}
		return nil
	})
	revision.Await(until)
}

// trialOf is web's canary, as status has it.
func trialOf(status v1alpha1.StackStatus) v1alpha1.Trial {
	if web := status.Services["web"]; web != nil && web.Change != nil && web.Change.Trial != nil {
		return *web.Change.Trial
	}
	return v1alpha1.Trial{}
}

// withTag picks the tasks of one version.
func withTag(tasks []swarm.Task, tag string) []swarm.Task {
	return slices.DeleteFunc(tasks, func(task swarm.Task) bool { return lab.Tag(task.Spec) != tag })
}

// awaitServices waits until the stack has these services and no others.
func awaitServices(t *testing.T, s *lab.Stack, names ...string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint("the services are ", names), func() error {
		services := s.Services()
		for name := range services {
			if !slices.Contains(names, name) {
				return fmt.Errorf("there is also %s", name)
			}
		}
		if len(services) < len(names) {
			return fmt.Errorf("there are only %d", len(services))
		}
		return nil
	})
}

// With one replica, the first case is also m-adawi/swarm-cd#130.
func TestBadVersion(t *testing.T) {
	t.Parallel()
	const sick = `WEB=healthcheck: {test: [CMD, /probe, get, "http://localhost:8080/healthz"], interval: 1s, retries: 2}`
	for _, test := range []struct {
		name, cause string
		vars        []string
	}{
		{"crash", "non-zero exit (1)", []string{"MODE=crash", "RETRIES=1"}},
		{"late", "non-zero exit (1)", []string{"MODE=crash-later", "SOAK=1m"}},
		{"sick", "health", []string{"MODE=unhealthy", sick}},
		{"500s", "status 500", []string{"MODE=errors", "CHECKS=" + httpCheck}},
		{"absent", "probe:absent", []string{"TAG=absent"}},
		{"no node", "no suitable node", []string{"DEPLOY=placement: {constraints: [node.labels.gpu==yes]}", "DEADLINE=20s"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := sideBySide(t)
			s.Deploy(canaryStack)
			stable := s.Mark()

			s.Apply(canaryStack, append([]string{"TAG=2"}, test.vars...)...).Exits(t, 3, test.cause)

			s.Await(v1alpha1.PhaseFailed, "web", test.cause)
			s.AwaitRunning("web-canary", 0)
			stable.Untouched()
			if test.name == "crash" {
				s.KeepsLogs("web-canary", "crashing on purpose")
			}

			// Any valid revision clears the canary away, even one that changes nothing.
			s.Deploy(canaryStack)
			awaitServices(t, s, "web")
			stable.Untouched()
		})
	}
}

// hashicorp/nomad#8150
func TestReplacedCanarySoaksAfresh(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	revision := s.Store(canaryStack, "TAG=2", "SOAK=10s", "RETRIES=1")
	first := trialOf(s.AwaitStatus("the canary soaks", func(status v1alpha1.StackStatus) bool { return trialOf(status).Soaking != 0 }))

	s.Lab.KillTask(t, s.AwaitRunning("web-canary", 1)[0])

	s.AwaitStatus("another canary soaks", func(status v1alpha1.StackStatus) bool {
		trial := trialOf(status)
		return trial.Failures == 1 && trial.Soaking > first.Soaking
	})
	second := s.AwaitRunning("web-canary", 1)[0]
	revision.Await(v1alpha1.PhaseReady)
	// All the lab's nodes share one clock.
	if soaked := withTag(s.Running("web"), "2")[0].CreatedAt.Sub(second.Status.Timestamp); soaked.Seconds() < 10 {
		t.Errorf("it was promoted %s after the second canary started", soaked)
	}
}

// hashicorp/nomad#6740
func TestCanaryThatDiedIsNotPromoted(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	stable := s.Mark()
	s.Apply(canaryStack, "TAG=2", manual).Exits(t, 7)

	s.Lab.KillTask(t, s.AwaitRunning("web-canary", 1)[0])
	s.AwaitRunning("web-canary", 0)
	s.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Revision: 2})

	s.Await(v1alpha1.PhaseFailed, "non-zero exit (137)")
	stable.Untouched()
}

func TestPromoteCutsASoakShort(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	revision := s.Store(canaryStack, "TAG=2", "SOAK=1h")
	s.AwaitStatus("the canary soaks", func(status v1alpha1.StackStatus) bool { return trialOf(status).Soaking != 0 })

	s.Stackop("promote", s.Name).Exits(t, 1)
	s.Stackop("promote", s.Name, "--revision", "2").OK(t)

	revision.Await(v1alpha1.PhaseReady)
	s.Runs("web", 1, "2")
}

// fluxcd/flagger#30
func TestNewerRevisionInheritsNoApproval(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	stable := s.Mark()
	second := s.Store(canaryStack, "TAG=2", manual)
	second.Await(v1alpha1.PhaseAwaitingPromotion)

	third := s.Store(canaryStack, "TAG=3", manual)
	s.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Revision: 2}).Await(v1alpha1.PhaseRejected)

	second.Await(v1alpha1.PhaseSuperseded)
	third.Await(v1alpha1.PhaseAwaitingPromotion)
	s.Runs("web-canary", 1, "3")

	s.Stackop("abort", s.Name).OK(t)
	third.Await(v1alpha1.PhaseFailed, "abort")
	s.AwaitRunning("web-canary", 0)
	stable.Untouched()
}

// argoproj/argo-rollouts#1852
func TestOnlyTheLastOfThreeRevisionsIsPromoted(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	oneCanary := func() error {
		tasks := slices.DeleteFunc(s.Tasks("web-canary"), func(task swarm.Task) bool { return task.Status.State != swarm.TaskStateRunning })
		if len(tasks) > 1 {
			return fmt.Errorf("%d canaries run", len(tasks))
		}
		return nil
	}

	for _, tag := range []string{"2", "3"} {
		s.Store(canaryStack, "TAG="+tag, "SOAK=1m")
		lab.Eventually(t, "the canary runs "+tag, func() error {
			if err := oneCanary(); err != nil {
				t.Fatal(err)
			}
			if len(withTag(s.Running("web-canary"), tag)) == 0 {
				return fmt.Errorf("it does not")
			}
			return nil
		})
	}
	checkUntil(t, s.Store(canaryStack, "TAG=4"), v1alpha1.PhaseReady, oneCanary)

	if tasks := s.Tasks("web"); len(tasks) != 2 || lab.Tag(tasks[1].Spec) != "4" {
		t.Errorf("the stable service has had %d tasks, want one of version 1 and one of version 4", len(tasks))
	}
}

// fluxcd/flagger#862
func TestRetryOnceTheCauseIsMended(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	revision := s.Store(canaryStack, "TAG="+s.Name)
	revision.Await(v1alpha1.PhaseFailed)

	s.Lab.PushProbe(t, s.Name)
	s.Stackop("retry", s.Name).OK(t)

	revision.AwaitRetried(v1alpha1.PhaseReady)
	s.Runs("web", 1, s.Name)
}

func TestHoldLeavesAHotfixUntilRelease(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	s.Stackop("hold", s.Name, "--service", "web").OK(t)
	s.Edit(t, "service", "update", "-q", "--env-add", "HOTFIX=1", s.Full("web"))
	hotfix := s.Mark()

	revision := s.Store(canaryStack, "TAG=2")
	awaitStatusText(t, s, "release")
	reconcile(s)
	hotfix.SameTasks()
	if s.Has("web-canary") {
		t.Error("a held service got a canary")
	}

	s.Stackop("release", s.Name, "--service", "web").OK(t)
	revision.Await(v1alpha1.PhaseReady)
	s.Runs("web", 1, "2")
	if env := strings.Join(containerOf(s, "web").Env, " "); strings.Contains(env, "HOTFIX") {
		t.Errorf("the hotfix outlived the release: %s", env)
	}
}

func TestRollbackRestoresTheDigestOfAMovedTag(t *testing.T) {
	s := sideBySide(t)
	s.Lab.PushProbeAs(t, lab.Probe(s.Name), "old")
	s.Deploy(canaryStack, "TAG="+s.Name)
	pinned := containerOf(s, "web").Image
	s.Deploy(canaryStack, "TAG=2")
	s.Lab.PushProbeAs(t, lab.Probe(s.Name), "new")

	s.Stackop("rollback", s.Name, "--wait").OK(t)

	if revision, image := s.Status().StableRevision, s.AwaitRunning("web", 1)[0].Spec.ContainerSpec.Image; revision != 3 || image != pinned {
		t.Errorf("revision %d runs %s, want 3 and %s", revision, image, pinned)
	}
}
