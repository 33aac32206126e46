package prerequisite

import (
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// addressWarnings name the networks that cannot hold a record's services, wherever their tasks are placed.
func addressWarnings(snap *snapshot.Stack, record *spec.Stack) []string {
	var warnings []string
	demands := leastDemands(snap, record)
	for _, network := range record.Networks {
		if p, d := poolOf(snap, record, network.Name), demands[network.Name]; p.tooSmallFor(d) {
			warnings = append(warnings, p.describeShortage(d))
		}
	}
	return warnings
}

// Canary is when a service's canary runs, and how large it is.
type Canary struct{ Wave, Tasks int }

// RolloutWarnings add to Warnings what only a plan knows: the networks that have no room for the canaries
// of some wave, and the new ones that Swarm's default subnet would not suffice for. canaries is by the
// name of each service that gets one.
func RolloutWarnings(snap *snapshot.Stack, record *spec.Stack, canaries map[string]Canary) []string {
	var warnings []string
	demands := leastDemands(snap, record)
	for _, network := range record.Networks {
		p, d := poolOf(snap, record, network.Name), demands[network.Name]
		if p.tooSmallFor(d) {
			continue // Warnings has it.
		}
		_, exists := snap.Networks[network.Name]
		if !exists && network.Options.Driver == overlay && network.Options.IPAM == nil {
			p.size, p.subnets = usable(defaultSubnetBits), fmt.Sprintf("by default a /%d", defaultSubnetBits)
		}
		inWave := map[int]int{}
		for name, canary := range canaries {
			if joins(record.Service(name).Spec, network.Name) {
				inWave[canary.Wave] += canary.Tasks
				d.canaries = max(d.canaries, inWave[canary.Wave])
			}
		}
		if p.tooSmallFor(d) {
			warnings = append(warnings, p.describeShortage(d))
		}
	}
	return warnings
}

// leastDemands counts, for each network, the addresses that a record's services surely need at the same time.
// Tasks that run already are taken to stay on their nodes.
func leastDemands(snap *snapshot.Stack, record *spec.Stack) map[string]demand {
	demands := map[string]demand{}
	for i := range record.Services {
		want := &record.Services[i]
		tasks, nodes := leastTasks(want, snap.Service(want.Name))
		for _, network := range spec.Networks(want.Spec) {
			d := demands[network.Target]
			d.tasks, d.nodes = d.tasks+tasks, max(d.nodes, nodes)
			if hasVirtualIP(want.Spec) {
				d.virtualIPs++
			}
			demands[network.Target] = d
		}
	}
	return demands
}

// leastTasks counts a service's lasting tasks and their nodes. live may be nil.
func leastTasks(want *spec.Service, live *observed.Service) (tasks, nodes int) {
	mayFinish := spec.RestartCondition(want.Spec) == swarm.RestartPolicyConditionOnFailure
	if want.DeclaredOneShot() || (mayFinish && live != nil && live.Run().Finished()) {
		return 0, 0 // A task gives its address back when it ends.
	}
	var placed []string
	if live != nil {
		for _, task := range live.Tasks {
			if task.Wanted() && task.Alive() && task.NodeID != "" && !slices.Contains(placed, task.NodeID) {
				placed = append(placed, task.NodeID)
			}
		}
	}
	nodes = max(len(placed), 1)
	switch replicated := want.Spec.Mode.Replicated; {
	case spec.IsGlobal(want.Spec):
		return nodes, nodes
	case live != nil && (replicated == nil || replicated.Replicas == nil):
		tasks = spec.Replicas(live.Spec)
	default:
		tasks = spec.Replicas(want.Spec)
	}
	if most := int(min(placementOf(want.Spec.TaskTemplate).MaxReplicas, uint64(tasks))); most > 0 {
		nodes = max(nodes, (tasks+most-1)/most)
	}
	return tasks, min(nodes, tasks)
}
