package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/observed"
)

// ForgetNodes has the nodes listed again when they are next needed, in case an event was lost.
func (m *Mirror) ForgetNodes() { m.locked(m.forgetNodes) }

func (m *Mirror) forgetNodes() {
	m.nodes = nil
	m.nodeEvents++
}

// nodesOf returns nodes by ID, listing them only if one of the tasks' is not known.
func (m *Mirror) nodesOf(ctx context.Context, tasks []swarm.Task) (map[string]observed.Node, error) {
	var nodes map[string]observed.Node
	var events int
	m.locked(func() { nodes, events = m.nodes, m.nodeEvents })
	if !slices.ContainsFunc(tasks, func(task swarm.Task) bool {
		_, known := nodes[task.NodeID]
		return task.NodeID != "" && !known
	}) {
		return nodes, nil
	}

	listed, err := m.engine.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	nodes = make(map[string]observed.Node, len(listed))
	for _, node := range listed {
		nodes[node.ID] = observed.Node{Name: node.Description.Hostname, State: stateOf(node)}
	}
	m.locked(func() {
		if m.nodeEvents == events {
			m.nodes = nodes
		}
	})
	return nodes, nil
}

func stateOf(node swarm.Node) observed.NodeState {
	switch {
	case node.Status.State == swarm.NodeStateDown:
		return observed.NodeDown
	case node.Spec.Availability == swarm.NodeAvailabilityDrain:
		return observed.NodeDrained
	case node.Status.State != swarm.NodeStateReady:
		return observed.NodeUnsure
	default:
		return observed.NodeReady
	}
}

func nodeOf(task swarm.Task, nodes map[string]observed.Node) observed.Node {
	node, known := nodes[task.NodeID]
	if !known && task.NodeID != "" {
		return observed.Node{Name: task.NodeID, State: observed.NodeDown}
	}
	return node
}
