package strategy

import (
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// rolling is Swarm's own update. Its only trial is that a node can get the new image and has the new bind
// paths, where a stable task would be stopped before Swarm found out, or no registry offers that image.
type rolling struct{ direct }

func (rolling) NeedsTrial(c Candidate) bool {
	live := c.Stable.Spec.TaskTemplate.ContainerSpec
	newImage := live == nil || live.Image != c.Next.TaskTemplate.ContainerSpec.Image
	stopsFirst := spec.StopsFirst(c.Next) || c.TakesOver || spec.ModeChanges(c.Stable.Spec, c.Next)
	// Swarm leaves a global service's task on a paused node alone, and the test could not run there either.
	atStake := c.Stable.Tasks.Any(func(t observed.Task) bool {
		return t.Up() && (!t.Node.Paused || !spec.IsGlobal(c.Next))
	})
	return (newImage || len(c.newPaths()) > 0) && atStake && (stopsFirst || c.Want.Unresolved != "") &&
		(spec.IsGlobal(c.Next) || spec.Replicas(c.Next) > 0)
}

// newPaths are those that the node must have for the new tasks, and that the stable ones do not show it to have.
func (c Candidate) newPaths() []string {
	known := spec.RequiredPaths(c.Stable.Spec)
	return slices.DeleteFunc(spec.RequiredPaths(c.Next), func(path string) bool { return slices.Contains(known, path) })
}

func (rolling) Try(t v1alpha1.Trial, c Candidate) Finding {
	a := newAttempt(t, c)
	return a.finding(a.testImage())
}

func (a *attempt) testImage() assess.Assessment {
	test := a.Sibling(a.trial.ID)
	if test == nil {
		return a.start(sibling.ImageTest(a.identity(v1alpha1.RoleCheck, a.trial.ID), a.name("image"), a.Next,
			a.newPaths()...))
	}
	waiting := "no task has started"
	for _, task := range test.Tasks {
		switch sibling.ImageVerdict(task.Task) {
		case v1alpha1.ResultPassed:
			a.trial.Waiting = 0
			return assess.Pass()
		case v1alpha1.ResultFailed:
			return a.fail(task.Describe())
		default:
			waiting = task.Describe()
		}
	}
	if why := whyInterrupted(test); why != "" {
		return a.restart(why)
	}
	return a.waitUntilDeadline("testing that a node has the image: " + waiting)
}
