package store

import (
	"maps"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

const blockedPrefix = "blocked: "

// Blocked returns the revision's labels with a reason in them. One that has
// ended keeps its message, from which a lost Status would be rebuilt.
func (r Revision) Blocked(stack, reason string) map[string]string {
	status := r.Status()
	if status.Phase == "" {
		status.Phase = v1alpha1.PhaseProgressing
	}
	if status.Phase.InFlight() {
		status.Message = blockedPrefix + reason
	}
	labels := r.Labels(stack, status)
	labels[v1alpha1.LabelBlocked] = text.Line(reason)
	return labels
}

// Blocked returns the labels of an action that is not finished, with a reason in them.
func (a Action) Blocked(stack, reason string) map[string]string {
	labels := a.Labels(stack, a.Phase(), blockedPrefix+reason)
	labels[v1alpha1.LabelBlocked] = text.Line(reason)
	return labels
}

// Unblocked returns a request's labels without what Blocked has added. status may be nil.
func Unblocked(request swarm.Config, status *v1alpha1.StackStatus) map[string]string {
	labels := maps.Clone(request.Spec.Labels)
	delete(labels, v1alpha1.LabelBlocked)
	if !strings.HasPrefix(labels[v1alpha1.LabelMessage], blockedPrefix) {
		return labels
	}
	delete(labels, v1alpha1.LabelMessage)
	if listed := RevisionByID(status, request.ID); listed != nil {
		setOrDelete(labels, v1alpha1.LabelMessage, text.Line(listed.Message))
	}
	if labels[v1alpha1.LabelRevision] == "" && v1alpha1.Phase(labels[v1alpha1.LabelPhase]).InFlight() {
		delete(labels, v1alpha1.LabelPhase)
	}
	return labels
}
