package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Sources prints the Sources as a table.
func (p *Printer) Sources(sources []report.Source, now time.Time) {
	rows := [][]string{{"NAME", "PHASE", "REF", "COMMIT", "STACKS", "UPDATED", "MESSAGE"}}
	for _, s := range sources {
		ready := 0
		for _, stack := range s.Stacks {
			if stack.State == sourceapi.StackReady {
				ready++
			}
		}
		rows = append(rows, []string{
			clean(cmp.Or(s.Source, "("+s.Config+")")), p.reportedPhase(s.Phase, s.Stale),
			orDash(s.Ref), orDash(text.Commit(s.Commit)),
			fmt.Sprintf("%d/%d", ready, len(s.Stacks)), ago(s.Updated, now), clean(s.Message),
		})
	}
	p.table(rows)
}

// Source prints one Source and its stacks, with nothing cut short.
func (p *Printer) Source(s report.Source) {
	p.line("Source "+p.paint(strong, s.Source)+" ", p.reportedPhase(s.Phase, s.Stale))
	if s.URL != "" {
		p.line("  repository ", clean(s.URL), when(s.Ref != "", "("+clean(s.Ref)+")"))
	}
	if s.Commit != "" {
		from := store.Provenance{Commit: s.Commit, Author: s.Author, Note: s.Note}
		p.line("  commit     ", clean(describeOrigin(from)))
	}
	p.sourceStacks(s.Stacks)
	p.line()
	p.Say(s.Message)
	p.Warn(s.Warnings...)
	for _, stack := range s.Stacks {
		for _, warning := range stack.Warnings {
			p.Warn(stack.Stack + ": " + warning)
		}
	}
}

func (p *Printer) sourceStacks(stacks []report.SourceStack) {
	if len(stacks) == 0 {
		return
	}
	const gap = len("   ")
	nameWidth, stateWidth := len("STACK"), len("STATE")
	for _, stack := range stacks {
		nameWidth, stateWidth = max(nameWidth, len(stack.Stack)), max(stateWidth, len(stack.State))
	}
	row := func(name, state, commit, message string) {
		p.line(strings.TrimRight("  "+pad(name, nameWidth+gap)+pad(state, stateWidth+gap)+
			pad(commit, len("CHANGED IN")+gap)+message, " "))
	}
	p.line()
	row("STACK", "STATE", "CHANGED IN", "")
	for _, stack := range stacks {
		row(clean(stack.Stack), p.stackState(stack.State), orDash(text.Commit(stack.Commit)), clean(stack.Message))
	}
}

// SourceStack prints one stack's new state.
func (p *Printer) SourceStack(stack report.SourceStack) {
	p.line(join(": ", clean(stack.Stack)+" is "+p.stackState(stack.State), p.paint(faint, stack.Message)))
}

func (p *Printer) stackState(state sourceapi.StackState) string {
	return p.paint(describe.SourceStackTone(state), string(state))
}

// provenance prints nothing if nothing is known.
func (p *Printer) provenance(from store.Provenance) {
	if line := describeOrigin(from); line != "" {
		p.line(p.paint(faint, join(", ", when(from.Source != "", "Source "+from.Source), line)))
	}
}

func describeOrigin(from store.Provenance) string {
	return text.Origin(from.Commit, from.Author, from.Note)
}

func orDash(text string) string { return cmp.Or(clean(text), "-") }
