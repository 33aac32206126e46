package view

import (
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/report/doctor"
)

// Findings prints each finding, with its fix under it.
func (p *Printer) Findings(findings []doctor.Finding) {
	const levelWidth, checkWidth = len("problem "), len("controllers ")
	for _, f := range findings {
		level := p.paint(describe.FindingTone(f.Level), string(f.Level))
		p.line(pad(level, levelWidth), pad(f.Check, checkWidth), clean(f.Message))
		if f.Fix != "" {
			p.line(pad("", levelWidth), pad("", checkWidth), p.paint(strong, "Fix:"), clean(f.Fix))
		}
	}
}
