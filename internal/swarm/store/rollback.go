package store

import (
	"fmt"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
)

// Restores is the Record that a revision made by rollback copies, or empty.
func (r Revision) Restores() v1alpha1.RecordKey {
	if !Placed(r.Config) {
		return ""
	}
	return v1alpha1.RecordKey(r.Spec.Labels[v1alpha1.LabelRestores])
}

// ImagesOnly reports whether the revision takes only the images from the Record that it Restores.
func (r Revision) ImagesOnly() bool {
	return r.Restores() != "" && r.Spec.Labels[v1alpha1.LabelImagesOnly] == "true"
}

// Rollback is what a rollback action asks for.
type Rollback struct {
	Stack string
	// Index is the action's. The new revision takes it: that is its place in
	// the order, and it makes the name the same whoever creates it.
	Index uint64
	// Restores is the Record to go back to.
	Restores Record
	// Manifest is the revision to copy: the one that has that Record, or with ImagesOnly the newest valid one.
	Manifest        Revision
	Now, ImagesOnly bool
	// By is the action's.
	By Provenance
}

// Config is the new revision.
func (r Rollback) Config() (swarm.ConfigSpec, error) {
	// The commit is the one that the manifest came from, and not the one that the person had at hand.
	from := Provenance{Author: r.By.Author, Note: r.By.Note, Commit: r.Manifest.Provenance().Commit}
	labels := from.Labels(v1alpha1.KindStack, r.Stack)
	labels[v1alpha1.LabelIndex] = strconv.FormatUint(r.Index, 10)
	labels[v1alpha1.LabelRestores] = string(r.Restores.Key)
	setFlag(labels, v1alpha1.LabelNow, r.Now)
	setFlag(labels, v1alpha1.LabelImagesOnly, r.ImagesOnly)
	setOrDelete(labels, v1alpha1.LabelDecrypted, r.Manifest.Spec.Labels[v1alpha1.LabelDecrypted])
	config := swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: RollbackName(r.Stack, r.Index), Labels: labels},
		Data:        r.Manifest.Spec.Data,
	}
	var err error
	if r.ImagesOnly {
		// The manifest says what runs, so that applying today's files again is a change.
		config.Data, err = manifest.WithImages(config.Data, func(service string) string {
			if old := r.Restores.Stack.Service(service); old != nil {
				return old.Reference()
			}
			return ""
		})
	}
	return config, err
}

// RollbackName is the name of the revision that a rollback action makes.
func RollbackName(stack string, actionIndex uint64) string {
	return fmt.Sprintf("%s.rollback.%d", shortStack(stack), actionIndex)
}
