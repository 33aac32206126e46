package cache

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
)

// Overlaps finds, by each network's name, a removed network whose subnet it has been given.
//
// Swarm frees a subnet as soon as its network is removed, but a node holds it until the network's
// last task there has exited, and meanwhile rejects the new network's tasks with "Pool overlaps".
// No other network can get a subnet while one has it, so one that is found free is not asked about again.
func (c *Cache) Overlaps(ctx context.Context, networks []engine.Network) (map[string]string, error) {
	isFree := func(n engine.Network) bool { return c.networks.free[n.ID] }
	c.locked(func() { networks = slices.DeleteFunc(slices.Clone(networks), isFree) })
	if len(networks) == 0 {
		return nil, nil
	}
	attached, err := c.drainingNetworks(ctx)
	if err != nil {
		return nil, err
	}
	overlaps := map[string]string{}
	for _, network := range networks {
		if i := slices.IndexFunc(attached, func(old swarm.Network) bool { return c.mayOverlap(network, old) }); i >= 0 {
			overlaps[network.Name] = attached[i].Spec.Name
		} else {
			c.locked(func() { c.networks.free[network.ID] = true })
		}
	}
	return overlaps, nil
}

// drainingNetworks lists those that the tasks of removed services are still on, sorted by name.
func (c *Cache) drainingNetworks(ctx context.Context) ([]swarm.Network, error) {
	tasks, err := c.engine.Tasks(ctx, engine.Filter{DesiredState: swarm.TaskStateRemove})
	if err != nil {
		return nil, fmt.Errorf("cannot list the tasks of removed services: %w", err)
	}
	nodes, err := c.NodesOf(ctx, tasks)
	if err != nil {
		return nil, err
	}
	var attached []swarm.Network
	for _, task := range tasks {
		if node, listed := nodes[task.NodeID]; !listed || !(observed.Task{Task: task, Node: node}).Alive() {
			continue
		}
		for _, attachment := range task.NetworksAttachments {
			attached = append(attached, attachment.Network)
		}
	}
	slices.SortFunc(attached, func(a, b swarm.Network) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	return attached, nil
}

// mayOverlap is true of a network that has no subnet yet, if the old one has gone. A node
// that has a network of the same name goes on using that, and rejects nothing.
func (c *Cache) mayOverlap(network engine.Network, old swarm.Network) bool {
	if old.ID == network.ID || old.Spec.Name == network.Name || old.IPAMOptions == nil {
		return false
	}
	if network.Driver == "" {
		_, exists := c.NetworkByID(old.ID)
		return !exists
	}
	for _, pool := range network.IPAM.Config {
		subnet, _ := netip.ParsePrefix(pool.Subnet)
		for _, oldPool := range old.IPAMOptions.Configs {
			if oldSubnet, _ := netip.ParsePrefix(oldPool.Subnet); subnet.Overlaps(oldSubnet) {
				return true
			}
		}
	}
	return false
}
