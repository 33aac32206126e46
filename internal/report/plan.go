package report

import (
	"context"
	"slices"

	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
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
	p, err := dryrun.Preview(ctx, e, dryrun.Proposal{
		Stack: input.Name, Manifest: packed, Configs: input.Configs, Auth: input.Logins.AuthFor,
	})
	return withoutDecrypted(p, input.Decrypted), err
}

// withoutDecrypted also hides what a decrypted value replaces, which is likely to be its last version.
func withoutDecrypted(p Plan, decrypted bundle.Decrypted) Plan {
	if len(decrypted.Values) == 0 {
		return p
	}
	hideAll := func(messages []string) (hidden []string) {
		for _, message := range messages {
			hidden = append(hidden, decrypted.Hide(message))
		}
		return hidden
	}
	p = concealWhere(p, func(d spec.Difference) bool { return decrypted.In(d.To) || decrypted.In(d.From) })
	p.Refusal, p.Warnings = decrypted.Hide(p.Refusal), hideAll(p.Warnings)
	for i, change := range p.Changes {
		p.Changes[i].Notes = hideAll(change.Notes)
		for j, d := range change.Differences {
			change.Differences[j].Field = decrypted.Hide(d.Field)
		}
	}
	return p
}

// Concealed returns a copy of p without the values of environment variables.
func Concealed(p Plan) Plan {
	return concealWhere(p, func(d spec.Difference) bool { return d.Sensitive })
}

func concealWhere(p Plan, secret func(spec.Difference) bool) Plan {
	p.Changes = slices.Clone(p.Changes)
	for i := range p.Changes {
		differences := slices.Clone(p.Changes[i].Differences)
		for j, d := range differences {
			if secret(d) {
				differences[j].From, differences[j].To = conceal(d.From), conceal(d.To)
			}
		}
		p.Changes[i].Differences = differences
	}
	return p
}

func conceal(value string) string {
	if value == "" {
		return ""
	}
	return bundle.Hidden
}
