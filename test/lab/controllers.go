package lab

import (
	"strconv"
	"testing"
)

// ControllerImage is where Install pushes the controllers' image.
const ControllerImage = Registry + "/stackop:lab"

// Install runs `stackop install`, which returns once the replicas run.
func (l *Lab) Install(t testing.TB, replicas int, flags ...string) {
	t.Helper()
	l.Stackop(append([]string{"install", "--replicas", strconv.Itoa(replicas), "--push", ControllerImage}, flags...)...).OK(t)
}

// RunController runs `stackop controller` as a plain process against this
// manager, which starts faster than a service and is easier to signal. It is on
// the node's network, so its port is at Address, and one fits on each node.
func (n *Node) RunController(t testing.TB, flags ...string) *Process {
	t.Helper()
	command := append([]string{"--net=" + n.lab.namespace(n.Name), n.lab.Binary(t), "controller"}, flags...)
	return n.WithEnv("STACKOP_NODE="+n.Name).Background(t, "nsenter", command...)
}
