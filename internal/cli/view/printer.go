// Package view prints the documents of package report, for a terminal or as
// JSON. It never calls the swarm. Tasks, registries and other users wrote much
// of the text, so none of it reaches a terminal without passing through clean.
package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
	"golang.org/x/term"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
)

// Printer writes to one stream. It uses colour on a terminal, unless NO_COLOR is set.
type Printer struct {
	w        io.Writer
	renderer *lipgloss.Renderer
	// size is zero unless the stream is a terminal.
	size func() (width, height int)
}

// NewPrinter returns the Printer for w.
func NewPrinter(w io.Writer) *Printer {
	p := &Printer{w: w, renderer: lipgloss.NewRenderer(w)}
	p.size = func() (width, height int) {
		if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
			width, height, _ = term.GetSize(int(file.Fd()))
		}
		return max(width, 0), max(height, 0)
	}
	return p
}

// canRedraw turns escape sequences on where they are off by default, which is on Windows.
func (p *Printer) canRedraw() bool {
	_, err := termenv.EnableVirtualTerminalProcessing(p.renderer.Output())
	return err == nil
}

// tone is the meaning of a piece of text, which chooses its look.
type tone = describe.Tone

const (
	plain  tone = ""
	strong tone = "strong"

	faint, good, busy, caution, bad = describe.Idle, describe.Good, describe.Busy, describe.Caution, describe.Bad
)

// The colours are the terminal's own, so that they suit its background.
var colours = map[tone]lipgloss.ANSIColor{bad: 1, good: 2, caution: 3, busy: 6}

// paint returns one line of text, safe to print.
func (p *Printer) paint(t tone, text string) string {
	text = clean(text)
	if t == plain || text == "" {
		return text
	}
	style := p.renderer.NewStyle().Bold(t == strong).Faint(t == faint)
	if colour, ok := colours[t]; ok {
		style = style.Foreground(colour)
	}
	return style.Render(text)
}

func (p *Printer) phase(phase v1alpha1.Phase) string {
	return p.paint(describe.PhaseTone(phase), string(phase))
}

// reportedPhase does not let a phase that no controller stands behind look good.
func (p *Printer) reportedPhase(phase v1alpha1.Phase, stale bool) string {
	if stale {
		return p.paint(caution, string(phase)+" (stale)")
	}
	return p.phase(phase)
}

// clean drops a program's own colours, and blanks whatever else a terminal would obey.
func clean(text string) string {
	text = strings.ToValidUTF8(text, "?")
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if isControl(r) {
			return ' '
		}
		return r
	}, ansi.Strip(text))
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// line prints painted parts as they are, with spaces between those that are not empty.
func (p *Printer) line(parts ...string) {
	fmt.Fprintln(p.w, join(" ", parts...))
}

// Say prints a line.
func (p *Printer) Say(text string) { p.line(clean(text)) }

// Success prints a line that reports success.
func (p *Printer) Success(text string) { p.line(p.paint(good, text)) }

// Warn prints warnings.
func (p *Printer) Warn(warnings ...string) {
	for _, warning := range warnings {
		p.line(p.paint(caution, "Warning:"), clean(warning))
	}
}

// Error prints an error, which may have several lines.
func (p *Printer) Error(text string) {
	label := p.paint(bad, "Error:")
	for line := range strings.Lines(text) {
		p.line(label, clean(strings.TrimSuffix(line, "\n")))
		label = ""
	}
}

// Next prints a command that the user may want to run, and what for.
func (p *Printer) Next(command, purpose string) {
	p.line("  "+p.paint(strong, command), p.paint(faint, " # "+purpose))
}

// JSON prints a document. It also escapes the control characters that JSON lets through.
func (p *Printer) JSON(document any) error { return printJSON(p.w, document, "  ") }

// JSONLine prints a line of a log as JSON, on one line.
func (p *Printer) JSONLine(line report.LogLine) error { return printJSON(p.w, line, "") }

func printJSON[T any](w io.Writer, document T, indent string) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	var safe bytes.Buffer
	for _, r := range encoded.String() {
		if r != '\n' && isControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

// table prints painted cells in columns. On a terminal it cuts each row to fit.
func (p *Printer) table(rows [][]string) {
	for _, line := range p.tableLines(rows) {
		p.line(line)
	}
}

func (p *Printer) tableLines(rows [][]string) (lines []string) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	width, _ := p.size()
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(pad(cell, widths[i]+len("   ")))
		}
		lines = append(lines, fit(strings.TrimRight(line.String(), " "), width))
	}
	return lines
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// fit cuts a painted line to width, unless that is zero.
func fit(line string, width int) string {
	if width == 0 {
		return line
	}
	return ansi.Truncate(line, width, "…")
}
