package view

import (
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/store"
)

// isUneventful reports whether there is nothing to say of a service but its summary.
func isUneventful(s report.Service) bool {
	style, _ := markOf(s)
	return s.Change == nil && style == good
}

// stateAndDetail splits a summary such as "Canary, stable 2/2: soaking for 30s", and adds what the service's change
// is waiting for, unless the summary says that already.
func stateAndDetail(s report.Service) (state, detail string) {
	state, detail = store.SplitSummary(s.Summary)
	state = withLiveCounts(state, s.Live)
	if s.Change == nil || s.Change.Stage == v1alpha1.StageDone || store.SummarySays(s.Summary, s.Change.Detail) {
		return state, detail
	}
	return state, join("; ", s.Change.Detail, detail)
}

// stackMessage is the stack's message, unless it only repeats the line of one service.
func stackMessage(s report.Status) string {
	for _, service := range s.Services {
		if service.Change != nil && s.Message == service.Name+": "+service.Change.Detail {
			return ""
		}
	}
	return s.Message
}
