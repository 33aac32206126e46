package strategy

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/check/protocol"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/text"
)

// nodeGrace is how long Swarm may take to find a silent node down.
const nodeGrace = 30 * time.Second

// stoppedCodes end a check with no verdict: it was told to stop, was killed, or went with its engine.
var stoppedCodes = []int{protocol.ExitStopped, 137, 255}

// checkResults sum up a canary's checks while none has failed.
type checkResults struct {
	// httpPassing is set while every http check passes.
	httpPassing bool
	// continuousPending describes a check that must pass throughout the soak and does
	// not yet. jobPending describes one that must succeed once.
	continuousPending, jobPending string
}

func everyCheck(v1alpha1.Check) bool { return true }

// runChecks brings those of the trial's checks that are due up to date, and has the missing ones created.
// ended is set if one of them has ended the attempt.
func (a *attempt) runChecks(
	canary *observed.Service, due func(v1alpha1.Check) bool,
) (results checkResults, ended *assess.Assessment) {
	results.httpPassing = true
	var create []swarm.ServiceSpec
	before := a.trial.Checks
	a.trial.Checks = nil
	for i, check := range a.Want.Rollout.Checks {
		status := v1alpha1.CheckStatus{Name: sibling.CheckName(check), State: v1alpha1.ResultPending}
		checker := a.Sibling(a.checkID(i))
		switch {
		case !due(check):
			continue
		case check.Job != nil && jobHasPassed(before, a.trial.Checks, status.Name):
			status.State = v1alpha1.ResultPassed // Swarm may forget the task, or run it again at a leader change.
		case checker == nil:
			created, refusal := a.newCheck(i, canary)
			if refusal != "" {
				// A check that cannot run has not passed, and no retry would change that.
				status.State, status.Message = v1alpha1.ResultFailed, refusal
				a.trial.Checks = append(a.trial.Checks, status)
				return results, new(assess.Fail("check " + status.Name + " cannot run: " + refusal))
			}
			create = append(create, created)
		default:
			if why := a.whyCheckInterrupted(check, checker); why != "" {
				return results, new(a.restart(why))
			}
			status = a.readCheck(check, checker)
		}
		a.trial.Checks = append(a.trial.Checks, status)
		if status.State == v1alpha1.ResultFailed {
			// Another canary would not change what the server or the manifest has against the question.
			a.final = a.final || (check.Job == nil && checker.Tasks.Any(wasRefused))
			return results, new(a.fail("check " + status.Name + " failed: " + status.Message))
		}
		results = results.with(check, status)
	}
	a.create = create
	return results, nil
}

// jobHasPassed finds a job among the last look's checks, which need not have been the same ones.
// Two jobs can have one name, so it counts those of that name that this look has had so far.
func jobHasPassed(before, soFar []v1alpha1.CheckStatus, name string) bool {
	named := func(checks []v1alpha1.CheckStatus) []v1alpha1.CheckStatus {
		return slices.DeleteFunc(slices.Clone(checks), func(c v1alpha1.CheckStatus) bool { return c.Name != name })
	}
	earlier, i := named(before), len(named(soFar))
	return i < len(earlier) && earlier[i].State == v1alpha1.ResultPassed
}

func wasRefused(t observed.Task) bool { return t.ExitCode() == protocol.ExitRefused }

func (r checkResults) with(check v1alpha1.Check, status v1alpha1.CheckStatus) checkResults {
	if status.State == v1alpha1.ResultPassed {
		return r
	}
	pending := "check " + status.Name + " has not passed: " + cmp.Or(status.Message, "it is starting")
	r.httpPassing = r.httpPassing && check.HTTP == nil
	if check.Job != nil {
		r.jobPending = cmp.Or(r.jobPending, pending)
	} else {
		r.continuousPending = cmp.Or(r.continuousPending, pending)
	}
	return r
}

