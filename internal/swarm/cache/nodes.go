package cache

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/observed"
)

// InvalidateNodes has the nodes listed again when they are next needed, in case an event was lost.
func (c *Cache) InvalidateNodes() { c.locked(c.invalidateNodes) }

func (c *Cache) invalidateNodes() {
	c.nodes = nil
	c.nodeEvents++
}

// NodesOf returns nodes by ID, listing them only if one of the tasks' is not known, or may have been activated.
func (c *Cache) NodesOf(ctx context.Context, tasks []swarm.Task) (map[string]observed.Node, error) {
	var nodes map[string]observed.Node
	c.locked(func() { nodes = c.nodes })
	if !slices.ContainsFunc(tasks, func(task swarm.Task) bool {
		node, known := nodes[task.NodeID]
		// A global service gets a new task as its node is activated, which can be seen before the node's event.
		awaited := node.Paused && task.Status.State == swarm.TaskStatePending
		return task.NodeID != "" && (!known || awaited)
	}) {
		return nodes, nil
	}
	return c.listNodes(ctx)
}

// Nodes returns every node, by ID.
func (c *Cache) Nodes(ctx context.Context) (map[string]observed.Node, error) {
	var nodes map[string]observed.Node
	c.locked(func() { nodes = c.nodes })
	if nodes != nil {
		return nodes, nil
	}
	return c.listNodes(ctx)
}

func (c *Cache) listNodes(ctx context.Context) (map[string]observed.Node, error) {
	var events int
	c.locked(func() { events = c.nodeEvents })
	listed, err := c.engine.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list nodes: %w", err)
	}
	nodes := make(map[string]observed.Node, len(listed))
	for _, node := range listed {
		nodes[node.ID] = observed.Node{
			Name: node.Description.Hostname, State: stateOf(node), Details: &node,
			Paused: node.Spec.Availability == swarm.NodeAvailabilityPause,
		}
	}
	c.locked(func() {
		if c.nodeEvents == events {
			c.nodes = nodes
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
