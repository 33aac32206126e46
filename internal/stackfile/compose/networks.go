package compose

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/docker/cli/cli/compose/convert"
	"github.com/docker/cli/cli/compose/loader"
	"github.com/docker/docker/api/types/network"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	defaultNetwork = "default"
	overlayDriver  = "overlay"
)

// networks lists those that some service joins, apart from the engine's own.
func (c *converter) networks() ([]spec.Network, error) {
	section := c.root.Ensure("networks")
	if c.used[use{"networks", defaultNetwork}] {
		section.Ensure(defaultNetwork)
	}
	var err error
	if c.declared.Networks, err = loader.LoadNetworks(section.Map(), ""); err != nil {
		return nil, dockerError(section, err)
	}
	byName := map[string]spec.Network{}
	for _, n := range sortedEntries(section) {
		declared := c.declared.Networks[n.Key]
		name := cmp.Or(declared.Name, c.namespace.Scope(n.Key))
		switch {
		case name == network.NetworkHost || name == network.NetworkBridge || name == network.NetworkNone:
		case declared.External.External:
			byName[name] = spec.Network{Name: name, External: true}
		default:
			if err := checkNetwork(n, name); err != nil {
				return nil, err
			}
			created, _ := convert.Networks(c.namespace, c.declared.Networks, map[string]struct{}{n.Key: {}})
			options := created[name]
			options.Driver = c.networkDriver(n)
			byName[name] = spec.Network{Name: name, Options: options}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b spec.Network) int {
		return cmp.Compare(a.Name, b.Name)
	}), nil
}

func checkNetwork(n *tree.Node, name string) error {
	if !v1alpha1.IsSwarmName(name) || len(name) > maxServiceName {
		return n.Errorf("Swarm takes no network named %q; "+
			"use up to %d letters and digits, with - or _ only between them", name, maxServiceName)
	}
	for _, pool := range n.Get("ipam", "config").Children() {
		if _, err := netip.ParsePrefix(pool.Get("subnet").String()); err != nil {
			return pool.Errorf("has no valid subnet; write it like 10.1.0.0/24")
		}
	}
	return nil
}

// networkDriver reads bridge, which files for Docker Compose spell out and no service can join, as Swarm's own default.
func (c *converter) networkDriver(n *tree.Node) string {
	driver := n.Get("driver")
	if driver.String() == network.NetworkBridge {
		c.warnings.Add(driver,
			"a service cannot join a bridge network, so this one is an overlay; write overlay, or remove the driver")
		return overlayDriver
	}
	return cmp.Or(driver.String(), overlayDriver)
}
