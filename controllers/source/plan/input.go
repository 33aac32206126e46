package plan

import (
	"time"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Input is one look at a Source. Make changes none of it.
type Input struct {
	Name string
	// Config is the one in force, and Stored the newest state that any config of the name has. Stored may be nil.
	Config store.Source
	Stored *sourceapi.SourceStatus
	// Spec is the zero value if Invalid is set.
	Spec     sourceapi.SourceSpec
	Invalid  string
	Warnings []string

	// Poll is nil until this replica has asked the repository on behalf of Config.
	Poll *Poll
	// Stacks has each stack that Poll or Stored names, if the swarm has anything of it.
	Stacks map[string]Stack
	// Others are the other Sources.
	Others []Other
	// Syncs are those that have no answer yet, oldest first.
	Syncs []store.Sync

	// SubmitErrors says, by stack, why the last try to store its revision failed.
	SubmitErrors map[string]string
	// Reported and Notified have been delivered, or refused for good.
	Reported []sourceapi.Report
	Notified []string
	// ForgeError is why the last commit status was not delivered. It is nil until this replica has tried one.
	ForgeError *string
	// Notify is set if the controllers have a webhook.
	Notify bool
	Now    time.Time
}

// Poll is what the repository last said.
type Poll struct {
	// Failure is why the last poll failed, and Failures counts those in a row that did.
	Failure  string
	Failures int
	// Serves has the IDs of the Syncs that were there when the last poll began.
	Serves []string
	// Fetched is from the last poll that did not fail. It may be nil.
	Fetched *Fetched
}

// Fetched is a commit, rendered.
type Fetched struct {
	Commit sourceapi.Commit
	// Refused says why none of it may be deployed, if so.
	Refused string
	Stacks  []Wanted
	// After is the highest Raft index that had been read when the poll began. Before is the commit stored by then.
	After  uint64
	Before string
}

// Wanted is what a commit asks of one stack.
type Wanted struct {
	Name  string
	After []string
	// Manifest and Inputs are the hashes that a Submission keeps. They are empty if Invalid is set.
	Manifest, Inputs string
	Invalid          string
	Warnings         []string
}

// Stack is a stack as the swarm has it.
type Stack struct {
	// Status may be nil.
	Status *v1alpha1.StackStatus
	// Revisions are in Raft order.
	Revisions []Revision
}

// Revision is a stored manifest, with its hash.
type Revision struct {
	store.Revision
	Manifest string
}

// Other is another Source, as far as its claims to stacks go.
type Other struct {
	Name string
	// Since is the Raft index of its first config.
	Since uint64
	// Listed are the stacks that its manifest names. State is nil until it has stored one.
	Listed []string
	State  *sourceapi.SourceStatus
}

// HighestIndex is the newest write that the input shows.
func (in Input) HighestIndex() uint64 {
	index := in.Config.Version.Index
	for _, stack := range in.Stacks {
		for _, revision := range stack.Revisions {
			index = max(index, revision.Index)
		}
	}
	return index
}
