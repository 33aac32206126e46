package change

import (
	"iter"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Input is one service, and all that it may know of its stack. Its methods only read.
type Input struct {
	*Stack
	// Name is the one in the Compose file.
	Name   string
	Status v1alpha1.ServiceStatus
	// Live is nil if the service does not exist, even if someone else's has its name.
	Live *observed.Service
	// Held is set while a person holds the service.
	Held bool
}

// Stack is what all of a stack's services know alike.
type Stack struct {
	Swarm   *snapshot.Index
	Records map[v1alpha1.RecordKey]store.Record
	Now     v1alpha1.Instant
	// Time is the controller's own. It is only shown to people.
	Time time.Time
	// Statuses are those of all services, as far as the plan has come. Holds says which of them a person holds.
	Statuses map[string]*v1alpha1.ServiceStatus
	Holds    func(name string) bool
	// Nodes is empty if they are not known.
	Nodes placement.Nodes

	// Target is the record of the newest valid revision, and Stable that of the revision in force. Either may be empty.
	Target, Stable v1alpha1.RecordKey
	// TargetIndex is the target's Raft index.
	TargetIndex uint64
	Rollout     RolloutState
	// Retry is set if the rollout is a second try of a Failed revision.
	Retry bool
	// Hurried is set if the rollout has no soak, steps, bake or approval.
	Hurried  bool
	Deleting bool
	// Orphaned is set if the manifest in force has been removed.
	Orphaned bool
	// MayMeetLostWrite is set while a write that a lost Status had committed could still land.
	MayMeetLostWrite bool
	// LastTrial is the highest number that a trial has been given.
	LastTrial int

	// Outcomes are those of the last plan's writes.
	Outcomes op.Outcomes
	// Credential returns the fingerprint of the registry login for an image, or nothing. It may be nil.
	Credential func(image string) string
	// Image and Node are the controller's own.
	Image, Node string
}

// Service returns one of the stack's services. One that has no status is Idle.
func (s *Stack) Service(name string) Input {
	in := Input{Stack: s, Name: name, Live: s.Swarm.Live(name), Held: s.Holds(name)}
	if status := s.Statuses[name]; status != nil {
		in.Status = *status
	}
	return in
}

// others yields the stack's other services that exist, and those about to be created from another record than key.
func (in Input) others(key v1alpha1.RecordKey) iter.Seq[Input] {
	return func(yield func(Input) bool) {
		for name := range in.Swarm.AllLive() {
			if name != in.Name && !yield(in.Service(name)) {
				return
			}
		}
		for name, status := range in.Statuses {
			coming := status.Write != nil && status.Write.Record != key && in.Swarm.Live(name) == nil
			if coming && name != in.Name && !yield(in.Service(name)) {
				return
			}
		}
	}
}

// RolloutState is how the stack's rollout stands.
type RolloutState int

// The states of a rollout.
const (
	NoRollout RolloutState = iota
	// RolloutPending has yet to work out its changes.
	RolloutPending
	RolloutUnderWay
	// RolloutFailing has failed, and is putting services back.
	RolloutFailing
)

// Recorded returns the service's spec in a record, or nil if the key is empty, the record is
// lost or it has no such service.
func (in Input) Recorded(key v1alpha1.RecordKey) *spec.Service {
	return in.Records[key].Stack.Service(in.Name)
}

// specIn is Recorded, with what people have asked for since laid over it. The hashes stay the record's.
func (in Input) specIn(key v1alpha1.RecordKey) *spec.Service {
	s := in.Recorded(key)
	if s != nil && in.Hurried && key == in.Target {
		s = strategy.Hurried(s)
	}
	return in.withScale(s, key)
}

// Baseline is the spec that we last wrote to the service or adopted for it, or nil.
func (in Input) Baseline() *spec.Service { return in.specIn(in.Status.From) }

// Want is the service's spec in the target, or nil.
func (in Input) Want() *spec.Service { return in.specIn(in.Target) }

// Governing is the record whose policies hold for the service, or nil if it has left the manifest.
func (in Input) Governing() *spec.Stack {
	inTarget, inStable := in.Want() != nil, in.specIn(in.Stable) != nil
	switch {
	case inTarget && (in.Rollout != NoRollout || !inStable):
		return in.Records[in.Target].Stack
	case inStable:
		return in.Records[in.Stable].Stack
	default:
		return nil
	}
}

// Siblings are the service's canaries and checks.
func (in Input) Siblings() []*observed.Service { return in.Swarm.Siblings[in.Name] }

// Forgettable reports whether nothing is left of the service, so that its status can be dropped.
func (in Input) Forgettable() bool {
	s, unwanted := in.Status, in.Deleting || in.Governing() == nil
	gone := s.From == "" || (in.Live == nil && unwanted)
	return gone && s.Change == nil && s.Write == nil && s.Removal == nil && s.Back == "" &&
		(s.Skipped == "" || unwanted) && !in.keepsScale() && !in.HasSiblingsOrTheirTasks() &&
		in.proxyWait() == 0
}

// inRollout reports whether the rollout in flight has a say in the service.
func (in Input) inRollout() bool { return in.Rollout != NoRollout && in.Status.Change != nil }

// mayWrite is false while a person holds the service, or no manifest says what it should be.
func (in Input) mayWrite() bool { return !in.Held && (in.Rollout != NoRollout || !in.Orphaned) }

// liveHash is the spec hash in the live service's labels. It is empty until we have written to it.
func (in Input) liveHash() string { return in.Live.Spec.Labels[v1alpha1.LabelSpecHash] }

// outcome is how the last plan's write to the service went, if it made one.
func (in Input) outcome() (_ op.Outcome, written bool) {
	outcome, written := in.Outcomes[op.Service(spec.FullName(in.Swarm.Name, in.Name))]
	return outcome, written
}

// refused reports whether the engine refused the last write to a service. A create that
// it refused, because an earlier copy had landed, says nothing of the service that exists.
func (in Input) refused(live *observed.Service) bool {
	outcome := in.Outcomes[op.Service(live.Spec.Name)]
	return outcome.Refused && outcome.Verb != op.Create
}

func (in Input) credentialFor(s swarm.ServiceSpec) string {
	if container := s.TaskTemplate.ContainerSpec; container != nil && in.Credential != nil {
		return in.Credential(container.Image)
	}
	return ""
}
