package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Candidate is a change that has to prove itself before the stable service is written to.
type Candidate struct {
	Stack  string
	Want   *spec.Service
	Stable *observed.Service
	// Next is the spec that promotion would write.
	Next swarm.ServiceSpec
	// Siblings are the service's canaries and checks, of any attempt.
	Siblings []*observed.Service
	// Crowded is set while a task of a removed sibling has not exited.
	Crowded bool
	// Taken reports whether some other service has, or is about to have, a name.
	Taken func(name string) bool
	// Refusal is the engine's reason for not creating the service of that name just now, if any.
	Refusal func(name string) string
	// Image and Node are the controller's own, from which and on which checks run.
	Image, Node string
}

// Finding is the verdict on a trial, and what its siblings need next.
type Finding struct {
	Verdict
	Create []swarm.ServiceSpec
	// Expose is the canary's spec with the proxy labels that it should have, if it has others.
	Expose *swarm.ServiceSpec
	// Void is set when the attempt is over without deciding the trial. The next needs a new ID.
	Void bool
}

// BelongsTo reports whether a sibling is part of the trial's current attempt.
func BelongsTo(s *observed.Service, t *v1alpha1.Trial) bool {
	attempt, _, _ := strings.Cut(s.Spec.Labels[v1alpha1.LabelTrial], checkMark)
	return t != nil && attempt == t.ID
}

// checkMark parts an attempt's ID from the number of one of its checks.
const checkMark = "#"

func checkID(t *v1alpha1.Trial, i int) string { return t.ID + checkMark + strconv.Itoa(i+1) }

// Sibling finds the canary or the check with this trial ID, or returns nil.
func (c Candidate) Sibling(id string) *observed.Service {
	for _, s := range c.Siblings {
		if s.Spec.Labels[v1alpha1.LabelTrial] == id {
			return s
		}
	}
	return nil
}

func (c Candidate) identity(role v1alpha1.Role, id string) sibling.Identity {
	return sibling.Identity{Stack: c.Stack, Service: c.Want.Name, Role: role, Trial: id}
}

func (c Candidate) name(suffix string) string {
	return sibling.Name(c.Stack, c.Want.Name, suffix, c.Taken)
}

// start creates an attempt's first sibling once the last attempt has wholly
// gone, so that there are never two canaries.
func (c Candidate) start(t *v1alpha1.Trial, first swarm.ServiceSpec, now v1alpha1.Instant) Finding {
	if refusal := c.Refusal(first.Name); refusal != "" {
		return Finding{Verdict: failing("the engine refused " + first.Name + ": " + refusal)}
	}
	if c.Crowded || len(c.Siblings) > 0 {
		t.Waiting = now // The old tasks' grace period is not the new version's fault.
		return Finding{Verdict: pending(Soon, "waiting for the previous canary to exit")}
	}
	return Finding{Verdict: c.await(t, "starting "+first.Name, now), Create: []swarm.ServiceSpec{marked(first)}}
}

// marked lets a sibling's tasks be told from stable ones after their service is gone.
func marked(s swarm.ServiceSpec) swarm.ServiceSpec {
	s.TaskTemplate.ContainerSpec.Labels[v1alpha1.LabelSiblingOf] = s.Labels[v1alpha1.LabelSiblingOf]
	return s
}

// SiblingOf names the service whose canary or check a task is, if it is one.
func SiblingOf(t observed.Task) string {
	if t.Spec.ContainerSpec == nil {
		return ""
	}
	return t.Spec.ContainerSpec.Labels[v1alpha1.LabelSiblingOf]
}

// await runs the deadline. Missing it is final: another attempt would only wait as long again.
func (c Candidate) await(t *v1alpha1.Trial, what string, now v1alpha1.Instant) Verdict {
	if t.Waiting == 0 {
		t.Waiting = now
	}
	if deadline := c.Want.Rollout.Deadline.Duration; now.Sub(t.Waiting) > deadline {
		return failing(fmt.Sprintf("no progress within the deadline of %s: %s", deadline, what))
	}
	return pending(Soon, what)
}

// blame counts a failed attempt, and fails the trial if it has no retry left.
func (c Candidate) blame(t *v1alpha1.Trial, cause string) Finding {
	t.Failures++
	t.LastFailure = cause
	if t.Failures > *c.Want.Rollout.Retries {
		return Finding{Verdict: failing(cause)}
	}
	return void(t, "trying again after: "+cause)
}

// void ends an attempt. The next inherits no soak, step or approval.
func void(t *v1alpha1.Trial, why string) Finding {
	*t = v1alpha1.Trial{Failures: t.Failures, LastFailure: t.LastFailure}
	return Finding{Verdict: pending(Soon, why), Void: true}
}

// displaced says why a sibling's task was lost through no fault of its own, if one was.
func displaced(s *observed.Service) string {
	i := slices.IndexFunc(s.Tasks, func(t observed.Task) bool { return lost(t) || (!exited(t) && (t.Ended() || !wanted(t))) })
	switch {
	case i < 0:
		return ""
	case lost(s.Tasks[i]):
		return s.Spec.Name + " lost its node " + s.Tasks[i].Node.Name
	default:
		return s.Spec.Name + " was stopped from outside"
	}
}

// TestImage finds out whether a node can get an image that no registry offers.
// A stop-first update would stop a stable task before it found out.
func TestImage(t *v1alpha1.Trial, c Candidate, now v1alpha1.Instant) Finding {
	test := c.Sibling(t.ID)
	if test == nil {
		return c.start(t, sibling.ImageTest(c.identity(v1alpha1.RoleCheck, t.ID), c.name("image"), c.Next), now)
	}
	waiting := "no task has started"
	for _, task := range test.Tasks {
		switch sibling.ImageVerdict(task.Task) {
		case v1alpha1.ResultPassed:
			t.Waiting = 0
			return Finding{Verdict: passing()}
		case v1alpha1.ResultFailed:
			return c.blame(t, words(task))
		default:
			waiting = words(task)
		}
	}
	if why := displaced(test); why != "" {
		return void(t, why)
	}
	return Finding{Verdict: c.await(t, "testing that a node has the image: "+waiting, now)}
}
