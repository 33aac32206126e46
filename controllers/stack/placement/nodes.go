// Package placement works out where Swarm's scheduler could put a task, so that
// nothing is stopped for one that has nowhere to run. It is pure.
//
// It follows the scheduler's filters, and uses its words. Whatever it cannot judge, it lets pass.
package placement

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/observed"
)

// Nodes are all of a swarm's, by ID.
type Nodes map[string]observed.Node

// Admitting lists the IDs of the nodes that a task may be put on, whether or not they take tasks now, sorted.
func (ns Nodes) Admitting(t swarm.TaskSpec) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ns)), func(id string) bool { return !Admits(ns[id], t) })
}

// Available is Admitting, less the nodes that are down, drained or paused.
func (ns Nodes) Available(t swarm.TaskSpec) []string {
	return slices.DeleteFunc(ns.Admitting(t), func(id string) bool { return !takesTasks(ns[id]) })
}

// takesTasks is also true of a node that has yet to call in after a leader change, as it is about to.
func takesTasks(n observed.Node) bool {
	return !n.Paused && (n.State == observed.NodeReady || n.State == observed.NodeUnsure)
}

// Admits reports whether a node meets a task's constraints, and has its platform and its volume plugins.
func Admits(n observed.Node, t swarm.TaskSpec) bool { return whyNotAdmitted(n, t) == "" }

func whyNotAdmitted(n observed.Node, t swarm.TaskSpec) string {
	node, placement := n.Details, cmp.Or(t.Placement, &swarm.Placement{})
	switch {
	case node == nil:
		return ""
	case slices.ContainsFunc(placement.Constraints, func(c string) bool { return !meets(node, c) }):
		return "scheduling constraints not satisfied"
	case len(placement.Platforms) > 0 && !slices.ContainsFunc(placement.Platforms, func(p swarm.Platform) bool {
		return runsOn(p, node.Description.Platform)
	}):
		return "unsupported platform"
	case t.ContainerSpec != nil && slices.ContainsFunc(t.ContainerSpec.Mounts, func(m mount.Mount) bool {
		return !hasVolumePlugin(node, m)
	}):
		return "missing plugin"
	default:
		return ""
	}
}

func meets(node *swarm.Node, constraint string) bool {
	key, want, equal := strings.Cut(constraint, "==")
	if !equal {
		var valid bool
		if key, want, valid = strings.Cut(constraint, "!="); !valid {
			return true // The engine refuses it, in its own words.
		}
	}
	key, want = strings.TrimSpace(key), strings.TrimSpace(want)
	if strings.EqualFold(key, "node.ip") {
		matches, valid := matchesAddress(node.Status.Addr, want)
		return valid && matches == equal
	}
	value, known := attribute(node, key)
	return known && strings.EqualFold(value, want) == equal
}

func matchesAddress(address, pattern string) (matches, valid bool) {
	have, _ := netip.ParseAddr(address)
	if want, err := netip.ParseAddr(pattern); err == nil {
		return have.Unmap() == want.Unmap(), true
	}
	subnet, err := netip.ParsePrefix(pattern)
	return subnet.Contains(have.Unmap()), err == nil
}

// attribute ignores the case of a key, but for a label's own name. No node meets a constraint on an unknown key.
func attribute(node *swarm.Node, key string) (value string, known bool) {
	const nodeLabel, engineLabel = "node.labels.", "engine.labels."
	switch lower := strings.ToLower(key); {
	case lower == "node.id":
		return node.ID, true
	case lower == "node.hostname":
		return node.Description.Hostname, true
	case lower == "node.role":
		return string(node.Spec.Role), true
	case lower == "node.platform.os":
		return node.Description.Platform.OS, true
	case lower == "node.platform.arch":
		return node.Description.Platform.Architecture, true
	case strings.HasPrefix(lower, nodeLabel):
		return node.Spec.Labels[key[len(nodeLabel):]], true
	case strings.HasPrefix(lower, engineLabel):
		return node.Description.Engine.Labels[key[len(engineLabel):]], true
	default:
		return "", false
	}
}

var goArchitectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

func runsOn(image, node swarm.Platform) bool {
	architecture := func(p swarm.Platform) string { return cmp.Or(goArchitectures[p.Architecture], p.Architecture) }
	return (image.Architecture == "" || architecture(image) == architecture(node)) &&
		(image.OS == "" || image.OS == node.OS)
}

func hasVolumePlugin(node *swarm.Node, m mount.Mount) bool {
	plugins := node.Description.Engine.Plugins
	if m.VolumeOptions == nil || m.VolumeOptions.DriverConfig == nil || len(plugins) == 0 {
		return true
	}
	name := cmp.Or(m.VolumeOptions.DriverConfig.Name, "local")
	return name == "local" || slices.ContainsFunc(plugins, func(p swarm.PluginDescription) bool {
		return p.Type == "Volume" && strings.TrimSuffix(p.Name, ":latest") == strings.TrimSuffix(name, ":latest")
	})
}
