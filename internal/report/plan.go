package report

import (
	"context"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Plan is the document of `plan`. The planner makes it, so that it cannot disagree with the controllers.
type Plan = plan.Preview

// PlannedChange is what a Plan would do to one service.
type PlannedChange = plan.ServiceChange

// PlanOf returns what submitting input would do. It writes nothing, and needs no controller. The result holds the
// values of environment variables until it is passed through Concealed.
func PlanOf(ctx context.Context, e engine.Engine, input client.Input) (Plan, error) {
	packed, err := manifest.Pack(input.Manifest)
	if err != nil {
		return Plan{}, err
	}
	result, err := dryrun.Run(ctx, e, dryrun.Proposal{
		Stack: input.Name, Manifest: packed, Configs: input.Configs, Auth: input.Logins.AuthFor,
	})
	if err != nil {
		return Plan{}, err
	}
	decrypted := decryptedIn(result.Snapshot, input.Decrypted, bundle.DecryptedIn(packed, input.DecryptedLabel))
	return completePlan(ctx, result.Preview, configReader{e, result.Snapshot, input.Configs, decrypted}), nil
}

// RollbackPlanOf is PlanOf for a rollback action. auth gives the login for an image's registry, and may be nil.
func RollbackPlanOf(
	ctx context.Context, e engine.Engine, request v1alpha1.ActionSpec, auth func(image string) string,
) (Plan, error) {
	result, err := dryrun.Run(ctx, e, dryrun.Proposal{Stack: request.Stack, Rollback: &request, Auth: auth})
	if err != nil {
		return Plan{}, err
	}
	return completePlan(ctx, result.Preview, configReader{e, result.Snapshot, nil, decryptedIn(result.Snapshot)}), nil
}

// completePlan adds the configs' lines, and hides what was decrypted.
func completePlan(ctx context.Context, p Plan, configs configReader) Plan {
	configs.addLines(ctx, p.ConfigChanges)
	decrypted := configs.decrypted
	hideAll := func(messages []string) (hidden []string) {
		for _, message := range messages {
			hidden = append(hidden, decrypted.Hide(message))
		}
		return hidden
	}
	p.Refusal, p.Warnings = decrypted.Hide(p.Refusal), hideAll(p.Warnings)
	for i, change := range p.Changes {
		p.Changes[i].Notes = hideAll(change.Notes)
		p.Changes[i].Differences = withoutDecrypted(change.Differences, decrypted)
	}
	return p
}

// Concealed returns a copy of p without the values of environment variables.
func Concealed(p Plan) Plan {
	p.Changes = slices.Clone(p.Changes)
	for i := range p.Changes {
		p.Changes[i].Differences = withoutEnvironment(p.Changes[i].Differences)
	}
	return p
}
