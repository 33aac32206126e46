package view

import (
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
)

var marks = map[tone]string{faint: "·", good: "✓", busy: "●", caution: "!", bad: "✗"}

// markOf returns a symbol as well as a tone, so that the state can be told without colour.
func markOf(s report.Service) (tone, string) {
	style := describe.ServiceTone(s)
	return style, marks[style]
}

// isUneventful reports whether there is nothing to say of a service but its summary.
func isUneventful(s report.Service) bool {
	return s.Change == nil && describe.ServiceTone(s) == good
}
