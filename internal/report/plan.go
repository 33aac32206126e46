package report

import (
	"context"
	"slices"

	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/internal/client"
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
	return dryrun.Preview(ctx, e, dryrun.Proposal{
		Stack: input.Name, Manifest: packed, Configs: input.Configs, Auth: input.Logins.AuthFor,
	})
}

// Concealed returns a copy of p without the values of environment variables.
func Concealed(p Plan) Plan {
	p.Changes = slices.Clone(p.Changes)
	for i := range p.Changes {
		differences := slices.Clone(p.Changes[i].Differences)
		for j, d := range differences {
			if d.Sensitive {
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
	return "(hidden)"
}
