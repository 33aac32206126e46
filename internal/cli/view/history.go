package view

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// History prints the revisions as a table, each with its record under it, and then why some failed.
func (p *Printer) History(history []report.Revision) {
	rows := [][]string{{"REVISION", "CREATED", "RESULT", "CHANGES"}}
	var failures []string
	for _, r := range history {
		rows = append(rows, []string{numberOrDash(r.Revision), date(r.Created), p.result(r), clean(changeSummary(r))})
		if why := whyFailed(r); why != "" {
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

func whyFailed(r report.Revision) string {
	if r.Phase == v1alpha1.PhaseFailed || r.Phase == v1alpha1.PhaseInvalid {
		return r.Message
	}
	return when(!r.WasReady, r.Cause)
}

// recordLines say who made a revision, and what people did while it was the newest.
func recordLines(r report.Revision) (lines []string) {
	if origin := join(", ", when(r.Source != "", "Source "+r.Source), describeOrigin(r.Provenance)); origin != "" {
		lines = append(lines, origin)
	}
	for _, action := range r.Actions {
		result := when(action.Phase != v1alpha1.PhaseDone, "("+string(action.Phase)+")")
		what := join(" ", describeAction(action.ActionSpec), result, when(action.Author != "", "by "+action.Author))
		lines = append(lines, date(action.Created.Time)+"   "+join(": ", what, action.Note))
	}
	return lines
}

// describeAction is the command's arguments, without the stack.
func describeAction(a v1alpha1.ActionSpec) string {
	service := a.Service
	if a.Replicas != nil {
		service += "=" + strconv.Itoa(*a.Replicas)
	}
	return join(" ", string(a.Verb), when(a.Reset, "--reset"), service,
		when(a.Revision > 0, "--revision "+strconv.Itoa(a.Revision)),
		when(a.ImagesOnly, "--images-only"), when(a.Now, "--now"))
}

func (p *Printer) result(r report.Revision) string {
	// Only these phases can be out of date.
	phase := p.reportedPhase(r.Phase, r.Stale && (r.InForce || r.Phase.InFlight()))
	switch {
	case r.InForce:
		return phase + ", in force"
	case r.Phase == v1alpha1.PhaseSuperseded && r.WasReady:
		return phase + ", was Ready"
	case r.Phase == v1alpha1.PhaseSuperseded && r.Cause != "":
		return phase + ", had Failed"
	default:
		return phase
	}
}

func changeSummary(r report.Revision) string {
	byKind := map[spec.ChangeKind][]string{}
	for _, change := range r.Changes {
		entry := change.Service
		if len(change.Fields) > 0 {
			entry += " (" + fieldSummary(change) + ")"
		}
		byKind[change.Kind] = append(byKind[change.Kind], entry)
	}
	var parts []string
	kinds := []spec.ChangeKind{spec.ServiceChanged, spec.ServiceAdded, spec.ServiceAdopted, spec.ServiceDropped}
	for _, kind := range kinds {
		if services := byKind[kind]; len(services) > 0 {
			parts = append(parts, strings.ToLower(string(kind))+" "+text.List(services))
		}
	}
	summary := join("; ", parts...)
	if r.Changes != nil && summary == "" {
		summary = "no service"
	}
	how := join(" ", when(r.Rollback, "rollback"), when(r.Restores > 0, "to "+strconv.Itoa(r.Restores)),
		when(r.ImagesOnly, "--images-only"), when(r.Now, "--now"))
	return join(": ", how, summary)
}

func fieldSummary(c spec.Change) string {
	var fields []string
	for _, field := range c.Fields {
		fields = append(fields, join(" ", field, when(field == "image", c.Image)))
	}
	return text.List(fields)
}
