// Package change is one service's state machine, and the only writer of its
// ServiceStatus. It is pure, and knows nothing of the planner:
//
//	output := change.Advance(input, event)
//
// The planner decides which Event each service gets, and in what order.
// state.go has the states, and the moves that each event may make.
//
// Each field of the status is assigned in one file, which a test enforces:
//
//	stage.go     Change
//	baseline.go  From, Back, Skipped
//	commit.go    Write, Removal
//	watch.go     Watch
//	bake.go      Bake
//	oneshot.go   Run
//	guess.go     Server, Up
//	stop.go      Evicted
//	proxy.go     InProxy, LeftProxy
//	scale.go     Scale
//	share.go     LateScale
//	restart.go   Restart
//	drift.go     Drift
//	maintain.go  Unhealthy, Credential
//	summary.go   Summary
package change

import (
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Event is one thing that the planner tells a service, or asks of it.
type Event struct {
	name   string
	handle func(*machine)
}

func (e Event) String() string { return e.name }

// Output is all that comes of an event.
type Output struct {
	Status v1alpha1.ServiceStatus
	Move   Move

	Operations []op.Operation
	// Create is what must exist before the service can be written.
	Create prerequisite.Set
	// Failure is set if the service fails the rollout, and says why.
	Failure string
	// Passed answers Try and PreparePromotion: nothing of this service holds its wave back.
	// It answers Restart too: the service's new tasks are up. RestartFailure is set if they will not be.
	Passed         bool
	RestartFailure string
	// TrialsNumbered counts the trial numbers that were taken after Stack.LastTrial.
	TrialsNumbered int

	Warnings []string
	// DriftNotice is a notification to send, if the service has newly drifted.
	DriftNotice  string
	RequeueAfter time.Duration
}

// Advance gives an event to a service. It changes nothing that in refers to.
func Advance(in Input, event Event) Output {
	m := machine{Input: in}
	in.Status.DeepCopyInto(&m.Status)
	event.handle(&m)
	m.out.Status = m.Status
	m.out.Move = Move{Event: event.name, From: in.State(), To: m.State()}
	return m.out
}

// machine handles one event. Its Input has its own copy of the status, which it edits.
type machine struct {
	Input
	out Output
}

// requeue asks for another pass no later than d from now. Zero asks for none.
func (m *machine) requeue(d time.Duration) { m.out.RequeueAfter = assess.Sooner(m.out.RequeueAfter, d) }

func (m *machine) warn(warning string) { m.out.Warnings = append(m.out.Warnings, warning) }

// provide has the networks, configs and secrets that the service needs for a record's spec created.
func (m *machine) provide(key v1alpha1.RecordKey) prerequisite.Obstacle {
	missing := prerequisite.Missing(m.Swarm.Stack, m.Records[key].Stack, m.Name)
	var obstacle prerequisite.Obstacle
	m.out.Create, obstacle = missing.Provide(m.Outcomes)
	return obstacle
}

// write adds the operation that creates next, or lays it over live. It returns why it could not.
func (m *machine) write(live *observed.Service, next swarm.ServiceSpec, purpose op.Purpose) (problem string) {
	return m.writeWithCredential(live, next, purpose, m.credentialFor(next))
}

func (m *machine) writeWithCredential(
	live *observed.Service, next swarm.ServiceSpec, purpose op.Purpose, credential string,
) string {
	bound, err := spec.Bind(next, m.Swarm.IDs)
	if err != nil {
		return err.Error()
	}
	o := op.Operation{
		Verb: op.Create, Purpose: purpose, Service: m.Name, Name: next.Name, Spec: bound, Credential: credential,
	}
	if live != nil {
		o.Verb, o.ID, o.Version = op.Update, live.ID, live.Version
	}
	m.out.Operations = append(m.out.Operations, o)
	return ""
}

func (m *machine) remove(live *observed.Service, purpose op.Purpose) {
	o := op.Operation{Verb: op.Remove, Purpose: purpose, Service: m.Name, Name: live.Spec.Name, ID: live.ID}
	m.out.Operations = append(m.out.Operations, o)
}
