package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/text"
)

// History prints the revisions as a table, and then why some failed.
func (p *Printer) History(history []report.Revision, now time.Time) {
	rows := [][]string{{"REVISION", "CREATED", "RESULT", "CHANGES"}}
	// The column is left out where it would be empty.
	const originColumn = 3
	hasOrigins := slices.ContainsFunc(history, func(r report.Revision) bool {
		return describeOrigin(r.Provenance) != ""
	})
	if hasOrigins {
		rows[0] = slices.Insert(rows[0], originColumn, "FROM")
	}
	var failures []string
	for _, r := range history {
		rows = append(rows, []string{
			numberOrDash(r.Revision), ago(r.Created, now), p.result(r), clean(changeSummary(r)),
		})
		if hasOrigins {
			rows[len(rows)-1] = slices.Insert(rows[len(rows)-1], originColumn, orDash(describeOrigin(r.Provenance)))
		}
		if r.Phase == v1alpha1.PhaseFailed || r.Phase == v1alpha1.PhaseInvalid {
			failures = append(failures, fmt.Sprintf("Revision %d: %s", r.Revision, r.Message))
		} else if r.Cause != "" && !r.WasReady {
			failures = append(failures, fmt.Sprintf("Revision %d: %s", r.Revision, r.Cause))
		}
	}
	p.table(rows)
	if len(failures) > 0 {
		p.line()
	}
	for _, failure := range failures {
		p.Say(failure)
	}
}

func (p *Printer) result(r report.Revision) string {
	switch {
	case r.InForce:
		return p.phase(r.Phase) + ", in force"
	case r.Phase == v1alpha1.PhaseSuperseded && r.WasReady:
		return p.phase(r.Phase) + ", was Ready"
	case r.Phase == v1alpha1.PhaseSuperseded && r.Cause != "":
		return p.phase(r.Phase) + ", had Failed"
	default:
		return p.phase(r.Phase)
	}
}

func changeSummary(r report.Revision) string {
	byKind := map[report.DifferenceKind][]string{}
	for _, change := range r.Changes {
		entry := change.Service
		if change.Kind == report.Changed {
			entry += " (" + fieldSummary(change) + ")"
		}
		byKind[change.Kind] = append(byKind[change.Kind], entry)
	}
	var parts []string
	for _, kind := range []report.DifferenceKind{report.Changed, report.Added, report.Dropped} {
		if services := byKind[kind]; len(services) > 0 {
			parts = append(parts, strings.ToLower(string(kind))+" "+text.List(services))
		}
	}
	summary := join("; ", parts...)
	if r.Changes != nil && summary == "" {
		summary = "no service"
	}
	return join(": ", when(r.Rollback, "rollback"), summary)
}

func fieldSummary(c report.ServiceChange) string {
	var fields []string
	for _, field := range c.Fields {
		fields = append(fields, join(" ", field, when(field == "image", c.Image)))
	}
	return text.List(fields)
}