func (a *attempt) newCheck(i int, canary *observed.Service) (checker swarm.ServiceSpec, refusal string) {
	r := a.Want.Rollout
	subject := sibling.Subject{
		Canary: sideOf(canary), Stable: sideOf(a.Stable), Image: a.Image, Node: a.Node, SecretName: a.SecretName,
		Soak: r.Soak.Duration, Deadline: r.Deadline.Duration,
	}
	if canary == a.Stable {
		subject.Soak = r.BakeTime()
	} else if traffic.Wanted(r) {
		subject.ProxyDelay = r.ProxyDelay.Duration
	}
	for _, task := range canary.Tasks.Where(observed.Task.Up) {
		if !task.Node.Paused && task.Node.State == observed.NodeReady {
			subject.JobNode = task.NodeID
		}
	}
	name := a.name("check-" + strconv.Itoa(i+1))
	checker, err := sibling.Check(a.identity(v1alpha1.RoleCheck, a.checkID(i)), name, r.Checks[i], subject)
	if err != nil {
		return swarm.ServiceSpec{}, err.Error()
	}
	return checker, a.Refusal(name)
}

func sideOf(live *observed.Service) sibling.Side {
	side := sibling.Side{Spec: live.Spec}
	for _, task := range live.Tasks.Where(observed.Task.Up) {
		side.Tasks = append(side.Tasks, task.Task)
	}
	return side
}

// whyCheckInterrupted says why a check stopped for a reason that says nothing of the canary, if it did.
func (a *attempt) whyCheckInterrupted(check v1alpha1.Check, checker *observed.Service) string {
	if check.Job != nil && checker.Tasks.Any(observed.Task.Complete) {
		return ""
	}
	exited := checker.Tasks.Where(observed.Task.Exited)
	switch why := whyInterrupted(checker); {
	case why != "" || check.Job != nil:
		return why
	case a.waitsForAnotherControllersNode(checker):
		return "check " + sibling.CheckName(check) + " lost its node"
	case len(exited) > 0 && slices.Contains(stoppedCodes, exited[0].ExitCode()):
		return "check " + sibling.CheckName(check) + " was stopped from outside"
	default:
		return ""
	}
}

// waitsForAnotherControllersNode reports whether a check cannot be scheduled beside the controller that created it.
func (a *attempt) waitsForAnotherControllersNode(checker *observed.Service) bool {
	placement := checker.Spec.TaskTemplate.Placement
	return placement != nil && !slices.Equal(placement.Constraints, sibling.CheckConstraints(a.Node)) &&
		checker.Tasks.Any(func(t observed.Task) bool { return t.NodeID == "" && t.Status.Err != "" })
}

func (a *attempt) readCheck(check v1alpha1.Check, checker *observed.Service) v1alpha1.CheckStatus {
	status := v1alpha1.CheckStatus{Name: sibling.CheckName(check), State: v1alpha1.ResultPending}
	isJob, exited := check.Job != nil, checker.Tasks.Where(observed.Task.Exited)
	switch {
	case isJob && checker.Tasks.Any(observed.Task.Complete),
		!isJob && len(exited) == 0 && checker.Tasks.Any(observed.Task.Up):
		status.State = v1alpha1.ResultPassed
	case len(checker.Tasks) == 0:
	case len(exited) == 0:
		status.Message = checker.Tasks.Problem()
	case isJob && checker.LastLogLine != "":
		status.State, status.Message = v1alpha1.ResultFailed, exited[0].Describe()+": "+checker.LastLogLine
	default:
		status.State, status.Message = v1alpha1.ResultFailed, cmp.Or(checker.LastLogLine, exited[0].Describe())
	}
	status.Message = text.Line(status.Message)
	if !isJob && len(exited) > 0 && exited[0].ExitCode() == protocol.ExitUnreachable {
		// If the canary's node has died, Swarm is about to say so, and that is not a failure.
		a.trial.Suspect = cmp.Or(a.trial.Suspect, a.Now)
		if a.Now.Sub(a.trial.Suspect) < nodeGrace {
			status.State, a.trial.Waiting = v1alpha1.ResultPending, a.trial.Suspect.Add(nodeGrace)
		}
	}
	return status
}
