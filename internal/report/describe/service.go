package describe

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// ServiceTone goes by the tasks as they are now, where those are known.
func ServiceTone(s report.Service) Tone {
	stage := cmp.Or(s.Change, &report.Change{}).Stage
	state, _ := store.SplitSummary(s.Summary)
	word, _, _ := strings.Cut(withLiveCounts(state, s.Live), " ")
	live, settled := cmp.Or(s.Live, &report.Live{}), stage == "" || stage == v1alpha1.StageDone
	lacksTasks := live.Run == "" && live.Running < live.Desired
	switch {
	case stage == v1alpha1.StageFailed, word == "Failed", word == "Missing",
		live.Run == v1alpha1.ResultFailed && stage != v1alpha1.StageWaiting && stage != v1alpha1.StageWritten:
		return Bad
	case s.Removing, s.Restarting, stage == v1alpha1.StageWritten, stage == v1alpha1.StagePuttingBack:
		return busyUnless(s.Held)
	case lacksTasks && live.Running == 0 && word != "Stopped":
		return Bad
	case stage == v1alpha1.StageWaiting && !lacksTasks:
		return Idle
	case lacksTasks, s.Held, s.Unhealthy != "", len(s.Drifted) > 0, stage == v1alpha1.StagePutBack,
		stage == v1alpha1.StageKept:
		return Caution
	case !settled, live.Run == v1alpha1.ResultPending, word == "Starting" && s.Live == nil:
		return Busy
	default:
		return Good
	}
}

func busyUnless(held bool) Tone {
	if held {
		return Caution
	}
	return Busy
}

var taskCounts = regexp.MustCompile(`\d+/\d+$`)

// withLiveCounts brings a state such as "Ready 2/2" up to date with what the engine has now. live may be nil.
func withLiveCounts(state string, live *report.Live) string {
	switch word, _, _ := strings.Cut(state, " "); {
	case live == nil, word == "Restarting": // That counts only the new tasks.
		return state
	case live.Run == v1alpha1.ResultFailed && store.SummaryOfOneShot(state):
		return "Failed"
	case live.Run != "":
		return state
	case word == string(v1alpha1.PhaseReady) && live.Image == "":
		return "Missing"
	case word == string(v1alpha1.PhaseReady) && live.Running < live.Desired:
		return fmt.Sprintf("NotReady %d/%d", live.Running, live.Desired)
	default:
		return taskCounts.ReplaceAllLiteralString(state, fmt.Sprintf("%d/%d", live.Running, live.Desired))
	}
}

// StateAndDetail splits a summary such as "Canary, stable 2/2: soaking for 30s", and adds what the service's change
// is waiting for, unless the summary says that already.
func StateAndDetail(s report.Service) (state, detail string) {
	state, detail = store.SplitSummary(s.Summary)
	state = withLiveCounts(state, s.Live)
	if s.Change == nil || s.Change.Stage == v1alpha1.StageDone || store.SummarySays(s.Summary, s.Change.Detail) {
		return state, detail
	}
	return state, text.Join("; ", s.Change.Detail, detail)
}

// StackMessage is the stack's message, unless it only repeats the line of one service.
func StackMessage(s report.Status) string {
	for _, service := range s.Services {
		if service.Change != nil && s.Message == service.Name+": "+service.Change.Detail {
			return ""
		}
	}
	return s.Message
}
