package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Progress shows a stack as it changes.
type Progress interface {
	Update(report.Status)
	// WantsTasks reports whether it would draw tasks, which cost more calls to find.
	WantsTasks() bool
}

// Progress draws a tree in place on a terminal, and elsewhere prints one line
// for each change. Nothing else may print there between two updates.
func (p *Printer) Progress() Progress {
	if width, _ := p.size(); width > 0 && p.canRedraw() {
		return &liveTree{Printer: p}
	}
	return &changeLog{Printer: p, printed: map[string]string{}}
}

// liveTree redraws its last frame. It leaves the terminal's modes and its input
// alone, so there is nothing to restore however the program ends.
type liveTree struct {
	*Printer
	frame []string
}

func (*liveTree) WantsTasks() bool { return true }

func (l *liveTree) Update(status report.Status) {
	width, height := l.size()
	frame := l.frameOf(status, width, height)
	if slices.Equal(frame, l.frame) {
		return
	}
	var out strings.Builder
	if rows := rowsOf(l.frame, width); rows > 0 {
		out.WriteString("\r" + ansi.CursorUp(rows))
	}
	for _, line := range frame {
		out.WriteString(line + ansi.EraseLineRight + "\n")
	}
	out.WriteString(ansi.EraseScreenBelow)
	fmt.Fprint(l.w, out.String())
	l.frame = frame
}

// frameOf fits the tree to the screen: what has scrolled away cannot be redrawn.
func (p *Printer) frameOf(status report.Status, width, height int) []string {
	room := max(height-1, 2)
	var message []string
	ended := status.Phase == v1alpha1.PhaseReady || status.Phase == v1alpha1.PhaseFailed
	if line := describe.StackMessage(status); line != "" && !ended {
		message = []string{p.paint(faint, line)}
	}
	// A tree of many services is slow to lay out, and would not fit anyway.
	brief := len(status.Services) >= room
	lines := p.tree(status, brief)
	if !brief && len(lines)+len(message) > room {
		lines = p.tree(status, true)
	}
	lines = append(lines, message...)
	if len(lines) > room {
		lines = append(lines[:room-1], p.paint(faint, "and "+text.Count(len(lines)-room+1, "more line")))
	}
	for i, line := range lines {
		// Terminals disagree on where the cursor is after the last column.
		lines[i] = fit(line, max(width-1, 1))
	}
	return lines
}

// rowsOf allows for a terminal that has been narrowed since the lines were drawn, and has wrapped them.
func rowsOf(lines []string, width int) (rows int) {
	for _, line := range lines {
		rows += 1 + max(ansi.StringWidth(line)-1, 0)/max(width, 1)
	}
	return rows
}

// changeLog prints what differs from the last update, for logs and pipes.
type changeLog struct {
	*Printer
	printed map[string]string
	// removing are the services that were being removed at the last update.
	removing []string
}

func (*changeLog) WantsTasks() bool { return false }

func (c *changeLog) Update(status report.Status) {
	headline := join(", ",
		join(" ", when(status.Revision > 0, fmt.Sprintf("revision %d", status.Revision)), string(status.Phase)),
		when(status.Stale, "stale"),
		when(status.Waves > 1 && status.Wave > 0, fmt.Sprintf("wave %d of %d", status.Wave, status.Waves)),
	)
	// During a rollout the phase is printed before the services, and at its end after them.
	if status.Phase.InFlight() || status.Phase == v1alpha1.PhaseDeleting {
		c.say(status.Stack, headline)
	}
	for _, name := range c.removing {
		if _, listed := slices.BinarySearchFunc(status.Services, name, compareName); !listed {
			c.say(spec.FullName(status.Stack, name), "Removed")
		}
	}
	c.removing = nil
	for _, service := range status.Services {
		if service.Removing {
			c.removing = append(c.removing, service.Name)
		}
		name := spec.FullName(status.Stack, service.Name)
		if _, mentioned := c.printed[name]; isUneventful(service) && !mentioned {
			continue
		}
		state, note := describe.StateAndDetail(service)
		c.say(name, join(": ", state, note))
		if change := service.Change; change != nil && change.Bake != nil {
			c.sayChecks(name+": bake", change.Bake.Checks)
		} else if change != nil && change.Canary != nil {
			c.sayChecks(name+":", change.Canary.Checks)
			c.say(name+": preview", strings.Join(change.Canary.Preview, ", "))
			c.say(name+": a canary failed", change.Canary.LastFailure)
		}
	}
	c.say(status.Stack, headline)
}

func (c *changeLog) sayChecks(subject string, checks []v1alpha1.CheckStatus) {
	for _, check := range checks {
		c.say(subject+" check "+check.Name, join(": ", string(check.State), check.Message))
	}
}

func compareName(s report.Service, name string) int { return strings.Compare(s.Name, name) }

func (c *changeLog) say(subject, text string) {
	if text != "" && c.printed[subject] != text {
		c.printed[subject] = text
		c.Say(subject + ": " + text)
	}
}
