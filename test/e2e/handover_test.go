package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

// planArgs is ApplyArgs for `stackop plan`.
func planArgs(s *lab.Stack, template string, vars ...string) []string {
	apply := s.ApplyArgs(template, vars...)
	return []string{"plan", "-c", apply[2], s.Name}
}

// atMostOne returns a rule that no two tasks of these services have a container at once.
func atMostOne(t *testing.T, s *lab.Stack, services ...string) func() error {
	var filter engine.Filter
	for _, service := range services {
		filter.NamePrefixes = append(filter.NamePrefixes, s.Full(service)+".")
	}
	return func() error {
		tasks, err := s.Lab.Engine(t).Tasks(t.Context(), filter)
		var started []string
		for _, task := range tasks {
			if state := task.Status.State; state == swarm.TaskStateStarting || state == swarm.TaskStateRunning {
				started = append(started, task.ID)
			}
		}
		if err == nil && len(started) > 1 {
			return fmt.Errorf("the tasks %v run at once", started)
		}
		return nil
	}
}

// moby/moby#29898
func TestCoreRenameHandsItsPortOver(t *testing.T) {
	t.Parallel()
	const compose = `
		x-stackop: {prune: ${PRUNE:-true}, rollout: {retries: 0}}
		services:
		  ${NAME}:
		    image: ${PROBE}:1
		    environment: {DRAIN: 3s, MODE: "${MODE:-serve}"}
		    ports: ["${PORT}"]
		    deploy: {placement: {constraints: [node.role==worker]}}`
	for name, port := range map[string]string{"ingress": `"18001:8080"`, "host": "{published: 18002, target: 8080, mode: host}"} {
		t.Run(name, func(t *testing.T) {
			s, compose := sideBySide(t), strings.Replace(compose, `"${PORT}"`, port, 1)
			s.Deploy(compose, "NAME=web")
			web := s.Mark("web")

			s.Stackop(planArgs(s, compose, "NAME=site", "PRUNE=false")...).Exits(t, 3, "--prune")
			s.Apply(compose, "NAME=site", "PRUNE=false").Exits(t, 3, "--prune")
			s.Apply(compose, "NAME=site", "MODE=crash").Exits(t, 3, "canary")
			web.Untouched()

			s.Stackop(planArgs(s, compose, "NAME=site")...).Exits(t, 0, "web is stopped first", "Tasks restart")
			checkUntil(t, s.Store(compose, "NAME=site"), v1alpha1.PhaseReady, atMostOne(t, s, "web", "site"))
			s.Runs("site", 1, "1")
			awaitServices(t, s, "site")
		})
	}
}

func TestBindPathChangesHandsAcrossAnAbortAndATakeover(t *testing.T) {
	s := alone(t)
	const compose = `
		x-stackop: {prune: true}
		services:
		  ${NAME}:
		    image: ${PROBE}:1
		    stop_grace_period: 40s
		    environment: {DRAIN: "${DRAIN}"}
		    volumes: ["${DIR}:/data"]`
	renamed, oneAtATime := []string{"NAME=web", "DRAIN=0s", "DIR=" + s.Dir}, atMostOne(t, s, "db", "web")
	awaitDrain := func() {
		s.AwaitStatus("web waits for db", func(status v1alpha1.StackStatus) bool {
			return strings.Contains(status.Message, "waiting for db to let go")
		})
	}
	s.Deploy(compose, "NAME=db", "DRAIN=25s", "DIR="+s.Dir)

	revision := s.Store(compose, renamed...)
	awaitDrain()
	s.Background(t, s.Lab.Binary(t), "abort", s.Name)
	checkUntil(t, revision, v1alpha1.PhaseFailed, oneAtATime)
	s.Runs("db", 1, "1")
	awaitServices(t, s, "db")

	revision = s.Store(compose, renamed...)
	awaitDrain()
	s.Lab.Controller(t, s.Holder("db")).Signal(t, "KILL")
	checkUntil(t, revision, v1alpha1.PhaseReady, oneAtATime)
	s.Runs("web", 1, "1")
	awaitServices(t, s, "web")
}

func TestSwappedPortsGoBackTogether(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {strategy: Rolling}}
		services:
		  a: {image: "${PROBE}:1", ports: ["${A}:8080"]}
		  b: {image: "${PROBE}:1", ports: ["${B}:8080"], environment: {MODE: "${MODE:-serve}"}}`
	wantPorts := func(a, b uint32) {
		t.Helper()
		for name, want := range map[string]uint32{"a": a, "b": b} {
			s.Runs(name, 1, "1")
			if got := s.Service(name).Endpoint.Ports; len(got) != 1 || got[0].PublishedPort != want {
				t.Errorf("%s publishes %v, want %d", name, got, want)
			}
		}
	}
	s.AllowWrites(7*3, "the swaps stop or put back a service 7 times, and Swarm's updater adds two writes to each")
	s.Deploy(compose, "A=18003", "B=18004")
	s.Apply(compose, "A=18004", "B=18003", "MODE=crash").Exits(t, 3, "Put back: a, b")
	wantPorts(18003, 18004)
	s.Apply(compose, "A=18004", "B=18003").OK(t)
	wantPorts(18004, 18003)
}

// moby/moby#36111: Swarm itself starts the new task after a minute.
func TestLongDrainNeverRunsTwice(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {deadline: 1m}}
		services:
		  db:
		    image: ${PROBE}:${TAG}
		    stop_grace_period: 2m
		    environment: {DRAIN: "${DRAIN}", STOPLOG: /log/db}
		    volumes: ["data:/data", "${DIR}:/log"]
		    deploy: {placement: {constraints: [node.role==worker]}}
		volumes: {data: {}}`
	s.Deploy(compose, "TAG=1", "DRAIN=85s", "DIR="+s.Dir)
	next := []string{"TAG=2", "DRAIN=0s", "DIR=" + s.Dir}
	s.Stackop(planArgs(s, compose, next...)...).Exits(t, 0, "stopped first", "2m0s")

	checkUntil(t, s.Store(compose, next...), v1alpha1.PhaseReady, atMostOne(t, s, "db"))

	s.Runs("db", 1, "2")
	if log, err := os.ReadFile(filepath.Join(s.Dir, "db")); string(log) != drainedOnTERM {
		t.Errorf("the old task logged %q (%v)", log, err)
	}
}
