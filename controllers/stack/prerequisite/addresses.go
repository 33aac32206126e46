package prerequisite

import (
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// When an overlay network runs out of addresses, Swarm reports nothing. A task that gets none stays
// new. One that has an address stays preparing if its node gets none for the network's load balancer.

// defaultSubnetBits is the size of the subnets that Swarm chooses, unless `docker swarm init` was told another.
const defaultSubnetBits = 24

// pool is the IPv4 addresses of an overlay network.
type pool struct {
	network string
	// subnets is for people to read.
	subnets string
	// size is 0 if it is not known.
	size int
}

// poolOf takes the subnets of a network that exists, and else those that a record, which may be nil, asks for.
func poolOf(snap *snapshot.Stack, record *spec.Stack, name string) pool {
	live, exists := snap.Networks[name]
	driver, ipam := live.Driver, live.IPAM
	if want := networkIn(record, name); !exists && want != nil {
		driver, ipam = want.Options.Driver, ipamOf(want.Options)
	}
	p := pool{network: name}
	if driver != overlay || (ipam.Driver != "" && ipam.Driver != defaultIPAM) {
		return p
	}
	subnets := slices.DeleteFunc(slices.Clone(ipam.Config), func(c network.IPAMConfig) bool {
		return !prefix(c.Subnet).Addr().Is4()
	})
	for _, config := range subnets {
		size := usable(prefix(config.Subnet).Bits())
		if part := prefix(config.IPRange); part.Addr().Is4() {
			size = min(size, usable(part.Bits())+reserved)
		}
		p.size += size
	}
	p.subnets = subnetsText(subnets)
	return p
}

// reserved counts the first and last addresses of a subnet, and its gateway.
const reserved = 3

func usable(prefixBits int) int {
	const largest = 2 // Any larger subnet could overflow an int, and is never full.
	return max(1<<(32-max(prefixBits, largest))-reserved, 1)
}

// demand counts what needs an address on one network.
type demand struct{ tasks, canaries, virtualIPs, nodes int }

func (d demand) total() int { return d.tasks + d.canaries + d.virtualIPs + d.nodes }

func (p pool) tooSmallFor(d demand) bool { return p.size > 0 && d.total() > p.size }

func (p pool) describeShortage(d demand) string {
	users := text.Count(d.tasks, "task")
	if d.canaries > 0 {
		users += ", " + text.Count(d.canaries, "canary task")
	}
	if d.virtualIPs > 0 {
		users += ", " + text.Count(d.virtualIPs, "virtual IP")
	}
	// The advice leaves room for every task to be replaced start-first.
	advised := defaultSubnetBits
	for advised > 0 && usable(advised)/2 < d.total() {
		advised--
	}
	return fmt.Sprintf("network %s (%s) has room for %d addresses and needs at least %d, for %s and %s; "+
		"give it a new name and a larger `ipam` subnet, such as a /%d", p.network, p.subnets, p.size, d.total(),
		users, text.Count(d.nodes, "node"), advised)
}

// WithAddressProblem adds to the cause of a failure that the tasks of these services, which
// may be nil, are held up for want of addresses, if they are.
func WithAddressProblem(cause string, snap *snapshot.Stack, services ...*observed.Service) string {
	for _, service := range services {
		if problem := addressProblem(snap, service); problem != "" {
			return cause + "; " + problem
		}
	}
	return cause
}

func addressProblem(snap *snapshot.Stack, service *observed.Service) string {
	isIn := func(state swarm.TaskState) bool {
		return service.Tasks.Any(func(t observed.Task) bool { return t.Wanted() && t.Status.State == state })
	}
	if service == nil || (!isIn(swarm.TaskStateNew) && !isIn(swarm.TaskStatePreparing)) {
		return ""
	}
	var suspects []string
	for _, attachment := range spec.Networks(service.Spec) {
		name := attachment.Target
		switch p, d := poolOf(snap, nil, name), liveDemand(snap, name); {
		case p.tooSmallFor(d):
			return p.describeShortage(d)
		case p.size > 0:
			suspects = append(suspects, fmt.Sprintf("%s (%s, room for %d)", name, p.subnets, p.size))
		case snap.Networks[name].ID != "" && snap.Networks[name].Driver == "":
			return "Swarm has not allocated network " + name + ", as happens when its subnet overlaps another " +
				"network's; give it a new name and another `ipam` subnet"
		}
	}
	if usesIngress(service.Spec) {
		suspects = append(suspects, "ingress")
	}
	// Only the allocator keeps a task new, but what other stacks and containers use is not in the snapshot.
	if !isIn(swarm.TaskStateNew) || len(suspects) == 0 {
		return ""
	}
	return "Swarm has given a task no address, so see whether other stacks or containers " +
		"have used up the addresses of network " + text.List(suspects)
}

// liveDemand counts what the stack has on a network now, whether or not it got an address.
func liveDemand(snap *snapshot.Stack, name string) (d demand) {
	nodes := map[string]bool{}
	for _, service := range snap.Services {
		if hasVirtualIP(service.Spec) && joins(service.Spec, name) {
			d.virtualIPs++
		}
		for _, task := range service.Tasks {
			if task.Alive() && joins(swarm.ServiceSpec{TaskTemplate: task.Spec}, name) {
				d.tasks++
				nodes[task.NodeID] = true
			}
		}
	}
	delete(nodes, "")
	d.nodes = max(len(nodes), 1)
	return d
}

func joins(s swarm.ServiceSpec, name string) bool {
	return slices.ContainsFunc(spec.Networks(s), func(n swarm.NetworkAttachmentConfig) bool { return n.Target == name })
}

func hasVirtualIP(s swarm.ServiceSpec) bool {
	return s.EndpointSpec == nil || s.EndpointSpec.Mode != swarm.ResolutionModeDNSRR
}

func usesIngress(s swarm.ServiceSpec) bool {
	return s.EndpointSpec != nil && slices.ContainsFunc(s.EndpointSpec.Ports, func(port swarm.PortConfig) bool {
		return port.PublishMode != swarm.PortConfigPublishModeHost
	})
}
