package steer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Request is an action, as a person asks for it.
type Request struct {
	v1alpha1.ActionSpec
	// Seen is the revision that the person was looking at.
	Seen int
}

// ActionPreview also has what a person can choose from.
type ActionPreview struct {
	Preview
	// Request is as it would be stored.
	Request
	Services []string
	// Restorable are the revisions that have been Ready, newest first.
	Restorable []report.Revision
}

// PreviewAction says what a request would do now.
func (s *Steerer) PreviewAction(ctx context.Context, request Request) (ActionPreview, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	snap, err := load.Once(ctx, s.Client.Engine, request.Stack)
	if err != nil {
		return ActionPreview{}, err
	}
	if snap.State() == nil {
		return ActionPreview{}, ErrNotFound
	}
	preview := decide(snap, request)
	if preview.Refusal == "" {
		err = s.complete(ctx, snap, &preview)
	}
	if preview.Refusal != "" {
		preview.Preview = Preview{Refusal: preview.Refusal}
	}
	// A stack that was deleted and deployed again has the same numbers, and other IDs.
	target := cmp.Or(store.Target(snap.State()), &v1alpha1.RevisionStatus{})
	preview.seal(manifest.EncodeAction(preview.ActionSpec), target.ID)
	return preview, err
}

// SubmitAction stores a request if its preview still has the fingerprint that was shown, and returns
// its config's ID. Otherwise the ID is empty, and the preview is the one to show instead.
func (s *Steerer) SubmitAction(
	ctx context.Context, request Request, shown string, by store.Provenance,
) (id string, preview ActionPreview, err error) {
	s.submit(ctx, func(ctx context.Context) {
		if preview, err = s.PreviewAction(ctx, request); err == nil && preview.allows(shown) {
			id, err = s.Client.SubmitAction(ctx, preview.ActionSpec, by)
			err = unknownOutcome(err)
		}
	})
	return id, preview, err
}

// complete adds the parts of a preview that need more of the engine.
func (s *Steerer) complete(ctx context.Context, snap *snapshot.Stack, p *ActionPreview) (err error) {
	if p.Refusal, err = s.withoutControllers(ctx); err != nil || p.Refusal != "" {
		return err
	}
	if feature := client.NewIn(p.ActionSpec); feature != "" {
		if err := s.Client.RequireCurrentControllers(ctx, feature, nothingStored); err != nil {
			p.Refusal = err.Error()
			return nil
		}
	}
	switch status := snap.State(); p.Verb {
	case v1alpha1.VerbRollback:
		planned, err := report.RollbackPlanOf(ctx, s.Client.Engine, p.ActionSpec, nil)
		if err != nil {
			return err
		}
		planned = report.RedactedPlan(planned, snap)
		p.Plan, p.Refusal, p.Revision = &planned, planned.Refusal, planned.Restores
		p.Effects, p.Risks = rollbackEffects(planned, p.ActionSpec), describe.RollbackRisks(planned)
	case v1alpha1.VerbPromote, v1alpha1.VerbRetry:
		if status.StableRevision == 0 {
			break
		}
		// The revision in force may no longer be kept. The effects then stand alone.
		if diff, err := report.RedactedDiffOf(ctx, s.Client.Engine, snap, status.StableRevision, p.Seen); err == nil {
			p.Diff = &diff
		}
	default:
	}
	return nil
}

// decide is the part of a preview that the snapshot alone gives.
func decide(snap *snapshot.Stack, request Request) ActionPreview {
	status := snap.State()
	if request.Verb != v1alpha1.VerbRollback {
		request.Revision = request.Seen
	}
	p := ActionPreview{Request: request, Services: slices.Sorted(maps.Keys(status.Services))}
	for _, revision := range slices.Backward(report.HistoryOf(snap, false)) {
		if revision.WasReady {
			p.Restorable = append(p.Restorable, revision)
		}
	}
	if p.Refusal = refusalOf(snap, request); p.Refusal == "" {
		p.Effects, p.Risks = effectsOf(snap, request.ActionSpec)
	}
	return p
}

func refusalOf(snap *snapshot.Stack, request Request) string {
	status, action := snap.State(), v1alpha1.Action{Spec: request.ActionSpec}
	switch faults := action.Validate(); {
	case request.Seen != status.Revision:
		return fmt.Sprintf("you were looking at revision %d, and the newest is now %d; go back, and look again",
			request.Seen, status.Revision)
	case status.Deletion != nil:
		return "the stack is being deleted"
	case len(faults) > 0:
		return strings.TrimPrefix(faults[0].Field, "spec.") + ": " + faults[0].Detail
	}
	rejection, queued := plan.PreviewAction(snap, request.ActionSpec)
	// These two would count twice. The others end the same way however often they are asked for.
	if queued && (request.Verb == v1alpha1.VerbPromote || request.Verb == v1alpha1.VerbRollback) {
		return "an earlier request for this stack has no answer yet; go back, and look again in a moment"
	}
	return rejection
}
