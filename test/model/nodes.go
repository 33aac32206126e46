package model

import (
	"context"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// DownAfter is how long the managers take to notice that a node has died.
const DownAfter = 15 * time.Second

// NodeMemory is what every node has, beside four processors.
const NodeMemory = 10 << 30

type node struct {
	swarm.Node
	// dead is set when the node is killed. Status shows it as down only from missedAt on.
	dead     bool
	missedAt time.Time
}

// evicts reports whether tasks must leave the node.
func (n *node) evicts() bool {
	return n.Status.State == swarm.NodeStateDown || n.Spec.Availability == swarm.NodeAvailabilityDrain
}

func (s *Swarm) addNode(name string, manager bool) {
	n := &node{Node: swarm.Node{
		ID:   s.newID(),
		Spec: swarm.NodeSpec{Role: swarm.NodeRoleWorker, Availability: swarm.NodeAvailabilityActive},
		Description: swarm.NodeDescription{
			Hostname: name, Platform: swarm.Platform{OS: "linux", Architecture: "x86_64"},
			Resources: swarm.Resources{NanoCPUs: 4e9, MemoryBytes: NodeMemory},
		},
		Status: swarm.NodeStatus{State: swarm.NodeStateReady},
	}}
	if manager {
		n.Spec.Role = swarm.NodeRoleManager
		n.ManagerStatus = &swarm.ManagerStatus{Leader: name == "n1", Reachability: swarm.ReachabilityReachable}
	}
	s.commit(&n.Meta)
	s.nodes = insert(s.nodes, n, func(n *node) string { return n.ID })
}

// Nodes implements engine.Engine.
func (s *Swarm) Nodes(context.Context) ([]swarm.Node, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	nodes := make([]swarm.Node, len(s.nodes))
	for i, n := range s.nodes {
		nodes[i] = n.Node
	}
	return nodes, nil
}

// nodeNamed panics if there is no such node, which is a mistake in a test.
func (s *Swarm) nodeNamed(nameOrID string) *node {
	i := slices.IndexFunc(s.nodes, func(n *node) bool { return n.Description.Hostname == nameOrID || n.ID == nameOrID })
	if i < 0 {
		panic("model: no node " + nameOrID)
	}
	return s.nodes[i]
}

// nodeOf returns nil for a task that is not scheduled.
func (s *Swarm) nodeOf(t *task) *node {
	for _, n := range s.nodes {
		if n.ID == t.NodeID {
			return n
		}
	}
	return nil
}

// KillNode cuts the power of a node, given by name or ID. It shows as down after
// DownAfter, and its tasks keep their last status.
func (s *Swarm) KillNode(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.nodeNamed(name); !n.dead {
		n.dead, n.missedAt = true, s.now.Add(DownAfter)
		s.runDue()
	}
}

// StartNode brings a killed node back, with none of its containers.
func (s *Swarm) StartNode(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodeNamed(name)
	if !n.dead {
		return
	}
	n.dead, n.missedAt, n.Status.State = false, time.Time{}, swarm.NodeStateReady
	for _, t := range s.tasks {
		if t.NodeID == n.ID && t.started() && !t.ended() {
			s.end(t, 255)
		}
	}
	s.nodeChanged(n)
	s.runDue()
}

// SetAvailability drains, pauses or activates a node.
func (s *Swarm) SetAvailability(name string, availability swarm.NodeAvailability) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodeNamed(name)
	n.Spec.Availability = availability
	s.catchUp(n)
	s.nodeChanged(n)
	s.runDue()
}

// catchUp replaces a node's outdated global tasks at once, whatever their update config says.
func (s *Swarm) catchUp(n *node) {
	if n.evicts() || n.Spec.Availability == swarm.NodeAvailabilityPause {
		return
	}
	for _, svc := range s.services {
		if svc.Spec.Mode.Global == nil || !allowed(&svc.Spec.TaskTemplate, n) {
			continue
		}
		for _, o := range s.occupiedSlots(svc) {
			if o.slot.node == n.ID && !slices.ContainsFunc(o.tasks, func(t *task) bool { return !s.dirty(svc, t) }) {
				s.shutDown(o.tasks)
				s.addTask(svc, o.slot, gate{})
			}
		}
	}
}

// ChangeLeader elects a new leader, which reconciles every service. Updates lose
// their delay and their count of failures, and failed jobs run again.
func (s *Swarm) ChangeLeader() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, svc := range s.services {
		svc.update, svc.restarts, svc.needsReconcile = nil, nil, true
	}
	for _, n := range s.nodes {
		s.nodeChanged(n)
	}
	s.runDue()
}

func (s *Swarm) expire(n *node) {
	if s.reached(n.missedAt) {
		n.missedAt, n.Status.State = time.Time{}, swarm.NodeStateDown
		s.nodeChanged(n)
	}
}

func (s *Swarm) nodeChanged(n *node) {
	s.commit(&n.Meta)
	s.emit(engine.TypeNode, engine.Updated, n.ID, n.Description.Hostname)
	for _, svc := range s.services {
		svc.needsReconcile = svc.needsReconcile || svc.Spec.Mode.Global != nil || svc.Spec.Mode.GlobalJob != nil
	}
	s.changed = true
}
