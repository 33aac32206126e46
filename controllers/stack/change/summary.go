package change

import (
	"cmp"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Summarize writes the part of the status that is for people.
var Summarize = Event{"Summarize", func(m *machine) {
	word, detail := m.describe()
	if m.Drifted() {
		detail = strings.TrimPrefix(detail+"; drifted: "+text.List(m.Status.Drift.Fields), "; ")
	}
	m.Status.Summary = store.Summary(word+m.describeTasks(), detail)
	if !m.Is(Idle) {
		m.explain(text.Line(m.Status.Change.Detail))
	}
	m.out.Warnings = append(m.scaleWarnings(), m.oneShotWarnings()...)
	if m.Live != nil {
		if nodes := m.Live.DeferredNodes(); len(nodes) > 0 && !m.Stopped() {
			m.warn(m.Name + ": " + DeferredNote(nodes))
		}
	}
}}

func (in Input) describeTasks() string {
	switch base := in.Baseline(); {
	case in.Live == nil || base == nil || base.Cron():
		return ""
	case in.isOneShot(base):
		done := in.Live.Run().Count()
		if in.runPassed() && done.Up == 0 {
			return "" // Swarm has forgotten the tasks.
		}
		return " " + done.String()
	case in.Status.Restart != nil:
		isNew := func(t observed.Task) bool { return in.Status.Restart.Written && in.Live.Serves(t) }
		return " " + in.Live.Count(isNew).String()
	case in.HasCanary(), in.Is(Failed) && in.trial() != nil:
		return ", stable " + in.Live.Health().String()
	default:
		return " " + in.Live.Health().String()
	}
}

func (in Input) describe() (word, detail string) {
	switch base := in.Baseline(); {
	case in.Held:
		return "Held", ""
	case in.Status.Removal != nil:
		return "Removing", ""
	case in.Status.Restart != nil:
		return "Restarting", in.Status.Restart.Failure
	case in.Stopped() && in.Is(Idle, Kept):
		return "Stopped", cmp.Or(in.Status.Unhealthy, &v1alpha1.Unhealthy{}).Message
	case !in.Is(Idle, Done):
		return in.describeChange()
	case base == nil:
		return "Waiting", ""
	case in.Governing() == nil && !in.Orphaned:
		return "Unlisted", "no longer in the manifest"
	case in.Status.Unhealthy != nil:
		return string(v1alpha1.PhaseDegraded), in.Status.Unhealthy.Message
	case base.Cron():
		return store.SummaryScheduled, ""
	case in.RunFailed():
		return "Failed", in.Status.Run.Message
	case in.runPassed():
		return store.SummaryComplete, ""
	case base.DeclaredOneShot() && in.Live != nil && in.Live.Run().Failed():
		return "Failed", in.Live.Run().Failure
	case base.DeclaredOneShot():
		return store.SummaryRunning, ""
	case in.Live != nil && !in.Live.Health().Full() && !in.isOneShot(base):
		return "Starting", ""
	default:
		return string(v1alpha1.PhaseReady), ""
	}
}

func (in Input) describeChange() (word, detail string) {
	switch change := in.Status.Change; {
	case in.HasCanary():
		return string(v1alpha1.PhaseCanary), change.Detail
	case in.Is(InTrial):
		return "Testing", change.Detail
	case in.Is(Failed) && change.Trial != nil:
		return "CanaryFailed", change.Detail
	case !in.Started():
		return string(in.State()), change.Detail
	case in.Is(Blocked) && change.Blocked != 0:
		return "Waiting", change.Detail
	case change.Kind == v1alpha1.ChangeRun:
		return store.SummaryRunning, ""
	case change.Kind == v1alpha1.ChangeCreate:
		return "Creating", ""
	case in.UsesCanary():
		return string(v1alpha1.PhasePromoting), ""
	case change.Strategy != "":
		return string(change.Strategy), change.Reason
	default:
		return "Updating", ""
	}
}

// DeferredNote says that a global service's update does not reach some paused nodes yet.
func DeferredNote(nodes []string) string {
	return "Swarm updates no task on a paused node, so " + text.List(nodes) + " will follow once active again"
}
