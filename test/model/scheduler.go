package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
)

// schedule puts a pending task on the fitting node with the fewest of its service's tasks.
func (s *Swarm) schedule(t *task) {
	var best *node
	var fewest int
	var reasons []string
	for _, n := range s.nodes {
		if t.NodeID != "" && t.NodeID != n.ID {
			continue
		}
		siblings, reason := s.fit(t, n)
		if reason != "" {
			reasons = append(reasons, reason)
		} else if best == nil || siblings < fewest {
			best, fewest = n, siblings
		}
	}
	if best != nil {
		t.NodeID, t.due = best.ID, s.now.Add(pullTime)
		s.report(t, swarm.TaskStatePreparing, "preparing", "")
	} else if why := explain(reasons); why != t.Status.Err {
		s.report(t, swarm.TaskStatePending, "pending task scheduling", why)
	}
}

const noRoom = "max replicas per node limit exceed"

// fit counts the tasks of t's service on n, and says why t cannot join them, if it cannot.
func (s *Swarm) fit(t *task, n *node) (siblings int, reason string) {
	switch {
	case n.Status.State != swarm.NodeStateReady || n.Spec.Availability != swarm.NodeAvailabilityActive:
		return 0, "not available for new tasks"
	case !allowed(&t.Spec, n):
		return 0, "scheduling constraints not satisfied"
	}
	cpus, memory := reserved(t)
	reserves := cpus+memory > 0
	for _, other := range s.tasks {
		if other.NodeID != n.ID || other.ended() || other.Status.State == swarm.TaskStatePending {
			continue
		}
		otherCPUs, otherMemory := reserved(other)
		cpus, memory = cpus+otherCPUs, memory+otherMemory
		for _, port := range t.hostPorts {
			if slices.ContainsFunc(other.hostPorts, func(taken swarm.PortConfig) bool { return samePort(port, taken) }) {
				return 0, "host-mode port already in use"
			}
		}
		if other.ServiceID == t.ServiceID && other.wanted() {
			siblings++
		}
	}
	if has := n.Description.Resources; reserves && (cpus > has.NanoCPUs || memory > has.MemoryBytes) {
		return 0, "insufficient resources"
	}
	if p := t.Spec.Placement; p != nil && p.MaxReplicas > 0 && uint64(siblings) >= p.MaxReplicas {
		return 0, noRoom
	}
	return siblings, ""
}

func reserved(t *task) (nanoCPUs, memoryBytes int64) {
	if r := t.Spec.Resources; r != nil && r.Reservations != nil {
		return r.Reservations.NanoCPUs, r.Reservations.MemoryBytes
	}
	return 0, 0
}

func explain(reasons []string) string {
	slices.Sort(reasons)
	var parts []string
	for _, reason := range slices.Compact(slices.Clone(reasons)) {
		switch count := strings.Count(strings.Join(reasons, "\n"), reason); {
		case reason == noRoom:
			parts = append(parts, reason)
		case count == 1:
			parts = append(parts, reason+" on 1 node")
		default:
			parts = append(parts, fmt.Sprintf("%s on %d nodes", reason, count))
		}
	}
	return "no suitable node (" + strings.Join(parts, "; ") + ")"
}

// allowed reports whether a node meets a spec's constraints.
func allowed(spec *swarm.TaskSpec, n *node) bool {
	if spec.Placement == nil {
		return true
	}
	for _, constraint := range spec.Placement.Constraints {
		key, want, equal := strings.Cut(constraint, "==")
		if !equal {
			key, want, _ = strings.Cut(constraint, "!=")
		}
		if strings.EqualFold(n.attribute(strings.TrimSpace(key)), strings.TrimSpace(want)) != equal {
			return false
		}
	}
	return true
}

func (n *node) attribute(key string) string {
	switch key {
	case "node.id":
		return n.ID
	case "node.hostname":
		return n.Description.Hostname
	case "node.role":
		return string(n.Spec.Role)
	case "node.platform.os":
		return n.Description.Platform.OS
	case "node.platform.arch":
		return n.Description.Platform.Architecture
	default:
		return n.Spec.Labels[strings.TrimPrefix(key, "node.labels.")]
	}
}
