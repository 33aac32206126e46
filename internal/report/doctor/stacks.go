package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func checkStacks(facts Facts) (found findings) {
	for _, blockage := range facts.Blockages {
		found.add(Problem, blockage.Err().Error(),
			"mend that, and its requests go on by themselves; `docker service logs "+v1alpha1.ControllerService+
				"` may say more")
	}
	for _, name := range facts.Squatters {
		found.add(Problem, "the config "+name+" is not stackop's, and has a name that a stack needs",
			"run `docker config rm "+name+"` if nothing needs it")
	}
	for _, stack := range slices.Sorted(maps.Keys(facts.Statuses)) {
		switch status := facts.Statuses[stack]; {
		case slices.Contains(facts.Newer, stack):
			found.add(Warning, "the status of "+stack+" is from a newer stackop than this program",
				"use the newer release, and run `stackop install` from it")
		case status == nil:
			found.add(Warning, "the status of "+stack+" cannot be read",
				"run `docker config rm "+v1alpha1.StatusNamePrefix+stack+"`, and a controller rebuilds it")
		case report.NeedsPerson(status.Phase):
			found.add(Warning, fmt.Sprintf("%s is %s: %s", stack, status.Phase, status.Message),
				"see `stackop status "+stack+"`")
		}
	}
	return found.orFine(text.Count(len(facts.Statuses), "stack") + ", and none needs a person")
}

// isNamedAsLabelled reports whether a config is the Status or the Leases that its name says.
func isNamedAsLabelled(config swarm.Config) bool {
	kind, stack := v1alpha1.Kind(config.Spec.Labels[v1alpha1.LabelKind]), config.Spec.Labels[v1alpha1.LabelStack]
	if strings.HasPrefix(config.Spec.Name, v1alpha1.StatusNamePrefix) {
		return kind == v1alpha1.KindStatus && config.Spec.Name == store.StatusName(stack)
	}
	return kind == v1alpha1.KindLeases && config.Spec.Name == store.LeasesName(stack)
}
