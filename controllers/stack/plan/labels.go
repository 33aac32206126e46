package plan

import (
	"maps"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/garbage"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/store"
)

// relabel returns the write that gives a config these labels, or none if it has them or has just refused them.
func relabel(last op.Outcomes, config swarm.Config, labels map[string]string) []Relabel {
	if maps.Equal(config.Spec.Labels, labels) || last.Refusal(op.Config(config.Spec.Name)) != "" {
		return nil
	}
	return []Relabel{{config, labels}}
}

// revisionLabels brings the manifests' labels up to date, newest first. Each
// write copies a whole manifest, so a rollout's message changes only with its phase.
func (s state) revisionLabels(removed []garbage.Object, writing bool) []Relabel {
	stored := s.snap.State()
	firstWrites := writing && (stored == nil || stored.Revision != s.status.Revision) && len(s.status.Verdicts) == 0
	var relabels []Relabel
	for _, revision := range slices.Backward(s.status.Revisions) {
		manifest, found := s.snap.RevisionWithID(revision.ID)
		if !found || garbage.Has(removed, revision.ID) {
			continue
		}
		shown := manifest.Status()
		// A delete labels only what it cut short, which would otherwise go on if the Status and the action were lost.
		if s.status.Deletion != nil && shown.Phase != "" && !shown.Phase.InFlight() {
			continue
		}
		// A rollout's first writes are often all there is to do, so Progressing is left to the next plan.
		if firstWrites && shown.Phase == "" && revision.Phase == v1alpha1.PhaseProgressing && revision.Cause == "" {
			continue
		}
		if revision.Phase.InFlight() && revision.Phase != v1alpha1.PhaseAwaitingPromotion &&
			shown.Phase == revision.Phase && shown.Cause == revision.Cause {
			revision.Message = shown.Message
		}
		labels := manifest.Labels(s.snap.Name, revision)
		if len(s.status.Verdicts) > 0 {
			store.SetActions(labels, s.actionsOf(revision.Number, manifest))
		}
		store.SetScaled(labels, nil)
		if revision.Number == s.status.Revision || revision.Number == s.status.StableRevision {
			store.SetScaled(labels, s.scaled())
		}
		relabels = append(relabels, relabel(s.in.Outcomes, manifest.Config, labels)...)
	}
	return relabels
}

// actionLabels copies each verdict to its action. A delete is Done only after its garbage has gone.
func (s state) actionLabels(stackGone bool) (now, afterGarbage []Relabel) {
	for _, verdict := range s.status.Verdicts {
		action, found := s.snap.Action(verdict.ID)
		switch {
		case !found || action.Finished() || isPendingRollback(verdict):
		case verdict.Phase == v1alpha1.PhaseDeleting && stackGone:
			message := store.Deleted(s.snap.Name, s.status.Deletion.Notes)
			labels := action.Labels(s.snap.Name, v1alpha1.PhaseDone, message)
			afterGarbage = append(afterGarbage, relabel(s.in.Outcomes, action.Config, labels)...)
		default:
			labels := action.Labels(s.snap.Name, verdict.Phase, verdict.Message)
			now = append(now, relabel(s.in.Outcomes, action.Config, labels)...)
		}
	}
	return now, afterGarbage
}

// isShown reports whether a verdict can leave the status, because its action shows a result or is gone.
func (s state) isShown(verdict v1alpha1.Verdict) bool {
	action, found := s.snap.Action(verdict.ID)
	return (!found || action.Finished()) && !isPendingRollback(verdict)
}

func isDeleting(action store.Action) bool { return action.Phase() == v1alpha1.PhaseDeleting }
