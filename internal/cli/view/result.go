package view

import (
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
)

// FinalMessage is the last thing that a command says of a revision.
type FinalMessage struct {
	// Phase colours the headline.
	Phase            v1alpha1.Phase
	Headline, Detail string
	Logs             []report.Logs
	Next             []Suggestion
}

// Suggestion is a command that the user may want to run next.
type Suggestion struct{ Command, Purpose string }

// FinalMessage prints the result, its cause, the evidence and what to do next.
func (p *Printer) FinalMessage(m FinalMessage) {
	p.line(p.paint(describe.PhaseTone(m.Phase), m.Headline))
	if m.Detail != "" {
		p.Say(m.Detail)
	}
	var next []Suggestion
	for _, logs := range m.Logs {
		next = append(next, Suggestion{"docker service ps --no-trunc " + logs.Service, "see its tasks"})
		if len(logs.Lines) == 0 {
			continue
		}
		p.line()
		p.Say("The last log lines of " + logs.Service + ":")
		for _, line := range logs.Lines {
			p.line(p.paint(faint, "  |"), clean(line))
		}
	}
	next = append(next, m.Next...)
	if len(next) > 0 {
		p.line()
	}
	for _, suggestion := range next {
		p.Next(suggestion.Command, suggestion.Purpose)
	}
}
