package contract

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
	"github.com/stackop/stackop/test/model"
)

// clauses maps the name of each clause to its test. The name also starts those of the objects that it makes.
type clauses map[string]func(*subject)

// parallelClauses are the clauses that can share a swarm at the same time.
var parallelClauses = []clauses{objectClauses, serviceClauses, taskClauses, healthClauses, updateClauses, timeClauses}

var image = lab.Probe("1")

// backend is a swarm of the managers n1 and n2, with image in its registry.
type backend struct {
	engine.Engine
	digest string

	eventually      func(t testing.TB, what string, check func() error)
	throughout      func(t testing.TB, period time.Duration, what string, check func() error)
	setAvailability func(t testing.TB, node string, availability swarm.NodeAvailability)
	changeLeader    func(t testing.TB)
}

func TestModel(t *testing.T) {
	for _, group := range append(parallelClauses, quietClauses, nodeClauses) {
		for name, clause := range group {
			t.Run(name, func(t *testing.T) { clause(newSubject(t, name, modelled())) })
		}
	}
}

func TestEngine(t *testing.T) {
	l := lab.Start(t, lab.Options{Managers: 2})
	follower := l.Nodes[1]
	b := backend{
		Engine: follower.Engine(t), digest: l.PushProbeAs(t, image, "1"),
		eventually: lab.Eventually, throughout: lab.Throughout,
		setAvailability: func(t testing.TB, node string, availability swarm.NodeAvailability) {
			l.Edit(t, "node", "update", "--availability", string(availability), node)
		},
		changeLeader: func(t testing.TB) {
			follower.Docker("node", "demote", "n1").OK(t)
			lab.Eventually(t, "n2 leads alone", func() error {
				if shown := follower.Docker("node", "ls", "--format", "{{.ManagerStatus}}"); strings.TrimSpace(shown.Stdout) != "Leader" {
					return errors.New(shown.Output())
				}
				return nil
			})
		},
	}
	inTurn := func(group clauses) {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			t.Run(name, func(t *testing.T) { group[name](newSubject(t, name, b)) })
		}
	}
	inTurn(quietClauses)
	// The clauses mostly wait, so t.Parallel's limit of one to a core would only slow them.
	var running sync.WaitGroup
	for _, group := range parallelClauses {
		for name, clause := range group {
			running.Go(func() { t.Run(name, func(t *testing.T) { clause(newSubject(t, name, b)) }) })
		}
	}
	running.Wait()
	inTurn(nodeClauses)
}

func modelled() backend {
	s := model.New(model.Options{Managers: 2, RunningAfterExit: 100 * time.Millisecond})
	return backend{
		Engine: s, digest: s.Push(image),
		eventually: func(t testing.TB, what string, check func() error) {
			t.Helper()
			if !s.AdvanceUntil(lab.Patience, func() bool { return check() == nil }) {
				t.Fatalf("waited %s until %s: %v", lab.Patience, what, check())
			}
		},
		throughout: func(t testing.TB, period time.Duration, what string, check func() error) {
			t.Helper()
			if s.AdvanceUntil(period, func() bool { return check() != nil }) {
				t.Fatalf("it was no longer true that %s: %v", what, check())
			}
		},
		setAvailability: func(_ testing.TB, node string, availability swarm.NodeAvailability) {
			s.SetAvailability(node, availability)
		},
		changeLeader: func(testing.TB) { s.ChangeLeader() },
	}
}

func newSubject(t *testing.T, clause string, b backend) *subject {
	return &subject{T: t, swarm: b, name: strings.ReplaceAll(clause, " ", "-") + "_x"}
}
