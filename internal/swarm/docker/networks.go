package docker

import (
	"context"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	swarmScope = "swarm"
	// labelPredefined marks the swarm networks that represent "host" and "bridge", which no list shows.
	labelPredefined = "com.docker.swarm.predefined"
)

// Networks implements engine.Engine.
func (d *Engine) Networks(ctx context.Context, filter engine.Filter) ([]engine.Network, error) {
	return call(ctx, d, "Networks", callTimeout, func(ctx context.Context) ([]engine.Network, error) {
		// For networks the engine's name filter is not a prefix match.
		networks, err := d.storedNetworks(ctx, filterArgs(engine.Filter{Labels: filter.Labels}))
		if err != nil || len(filter.NamePrefixes) == 0 {
			return networks, err
		}
		return slices.DeleteFunc(networks, func(n engine.Network) bool {
			return !slices.ContainsFunc(filter.NamePrefixes, func(prefix string) bool {
				return strings.HasPrefix(n.Name, prefix)
			})
		}), nil
	})
}

// Network implements engine.Engine.
func (d *Engine) Network(ctx context.Context, idOrName string) (engine.Network, error) {
	return call(ctx, d, "Network", callTimeout, func(ctx context.Context) (engine.Network, error) {
		missing := engine.NewError(engine.ErrNotFound, "network "+idOrName+" not found")
		found, err := d.api.NetworkInspect(ctx, idOrName, network.InspectOptions{Scope: swarmScope})
		if err != nil && !errdefs.IsNotFound(err) {
			return engine.Network{}, err
		}
		if err != nil || (found.ID != idOrName && found.Name != idOrName) {
			if err := d.reachStore(ctx); err != nil {
				return engine.Network{}, err
			}
			return engine.Network{}, missing
		}
		if isStored(found) || found.Labels[labelPredefined] == "true" {
			return asNetwork(found), nil
		}
		// Inspect prefers this node's own copy, which can outlive the network.
		stored, err := d.storedNetworks(ctx, filters.NewArgs(filters.Arg("id", found.ID)))
		if err != nil {
			return engine.Network{}, err
		}
		if len(stored) == 0 {
			return engine.Network{}, missing
		}
		return stored[0], nil
	})
}

// storedNetworks lists the networks in Swarm's store, without this node's leftovers.
func (d *Engine) storedNetworks(ctx context.Context, args filters.Args) ([]engine.Network, error) {
	args.Add("scope", swarmScope)
	listed, err := d.api.NetworkList(ctx, network.ListOptions{Filters: args})
	if err != nil {
		return nil, err
	}
	var networks []engine.Network
	for _, n := range listed {
		if isStored(n) {
			networks = append(networks, asNetwork(n))
		}
	}
	if len(networks) == 0 {
		return nil, d.reachStore(ctx)
	}
	return networks, nil
}

// reachStore fails if the swarm has no leader. The network API hides that, and
// answers as if there were no swarm networks.
func (d *Engine) reachStore(ctx context.Context) error {
	_, err := d.api.ConfigList(ctx, swarm.ConfigListOptions{Filters: filters.NewArgs(filters.Arg("id", "-"))})
	return err
}

// isStored tells Swarm's record of a network from a node's copy. Up to Engine 28 only the copy has a map of
// containers, even when that is empty. Engine 29 lists no containers, but only an overlay's copy has peers.
func isStored(n network.Inspect) bool {
	return n.Scope == swarmScope && n.Containers == nil && len(n.Peers) == 0
}

func asNetwork(n network.Inspect) engine.Network {
	return engine.Network{
		ID: n.ID, Name: n.Name, Labels: n.Labels,
		Driver: n.Driver, Attachable: n.Attachable, Internal: n.Internal, Options: n.Options, IPAM: n.IPAM,
	}
}

// CreateNetwork implements engine.Engine.
func (d *Engine) CreateNetwork(ctx context.Context, name string, options network.CreateOptions) (string, error) {
	return call(ctx, d, "CreateNetwork", callTimeout, func(ctx context.Context) (string, error) {
		// Without this, a driver such as bridge would make a network on this node alone.
		options.Scope = swarmScope
		created, err := d.api.NetworkCreate(ctx, name, options)
		return created.ID, err
	})
}

// RemoveNetwork implements engine.Engine.
func (d *Engine) RemoveNetwork(ctx context.Context, id string) error {
	return callNoResult(ctx, d, "RemoveNetwork", func(ctx context.Context) error {
		err := d.api.NetworkRemove(ctx, id)
		if errdefs.IsNotFound(err) {
			if unreachable := d.reachStore(ctx); unreachable != nil {
				return unreachable
			}
		}
		return err
	})
}
