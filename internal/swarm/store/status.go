package store

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Status is a stack's Status config.
type Status struct {
	swarm.Config
	// State is nil if the config's state label is missing or damaged.
	State *v1alpha1.StackStatus
}

// StatusOf reads a config of kind Status.
func StatusOf(config swarm.Config) Status {
	var state v1alpha1.StackStatus
	whole, err := unpack(config.Spec.Labels[v1alpha1.LabelState])
	if err != nil || json.Unmarshal(whole, &state) != nil {
		return Status{Config: config}
	}
	return Status{Config: config, State: &state}
}

// StatusLabels encodes state: whole in one label, and again in pieces for `docker config ls`.
// If that is too much for a config, the services' own labels are left out, and then the whole
// is compressed. If it is still too much, the error is ErrTooLarge.
func StatusLabels(stack string, state *v1alpha1.StackStatus) (map[string]string, error) {
	whole, err := json.Marshal(state)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the status of %s: %w", stack, err)
	}
	labels := Stamp(nil, v1alpha1.KindStatus, stack)
	labels[v1alpha1.LabelState] = string(whole)
	labels[v1alpha1.LabelPhase] = string(state.Phase)
	labels[v1alpha1.LabelMessage] = state.Message
	setOrDelete(labels, v1alpha1.LabelRevision, number(state.Revision))
	setOrDelete(labels, v1alpha1.LabelStableRevision, number(state.StableRevision))
	for _, condition := range state.Conditions {
		labels[v1alpha1.LabelConditionPrefix+condition.Type] = string(condition.Status)
	}
	for i, warning := range state.Warnings {
		labels[v1alpha1.LabelWarningPrefix+strconv.Itoa(i+1)] = warning
	}

	withServices := maps.Clone(labels)
	for name, service := range state.Services {
		setOrDelete(withServices, v1alpha1.LabelServicePrefix+name, service.Summary)
	}
	if fits(withServices) {
		return withServices, nil
	}
	if !fits(labels) {
		labels[v1alpha1.LabelState], err = pack(whole)
	}
	if err == nil && !fits(labels) {
		return nil, ErrTooLarge
	}
	return labels, err
}

// Labelled is a config that lives in its labels. Its data is one byte, the
// least that Swarm takes, because every label write copies it.
func Labelled(name string, labels map[string]string) swarm.ConfigSpec {
	return swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: []byte("\n")}
}
