package store

import (
	"fmt"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

// Revision is a config that holds a Stack manifest.
type Revision struct {
	swarm.Config
	Index uint64
}

// RevisionOf reads a config of kind Stack.
func RevisionOf(config swarm.Config) Revision {
	return Revision{Config: config, Index: Index(config)}
}

// Status is what the revision's labels say of it. Its Number is 0 until a controller has given it one.
func (r Revision) Status() v1alpha1.RevisionStatus {
	status := v1alpha1.RevisionStatus{ID: r.ID, Name: r.Spec.Name, Index: r.Index}
	labels := r.Spec.Labels
	if !Placed(r.Config) {
		return status
	}
	status.Number, _ = strconv.Atoi(labels[v1alpha1.LabelRevision])
	status.Phase = v1alpha1.Phase(labels[v1alpha1.LabelPhase])
	status.Message = labels[v1alpha1.LabelMessage]
	status.Cause = labels[v1alpha1.LabelCause]
	status.WasReady = labels[v1alpha1.LabelWasReady] == "true"
	status.Record = v1alpha1.RecordKey(labels[v1alpha1.LabelRecord])
	return status
}

// Restores is the Record that a revision made by rollback copies, or empty.
func (r Revision) Restores() v1alpha1.RecordKey {
	if !Placed(r.Config) {
		return ""
	}
	return v1alpha1.RecordKey(r.Spec.Labels[v1alpha1.LabelRestores])
}

// Labels returns the revision's labels with status in them. The user's own are kept.
func (r Revision) Labels(stack string, status v1alpha1.RevisionStatus) map[string]string {
	labels := Stamp(r.Spec.Labels, v1alpha1.KindStack, stack)
	labels[v1alpha1.LabelIndex] = strconv.FormatUint(r.Index, 10)
	labels[v1alpha1.LabelPhase] = string(status.Phase)
	setOrDelete(labels, v1alpha1.LabelRevision, number(status.Number))
	setOrDelete(labels, v1alpha1.LabelMessage, text.Line(status.Message))
	setOrDelete(labels, v1alpha1.LabelCause, text.Line(status.Cause))
	setOrDelete(labels, v1alpha1.LabelRecord, string(status.Record))
	setOrDelete(labels, v1alpha1.LabelRestores, string(r.Restores()))
	delete(labels, labelCopiedIndex)
	if origin, copied := r.Origin(); copied {
		labels[labelCopiedIndex] = strconv.FormatUint(origin.Index, 10)
	}
	delete(labels, v1alpha1.LabelWasReady)
	if status.WasReady {
		labels[v1alpha1.LabelWasReady] = "true"
	}
	return labels
}

// Rollback is the new revision that brings back r and its record. It takes the
// index of the action that asked for it: that is its place in the order, and
// it makes the name the same whoever creates it.
func (r Revision) Rollback(stack string, record v1alpha1.RecordKey, actionIndex uint64) swarm.ConfigSpec {
	labels := Stamp(nil, v1alpha1.KindStack, stack)
	labels[v1alpha1.LabelIndex] = strconv.FormatUint(actionIndex, 10)
	labels[v1alpha1.LabelRestores] = string(record)
	return swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: RollbackName(stack, actionIndex), Labels: labels},
		Data:        r.Spec.Data,
	}
}

// RollbackName is the name of the revision that a rollback action makes.
func RollbackName(stack string, actionIndex uint64) string {
	return fmt.Sprintf("%s.rollback.%d", shortStack(stack), actionIndex)
}
