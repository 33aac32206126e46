package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Plan prints what a manifest would do, wave by wave, and then sums it up.
func (p *Printer) Plan(preview report.Plan) {
	waves := len(preview.Changes) > 0 && preview.Changes[0].Wave != preview.Changes[len(preview.Changes)-1].Wave
	for i, change := range preview.Changes {
		if waves && (i == 0 || change.Wave != preview.Changes[i-1].Wave) {
			p.line(p.paint(strong, fmt.Sprintf("Wave %d", change.Wave)))
		}
		p.serviceChange(change)
		p.line()
	}

	for _, change := range preview.ConfigChanges {
		p.configChange(change)
		p.line()
	}
	listed := false
	for _, group := range []struct {
		style      tone
		sign, what string
		names      []string
	}{
		{busy, "=", "adopt, as it runs", preview.Adopted},
		{caution, "!", "stop, so that another service can take over from it", preview.Stopped},
		{bad, "-", "remove, once the revision is Ready", preview.Pruned},
		{caution, "!", "keep, though it left the manifest; --prune would remove it", preview.Kept},
		{good, "+", "create the network", preview.Networks},
		{good, "+", "create the config", preview.Configs},
		{good, "+", "create the secret", preview.Secrets},
	} {
		for _, name := range group.names {
			p.line(p.paint(group.style, group.sign), p.paint(strong, name)+":", group.what)
			listed = true
		}
	}
	if listed {
		p.line()
	}
	if preview.Refusal == "" {
		p.line(p.paint(strong, planSummary(preview)))
	}
}

func (p *Printer) serviceChange(c report.PlannedChange) {
	style, sign := caution, "~"
	switch c.Kind {
	case v1alpha1.ChangeCreate:
		style, sign = good, "+"
	case v1alpha1.ChangeRecreate:
		style, sign = bad, "±"
	case v1alpha1.ChangeRun:
		style, sign = busy, ">"
	default:
	}
	p.line(p.paint(style, sign), p.paint(strong, c.Service)+":", effect(c))
	if c.Strategy != "" {
		p.line("   ", "strategy:", clean(join(" ", string(c.Strategy), when(c.Reason != "", "("+c.Reason+")"))))
	}
	p.differences(c.Differences, isNew(c))
	for _, note := range c.Notes {
		p.line("   ", p.paint(faint, "note: "+note))
	}
}

// isNew also knows a new one-shot, whose kind is that of any other: it had no image before.
func isNew(c report.PlannedChange) bool {
	return c.Kind == v1alpha1.ChangeCreate ||
		slices.ContainsFunc(c.Differences, func(d spec.Difference) bool { return d.Field == "image" && d.From == "" })
}

func effect(c report.PlannedChange) string {
	switch {
	case c.Kind == v1alpha1.ChangeRun && c.Runs:
		return when(isNew(c), "create and ") + "run this one-shot, which must succeed first"
	case c.Kind == v1alpha1.ChangeRecreate:
		return "remove and create again"
	case isNew(c):
		return "create"
	case c.Kind == v1alpha1.ChangeSchedule:
		return "change this one-shot between its runs"
	case c.Restarts:
		return "update; its tasks restart"
	default:
		return "update; no task restarts"
	}
}

func planSummary(preview report.Plan) string {
	rollback := when(preview.Restores > 0, fmt.Sprintf("the rollback to revision %d", preview.Restores))
	if preview.Empty() {
		return fmt.Sprintf("No changes: %s would write to no service of %s.", cmp.Or(rollback, "apply"), preview.Stack)
	}
	var created, restarted, run int
	for _, change := range preview.Changes {
		if isNew(change) {
			created++
		}
		if change.Restarts {
			restarted++
		}
		if change.Runs {
			run++
		}
	}
	some := func(n int, what string) string { return when(n > 0, fmt.Sprintf("%d %s", n, what)) }
	restarts := "No task restarts."
	if restarted > 0 {
		restarts = "Tasks restart in " + text.Count(restarted, "service") + "."
	}
	return join(" ",
		fmt.Sprintf("Plan for %s: %s.", join(", ", preview.Stack, rollback), join(", ",
			some(created, "to create"), some(len(preview.Changes)-created, "to change"),
			some(len(preview.Adopted), "to adopt"),
			some(len(preview.Pruned), "to remove"), some(len(preview.Unchanged), "unchanged"))),
		restarts, when(run > 0, text.Count(run, "one-shot")+" will run."))
}
