package describe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// IsNew also knows a new one-shot, whose kind is that of any other: it had no image before.
func IsNew(c report.PlannedChange) bool {
	return c.Kind == v1alpha1.ChangeCreate ||
		slices.ContainsFunc(c.Differences, func(d spec.Difference) bool { return d.Field == "image" && d.From == "" })
}

// Effect says what would happen to a service.
func Effect(c report.PlannedChange) string {
	switch {
	case c.Kind == v1alpha1.ChangeRun && c.Runs:
		return text.When(IsNew(c), "create and ") + "run this one-shot, which must succeed first"
	case c.Kind == v1alpha1.ChangeRecreate:
		return "remove and create again"
	case IsNew(c):
		return "create"
	case c.Kind == v1alpha1.ChangeSchedule:
		return "change this one-shot between its runs"
	case c.Restarts:
		return "update; its tasks restart"
	default:
		return "update; no task restarts"
	}
}

// PlanSummary counts what would change and restart.
func PlanSummary(preview report.Plan) string {
	rollback := text.When(preview.Restores > 0, fmt.Sprintf("the rollback to revision %d", preview.Restores))
	if preview.Empty() {
		return fmt.Sprintf("No changes: %s would write to no service of %s.", cmp.Or(rollback, "apply"), preview.Stack)
	}
	var created, restarted, run int
	for _, change := range preview.Changes {
		if IsNew(change) {
			created++
		}
		if change.Restarts {
			restarted++
		}
		if change.Runs {
			run++
		}
	}
	some := func(n int, what string) string { return text.When(n > 0, fmt.Sprintf("%d %s", n, what)) }
	restarts := "No task restarts."
	if restarted > 0 {
		restarts = "Tasks restart in " + text.Count(restarted, "service") + "."
	}
	return text.Join(" ",
		fmt.Sprintf("Plan for %s: %s.", text.Join(", ", preview.Stack, rollback), text.Join(", ",
			some(created, "to create"), some(len(preview.Changes)-created, "to change"),
			some(len(preview.Adopted), "to adopt"),
			some(len(preview.Pruned), "to remove"), some(len(preview.Unchanged), "unchanged"))),
		restarts, text.When(run > 0, text.Count(run, "one-shot")+" will run."))
}

// RollbackRisks are the reasons to ask a person first.
func RollbackRisks(preview report.Plan) (risks []string) {
	for _, name := range preview.Stateful {
		risks = append(risks, name+" is stateful, and this restarts or stops it")
	}
	for _, change := range preview.Changes {
		if len(change.Secrets) > 0 {
			risks = append(risks, change.Service+" gets an old secret back: "+text.List(change.Secrets))
		}
	}
	return risks
}
