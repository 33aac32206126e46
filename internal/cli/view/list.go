package view

import (
	"strconv"
	"time"

	"github.com/stackop/stackop/internal/report"
)

// List prints the stacks as a table.
func (p *Printer) List(stacks []report.Summary, now time.Time) {
	rows := [][]string{{"NAME", "PHASE", "REVISION", "STABLE", "SERVICES", "UPDATED", "MESSAGE"}}
	for _, s := range stacks {
		rows = append(rows, []string{
			clean(s.Stack), p.reportedPhase(s.Phase, s.Stale),
			numberOrDash(s.Revision), numberOrDash(s.StableRevision),
			strconv.Itoa(s.Services), ago(s.Updated, now), clean(s.Message),
		})
	}
	p.table(rows)
}
