// Package lab runs tests against real Docker engines: throwaway swarms that
// hack/swarmlab starts in private namespaces. hack/README.md lists the
// environment variables that steer it.
package lab

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	labsDir = "/tmp/swarmlab"
	subnet  = "172.30.0."

	// Gateway is the lab's own address on the nodes' network, where Listen and Exec are.
	Gateway = subnet + "1"
	// Registry is the lab's open registry. Every lab has its own, at the same address.
	Registry = Gateway + ":5000"
)

// Options is the shape of a lab. The zero value is one manager.
type Options struct {
	Managers, Workers int
	// Engine is Oldest or Newest. By default STACKOP_ENGINE chooses.
	Engine Version
}

// Lab is a running swarm. Its own Shell talks to the first manager.
type Lab struct {
	Shell
	Name string
	// Nodes has the managers first.
	Nodes []*Node

	dir      string
	stop     func()
	snapshot func() (string, error)
	// writes starts to follow the swarm's events, until stopFollowing.
	writes        func() *writeLog
	stopFollowing func()
}

// Start starts a lab that ends with the test. Under -short it skips the test.
// Where no lab can run it skips loudly, or fails under CI.
func Start(t testing.TB, options Options) *Lab {
	t.Helper()
	l, err := open(options, engineDir(t, options.Engine))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.close)
	return l
}

// Shared is one lab for many tests. It starts when the first of them asks for it.
type Shared struct {
	Options
	// Setup, if set, runs once on the new lab. It must not use t.Cleanup or t.Context.
	Setup func(t testing.TB, l *Lab)

	once  sync.Once
	lab   *Lab
	ready bool
}

// Get returns the lab, or skips or fails the test as Start does.
func (s *Shared) Get(t testing.TB) *Lab {
	t.Helper()
	engines := engineDir(t, s.Engine)
	s.once.Do(func() {
		var err error
		if s.lab, err = open(s.Options, engines); err != nil {
			t.Fatal(err)
		}
		if s.Setup != nil {
			s.Setup(t, s.lab)
		}
		s.ready = true
	})
	if !s.ready {
		t.Fatal("the shared lab did not start; see the first test that failed")
	}
	return s.lab
}

// Close stops the lab, if it started. Call it from TestMain.
func (s *Shared) Close() {
	if s.lab != nil {
		s.lab.close()
	}
}

func (l *Lab) close() {
	l.stopFollowing()
	l.stop()
}

func open(options Options, engines string) (*Lab, error) {
	options.Managers = max(options.Managers, 1)
	if name := os.Getenv("STACKOP_LAB"); name != "" {
		l := describe(name, options)
		last := l.Nodes[len(l.Nodes)-1]
		if _, err := os.Stat(last.socket); err != nil {
			return nil, fmt.Errorf("lab %s has no node %s: run `hack/swarmlab up %[1]s %[3]d %[4]d`",
				name, last.Name, options.Managers, options.Workers)
		}
		return l, nil
	}

	l := describe("t"+strings.ToLower(rand.Text()[:9]), options)
	if err := l.guard(); err != nil {
		return nil, err
	}
	up := exec.Command(swarmlab(), "up", l.Name, strconv.Itoa(options.Managers), strconv.Itoa(options.Workers))
	up.Env = append(l.environ(), "SWARMLAB_ENGINE="+engines)
	if output, err := up.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(l.dir, "n1.log"))
		l.stop()
		return nil, fmt.Errorf("start a lab: %w\n%s\n%s", err, output, tail(string(log), dumpLines))
	}
	return l, nil
}

func describe(name string, options Options) *Lab {
	l := &Lab{Name: name, dir: filepath.Join(labsDir, name), stop: func() {}}
	l.snapshot = sync.OnceValues(func() (string, error) { return snapshotBinary(l.dir) })
	ctx, cancel := context.WithCancel(context.Background())
	l.writes, l.stopFollowing = sync.OnceValue(func() *writeLog { return followWrites(ctx, l.Managers()) }), cancel
	for i := range options.Managers + options.Workers {
		l.Nodes = append(l.Nodes, newNode(l, i+1, i < options.Managers))
	}
	l.Shell = l.Nodes[0].Shell
	return l
}

// guard leaves a process that takes the lab down when its input closes. That
// happens however the test binary ends: an interrupt, a timeout, a panic or SIGKILL.
func (l *Lab) guard() error {
	guard := exec.Command("setsid", "sh", "-c", `cat >/dev/null; exec "$0" down "$1"`, swarmlab(), l.Name)
	input, err := guard.StdinPipe()
	if err != nil {
		return err
	}
	l.stop = func() {
		_ = input.Close()
		_ = guard.Wait()
	}
	return guard.Start()
}

// Managers returns the manager nodes.
func (l *Lab) Managers() []*Node {
	var managers []*Node
	for _, node := range l.Nodes {
		if node.Manager {
			managers = append(managers, node)
		}
	}
	return managers
}

// Node finds a node by its name, such as n2, or by its swarm ID.
func (l *Lab) Node(t testing.TB, nameOrID string) *Node {
	t.Helper()
	if len(nameOrID) > len("n99") {
		nameOrID = l.Docker("node", "inspect", "-f", "{{.Description.Hostname}}", nameOrID).OK(t)
	}
	for _, node := range l.Nodes {
		if node.Name == nameOrID {
			return node
		}
	}
	t.Fatalf("lab %s has no node %s", l.Name, nameOrID)
	return nil
}

// Leader returns the manager that leads Raft, as the first manager sees it.
func (l *Lab) Leader(t testing.TB) *Node {
	t.Helper()
	var name string
	Eventually(t, "the swarm has a leader", func() error {
		listed := l.Docker("node", "ls", "--format", `{{if eq .ManagerStatus "Leader"}}{{.Hostname}}{{end}}`)
		if name = strings.TrimSpace(listed.Stdout); name == "" {
			return fmt.Errorf("%s", listed)
		}
		return nil
	})
	return l.Node(t, name)
}

// Exec runs a command on the nodes' network.
func (l *Lab) Exec(command ...string) Result {
	return l.Run(swarmlab(), append([]string{"exec", l.Name}, command...)...)
}

// Spawn starts a command on the nodes' network. It is killed when the test ends.
func (l *Lab) Spawn(t testing.TB, command ...string) *Process {
	t.Helper()
	return l.Background(t, swarmlab(), append([]string{"exec", l.Name}, command...)...)
}
