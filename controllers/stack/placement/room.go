package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Demand is what one task takes up on its node.
type Demand struct {
	// Reserved holds amounts by resource: cpus, memory, and the kinds of generic resources.
	Reserved  map[string]int64
	HostPorts claim.Set
}

// DemandOf is that of a task with a template, in a service with an endpoint, which may be nil.
func DemandOf(t swarm.TaskSpec, endpoint *swarm.EndpointSpec) Demand {
	var d Demand
	if t.Resources != nil && t.Resources.Reservations != nil {
		d.Reserved = amounts(*t.Resources.Reservations)
	}
	for _, port := range cmp.Or(endpoint, &swarm.EndpointSpec{}).Ports {
		if port.PublishedPort != 0 && IsHostMode(port) {
			d.HostPorts = append(d.HostPorts, claim.OfPort(port))
		}
	}
	return d
}

// IsHostMode reports whether a port is published on its task's node alone.
func IsHostMode(port swarm.PortConfig) bool {
	return strings.EqualFold(string(port.PublishMode), string(swarm.PortConfigPublishModeHost))
}

func amounts(r swarm.Resources) map[string]int64 {
	all := map[string]int64{"cpus": r.NanoCPUs, "memory": r.MemoryBytes}
	for _, generic := range r.GenericResources {
		if discrete := generic.DiscreteResourceSpec; discrete != nil {
			all["generic "+discrete.Kind] += discrete.Value
		} else if named := generic.NamedResourceSpec; named != nil {
			all["generic "+named.Kind]++
		}
	}
	maps.DeleteFunc(all, func(_ string, amount int64) bool { return amount <= 0 })
	return all
}

// None reports whether the task fits beside any others.
func (d Demand) None() bool { return len(d.Reserved)+len(d.HostPorts) == 0 }

// Equal reports whether two tasks take up the same.
func (d Demand) Equal(other Demand) bool {
	return maps.Equal(d.Reserved, other.Reserved) && slices.Equal(d.HostPorts, other.HostPorts)
}

// Occupant is a task on a node.
type Occupant struct {
	// Service is the full name of its service.
	Service, NodeID string
	Demand
}

// OccupantsOf returns the tasks of a service that are up. live may be nil.
func OccupantsOf(live *observed.Service) (tasks []Occupant) {
	if live == nil {
		return nil
	}
	for _, t := range live.Tasks.Where(observed.Task.Up) {
		tasks = append(tasks, Occupant{live.Spec.Name, t.NodeID, DemandOf(t.Spec, live.Spec.EndpointSpec)})
	}
	return tasks
}

// Certain returns the tasks that a service will have, if the scheduler has no choice of where to put them.
func (ns Nodes) Certain(s swarm.ServiceSpec, replicas int) (tasks []Occupant) {
	demand := DemandOf(s.TaskTemplate, s.EndpointSpec)
	if demand.None() {
		return nil
	}
	switch available := ns.Available(s.TaskTemplate); {
	case spec.IsGlobal(s):
		for _, id := range available {
			tasks = append(tasks, Occupant{s.Name, id, demand})
		}
	case len(available) == 1:
		// Tasks that would not fit even on an empty node take nothing.
		fit := ns.Room(s, nil).Total
		tasks = slices.Repeat([]Occupant{{s.Name, available[0], demand}}, min(replicas, fit))
	}
	return tasks
}

// Room is how many more tasks of some spec the nodes can take.
type Room struct {
	// ByNode is by node ID.
	ByNode map[string]int
	Total  int
	// full counts the nodes by the reason why they take no more than that.
	full map[string]int
}

// plenty is the room on a node that nothing limits.
const plenty = 1 << 20

// Room counts the tasks of s that fit beside the occupants. Those of s itself count against max_replicas_per_node.
func (ns Nodes) Room(s swarm.ServiceSpec, occupants []Occupant) Room {
	byNode := map[string][]Occupant{}
	for _, o := range occupants {
		byNode[o.NodeID] = append(byNode[o.NodeID], o)
	}
	room := Room{ByNode: map[string]int{}, full: map[string]int{}}
	for id, node := range ns {
		fit, limit := 0, whyNotAdmitted(node, s.TaskTemplate)
		switch {
		case limit != "":
		case !takesTasks(node):
			limit = "down, drained or paused"
		default:
			fit, limit = roomOn(node.Details, s, byNode[id])
		}
		room.ByNode[id] = fit
		room.Total += fit
		room.full[limit]++
	}
	return room
}

func roomOn(node *swarm.Node, s swarm.ServiceSpec, occupants []Occupant) (fit int, limit string) {
	fit = plenty
	atMost := func(n int64, why string) {
		if n < int64(fit) {
			fit, limit = int(max(n, 0)), why
		}
	}
	demand, free, own := DemandOf(s.TaskTemplate, s.EndpointSpec), amounts(node.Description.Resources), int64(0)
	for _, o := range occupants {
		for resource, amount := range o.Reserved {
			free[resource] -= amount
		}
		if len(o.HostPorts.Among(demand.HostPorts)) > 0 {
			atMost(0, "host-mode port already in use")
		}
		if o.Service == s.Name {
			own++
		}
	}
	for resource, amount := range demand.Reserved {
		atMost(free[resource]/amount, "insufficient resources")
	}
	if len(demand.HostPorts) > 0 {
		atMost(1, "host-mode port already in use")
	}
	if p := s.TaskTemplate.Placement; p != nil && p.MaxReplicas > 0 {
		atMost(int64(min(p.MaxReplicas, plenty))-own, "max_replicas_per_node reached")
	}
	return fit, limit
}

// Explain says why there is no more room than that, as the scheduler would.
func (r Room) Explain() string {
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(r.full)) {
		if reason != "" {
			reasons = append(reasons, fmt.Sprintf("%s on %s", reason, text.Count(r.full[reason], "node")))
		}
	}
	return "no suitable node (" + strings.Join(reasons, "; ") + ")"
}
