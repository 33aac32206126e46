// Package describe puts the documents of package report into words, and says how
// each state stands, so that the terminal and the page never disagree.
package describe

import (
	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/doctor"
)

// Tone is how well a thing stands.
type Tone string

// The tones.
const (
	Idle    Tone = "idle"
	Good    Tone = "good"
	Busy    Tone = "busy"
	Caution Tone = "caution"
	Bad     Tone = "bad"
)

// PhaseTone is for a stack, a revision, an action or a Source.
func PhaseTone(phase v1alpha1.Phase) Tone {
	switch phase {
	case v1alpha1.PhaseReady, v1alpha1.PhaseDone:
		return Good
	case v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid, v1alpha1.PhaseRejected:
		return Bad
	case v1alpha1.PhaseDegraded, v1alpha1.PhaseOrphaned, v1alpha1.PhaseAwaitingPromotion,
		sourceapi.PhaseSuspended:
		return Caution
	case v1alpha1.PhaseSuperseded:
		return Idle
	default:
		return Busy
	}
}

// SourceStackTone is for one stack of a Source.
func SourceStackTone(state sourceapi.StackState) Tone {
	switch state {
	case sourceapi.StackReady:
		return Good
	case sourceapi.StackProgressing, sourceapi.StackWaiting:
		return Busy
	case sourceapi.StackFailed, sourceapi.StackInvalid, sourceapi.StackContested:
		return Bad
	default:
		return Caution
	}
}

// FindingTone is for one of doctor's findings.
func FindingTone(level doctor.Level) Tone {
	switch level {
	case doctor.Fine:
		return Good
	case doctor.Problem:
		return Bad
	default:
		return Caution
	}
}

// TaskTone is for one task.
func TaskTone(task report.Task) Tone {
	switch task.State {
	case swarm.TaskStateRunning, swarm.TaskStateComplete:
		return Good
	case swarm.TaskStateFailed, swarm.TaskStateRejected:
		return Bad
	case swarm.TaskStateShutdown:
		return Idle
	default:
		return Busy
	}
}

// ResultTone is for a check or a run.
func ResultTone(result v1alpha1.Result) Tone {
	switch result {
	case v1alpha1.ResultPassed:
		return Good
	case v1alpha1.ResultFailed:
		return Bad
	default:
		return Busy
	}
}
