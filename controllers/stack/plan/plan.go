// Package plan decides what to do about one stack. It is pure: a snapshot and
// the time go in, and writes, the new status and the next wake-up come out.
// Nothing is carried from one plan to the next but the stored status, so any
// controller can take over at any point.
//
// One plan takes each matter one step further:
//
//	requests.go  number new revisions, answer actions
//	begin.go     work out what the target revision changes
//	waves.go     try, commit and watch those changes
//	failure.go   put services back
//	tend.go      drift, health and credentials, outside any rollout
//	removal.go   prune and delete
//
// A stable service is changed in two steps. The write is first committed in the
// status, by compare-and-swap, and then completed by whoever holds the lease
// before any request is read. See commit.go.
package plan

import (
	"maps"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Input is all that a plan rests on. Make changes none of it.
type Input struct {
	Snapshot *snapshot.Stack
	// Drafts has an entry for each manifest that Unanswered lists, by its config's ID.
	Drafts map[string]Draft
	// Unbuildable says why a record that was needed could not be made.
	Unbuildable map[v1alpha1.RecordKey]string
	// Outcomes are those of the last plan's writes. Losing them costs only a repeated call.
	Outcomes Outcomes
	// Held is what the stack's Leases say that persons hold. It counts only if the status is lost.
	Held []string

	// Controller names the planning replica and its term, so that no soak or
	// deadline counts a time in which it could not act.
	Controller string
	// Image and Node are where it runs from, and on.
	Image, Node string
	// Began and Now are its own clock, before and after the snapshot was read.
	// What the snapshot shows has lasted until Began, and has started by Now.
	Began, Now time.Time

	// Credential returns the fingerprint of the registry login for an image, or nothing.
	Credential func(image string) string
	// Warnings are added to the status.
	Warnings []string
	// Notify is set when there is a webhook, and Delivered lists what it has been sent.
	Notify    bool
	Delivered []string
}

// Draft is a manifest converted to specs, or the reason why it cannot be.
type Draft struct {
	Stack   *spec.Stack
	Invalid string
}

// Plan is what to do, in the order of its fields.
type Plan struct {
	// Needs lists records to build and add to the snapshot. If there are any,
	// the plan holds nothing else, and must be made again.
	Needs []record.Request

	Records  []store.Record
	Networks []spec.Network
	Objects  []spec.Object

	// Status is how the stack stands, or nil if there is no such stack.
	Status *v1alpha1.StackStatus
	// WriteStatus is set when Status has changed. It is also set ahead of any
	// step or removal: the compare-and-swap proves that the plan is not stale.
	WriteStatus bool

	Steps []Step
	// Rollback is the revision that a rollback action makes.
	Rollback *swarm.ConfigSpec
	// Labels are written in order, and not past a failure.
	Labels []Relabel
	// Garbage is removed in order. A refusal does not stop the rest.
	Garbage []Garbage
	// Finally is written once all the garbage has gone.
	Finally []Relabel

	// Again is when to plan again if nothing happens meanwhile, or 0 for never.
	Again time.Duration
}

// Active reports whether a rollout or a removal is under way.
func (p Plan) Active() bool {
	return p.Status != nil && (p.Status.Rollout != nil || p.Status.Deletion != nil)
}

// Verb is what a Step does to a service.
type Verb string

// The verbs.
const (
	Create Verb = "create"
	Update Verb = "update"
	Remove Verb = "remove"
)

// Purpose is why a Step is taken.
type Purpose string

// The purposes.
const (
	ForRollout     Purpose = "rollout"
	ForTrial       Purpose = "trial"
	ForAdoption    Purpose = "adoption"
	ForDrift       Purpose = "drift"
	ForCredentials Purpose = "credentials"
	ForParking     Purpose = "parking"
	ForResuming    Purpose = "resuming"
	ForRemoval     Purpose = "removal"
)

// Step is one write to a service.
type Step struct {
	Verb    Verb
	Purpose Purpose
	// Name is the swarm service's. ID and Version are those that the step was planned from.
	Name    string
	ID      string
	Version swarm.Version
	// Spec is ready for the engine.
	Spec swarm.ServiceSpec
	// Credential is the fingerprint of the registry login to send with it, if one is to be sent.
	Credential string

	redo func(newer swarm.Service) (swarm.ServiceSpec, bool)
}

// Relabel replaces a config's labels, by compare-and-swap.
type Relabel struct {
	Config swarm.Config
	Labels map[string]string
}

// Kind is a sort of object.
type Kind string

// The kinds of object that a plan writes.
const (
	Service Kind = "service"
	Network Kind = "network"
	Config       = Kind(spec.Config)
	Secret       = Kind(spec.Secret)
)

// Ref names an object.
type Ref struct {
	Kind Kind
	Name string
}

// Garbage is an object to remove.
type Garbage struct {
	Ref
	ID string
}

// Outcomes say how writes went, by the object written. A conflict leaves none.
type Outcomes map[Ref]Outcome

// Outcome is how one write went.
type Outcome struct {
	// Purpose and Credential are those of the step, if it was one.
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
	maps.DeleteFunc(merged, func(ref Ref, outcome Outcome) bool { return outcome.Error == "" && ref.Kind != Service })
	return merged
}

// refusal is the engine's reason for refusing the last write to an object, if it did.
func (o Outcomes) refusal(kind Kind, name string) string {
	if outcome := o[Ref{kind, name}]; outcome.Refused {
		return outcome.Error
	}
	return ""
}
