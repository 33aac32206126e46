// Package claim says what a service has that two services must not have by
// accident: a writable volume, a writable bind path or a published port. It is pure.
package claim

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/spec"
)

// Kind is the sort of thing that is claimed. The values are words for people.
type Kind string

// The kinds.
const (
	Volume Kind = "volume"
	Path   Kind = "path"
	Port   Kind = "port"
)

// Claim is one thing that a service has.
type Claim struct {
	Kind Kind
	// Name is a volume's name with any subpath, a path on the node or on a file server, or a port such as 80/tcp.
	Name string
}

func (c Claim) String() string { return string(c.Kind) + " " + c.Name }

// Overlaps reports whether the two are the same thing, or one is a directory within the other.
func (c Claim) Overlaps(other Claim) bool {
	return c.Kind == other.Kind && (within(c.Name, other.Name) || within(other.Name, c.Name))
}

func within(inner, outer string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (rest == "" || rest[0] == '/' || outer == "/")
}

// Set is some claims, in the order of the spec.
type Set []Claim

// Of returns all that a service with this spec has. One that can run no task has only its ports.
func Of(s swarm.ServiceSpec) Set {
	if spec.Stopped(s) || (!spec.IsGlobal(s) && spec.Replicas(s) == 0) {
		return Ports(s)
	}
	return append(Storage(s.TaskTemplate), Ports(s)...)
}

// Ports returns the ports that a spec publishes, in either mode. One that Swarm picks is no claim.
func Ports(s swarm.ServiceSpec) Set {
	if s.EndpointSpec == nil {
		return nil
	}
	var ports Set
	for _, port := range s.EndpointSpec.Ports {
		if port.PublishedPort != 0 {
			ports = append(ports, OfPort(port))
		}
	}
	return ports
}

// OfPort returns the claim of one published port.
func OfPort(port swarm.PortConfig) Claim {
	protocol := strings.ToLower(string(cmp.Or(port.Protocol, swarm.PortConfigProtocolTCP)))
	return Claim{Port, fmt.Sprintf("%d/%s", port.PublishedPort, protocol)}
}

// Storage returns the volumes and paths that a task can write to, and that outlive it.
func Storage(t swarm.TaskSpec) Set {
	if t.ContainerSpec == nil {
		return nil
	}
	var storage Set
	for _, m := range t.ContainerSpec.Mounts {
		if !m.ReadOnly && m.Source != "" {
			storage = append(storage, ofMount(m)...)
		}
	}
	return storage
}

func ofMount(m mount.Mount) Set {
	switch cmp.Or(m.Type, mount.TypeBind) {
	case mount.TypeBind:
		return Set{{Path, path.Clean(m.Source)}}
	case mount.TypeVolume, mount.TypeCluster:
		options := cmp.Or(m.VolumeOptions, &mount.VolumeOptions{})
		claims := Set{{Volume, path.Join(m.Source, options.Subpath)}}
		// Two volumes of different names can be one directory.
		if directory := backingDirectory(options.DriverConfig); directory != "" {
			claims = append(claims, Claim{Path, path.Join(directory, options.Subpath)})
		}
		return claims
	default:
		return nil
	}
}

// backingDirectory is what the local driver mounts for a volume: "/srv/data", or "10.0.0.5:/export" on a file server.
func backingDirectory(driver *mount.Driver) string {
	if driver == nil || !strings.Contains(driver.Options["device"], "/") {
		return ""
	}
	device := driver.Options["device"]
	for option := range strings.SplitSeq(driver.Options["o"], ",") {
		if address, found := strings.CutPrefix(option, "addr="); found && strings.HasPrefix(device, ":") {
			return address + device
		}
	}
	return device
}

// Has reports whether some claim of the set overlaps c.
func (s Set) Has(c Claim) bool { return slices.ContainsFunc(s, c.Overlaps) }

// Among returns the claims that overlap one of others.
func (s Set) Among(others Set) Set { return s.where(others.Has) }

// Without returns the claims that overlap none of others.
func (s Set) Without(others Set) Set { return s.where(func(c Claim) bool { return !others.Has(c) }) }

// Storage leaves out the ports.
func (s Set) Storage() Set { return s.where(func(c Claim) bool { return c.Kind != Port }) }

// Ports leaves out the storage.
func (s Set) Ports() Set { return s.where(func(c Claim) bool { return c.Kind == Port }) }

// Between leaves out what two services cannot have in common, because a template gives each its own.
func (s Set) Between() Set {
	return s.where(func(c Claim) bool {
		return !spec.UsesTemplate(c.Name, ".Service.Name", ".Service.ID", ".Task.Name", ".Task.ID")
	})
}

func (s Set) where(keep func(Claim) bool) Set {
	var kept Set
	for _, c := range s {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// Strings names each claim.
func (s Set) Strings() []string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.String()
	}
	return names
}
