// Package op is the vocabulary between deciding and doing: the writes that a plan
// asks for, and how they went. It is plain data.
package op

import (
	"maps"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Operation is one write to a service.
type Operation struct {
	Verb    Verb
	Purpose Purpose
	// Service is the name in the Compose file of the stable service that it is for.
	Service string
	// Name is that of the swarm service to write. ID and Version are those that the write was planned from.
	Name    string
	ID      string
	Version swarm.Version
	// Spec is ready for the engine.
	Spec swarm.ServiceSpec
	// Credential is the fingerprint of the registry login to send with it, if one is to be sent.
	Credential string
}

// Rebasable reports whether the operation is worth planning again by itself after a conflict.
func (o Operation) Rebasable() bool {
	return o.Verb == Update && (o.Purpose == ForRollout || o.Purpose == ForAdoption)
}

// Verb is what an Operation does to a service.
type Verb string

// The verbs.
const (
	Create Verb = "create"
	Update Verb = "update"
	Remove Verb = "remove"
)

// Purpose is why an Operation is made. The values are those of a metric's label.
type Purpose string

// The purposes. Only ForRollout and ForRemoval are committed in the Status first.
const (
	ForRollout     Purpose = "rollout"
	ForRemoval     Purpose = "removal"
	ForTrial       Purpose = "trial"
	ForAdoption    Purpose = "adoption"
	ForDrift       Purpose = "drift"
	ForCredentials Purpose = "credentials"
	ForParking     Purpose = "parking"
	ForResuming    Purpose = "resuming"
	ForScale       Purpose = "scale"
	ForRestart     Purpose = "restart"
)

// Ref names an object.
type Ref struct {
	Type engine.ObjectType
	Name string
}

// Service returns the Ref of a swarm service.
func Service(name string) Ref { return Ref{engine.TypeService, name} }

// Network returns the Ref of a network.
func Network(name string) Ref { return Ref{engine.TypeNetwork, name} }

// Config returns the Ref of a config.
func Config(name string) Ref { return Ref{engine.TypeConfig, name} }

// Object returns the Ref of a config or a secret.
func Object(kind spec.ObjectKind, name string) Ref { return Ref{engine.ObjectType(kind), name} }

// Outcomes say how writes went, by the object written. A conflict leaves none.
type Outcomes map[Ref]Outcome

// Outcome is how one write went.
type Outcome struct {
	// Verb, Purpose and Credential are those of the Operation, if it was one.
	Verb       Verb
	Purpose    Purpose
	Credential string
	// Error is empty if the write was made. Refused means that it would fail again.
	Error   string
	Refused bool
}

// With returns o and the newer outcomes, less the successes that no plan looks at.
func (o Outcomes) With(newer Outcomes) Outcomes {
	merged := Outcomes{}
	maps.Copy(merged, o)
	maps.Copy(merged, newer)
	maps.DeleteFunc(merged, func(ref Ref, outcome Outcome) bool {
		return outcome.Error == "" && ref.Type != engine.TypeService
	})
	return merged
}

// Refusal is the engine's reason for refusing the last write to an object, if it did.
func (o Outcomes) Refusal(ref Ref) string {
	if outcome := o[ref]; outcome.Refused {
		return outcome.Error
	}
	return ""
}
