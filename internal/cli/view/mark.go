package view

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/store"
)

// markOf returns a symbol as well as a tone, so that the state can be told without colour.
// It goes by the tasks as they are now, where those are known.
func markOf(s report.Service) (tone, string) {
	stage := cmp.Or(s.Change, &report.Change{}).Stage
	state, _ := store.SplitSummary(s.Summary)
	word, _, _ := strings.Cut(withLiveCounts(state, s.Live), " ")
	live, settled := cmp.Or(s.Live, &report.Live{}), stage == "" || stage == v1alpha1.StageDone
	lacksTasks := live.Run == "" && live.Running < live.Desired
	switch {
	case stage == v1alpha1.StageFailed, word == "Failed", word == "Missing",
		live.Run == v1alpha1.ResultFailed && stage != v1alpha1.StageWaiting && stage != v1alpha1.StageWritten:
		return bad, "✗"
	case s.Removing, s.Restarting, stage == v1alpha1.StageWritten, stage == v1alpha1.StagePuttingBack:
		return busyUnless(s.Held)
	case lacksTasks && live.Running == 0 && word != "Stopped":
		return bad, "✗"
	case stage == v1alpha1.StageWaiting && !lacksTasks:
		return faint, "·"
	case lacksTasks, s.Held, s.Unhealthy != "", len(s.Drifted) > 0, stage == v1alpha1.StagePutBack,
		stage == v1alpha1.StageKept:
		return caution, "!"
	case !settled, live.Run == v1alpha1.ResultPending, word == "Starting" && s.Live == nil:
		return busy, "●"
	default:
		return good, "✓"
	}
}

func busyUnless(held bool) (tone, string) {
	if held {
		return caution, "!"
	}
	return busy, "●"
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
