// Package prerequisite finds the networks, configs and secrets that services
// need and the swarm does not have, or has in a form that will not do. It is pure.
package prerequisite

import (
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Set is some networks, configs and secrets.
type Set struct {
	Networks []spec.Network
	Objects  []spec.Object
	// overlapped is a network that exists, but that some node cannot have yet.
	overlapped engine.Network
}

// Empty reports whether the set has nothing to create.
func (s Set) Empty() bool { return len(s.Networks)+len(s.Objects) == 0 }

// Of lists what a service's spec refers to.
func Of(s swarm.ServiceSpec) []op.Ref {
	var refs []op.Ref
	for _, network := range spec.Networks(s) {
		refs = append(refs, op.Network(network.Target))
	}
	for _, object := range spec.Mounts(s) {
		refs = append(refs, op.Object(object.Kind, object.Name))
	}
	return refs
}

// Missing returns what the named services of a record need, and the swarm does not have.
func Missing(snap *snapshot.Stack, record *spec.Stack, services ...string) Set {
	var missing Set
	absent := map[op.Ref]bool{}
	for _, name := range services {
		for _, ref := range Of(record.Service(name).Spec) {
			if !exists(snap, ref) {
				absent[ref] = true
			} else if ref.Type == engine.TypeNetwork && snap.Networks[ref.Name].Overlaps != "" {
				missing.overlapped = snap.Networks[ref.Name]
			}
		}
	}
	if len(absent) == 0 {
		return missing
	}
	for _, network := range record.Networks {
		if absent[op.Network(network.Name)] {
			missing.Networks = append(missing.Networks, network)
		}
	}
	for _, object := range record.Objects {
		if absent[op.Object(object.Kind, object.Name)] {
			missing.Objects = append(missing.Objects, object)
		}
	}
	return missing
}

func exists(snap *snapshot.Stack, ref op.Ref) (found bool) {
	if ref == op.Network(ref.Name) {
		_, found = snap.Networks[ref.Name]
	} else {
		_, found = snap.Objects[snapshot.ObjectName{Kind: spec.ObjectKind(ref.Type), Name: ref.Name}]
	}
	return found
}

// MissingForRollout adds to Missing the secrets of the services' checks, which going back to a record does not need.
func MissingForRollout(snap *snapshot.Stack, record *spec.Stack, services ...string) Set {
	missing := Missing(snap, record, services...)
	var names []string
	for _, service := range services {
		names = append(names, spec.CheckSecrets(record.Service(service).Rollout)...)
	}
	for _, object := range record.Objects {
		read := object.Kind == spec.Secret && slices.Contains(names, object.LastingName()) &&
			record.SecretName(object.LastingName()) == object.Name
		if read && !exists(snap, op.Object(object.Kind, object.Name)) && !slices.Contains(missing.Objects, object) {
			missing.Objects = append(missing.Objects, object)
		}
	}
	return missing
}

// External describes the first member of a missing set that only the user can create, if there is one.
func (s Set) External() string {
	for _, network := range s.Networks {
		if network.External {
			return fmt.Sprintf("external network %s does not exist in the swarm; "+
				"create it with `docker network create -d overlay %[1]s`", network.Name)
		}
	}
	for _, object := range s.Objects {
		if object.Content == "" && object.Inline == nil {
			return fmt.Sprintf("external %s %s does not exist; create it with `docker %[1]s create %[2]s FILE`",
				object.Kind, object.Name)
		}
	}
	return ""
}

// Obstacle is why a service cannot be written yet. The zero value is none.
type Obstacle struct {
	Reason string
	// Permanent is set if waiting cannot help.
	Permanent bool
	// Draining is set if it ends when some tasks have exited. Their grace period is not the revision's fault.
	Draining bool
	// NeedsContent is set if it ends only when someone else creates a config or a secret.
	NeedsContent bool
}

// Provide returns the part of a missing set that the controller should create now,
// and the obstacle that the set is until then. last says how its earlier tries went.
func (s Set) Provide(last op.Outcomes) (create Set, obstacle Obstacle) {
	if external := s.External(); external != "" {
		return create, Obstacle{Reason: external, Permanent: true}
	}
	for _, network := range s.Networks {
		outcome := last[op.Network(network.Name)]
		if outcome.Refused {
			return create, refused(op.Network(network.Name), outcome.Error)
		}
		obstacle.Reason = "network " + network.Name + " does not exist yet"
		if outcome.Error != "" {
			obstacle.Reason += ": " + outcome.Error
		}
		create.Networks = append(create.Networks, network)
	}
	for _, object := range s.Objects {
		if refusal := last.Refusal(op.Object(object.Kind, object.Name)); refusal != "" {
			return create, refused(op.Object(object.Kind, object.Name), refusal)
		}
		if object.Inline != nil {
			create.Objects = append(create.Objects, object)
		}
		if object.Inline == nil || !obstacle.NeedsContent {
			obstacle.Reason, obstacle.NeedsContent = Absence(object), object.Inline == nil
		}
	}
	if network := s.overlapped; obstacle.Reason == "" && network.Overlaps != "" {
		obstacle.Draining = true
		obstacle.Reason = fmt.Sprintf("waiting for the tasks on the removed network %s to exit, "+
			"as their nodes still hold the subnet that network %s needs", network.Overlaps, network.Name)
	}
	return create, obstacle
}

// Absence says that a config or a secret is missing, and who can create it.
func Absence(object spec.Object) string {
	reason := fmt.Sprintf("%s %s does not exist", object.Kind, object.Name)
	if object.Inline == nil {
		reason += "; `stackop apply` creates it, and `stackop render` prints the command"
	}
	return reason
}

func refused(ref op.Ref, reason string) Obstacle {
	return Obstacle{Reason: fmt.Sprintf("%s %s could not be created: %s", ref.Type, ref.Name, reason), Permanent: true}
}
