package prerequisite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// taskWarnings name the changes that do not reach running tasks. Swarm keeps a task whose template differs from
// its service's only in placement, if its node meets the constraints.
func taskWarnings(snap *snapshot.Stack, record *spec.Stack) []string {
	var warnings []string
	earlier := earlierRecord(snap, record)
	for i := range record.Services {
		want := &record.Services[i]
		live := snap.Service(want.Name)
		isKept := func(t observed.Task) bool { return t.Up() && placedOtherwise(t, want.Spec) }
		if live == nil || !live.Tasks.Any(isKept) {
			continue
		}
		var skipped []string
		for _, former := range formerSpecs(snap, earlier, want.Name) {
			skipped = append(skipped, skippedFields(former, want.Spec)...)
		}
		if len(skipped) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s: Swarm does not apply the change of %s to the tasks that run; "+
				"`docker service update --force %s` replaces them",
				want.Name, text.List(text.Distinct(skipped)), want.Spec.Name))
		}
	}
	return warnings
}

func placedOtherwise(task observed.Task, want swarm.ServiceSpec) bool {
	placed, wanted := placementOf(task.Spec), placementOf(want.TaskTemplate)
	return placed.MaxReplicas != wanted.MaxReplicas || !slices.Equal(placed.Constraints, wanted.Constraints) ||
		!slices.EqualFunc(placed.Preferences, wanted.Preferences, func(a, b swarm.PlacementPreference) bool {
			return a.Spread == b.Spread || (a.Spread != nil && b.Spread != nil && *a.Spread == *b.Spread)
		})
}

func placementOf(task swarm.TaskSpec) swarm.Placement {
	if task.Placement == nil {
		return swarm.Placement{}
	}
	return *task.Placement
}

// skippedFields are those that change from old to want with no effect on a task that Swarm keeps.
// There are none if some other change replaces the tasks anyway.
func skippedFields(old, want swarm.ServiceSpec) (skipped []string) {
	before, after := placementOf(old.TaskTemplate), placementOf(want.TaskTemplate)
	for _, difference := range spec.Compare(old, want) {
		switch setting, inPlacement := strings.CutPrefix(difference.Field, "deploy.placement."); {
		case inPlacement && setting == "preferences" && len(after.Preferences) > 0,
			inPlacement && setting == "max_replicas_per_node" && isTighter(after.MaxReplicas, before.MaxReplicas):
			skipped = append(skipped, difference.Field)
		case difference.Restarts && !inPlacement:
			return nil
		}
	}
	return skipped
}

// isTighter compares two limits, of which 0 is none.
func isTighter(limit, than uint64) bool { return limit > 0 && (than == 0 || limit < than) }
