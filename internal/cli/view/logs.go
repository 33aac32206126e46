package view

import (
	"strconv"

	"github.com/charmbracelet/x/ansi"

	"github.com/stackop/stackop/internal/report"
)

// LogLines returns the function that prints a stack's log. It keeps the lines' texts in one column.
func (p *Printer) LogLines(timestamps bool) func(report.LogLine) {
	const shownID = 6
	tones := map[report.LogRole]tone{
		report.CanaryLog: caution, report.CheckLog: busy, report.RunLog: good, report.EarlierRunLog: faint,
	}
	width := 0
	return func(line report.LogLine) {
		task := join(".", when(line.Slot > 0, strconv.Itoa(line.Slot)), line.Task[:min(len(line.Task), shownID)])
		source := p.paint(tones[line.Role], join(" ", line.Service, string(line.Role))) + " " +
			p.paint(faint, join("@", task, line.Node))
		width = max(width, ansi.StringWidth(source))
		stamp := when(timestamps, line.Time.UTC().Format("2006-01-02T15:04:05.000Z"))
		p.line(p.paint(faint, stamp), pad(source, width), p.paint(faint, "|"), clean(line.Text))
	}
}
