package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

const (
	drainedOnUSR1 = "signal: user defined signal 1\ndrained\n"
	drainedOnTERM = "signal: terminated\ndrained\n"
)

func wantStopLog(t *testing.T, s *lab.Stack, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(s.Dir, name)); string(got) != want {
		t.Errorf("the stop log %s has %q, want %q (%v)", name, got, want, err)
	}
}

// Every manager has a controller, so one of the tasks is beside the one that deletes it.
func TestDeleteLetsEveryTaskDrain(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  web:
		    image: ${PROBE}:1
		    stop_signal: SIGUSR1
		    stop_grace_period: 1m
		    environment: {DRAIN: 8s, STOPLOG: "/log/{{.Node.Hostname}}"}
		    volumes: ["${DIR}:/log", "data:/data"]
		    deploy: {mode: global}
		volumes: {data: {}}`
	s.Apply(compose, "DIR="+s.Dir).OK(t)

	s.Stackop("delete", "--yes", s.Name).OK(t)

	for _, node := range s.Lab.Nodes {
		wantStopLog(t, s, node.Name, drainedOnUSR1)
		node.Docker("volume", "inspect", s.Full("data")).OK(t)
	}
	if networks := s.Docker("network", "ls", "-q", "-f", "scope=swarm", "-f", "name="+s.Name).OK(t); networks != "" {
		t.Errorf("networks are left: %s", networks)
	}
	s.Apply(strings.Replace(compose, "STOPLOG", "UNUSED", 1), "DIR="+s.Dir).OK(t)
	s.Runs("web", len(s.Lab.Nodes), "1")
}

func TestDependantsAreRemovedFirst(t *testing.T) {
	t.Parallel()
	const kept = `
		x-stackop: {prune: true}
		services:
		  kept: {image: "${PROBE}:1", deploy: {replicas: 0}}`
	const whole = kept + `
		  db:
		    image: ${PROBE}:1
		    environment: {STOPLOG: /log/both}
		    volumes: ["${DIR}:/log"]
		  web:
		    image: ${PROBE}:1
		    depends_on: [db]
		    stop_signal: SIGUSR1
		    environment: {STOPLOG: /log/both, DRAIN: 3s}
		    volumes: ["${DIR}:/log"]`
	for name, remove := range map[string]func(*testing.T, *lab.Stack){
		"prune":  func(t *testing.T, s *lab.Stack) { s.Apply(kept).OK(t) },
		"delete": func(_ *testing.T, s *lab.Stack) { s.Do(v1alpha1.VerbDelete) },
	} {
		t.Run(name, func(t *testing.T) {
			s := sideBySide(t)
			s.Deploy(whole, "DIR="+s.Dir)

			remove(t, s)

			wantStopLog(t, s, "both", drainedOnUSR1+drainedOnTERM)
		})
	}
}
