package change

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
)

// State is a service's place in a rollout. It is derived from the stored status, and is not stored itself.
type State string

// The states. A removal, and a write outside a rollout, are no states: see Status.Removal and Status.Write.
const (
	// Idle has no part in a rollout.
	Idle State = "Idle"
	// Waiting is for its wave.
	Waiting State = "Waiting"
	// InTrial is proving its change, with the stable service untouched.
	InTrial State = "InTrial"
	// Blocked may be written, but something is in the way.
	Blocked State = "Blocked"
	// Committed has its write stored in the Status, and the service does not show it yet.
	Committed State = "Committed"
	// Converging has been written, and its tasks are being watched.
	Converging State = "Converging"
	// Baking has its new tasks up, and they are being watched on real traffic.
	Baking State = "Baking"
	Done   State = "Done"
	Failed State = "Failed"
	// PuttingBack is returning to its earlier spec, and PutBack has.
	PuttingBack State = "PuttingBack"
	PutBack     State = "PutBack"
	// Kept stays on the new version although the rollout failed.
	Kept State = "Kept"
)

// StateOf reads a status.
func StateOf(s v1alpha1.ServiceStatus) State {
	switch {
	case s.Change == nil:
		return Idle
	case s.Change.Stage == v1alpha1.StageTrial:
		return InTrial
	case s.Change.Stage != v1alpha1.StageWritten:
		return State(s.Change.Stage) // These stages have the names of their states.
	case s.Write != nil:
		return Committed
	case s.Watch != nil:
		return Converging
	default:
		return Blocked
	}
}

// State is StateOf the service's status.
func (in Input) State() State { return StateOf(in.Status) }

// Is reports whether the service is in one of the states.
func (in Input) Is(states ...State) bool { return slices.Contains(states, in.State()) }

// Started reports whether the rollout has let the service be written, and has no result for it yet.
func (in Input) Started() bool { return in.Is(Blocked, Committed, Converging) }

// Move is what an event did to a service's state.
type Move struct {
	Event    string
	From, To State
}

// Transition says that an event may take a service from any of some states to any of some others.
type Transition struct {
	Event string
	// From is empty for every state.
	From, To []State
}

// Transitions is the whole state machine. Any event may also leave the state as it is.
var Transitions = []Transition{
	{"Begin", []State{Idle}, []State{Waiting, Committed, Converging, Baking}},
	{"Try", []State{Waiting, InTrial}, []State{Waiting, InTrial, Failed}},
	{"Abort", []State{InTrial}, []State{Failed}},
	{"Start", []State{Waiting, InTrial, Blocked, Committed}, []State{Blocked, Committed, Failed}},
	{"Stop", []State{Blocked}, []State{Committed}},
	{"Observe", []State{Committed}, []State{Converging, Blocked, Failed}},
	{"Observe", []State{Waiting}, []State{Done, Failed}},
	{"Observe", []State{PuttingBack}, []State{Kept}},
	{"Perform", []State{Waiting, Committed}, []State{Failed}},
	{"Perform", []State{Committed}, []State{Blocked}},
	{"Perform", []State{PuttingBack}, []State{Kept}},
	{"Watch", []State{Converging}, []State{Blocked, Baking, Done, Failed}},
	{"Bake", []State{Baking}, []State{Done, Failed}},
	{"Revert", []State{Waiting, InTrial, Blocked, Converging, Baking, Done, Failed}, []State{Idle, PuttingBack, Kept}},
	{"Revert", []State{Waiting, InTrial, Blocked}, []State{Converging}},
	{"Revert", []State{Converging}, []State{Failed}},
	{"Revert", []State{Idle}, []State{Converging, PuttingBack, Kept}},
	{"Revert", []State{PuttingBack}, []State{PutBack, Kept}},
	{"Finish", []State{Waiting, Done}, []State{Idle}},
	{"Cancel", nil, []State{Idle}},
	{"DropLostRecords", []State{Committed}, []State{Blocked}},
	{"RecoverFailedCanary", []State{Idle}, []State{Failed}},
}

// Legal reports whether Transitions has the move. One that it lacks is a bug.
func (m Move) Legal() bool {
	return m.From == m.To || slices.ContainsFunc(Transitions, func(t Transition) bool {
		return t.Event == m.Event && (t.From == nil || slices.Contains(t.From, m.From)) && slices.Contains(t.To, m.To)
	})
}
