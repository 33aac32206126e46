// Package plan decides what to do about one stack. It is pure: a snapshot and
// the time go in, and writes, the new status and the next wake-up come out.
// Nothing is carried from one plan to the next but the stored status, so any
// controller can take over at any point.
//
// The planner owns the stack's own part of the status, and the order in which
// services move. Each service's part belongs to package change. Make goes through:
//
//	recover.go   load the status, and rebuild what someone has removed
//	requests.go  number new revisions, and answer actions (actions.go, hold.go, scale.go, rollback.go)
//	begin.go     work out what the target changes, and in which order (waves.go)
//	room.go      check that their tasks have room, and their ports (ports.go) and routes are free
//	rollout.go   try, commit and watch those changes
//	handover.go  have a service let go of what another takes over
//	revert.go    put services back after a failure
//	restart.go   replace tasks with no change
//	removal.go   prune and delete
//	finish.go    collect garbage, and store the results (labels.go, history.go, summary.go)
//
// state.go has what they all read, and planner.go how they reach a service.
// nostack.go is for requests that have no stack, and preview.go is `stackop plan`.
package plan

import (
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/garbage"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Input is all that a plan rests on. Make changes none of it.
type Input struct {
	Snapshot *snapshot.Stack
	// Drafts has an entry for each of the snapshot's unnumbered manifests, by its config's ID. While a scale
	// action is open, it also has one for a target that never began.
	Drafts map[string]Draft
	// Unbuildable says why a record that was needed could not be made.
	Unbuildable map[v1alpha1.RecordKey]string
	// Nodes are all of the swarm's. Survey is empty until a plan has asked for it.
	Nodes  placement.Nodes
	Survey placement.Survey
	// Outcomes are those of the last plan's writes. Losing them costs only a repeated call.
	Outcomes op.Outcomes
	// Held is what the stack's Leases say that persons hold. It counts only if the status is lost.
	Held []string

	// Controller names the planning replica and its term, so that no soak or
	// deadline counts a time in which it could not act.
	Controller string
	// Image and Node are where it runs from, and on.
	Image, Node string
	// Began and Now are its own clock, before and after the snapshot was read.
	// What the snapshot shows has lasted until Began, and has started by Now. Began is set back by any time that
	// the stack's stopwatch must not count.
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
	// Asks is the same for a survey of the whole swarm.
	Asks placement.Question

	Records []store.Record
	Create  prerequisite.Set

	// Status is how the stack stands, or nil if there is no such stack.
	Status *v1alpha1.StackStatus
	// WriteStatus is set when Status has changed. It is also set ahead of any
	// operation or removal: the compare-and-swap proves that the plan is not stale.
	WriteStatus bool

	Operations []op.Operation
	// Rollback is the revision that a rollback action makes.
	Rollback *swarm.ConfigSpec
	// Labels are written in order, and not past a failure.
	Labels []Relabel
	// Garbage is removed in order. A refusal does not stop the rest.
	Garbage []garbage.Object
	// Finally is written once all the garbage has gone.
	Finally []Relabel

	// RequeueAfter is when to plan again if nothing happens meanwhile, or 0 for never.
	RequeueAfter time.Duration
	// Moves are the services' changes of state, for the log.
	Moves []ServiceMove

	// final is the stack as the plan leaves it.
	final state
}

// Relabel replaces a config's labels, by compare-and-swap.
type Relabel struct {
	Config swarm.Config
	Labels map[string]string
}

// ServiceMove is one service's change of state.
type ServiceMove struct {
	Service string
	change.Move
}

// Active reports whether a rollout, a restart or a removal is under way.
func (p Plan) Active() bool {
	return p.Status != nil && (p.Status.Rollout != nil || p.Status.Restart != nil || p.Status.Deletion != nil)
}

// Rebase plans one of the operations again for a newer version of its service, and reports
// whether it is still to be made. It holds only while the plan's status is the stored one.
//
// A whole pass can take longer than another tool leaves between its own writes,
// and would then lose every race.
func (p Plan) Rebase(o op.Operation, newer swarm.Service) (op.Operation, bool) {
	return change.Rebase(p.final.service(o.Service), o, newer)
}

// Make plans the next move for a stack.
func Make(in Input) Plan {
	snap := in.Snapshot
	if len(snap.Unreadable) > 0 {
		return leaveAlone(snap)
	}
	if copies := copiedRecords(in); len(copies) > 0 {
		return Plan{Garbage: copies}
	}
	if strays := strayFollows(in); len(strays) > 0 {
		return Plan{Garbage: strays}
	}
	if snap.Name == "" || snap.NameTakenBy != "" || !exists(snap) {
		return withoutStack(in)
	}
	p := newPlanner(in)
	p.dropRejectedDelete()
	if needs := p.lostRecords(); len(needs) > 0 {
		return Plan{Needs: needs}
	}
	p.recoverServices()

	p.tell(p.names(), change.Observe)
	// A request could undo what a commit has decided, so none is read until every commit has been carried out.
	if len(p.where(change.Input.HasOpenCommit)) == 0 {
		p.takeRequests()
	} else {
		p.takeScaling()
	}
	if needs := p.missingTargetRecord(); len(needs) > 0 {
		return Plan{Needs: needs}
	}
	if question := p.question(); question > in.Survey.Answers {
		return Plan{Asks: question}
	}
	if p.status.Deletion != nil {
		p.advanceRestart()
		p.deleteServices()
	} else {
		p.advanceRollout()
		p.advanceRestart()
		p.prune()
		p.tell(p.names(), change.Maintain)
	}
	p.retireSiblings()
	p.tell(p.names(), change.Perform)
	return p.finish()
}
