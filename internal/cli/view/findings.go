package view

// Finding is one entry in the document of `doctor`.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Level is how much a Finding matters.
type Level string

// The levels. Only a Problem keeps stackop from working.
const (
	Fine    Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Findings prints each finding, with its fix under it.
func (p *Printer) Findings(findings []Finding) {
	const levelWidth, checkWidth = len("problem "), len("controllers ")
	looks := map[Level]tone{Fine: good, Warning: caution, Problem: bad}
	for _, f := range findings {
		p.line(pad(p.paint(looks[f.Level], string(f.Level)), levelWidth), pad(f.Check, checkWidth), clean(f.Message))
		if f.Fix != "" {
			p.line(pad("", levelWidth), pad("", checkWidth), p.paint(strong, "Fix:"), clean(f.Fix))
		}
	}
}
