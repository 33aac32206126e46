package store

import (
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// People copy configs with their labels, from another swarm or from a backup. Such labels
// describe another Raft log, so they say neither where the copy stands nor how it has fared.

const (
	// labelCopiedIndex is on a revision that was stored as a copy: the index that it came with.
	labelCopiedIndex = "stackop.copied-index"
	// labelManifest is on a Record: the config ID of the revision that it was made for.
	labelManifest = "stackop.manifest"
)

// NeverUpdated reports whether a config still has the labels that it was created with.
// Swarm sets both times from one reading of its clock at a create, and only UpdatedAt afterwards.
func NeverUpdated(config swarm.Config) bool {
	return !config.CreatedAt.IsZero() && config.UpdatedAt.Equal(config.CreatedAt)
}

// IsCopy reports whether a revision or an action was created with a controller's labels already on it.
func IsCopy(config swarm.Config) bool {
	_, labelled := config.Spec.Labels[v1alpha1.LabelIndex]
	return labelled && NeverUpdated(config) && !isNewRollback(config)
}

// Placed reports whether a controller of this swarm has given a revision or an action its place in the order.
func Placed(config swarm.Config) bool {
	_, labelled := config.Spec.Labels[v1alpha1.LabelIndex]
	return labelled && !IsCopy(config)
}

// isNewRollback recognises what Revision.Rollback makes, the one request that is created with an index.
func isNewRollback(config swarm.Config) bool {
	labels, index := config.Spec.Labels, labelledIndex(config)
	return labels[v1alpha1.LabelRestores] != "" && labels[v1alpha1.LabelPhase] == "" &&
		index < config.Version.Index && config.Spec.Name == RollbackName(labels[v1alpha1.LabelStack], index)
}

// labelledIndex is 0 if the label is missing or is no number.
func labelledIndex(config swarm.Config) uint64 {
	index, err := strconv.ParseUint(config.Spec.Labels[v1alpha1.LabelIndex], 10, 64)
	if err != nil {
		return 0
	}
	return index
}

// Origin is how a copied revision stood where it came from.
type Origin struct {
	Index uint64
	// Phase is Failed from the moment that the revision started to fail.
	Phase    v1alpha1.Phase
	Rollback bool
}

// Origin returns false for a revision that is no copy. Once a controller has labelled a copy, only Index is left.
func (r Revision) Origin() (origin Origin, copied bool) {
	labels := r.Spec.Labels
	if !IsCopy(r.Config) {
		index, err := strconv.ParseUint(labels[labelCopiedIndex], 10, 64)
		return Origin{Index: index}, err == nil && Placed(r.Config)
	}
	origin = Origin{
		Index: labelledIndex(r.Config), Phase: v1alpha1.Phase(labels[v1alpha1.LabelPhase]),
		Rollback: labels[v1alpha1.LabelRestores] != "",
	}
	if labels[v1alpha1.LabelCause] != "" {
		origin.Phase = v1alpha1.PhaseFailed
	}
	return origin, true
}
