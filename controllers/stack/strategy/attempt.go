package strategy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/text"
)

// checkSeparator parts an attempt's ID from the number of one of its checks.
const checkSeparator = "#"

// BelongsTo reports whether a sibling is part of the trial's current attempt. t may be nil.
func BelongsTo(s *observed.Service, t *v1alpha1.Trial) bool {
	id, _, _ := strings.Cut(s.Spec.Labels[v1alpha1.LabelTrial], checkSeparator)
	return t != nil && id == t.ID
}

// Sibling finds the canary or the check with this trial ID, or returns nil.
func (c Candidate) Sibling(id string) *observed.Service {
	for _, s := range c.Siblings {
		if s.Spec.Labels[v1alpha1.LabelTrial] == id {
			return s
		}
	}
	return nil
}

// attempt is one look at a trial's current attempt. It edits its own copy of the Trial.
type attempt struct {
	Candidate
	trial v1alpha1.Trial

	create    []swarm.ServiceSpec
	relabel   *swarm.ServiceSpec
	restarted bool
	// final is set where a failure is not tried again.
	final bool
}

func newAttempt(t v1alpha1.Trial, c Candidate) *attempt { return &attempt{Candidate: c, trial: t} }

func (a *attempt) finding(assessment assess.Assessment) Finding {
	return Finding{Assessment: assessment, Trial: a.trial, Create: a.create, Relabel: a.relabel, Restart: a.restarted}
}

func (a *attempt) checkID(i int) string { return a.trial.ID + checkSeparator + strconv.Itoa(i+1) }

func (a *attempt) identity(role v1alpha1.Role, id string) sibling.Identity {
	return sibling.Identity{Stack: a.Stack, Service: a.Want.Name, Role: role, Trial: id}
}

func (a *attempt) name(suffix string) string {
	return sibling.Name(a.Stack, a.Want.Name, suffix, a.NameTaken)
}

// start creates the attempt's first sibling once the last attempt has wholly gone, so that
// there are never two canaries.
func (a *attempt) start(first swarm.ServiceSpec) assess.Assessment {
	if refusal := a.Refusal(first.Name); refusal != "" {
		return assess.Fail("the engine refused " + first.Name + ": " + refusal)
	}
	// A rebuilt Status can give out the ID of a check that is left. Only another attempt's siblings are removed.
	if slices.ContainsFunc(a.Siblings, func(s *observed.Service) bool { return BelongsTo(s, &a.trial) }) {
		return a.restart("a check has outlived its canary")
	}
	if a.OldTasksRemain || len(a.Siblings) > 0 {
		a.trial.Waiting = 0 // The old tasks' grace period is not the new version's fault.
		return assess.Wait(assess.FastPoll, "waiting for the previous canary to exit")
	}
	a.create = append(a.create, first)
	return a.waitUntilDeadline("starting " + first.Name)
}

// waitUntilDeadline fails the trial with no retry once the deadline is over: another attempt
// would only wait as long again.
func (a *attempt) waitUntilDeadline(what string) assess.Assessment {
	if a.trial.Waiting == 0 {
		a.trial.Waiting = a.Now
	}
	if deadline := a.Want.Rollout.Deadline.Duration; a.Now.Sub(a.trial.Waiting) > deadline {
		return assess.Fail(fmt.Sprintf("no progress within the deadline of %s: %s", deadline, what))
	}
	return assess.Wait(assess.PollAfter(a.Now.Sub(a.trial.Waiting)), what)
}

// fail counts a failed attempt, and fails the trial if it has no retry left.
func (a *attempt) fail(cause string) assess.Assessment {
	a.trial.Failures++
	a.trial.LastFailure = text.Line(cause)
	if a.final || a.trial.Failures > *a.Want.Rollout.Retries {
		return assess.Fail(cause)
	}
	return a.restart("trying again after: " + cause)
}

// restart ends the attempt. The next inherits no soak, step or approval.
func (a *attempt) restart(why string) assess.Assessment {
	a.trial, a.restarted = v1alpha1.Trial{Failures: a.trial.Failures, LastFailure: a.trial.LastFailure}, true
	return assess.Wait(assess.FastPoll, why)
}

// whyInterrupted says why a sibling's task was lost through no fault of its own, if one was.
func whyInterrupted(s *observed.Service) string {
	i := slices.IndexFunc(s.Tasks, func(t observed.Task) bool {
		return t.LostNode() || (!t.Exited() && (t.Ended() || !t.Wanted()))
	})
	switch {
	case i < 0:
		return ""
	case s.Tasks[i].LostNode():
		return s.Spec.Name + " lost its node " + s.Tasks[i].Node.Name
	default:
		return s.Spec.Name + " was stopped from outside"
	}
}
