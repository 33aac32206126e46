package store

import (
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/text"
)

// Action is a config that holds an Action manifest.
type Action struct {
	swarm.Config
	Index   uint64
	Request v1alpha1.ActionSpec
	// Invalid says why the action must not be carried out, if so.
	Invalid string
}

// ActionOf reads a config of kind Action.
func ActionOf(config swarm.Config) Action {
	action := Action{Config: config, Index: Index(config)}
	parsed, err := manifest.ParseAction(config.Spec.Data)
	if err != nil {
		action.Invalid = err.Error()
		return action
	}
	action.Request = parsed.Spec
	if IsCopy(config) {
		action.Invalid = "it is a copy of an action that had been answered; to ask again, store it without its labels"
	}
	return action
}

// Phase is empty until a controller has answered.
func (a Action) Phase() v1alpha1.Phase {
	if !Placed(a.Config) {
		return ""
	}
	return v1alpha1.Phase(a.Spec.Labels[v1alpha1.LabelPhase])
}

// Message is the controller's answer.
func (a Action) Message() string { return a.Spec.Labels[v1alpha1.LabelMessage] }

// Finished reports whether the action's labels show its result.
func (a Action) Finished() bool {
	phase := a.Phase()
	return phase == v1alpha1.PhaseDone || phase == v1alpha1.PhaseRejected || phase == v1alpha1.PhaseFailed
}

// Labels returns the action's labels with an answer in them.
func (a Action) Labels(stack string, phase v1alpha1.Phase, message string) map[string]string {
	labels := Stamp(a.Spec.Labels, v1alpha1.KindAction, stack)
	labels[v1alpha1.LabelIndex] = strconv.FormatUint(a.Index, 10)
	labels[v1alpha1.LabelPhase] = string(phase)
	labels[v1alpha1.LabelMessage] = text.Line(message)
	return labels
}
