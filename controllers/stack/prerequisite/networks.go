package prerequisite

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/network"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

const (
	overlay     = "overlay"
	defaultIPAM = "default"
)

// NetworkWarnings name the networks that exist with other settings than a record's. Swarm cannot update a network.
func NetworkWarnings(snap *snapshot.Stack, record *spec.Stack) []string {
	var warnings []string
	earlier := earlierRecord(snap, record)
	for _, want := range record.Networks {
		live := snap.Networks[want.Name]
		if want.External || live.Driver == "" {
			continue
		}
		if differing := compareNetwork(live, want, earlier); len(differing) > 0 {
			warnings = append(warnings, fmt.Sprintf("network %s exists, and differs in %s; "+
				"Swarm cannot change a network, so give it a new name", want.Name, text.List(differing)))
		}
	}
	return warnings
}

func compareNetwork(live engine.Network, want spec.Network, earlier *spec.Stack) (differing settings) {
	options := want.Options
	differing.compare("driver", live.Driver, cmp.Or(options.Driver, live.Driver))
	differing.compare("attachable", strconv.FormatBool(live.Attachable), strconv.FormatBool(options.Attachable))
	differing.compare("internal", strconv.FormatBool(live.Internal), strconv.FormatBool(options.Internal))

	driverOptions, ipam := maps.Clone(live.Options), live.IPAM
	if live.Driver != overlay {
		// Swarm shows no options and no subnets of a driver that each node runs by itself, and a plugin adds its own.
		created := cmp.Or(networkIn(earlier, want.Name), &want).Options
		driverOptions, ipam = created.Options, ipamOf(created)
	} else if _, chosen := options.Options[spec.VXLANOption]; !chosen {
		delete(driverOptions, spec.VXLANOption)
	}
	wanted := ipamOf(options)
	if ipam.Driver != "" {
		differing.compare("ipam.driver", ipam.Driver, cmp.Or(wanted.Driver, defaultIPAM))
	}
	if len(wanted.Config) > 0 && len(ipam.Config) > 0 {
		differing.compare("subnet", subnetsText(chosenFamilies(ipam.Config, wanted.Config)), subnetsText(wanted.Config))
	}
	differing.compareEntries("driver_opts", driverOptions, options.Options)
	differing.compareLabels(live.Labels, options.Labels)
	return differing
}

// networkIn finds a network that a record, which may be nil, has created.
func networkIn(record *spec.Stack, name string) *spec.Network {
	if record != nil {
		for i, candidate := range record.Networks {
			if candidate.Name == name && !candidate.External {
				return &record.Networks[i]
			}
		}
	}
	return nil
}

func ipamOf(options network.CreateOptions) network.IPAM {
	return *cmp.Or(options.IPAM, &network.IPAM{})
}

// chosenFamilies leaves out the IPv4 or the IPv6 pools if the manifest has none, since Swarm may then choose them.
func chosenFamilies(pools, wanted []network.IPAMConfig) []network.IPAMConfig {
	return slices.DeleteFunc(slices.Clone(pools), func(pool network.IPAMConfig) bool {
		return !slices.ContainsFunc(wanted, func(other network.IPAMConfig) bool {
			return prefix(other.Subnet).Addr().Is4() == prefix(pool.Subnet).Addr().Is4()
		})
	})
}

func subnetsText(pools []network.IPAMConfig) string {
	var subnets []string
	for _, pool := range pools {
		subnets = append(subnets, prefix(pool.Subnet).String())
	}
	return cmp.Or(strings.Join(text.Distinct(subnets), " and "), "none")
}

// prefix reads 10.1.0.5/24 as Swarm does, as 10.1.0.0/24. It is invalid if the text is.
func prefix(subnet string) netip.Prefix {
	parsed, _ := netip.ParsePrefix(subnet)
	return parsed.Masked()
}
