package view

import (
	"fmt"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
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
		p.line(p.paint(strong, describe.PlanSummary(preview)))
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
	p.line(p.paint(style, sign), p.paint(strong, c.Service)+":", describe.Effect(c))
	if c.Strategy != "" {
		p.line("   ", "strategy:", clean(join(" ", string(c.Strategy), when(c.Reason != "", "("+c.Reason+")"))))
	}
	p.differences(c.Differences, describe.IsNew(c))
	for _, note := range c.Notes {
		p.line("   ", p.paint(faint, "note: "+note))
	}
}
