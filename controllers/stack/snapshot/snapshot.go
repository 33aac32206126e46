// Package snapshot is one stack as plain data: all that the swarm holds of it,
// for the planner to work on. It is pure; package load fills it.
package snapshot

import (
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Stack is one look at a stack. Any of it may be stale: versions fence the writes.
type Stack struct {
	Name string

	// Revisions, Actions and Credentials are in Raft order.
	Revisions   []store.Revision
	Actions     []store.Action
	Credentials []swarm.Config
	// ObsoleteCredentials are those whose every registry is also in a newer one.
	ObsoleteCredentials []swarm.Config
	Records             map[v1alpha1.RecordKey]store.Record
	Status              *store.Status
	Leases              *swarm.Config
	// CopiedRecords belong to another swarm's revisions, and are not among the Records.
	CopiedRecords []store.Record
	// Unreadable names the objects that are damaged, or in a newer format.
	Unreadable []string
	// NameTakenBy is an older stack whose name differs only in case, so that Swarm cannot tell the two apart.
	NameTakenBy string
	// FirstSeen is when this process first saw each revision and action, by ID.
	FirstSeen map[string]time.Time

	// Services holds every service named like one of the stack's, whoever owns it.
	Services map[string]*observed.Service
	// Leftovers are the tasks of the stack's removed services that have not exited.
	Leftovers observed.Tasks

	// Networks and Objects hold those that the stack owns or that its records name.
	Networks map[string]engine.Network
	Objects  map[ObjectName]Object
}

// State is the stored status, or nil.
func (s *Stack) State() *v1alpha1.StackStatus {
	if s.Status == nil {
		return nil
	}
	return s.Status.State
}

// StatusVersion is the Raft index of the stored status, or 0.
func (s *Stack) StatusVersion() uint64 {
	if s.Status == nil {
		return 0
	}
	return s.Status.Version.Index
}

// StatusLandedLate reports whether the Status was created after the swarm had moved past it. No
// version fences a create, so one that was long on its way can land after someone has removed a newer Status.
func (s *Stack) StatusLandedLate() bool {
	state := s.State()
	if state == nil || !store.NeverUpdated(s.Status.Config) {
		return false
	}
	missesRevision := func(r store.Revision) bool {
		return r.Version.Index < s.StatusVersion() && r.Status().Number > state.Marks.Revision
	}
	missesAction := func(a store.Action) bool {
		done := a.Phase() == v1alpha1.PhaseDone
		return done && a.Version.Index < s.StatusVersion() && a.Index > state.Marks.ActionIndex
	}
	return slices.ContainsFunc(s.Revisions, missesRevision) || slices.ContainsFunc(s.Actions, missesAction)
}

// Service finds a live service by its name in the Compose file, or returns nil.
func (s *Stack) Service(name string) *observed.Service {
	return s.Services[spec.FullName(s.Name, name)]
}

// Revision finds a manifest by its Raft index.
func (s *Stack) Revision(index uint64) (store.Revision, bool) {
	return find(s.Revisions, func(r store.Revision) bool { return r.Index == index })
}

// RevisionWithID finds a manifest by its config's ID.
func (s *Stack) RevisionWithID(id string) (store.Revision, bool) {
	return find(s.Revisions, func(r store.Revision) bool { return r.ID == id })
}

// Action finds an action by its config's ID.
func (s *Stack) Action(id string) (store.Action, bool) {
	return find(s.Actions, func(a store.Action) bool { return a.ID == id })
}

func find[T store.Revision | store.Action](all []T, matches func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], true
	}
	return found, false
}

// Baseline is the spec that we last wrote to a service or adopted for it, or nil.
func (s *Stack) Baseline(name string) *spec.Service {
	state := s.State()
	if state == nil || state.Services[name] == nil {
		return nil
	}
	from := state.Services[name].From
	// A write that has been made may not have been noted yet.
	write, live := state.Services[name].Write, s.Service(name)
	if write != nil && live != nil && live.Spec.Labels[v1alpha1.LabelSpecHash] == write.SpecHash {
		from = write.Record
	}
	return s.Records[from].Stack.Service(name)
}

// WayBack is the spec that a service returns to if the rollout fails, or nil.
func (s *Stack) WayBack(name string) *spec.Service {
	if state := s.State(); state != nil && state.Services[name] != nil {
		return s.Records[state.Services[name].Back].Stack.Service(name)
	}
	return nil
}

// Unnumbered lists the manifests that no controller has given a revision number, oldest first.
func (s *Stack) Unnumbered() []store.Revision {
	return slices.DeleteFunc(slices.Clone(s.Revisions), func(manifest store.Revision) bool {
		if state := s.State(); state != nil {
			return store.RevisionByID(state, manifest.ID) != nil
		}
		return manifest.Status().Number > 0
	})
}

func (s *Stack) ids() spec.IDs {
	ids := spec.IDs{Networks: map[string]string{}, Configs: map[string]string{}, Secrets: map[string]string{}}
	for name, network := range s.Networks {
		ids.Networks[name] = network.ID
	}
	for name, object := range s.Objects {
		if name.Kind == spec.Secret {
			ids.Secrets[name.Name] = object.ID
		} else {
			ids.Configs[name.Name] = object.ID
		}
	}
	return ids
}

// ObjectName identifies a config or a secret.
type ObjectName struct {
	Kind spec.ObjectKind
	Name string
}

// Object is a config or a secret that exists.
type Object struct {
	ID     string
	Index  uint64
	Labels map[string]string
	// Digest is the SHA-256 of a config's data. A secret cannot be read back.
	Digest [32]byte
	// Templating is the template driver, and Driver the one that provides a secret. Either may be nil.
	Templating, Driver *swarm.Driver
}
