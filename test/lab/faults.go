package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
)

// KillTask sends SIGKILL to a task's container.
func (l *Lab) KillTask(t testing.TB, task swarm.Task) {
	t.Helper()
	l.Node(t, task.NodeID).Docker("kill", task.Status.ContainerStatus.ContainerID).OK(t)
}

// Drain drains a node until the test ends.
func (n *Node) Drain(t testing.TB) {
	t.Helper()
	n.lab.setAvailability(t, n, swarm.NodeAvailabilityDrain)
	t.Cleanup(func() { n.lab.setAvailability(t, n, swarm.NodeAvailabilityActive) })
}

// Pause pauses a node until activate is called, or the test ends.
func (n *Node) Pause(t testing.TB) (activate func()) {
	t.Helper()
	n.lab.setAvailability(t, n, swarm.NodeAvailabilityPause)
	activate = func() { n.lab.setAvailability(t, n, swarm.NodeAvailabilityActive) }
	t.Cleanup(activate)
	return activate
}

func (l *Lab) setAvailability(t testing.TB, n *Node, availability swarm.NodeAvailability) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s is set to %s", n.Name, availability), func() error {
		return l.Docker("node", "update", "--availability", string(availability), n.Name).Err()
	})
}

// AwaitState waits until the swarm shows a node as ready, or as down.
func (n *Node) AwaitState(t testing.TB, state swarm.NodeState) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s is %s", n.Name, state), func() error {
		shown := n.lab.Docker("node", "inspect", "-f", "{{.Status.State}}", n.Name)
		if strings.TrimSpace(shown.Stdout) != string(state) {
			return fmt.Errorf("%s", shown)
		}
		return nil
	})
}

// ChangeLeader makes another manager the leader, by demoting the present one
// for a moment. That stops no workload, but it does move that node's controller.
func (l *Lab) ChangeLeader(t testing.TB) {
	t.Helper()
	old := l.Leader(t)
	other := l.Managers()[0]
	if other == old {
		other = l.Managers()[1]
	}
	for _, step := range []struct{ verb, control string }{{"demote", "false"}, {"promote", "true"}} {
		Eventually(t, step.verb+" "+old.Name, func() error { return other.Docker("node", step.verb, old.Name).Err() })
		Eventually(t, old.Name+" has taken its new role", func() error {
			shown := old.Docker("info", "-f", "{{.Swarm.LocalNodeState}} {{.Swarm.ControlAvailable}}")
			if strings.TrimSpace(shown.Stdout) != "active "+step.control {
				return fmt.Errorf("%s", shown)
			}
			return nil
		})
	}
	l.AwaitNodes(t)
}

// AwaitNodes waits until every manager serves, and sees every node ready and every manager reachable.
func (l *Lab) AwaitNodes(t testing.TB) {
	t.Helper()
	for _, manager := range l.Managers() {
		Eventually(t, manager.Name+" sees every node", func() error {
			shown := manager.Docker("node", "ls", "--format", "{{.Status}} {{.ManagerStatus}}")
			if strings.Count(shown.Stdout, "Ready") != len(l.Nodes) ||
				strings.Count(shown.Stdout, "Reachable")+strings.Count(shown.Stdout, "Leader") != len(l.Managers()) {
				return fmt.Errorf("%s", shown)
			}
			return nil
		})
	}
}

// AwaitRemovedNetworks waits until no node has an overlay network that the swarm has removed. A node that was away
// keeps one until its old tasks have exited, and meanwhile rejects the tasks of a new network with the same subnet.
func (l *Lab) AwaitRemovedNetworks(t testing.TB) {
	t.Helper()
	Eventually(t, "the nodes have dropped the removed networks", func() error {
		// A manager lists the swarm's networks along with its own, so one that every manager lists is the swarm's.
		managersListing, nodeListing := map[string]int{}, map[string]string{}
		for _, node := range l.Nodes {
			listed := node.Docker("network", "ls", "--filter", "driver=overlay", "--format", "{{.Name}}/{{.ID}}")
			if err := listed.Err(); err != nil {
				return err
			}
			for network := range strings.FieldsSeq(listed.Stdout) {
				nodeListing[network] = node.Name
				if node.Manager {
					managersListing[network]++
				}
			}
		}
		for network, node := range nodeListing {
			if managersListing[network] < len(l.Managers()) {
				return fmt.Errorf("%s still has %s", node, network)
			}
		}
		return nil
	})
}
