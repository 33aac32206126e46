package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// state is the stack as far as a plan has come. Its methods only read.
type state struct {
	in   Input
	snap *snapshot.Index
	// status and records are the plan's own copies.
	status  *v1alpha1.StackStatus
	records map[v1alpha1.RecordKey]store.Record
	now     v1alpha1.Instant
}

// record returns nil for a key that is empty or lost.
func (s state) record(key v1alpha1.RecordKey) *spec.Stack { return s.records[key].Stack }

// revision returns nil if the history has no such number.
func (s state) revision(number int) *v1alpha1.RevisionStatus {
	return store.RevisionByNumber(s.status, number)
}

// target is the newest valid revision, or nil.
func (s state) target() *v1alpha1.RevisionStatus { return store.Target(s.status) }

// targetRecord is nil until the target has one.
func (s state) targetRecord() *spec.Stack {
	if target := s.target(); target != nil {
		return s.record(target.Record)
	}
	return nil
}

// targetSpecs are those of the target's record or, if its rollout has not begun, of its manifest. They may be empty.
func (s state) targetSpecs() *spec.Stack {
	target := cmp.Or(s.target(), &v1alpha1.RevisionStatus{})
	return cmp.Or(s.record(target.Record), s.in.Drafts[target.ID].Stack, &spec.Stack{})
}

// orphaned reports whether the manifest in force has been removed, or there are services and never was one.
func (s state) orphaned() bool {
	if s.status.StableRevision == 0 {
		return s.target() == nil && (len(s.status.Services) > 0 || s.status.Stable != "")
	}
	return s.revision(s.status.StableRevision) == nil
}

func (s state) rollout() change.RolloutState {
	switch r := s.status.Rollout; {
	case r == nil:
		return change.NoRollout
	case r.Failure != "":
		return change.RolloutFailing
	case r.Digest == "":
		return change.RolloutPending
	default:
		return change.RolloutUnderWay
	}
}

func (s state) failing() bool { return s.rollout() == change.RolloutFailing }

// stack is what each service may know of the rest.
func (s state) stack() *change.Stack {
	target := cmp.Or(s.target(), &v1alpha1.RevisionStatus{})
	return &change.Stack{
		Swarm: s.snap, Records: s.records, Now: s.now, Time: s.in.Now,
		Statuses: s.status.Services, Holds: s.status.Holds, Nodes: s.in.Nodes,
		Target: target.Record, TargetIndex: target.Index, Stable: s.status.Stable,
		Rollout: s.rollout(), Retry: s.status.Rollout != nil && s.status.Rollout.Retry,
		MayMeetLostWrite: s.mayMeetLostWrite(),
		Hurried:          s.status.Rollout != nil && target.Now,
		Deleting:         s.status.Deletion != nil, Orphaned: s.orphaned(), LastTrial: s.status.Marks.Trial,
		Outcomes: s.in.Outcomes, Credential: s.in.Credential, Image: s.in.Image, Node: s.in.Node,
	}
}

// service is a service as it is at this moment. One that the status does not have is Idle.
func (s state) service(name string) change.Input { return s.stack().Service(name) }

// names lists the services that have a status, sorted.
func (s state) names() []string {
	names := slices.AppendSeq(make([]string, 0, len(s.status.Services)), maps.Keys(s.status.Services))
	slices.Sort(names)
	return names
}

// where lists the services that have a status and pass a test, sorted.
func (s state) where(keep func(change.Input) bool) []string {
	kept := s.among(slices.Collect(maps.Keys(s.status.Services)), keep)
	slices.Sort(kept)
	return kept
}

// among returns those of the named services that pass a test.
func (s state) among(names []string, keep func(change.Input) bool) []string {
	stack := s.stack()
	var kept []string
	for _, name := range names {
		if keep(stack.Service(name)) {
			kept = append(kept, name)
		}
	}
	return kept
}

// command spells out what a person can do next.
func (s state) command(verb v1alpha1.Verb, flags ...string) string {
	return text.Command(verb, s.snap.Name, flags...)
}
