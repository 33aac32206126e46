package store

import (
	"encoding/json"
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
	status.Now = labels[v1alpha1.LabelNow] == "true" && !IsCopy(r.Config)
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
	setFlag(labels, v1alpha1.LabelWasReady, status.WasReady)
	setFlag(labels, v1alpha1.LabelNow, status.Now)
	setFlag(labels, v1alpha1.LabelImagesOnly, r.ImagesOnly())
	if !Placed(r.Config) {
		delete(labels, v1alpha1.LabelActions)
		delete(labels, v1alpha1.LabelScaled)
	}
	return labels
}

// Scaled is what the revision's labels say that people have scaled, by service.
func (r Revision) Scaled() (scaled map[string]v1alpha1.Scale) {
	if !r.readLabel(v1alpha1.LabelScaled, &scaled) {
		return nil
	}
	return scaled
}

// SetScaled puts what people have scaled among a revision's labels.
func SetScaled(labels map[string]string, scaled map[string]v1alpha1.Scale) {
	setJSON(labels, v1alpha1.LabelScaled, scaled, len(scaled) == 0)
}

// readLabel decodes a label that a controller of this swarm has written, and reports whether it could.
func (r Revision) readLabel(key string, into any) bool {
	label := r.Spec.Labels[key]
	return label != "" && Placed(r.Config) && json.Unmarshal([]byte(label), into) == nil
}
