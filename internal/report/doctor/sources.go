package doctor

import (
	"cmp"
	"fmt"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/text"
)

// checkSources finds nothing in a swarm that has never had a Source.
func checkSources(facts Facts) (found findings) {
	for _, source := range facts.Sources {
		name := cmp.Or(source.Source, "in the config "+source.Config)
		see := "see `stackop source status " + source.Source + "`"
		switch source.Phase {
		case v1alpha1.PhaseInvalid:
			found.add(Warning, fmt.Sprintf("the Source %s is Invalid, and deploys nothing: %s", name, source.Message),
				"store a corrected manifest with `docker config create`")
		case v1alpha1.PhaseFailed:
			found.add(Warning, fmt.Sprintf("the Source %s is Failed: %s", name, source.Message), see)
		case sourceapi.PhaseSuspended:
			found.add(Warning, "the Source "+name+" is suspended", "run `stackop source resume "+name+"`")
		default:
		}
		for _, warning := range source.Warnings {
			found.add(Warning, "the Source "+name+": "+warning, see)
		}
		for _, stack := range source.Stacks {
			if stack.State == sourceapi.StackLeft {
				found.add(Warning, stack.Stack+" has left the repository of the Source "+name+", and runs on",
					"bring it back, or run "+text.Command(v1alpha1.VerbDelete, stack.Stack))
			}
		}
	}
	for _, stack := range facts.Abandoned {
		found.add(Warning, stack.Warning(), "give it a Source, deploy it with `stackop apply`, or run "+
			text.Command(v1alpha1.VerbDelete, stack.Stack))
	}
	if len(facts.Sources) == 0 {
		return found
	}
	return found.orFine(text.Count(len(facts.Sources), "Source") + ", and none needs a person")
}
