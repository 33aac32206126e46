package view

import (
	"fmt"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
)

// History prints the revisions as a table, each with its record under it, and then why some failed.
func (p *Printer) History(history []report.Revision) {
	rows := [][]string{{"REVISION", "CREATED", "RESULT", "CHANGES"}}
	var failures []string
	for _, r := range history {
		changes := clean(describe.Changes(r))
		rows = append(rows, []string{numberOrDash(r.Revision), date(r.Created), p.result(r), changes})
		if why := describe.WhyFailed(r); why != "" {
			failures = append(failures, fmt.Sprintf("Revision %d: %s", r.Revision, why))
		}
	}
	lines := p.tableLines(rows)
	p.line(lines[0])
	for i, r := range history {
		p.line(lines[i+1])
		for _, line := range recordLines(r) {
			p.line(pad("", len("REVISION  ")), p.paint(faint, line))
		}
	}
	if len(failures) > 0 {
		p.line()
	}
	for _, failure := range failures {
		p.Say(failure)
	}
}

// recordLines say who made a revision, and what people did while it was the newest.
func recordLines(r report.Revision) (lines []string) {
	if origin := join(", ", when(r.Source != "", "Source "+r.Source), describeOrigin(r.Provenance)); origin != "" {
		lines = append(lines, origin)
	}
	for _, action := range r.Actions {
		result := when(action.Phase != v1alpha1.PhaseDone, "("+string(action.Phase)+")")
		what := join(" ", describe.Action(action.ActionSpec), result, when(action.Author != "", "by "+action.Author))
		lines = append(lines, date(action.Created.Time)+"   "+join(": ", what, action.Note))
	}
	return lines
}

func (p *Printer) result(r report.Revision) string {
	phase := p.reportedPhase(r.Phase, r.Stale && r.CanGoStale())
	return join(", ", phase, describe.Fate(r))
}
