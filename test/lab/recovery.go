package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// SwarmDir holds the node's identity and, on a manager, its Raft log.
func (n *Node) SwarmDir() string { return filepath.Join(n.lab.dir, n.Name, "swarm") }

// Backup copies a manager's SwarmDir as Docker's manual says to, with the engine stopped. It returns the copy.
func (n *Node) Backup(t testing.TB) string {
	t.Helper()
	backup := filepath.Join(t.TempDir(), "swarm")
	n.Kill(t)
	n.Run("cp", "-a", n.SwarmDir(), backup).OK(t)
	n.Start(t)
	return backup
}

// Restore starts a killed manager on its Backup.
func (n *Node) Restore(t testing.TB, backup string) {
	t.Helper()
	n.forgetSwarm(t)
	n.Run("cp", "-a", backup, n.SwarmDir()).OK(t)
	n.Start(t)
}

func (n *Node) forgetSwarm(t testing.TB) {
	t.Helper()
	if err := os.RemoveAll(n.SwarmDir()); err != nil {
		t.Fatal(err)
	}
}

// ForceNewCluster makes this manager the only one, and has the killed others join as new nodes.
func (n *Node) ForceNewCluster(t testing.TB) {
	t.Helper()
	succeeds := func(node *Node, args ...string) (output string) {
		t.Helper()
		Eventually(t, fmt.Sprintf("%s takes `docker %s`", node.Name, strings.Join(args[:2], " ")), func() error {
			result := node.Docker(args...)
			output = strings.TrimSpace(result.Stdout)
			return result.Err()
		})
		return output
	}
	succeeds(n, "swarm", "init", "--force-new-cluster", "--advertise-addr", n.Address)
	// Until it restarts, the engine may reject every task, as if it were in no swarm (moby/moby#34864).
	n.Kill(t)
	n.Start(t)
	token := succeeds(n, "swarm", "join-token", "-q", "manager")
	for _, other := range n.lab.Managers() {
		if other.Name == n.Name {
			continue
		}
		succeeds(n, "node", "rm", "--force", other.Name)
		other.forgetSwarm(t)
		other.Start(t)
		other.Docker("swarm", "join", "--advertise-addr", other.Address, "--token", token, n.Address+":2377").OK(t)
	}
}
