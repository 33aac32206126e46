package strategy

import (
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
)

// rolling is Swarm's own update. Its only trial is that a node can get an image which
// no registry offers, because a stop-first update would stop a stable task before it found out.
type rolling struct{ direct }

func (rolling) NeedsTrial(c Candidate) bool {
	live := c.Stable.Spec.TaskTemplate.ContainerSpec
	return c.Want.Unresolved != "" && c.Stable.Health().Up > 0 &&
		(live == nil || live.Image != c.Want.Spec.TaskTemplate.ContainerSpec.Image)
}

func (rolling) Try(t v1alpha1.Trial, c Candidate) Finding {
	a := newAttempt(t, c)
	return a.finding(a.testImage())
}

func (a *attempt) testImage() assess.Assessment {
	test := a.Sibling(a.trial.ID)
	if test == nil {
		return a.start(sibling.ImageTest(a.identity(v1alpha1.RoleCheck, a.trial.ID), a.name("image"), a.Next))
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
