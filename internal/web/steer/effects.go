package steer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

const hurried = "No soak, step, bake or approval is waited for. A canary must still come up and pass its checks."

// effectsOf is for a request that the controllers would not reject. A rollback's come from its plan.
func effectsOf(snap *snapshot.Stack, request v1alpha1.ActionSpec) (effects, risks []string) {
	switch request.Verb {
	case v1alpha1.VerbPromote:
		if request.Now {
			return []string{fmt.Sprintf("Revision %d goes on to its end.", request.Revision)}, []string{hurried}
		}
		return promoteEffects(snap)
	case v1alpha1.VerbAbort:
		return abortEffects(snap.State()), nil
	case v1alpha1.VerbRetry:
		return retryEffects(snap.State()), present(text.When(request.Now, hurried))
	case v1alpha1.VerbScale:
		return scaleEffects(snap, request)
	case v1alpha1.VerbHold:
		return []string{
			"The controllers stop writing to " + cmp.Or(request.Service, "every service") +
				", so that it can be fixed by hand. Its tasks run on.",
			"Until it is released, drift is not corrected, and a rollout that changes it waits.",
		}, nil
	case v1alpha1.VerbRelease:
		return []string{
			"The controllers look after " + cmp.Or(request.Service, "every service") +
				" again, and a rollout that waits for it goes on.",
		}, []string{"What was changed by hand is drift from then on, so put it in the manifest first."}
	default:
		return nil, nil
	}
}

func present(sentences ...string) []string {
	return slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
}

// changesAt lists the services whose change is at one of the stages.
func changesAt(status *v1alpha1.StackStatus, stages ...v1alpha1.Stage) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(status.Services)) {
		if s := status.Services[name]; s != nil && s.Change != nil && slices.Contains(stages, s.Change.Stage) {
			names = append(names, name)
		}
	}
	return names
}

// ifAny says what happens to some services, or nothing if there are none.
func ifAny(names []string, fate string) string {
	return text.When(len(names) > 0, text.List(names)+": "+fate+".")
}

func promoteEffects(snap *snapshot.Stack) (effects, risks []string) {
	status := snap.State()
	target := snap.Records[store.Target(status).Record].Stack
	var soaking []string
	for _, name := range changesAt(status, v1alpha1.StageTrial) {
		change, want := status.Services[name].Change, target.Service(name)
		if change.Trial == nil || want == nil || !strategy.Named(change.Strategy).UsesCanary() {
			continue
		}
		effects = append(effects, nextForCanary(name, change, want))
		if !change.Trial.Awaiting {
			soaking = append(soaking, name)
		}
	}
	risks = present(ifAny(soaking, "not waiting for a person yet, so the soak is cut short"))
	if len(effects) == 0 {
		effects = present(ifAny(changesAt(status, v1alpha1.StageBaking), "done once the checks pass"))
		risks = []string{"The rest of the bake is left out."}
	}
	return append(effects, present(ifAny(changesAt(status, v1alpha1.StageWaiting), "rolled out afterwards"))...), risks
}

func nextForCanary(name string, change *v1alpha1.Change, want *spec.Service) string {
	trial, steps := change.Trial, want.Rollout.Steps
	switch next := trial.Step + 1; {
	case change.Strategy == v1alpha1.StrategyBlueGreen && !trial.Switched:
		return "All the traffic of " + name + " moves to its new tasks."
	case change.Strategy == v1alpha1.StrategyCanary && next < len(steps):
		return fmt.Sprintf("%s goes on to step %d of %d, where its canary's share of the traffic is %d%%.",
			name, next+1, len(steps), steps[next].Weight)
	default:
		return "The stable tasks of " + name + " are replaced with the new version, and its canary is removed."
	}
}

func abortEffects(status *v1alpha1.StackStatus) []string {
	var written, ran, created []string
	for _, name := range changesAt(status, v1alpha1.StageWritten, v1alpha1.StageBaking, v1alpha1.StageDone) {
		switch status.Services[name].Change.Kind {
		case v1alpha1.ChangeRun, v1alpha1.ChangeSchedule:
			ran = append(ran, name)
		case v1alpha1.ChangeCreate:
			created = append(created, name)
		default:
			written = append(written, name)
		}
	}
	stable := status.StableRevision
	stays := text.When(stable > 0, fmt.Sprintf(", and revision %d stays in force", stable))
	return present(
		fmt.Sprintf("Revision %d fails%s.", status.Revision, stays),
		ifAny(changesAt(status, v1alpha1.StageTrial), "any canary is stopped, and the stable tasks are not touched"),
		ifAny(written, "put back to the earlier version, unless stateful and already updated well"),
		ifAny(ran, "not undone, as going back would run a one-shot"),
		ifAny(created, "new, and kept, unless it took over from another service"),
		ifAny(changesAt(status, v1alpha1.StageWaiting), "not reached, and left alone"),
	)
}

func retryEffects(status *v1alpha1.StackStatus) []string {
	var failedRuns []string
	for _, name := range slices.Sorted(maps.Keys(status.Services)) {
		if s := status.Services[name]; s != nil && s.Run != nil && s.Run.State == v1alpha1.ResultFailed {
			failedRuns = append(failedRuns, name)
		}
	}
	return present(
		fmt.Sprintf("Revision %d is rolled out again, unchanged, from its first wave.", status.Revision),
		ifAny(failedRuns, "failed, and so runs again"),
		"A one-shot that has succeeded does not run again.",
	)
}

func rollbackEffects(planned report.Plan, request v1alpha1.ActionSpec) []string {
	restores := fmt.Sprintf("A new revision restores all of revision %d: its images, configs, secrets, "+
		"environment, replicas and rollout policy.", planned.Restores)
	if request.ImagesOnly {
		restores = fmt.Sprintf("A new revision has the images of revision %d, and keeps the rest of the newest.",
			planned.Restores)
	}
	return []string{
		restores, "It runs no one-shot, so it undoes no migration.",
		cmp.Or(text.When(request.Now, hurried), "It is rolled out like any other."), describe.PlanSummary(planned),
	}
}

func scaleEffects(snap *snapshot.Stack, request v1alpha1.ActionSpec) (effects, risks []string) {
	const alone = "No revision is made, no one-shot runs, and no other service is written to."
	if request.Reset {
		return []string{cmp.Or(request.Service, "Every service") + " goes back to the manifest's count.", alone}, nil
	}
	name, replicas := request.Service, *request.Replicas
	change := fmt.Sprintf("%s is not running, and will start with %s.", name, text.Count(replicas, "replica"))
	if live := snap.Service(name); live != nil && !spec.Stopped(live.Spec) {
		change = fmt.Sprintf("%s goes from %d to %s, at once.", name, spec.Replicas(live.Spec),
			text.Count(replicas, "replica"))
	}
	return []string{change, alone, "The count lasts until a revision changes its replicas, or until it is reset."},
		present(text.When(replicas == 0, "Every task of "+name+" stops."))
}
