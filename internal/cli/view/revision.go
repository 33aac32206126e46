package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Shown prints a revision's record as comments, so that the whole is YAML.
func (p *Printer) Shown(s report.Shown) {
	comment := func(text string) { p.line(p.paint(faint, "# "+text)) }
	title := fmt.Sprintf("# Revision %d of %s, created %s:", s.Revision.Revision, s.Stack, date(s.Created))
	p.line(p.paint(faint, title), p.result(s.Revision))
	outcome := []string{describe.Changes(s.Revision), describe.WhyFailed(s.Revision)}
	for _, line := range slices.Concat(outcome, recordLines(s.Revision)) {
		if line != "" {
			comment(line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Images)) {
		comment("image of " + name + ": " + s.Images[name])
	}
	if s.Manifest == "" {
		comment("Its manifest is not shown, as it may hold a secret. `docker config inspect --pretty " + s.Config +
			"` shows it.")
	}
	for line := range strings.Lines(s.Manifest) {
		p.Say(strings.TrimSuffix(line, "\n"))
	}
}

// Diff prints what differs between two revisions.
func (p *Printer) Diff(d report.Diff) {
	if len(d.Settings)+len(d.Services) == 0 {
		p.Say(fmt.Sprintf("Revisions %d and %d of %s ask for the same.", d.From, d.To, d.Stack))
		return
	}
	p.line(p.paint(strong, fmt.Sprintf("%s, from revision %d to %d", d.Stack, d.From, d.To)))
	p.differences(d.Settings, false)
	for _, service := range d.Services {
		style, sign := caution, "~"
		switch service.Kind {
		case spec.ServiceAdded:
			style, sign = good, "+"
		case spec.ServiceDropped:
			style, sign = bad, "-"
		default:
		}
		p.line()
		p.line(p.paint(style, sign), p.paint(strong, service.Service)+":", strings.ToLower(string(service.Kind)))
		p.differences(service.Differences, service.Kind == spec.ServiceAdded)
	}
	for _, change := range d.ConfigChanges {
		p.line()
		p.configChange(change)
	}
}

// differences gives only the new values for a new service.
func (p *Printer) differences(differences []spec.Difference, isNew bool) {
	for _, d := range differences {
		if strings.HasSuffix(d.Field, "labels."+v1alpha1.LabelNamespace) {
			continue // The user did not write it.
		}
		from, to := p.paint(bad, text.ShortDigest(d.From)), p.paint(good, text.ShortDigest(d.To))
		values := cmp.Or(from, "(none)") + " -> " + cmp.Or(to, "(none)")
		if isNew {
			values = to
		}
		p.line("   ", clean(d.Field)+":", values)
	}
}

func (p *Printer) configChange(c report.ConfigChange) {
	p.line(p.paint(caution, "~"), p.paint(strong, "config "+c.To)+":",
		clean("replaces "+c.From+" in "+text.List(c.Services)))
	for _, line := range c.Lines {
		style := faint
		if strings.HasPrefix(line, "+") {
			style = good
		} else if strings.HasPrefix(line, "-") {
			style = bad
		}
		p.line("   ", p.paint(style, line))
	}
	if c.Note != "" {
		p.line("   ", p.paint(faint, "note: "+c.Note))
	}
}
