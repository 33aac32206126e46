package view

import "github.com/stackop/stackop/api/v1alpha1"

// Ending is the last thing that a command says of a revision.
type Ending struct {
	// Phase colours the headline.
	Phase            v1alpha1.Phase
	Headline, Detail string
	Logs             []Logs
	Next             []Step
}

// Logs are the last lines of a service that failed.
type Logs struct {
	Service string
	Lines   []string
}

// Step is a command that the user may want to run next.
type Step struct{ Command, Purpose string }

// Ending prints the result, its cause, the evidence and what to do next.
func (p *Printer) Ending(e Ending) {
	p.line(p.paint(phaseTone(e.Phase), e.Headline))
	if e.Detail != "" {
		p.Say(e.Detail)
	}
	var next []Step
	for _, logs := range e.Logs {
		next = append(next, Step{"docker service ps --no-trunc " + logs.Service, "see its tasks"})
		if len(logs.Lines) == 0 {
			continue
		}
		p.line()
		p.Say("The last log lines of " + logs.Service + ":")
		for _, line := range logs.Lines {
			p.line(p.paint(faint, "  |"), clean(line))
		}
	}
	if next = append(next, e.Next...); len(next) > 0 {
		p.line()
	}
	for _, step := range next {
		p.Next(step.Command, step.Purpose)
	}
}
