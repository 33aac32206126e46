// Package e2e tests the installed controllers on a real swarm, as users drive them.
//
// All tests share one lab. Those that call sideBySide run together. Those that
// call alone may disturb the swarm: Go runs them one by one, before the others.
//
// Every test fails if its stack is written to more than lab.EnforceWriteBudgets allows.
package e2e

import (
	"flag"
	"testing"

	"github.com/stackop/stackop/test/lab"
)

const (
	replicas = 3
	// parallelTests is how many tests run at once. They mostly wait, so it does not follow the processors.
	parallelTests = "10"
)

var shared = lab.Shared{
	Options: lab.Options{Managers: 3, Workers: 1},
	Setup: func(t testing.TB, l *lab.Lab) {
		l.PushProbe(t, "1", "2", "3", "4")
		l.Install(t, replicas)
	},
}

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so that -parallel still overrules it.
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	lab.EnforceWriteBudgets()
	defer shared.Close()
	m.Run()
}

// sideBySide returns a stack for a test that disturbs nothing else.
func sideBySide(t *testing.T) *lab.Stack {
	t.Helper()
	t.Parallel()
	return shared.Get(t).NewStack(t)
}

// alone returns a stack for a test that may disturb the swarm. The test undoes
// its faults, and the next one starts once the swarm has recovered from them.
func alone(t *testing.T) *lab.Stack {
	t.Helper()
	l := shared.Get(t)
	s := l.NewStack(t)
	t.Cleanup(func() {
		l.AwaitNodes(t)
		l.AwaitRemovedNetworks(t)
		l.AwaitControllers(t, replicas)
	})
	return s
}

// worker returns the node that is no manager, and so has no controller.
func worker(s *lab.Stack) *lab.Node {
	return s.Lab.Nodes[len(s.Lab.Nodes)-1]
}
