package e2e

import (
	"errors"
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// migrationStack has an app, and a one-shot that JOB declares.
const migrationStack = `
	services:
	  migrate:
	    image: ${PROBE}:${TAG:-1}
	    environment: {MODE: ${MODE:-job}}
	    deploy: {${JOB:-mode: replicated-job}, restart_policy: {condition: ${RESTART:-none}}}
	  web:
	    image: ${PROBE}:${TAG:-1}
	    depends_on: [migrate]
	    deploy: {` + fastUpdate + `}`

// noRerun returns a check that the one-shots have had no task since.
func noRerun(t *testing.T, s *lab.Stack, services ...string) (check func(after string)) {
	known := map[string][]string{}
	for _, service := range services {
		known[service] = lab.IDs(s.Tasks(service))
	}
	return func(after string) {
		t.Helper()
		for service, ids := range known {
			if slices.ContainsFunc(s.Tasks(service), func(task swarm.Task) bool { return !slices.Contains(ids, task.ID) }) {
				t.Fatalf("%s ran again after %s", service, after)
			}
		}
	}
}

func completed(tasks []swarm.Task) []swarm.Task {
	return slices.DeleteFunc(tasks, func(task swarm.Task) bool { return task.Status.State != swarm.TaskStateComplete })
}

// moby/swarmkit#2288
func TestFixedOneShotRunsOnEveryNode(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"global", "global-job"} {
		t.Run(mode, func(t *testing.T) {
			s := sideBySide(t)
			compose := `services: {setup: {image: "${PROBE}:1", environment: {MODE: "${MODE}"}, deploy: {mode: ` + mode + `, restart_policy: {condition: none}}}}`
			s.Apply(compose, "MODE=crash").Exits(t, 3, "setup", "non-zero exit (1)")

			s.Apply(compose, "MODE=job").OK(t)

			nodes := map[string]int{}
			for _, task := range completed(s.Tasks("setup")) {
				nodes[task.NodeID]++
			}
			if len(nodes) != len(s.Lab.Nodes) {
				t.Errorf("runs by node: %v", nodes)
			}
		})
	}
}

// docker/cli#2979
func TestFailedMigrationKeepsTheAppFromStarting(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(migrationStack)
	web := s.Mark("web")
	noCanary := func() error {
		if s.Has("web-canary") {
			return errors.New("web has a canary")
		}
		return nil
	}

	revision := s.Store(migrationStack, "TAG=2", "MODE=crash")
	checkUntil(t, revision, v1alpha1.PhaseFailed, noCanary)
	revision.Await(v1alpha1.PhaseFailed, "migrate", "non-zero exit (1)")

	// A later revision with the same failed one-shot fails too.
	unchanged := noRerun(t, s, "migrate")
	revision = s.Store(migrationStack, "TAG=2", "MODE=crash")
	checkUntil(t, revision, v1alpha1.PhaseFailed, noCanary)
	revision.Await(v1alpha1.PhaseFailed, "migrate", "retry")
	unchanged("the same manifest")
	web.Untouched()

	runs := len(s.Tasks("migrate"))
	s.Stackop("retry", s.Name, "--wait").Exits(t, 3, "non-zero exit (1)")
	if now := len(s.Tasks("migrate")); now != runs+1 {
		t.Errorf("retry made %d runs", now-runs)
	}

	s.Deploy(migrationStack, "TAG=2")
	s.Runs("web", 1, "2")
}

// The on-failure case is docker/cli#5299.
func TestFinishedOneShotNeverRunsAgain(t *testing.T) {
	t.Parallel()
	for name, vars := range map[string][]string{
		"job":        nil,
		"none":       {"JOB=replicas: 1"},
		"on-failure": {"JOB=replicas: 1", "RESTART=on-failure"},
	} {
		t.Run(name, func(t *testing.T) {
			s := sideBySide(t)
			s.Apply(migrationStack, vars...).OK(t)
			s.Deploy(migrationStack, append(vars, "TAG=2")...)
			if runs := completed(withTag(s.Tasks("migrate"), "2")); len(runs) != 1 {
				t.Fatalf("the new migration ran %d times", len(runs))
			}

			unchanged := noRerun(t, s, "migrate")
			s.Deploy(migrationStack, append(vars, "TAG=2")...)
			unchanged("a redeploy")
			s.Stackop("rollback", s.Name, "--revision", "1", "--wait").OK(t)
			s.Runs("web", 1, "1")
			unchanged("a rollback")
		})
	}
}

func TestDriftOfAOneShotIsOnlyReported(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(migrationStack)

	s.Edit(t, "service", "update", "-q", "--env-add", "BY_HAND=1", s.Full("migrate"))
	unchanged := noRerun(t, s, "migrate")

	awaitStatusText(t, s, "migrate", "environment.BY_HAND")
	reconcile(s)
	unchanged("drift")
}

func TestOneShotThatKeepsRunning(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {deadline: ${DEADLINE}}}
		services:
		  web:
		    image: ${PROBE}:1
		    x-stackop: {${SETTINGS:-}}
		    deploy: {restart_policy: {condition: none}}`

	s.Apply(compose, "DEADLINE=3s").Exits(t, 3, "oneShot")

	s.Apply(compose, "DEADLINE=2m", "SETTINGS=oneShot: false").OK(t)
}
