package rollout

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/check/protocol"
	"github.com/stackop/stackop/internal/swarm/observed"
)

// nodeGrace is how long Swarm may take to find a silent node down.
const nodeGrace = 30 * time.Second

// findings are what a canary's checks have to say.
type findings struct {
	create []swarm.ServiceSpec
	// over is set when a check has ended the attempt.
	over *Finding
	// answering is set while every http check passes.
	answering bool
	// watchPending names a check that must pass throughout the soak and does
	// not yet. jobPending names one that must succeed once.
	watchPending, jobPending string
}

func (c Candidate) examine(t *v1alpha1.Trial, canary *observed.Service, now v1alpha1.Instant) findings {
	f := findings{answering: true}
	before := t.Checks
	t.Checks = nil
	for i, asked := range c.Want.Rollout.Checks {
		status := v1alpha1.CheckStatus{Name: sibling.CheckName(asked), State: v1alpha1.ResultPending}
		checker := c.Sibling(checkID(t, i))
		var over *Finding
		switch {
		case asked.Job != nil && i < len(before) && before[i].State == v1alpha1.ResultPassed:
			status = before[i] // Swarm may forget the task, or run it again at a leader change.
		case checker == nil:
			over = c.startCheck(t, i, canary, &status, &f)
		default:
			over = c.judgeCheck(t, asked, checker, &status, now)
		}
		if over != nil {
			if !over.Void {
				t.Checks = append(t.Checks, status)
			}
			return findings{over: over}
		}
		t.Checks = append(t.Checks, status)
		if status.State == v1alpha1.ResultPassed {
			continue
		}
		what := "check " + status.Name + " has not passed: " + cmp.Or(status.Message, "it is starting")
		f.answering = f.answering && asked.HTTP == nil
		if asked.Job != nil {
			f.jobPending = cmp.Or(f.jobPending, what)
		} else {
			f.watchPending = cmp.Or(f.watchPending, what)
		}
	}
	return f
}

// startCheck fails the trial at once if the check cannot run: it has not passed, and never will.
func (c Candidate) startCheck(t *v1alpha1.Trial, i int, canary *observed.Service, status *v1alpha1.CheckStatus, f *findings) *Finding {
	r := c.Want.Rollout
	subject := sibling.Subject{Canary: canary.Service, Image: c.Image, Node: c.Node, Soak: r.Soak.Duration, Deadline: r.Deadline.Duration}
	for _, task := range tasks(canary.Tasks).where(up) {
		subject.Tasks = append(subject.Tasks, task.Task)
	}
	name := c.name("check-" + strconv.Itoa(i+1))
	checker, err := sibling.Check(c.identity(v1alpha1.RoleCheck, checkID(t, i)), name, r.Checks[i], subject)
	refusal := c.Refusal(name)
	if err != nil {
		refusal = err.Error()
	}
	if refusal != "" {
		status.State, status.Message = v1alpha1.ResultFailed, refusal
		return &Finding{Verdict: failing("check " + status.Name + " cannot run: " + refusal)}
	}
	f.create = append(f.create, marked(checker))
	return nil
}

func (c Candidate) judgeCheck(t *v1alpha1.Trial, asked v1alpha1.Check, checker *observed.Service,
	status *v1alpha1.CheckStatus, now v1alpha1.Instant,
) *Finding {
	if asked.Job != nil && slices.ContainsFunc(checker.Tasks, complete) {
		status.State = v1alpha1.ResultPassed
		return nil
	}
	if why := displaced(checker); why != "" {
		return new(void(t, why))
	}
	if asked.Job == nil && c.stranded(checker) {
		return new(void(t, "check "+status.Name+" lost its node"))
	}
	ended := tasks(checker.Tasks).where(exited)
	if len(ended) == 0 {
		if asked.Job == nil && slices.ContainsFunc(checker.Tasks, up) {
			status.State = v1alpha1.ResultPassed
		} else if len(checker.Tasks) > 0 {
			status.Message = cmp.Or(trouble(checker.Tasks), status.Message)
		}
		return nil
	}

	status.Message = cmp.Or(checker.LastLogLine, words(ended[0]))
	switch code := exitCode(ended[0]); {
	case asked.Job != nil && checker.LastLogLine != "":
		status.Message = words(ended[0]) + ": " + checker.LastLogLine
	case asked.Job != nil:
	case code == protocol.ExitStopped:
		return new(void(t, "check "+status.Name+" was stopped from outside"))
	case code == protocol.ExitUnreachable:
		// If the canary's node has died, Swarm is about to say so, and that is not a failure.
		if t.Suspect = cmp.Or(t.Suspect, now); now.Sub(t.Suspect) < nodeGrace {
			t.Waiting = now
			return nil
		}
	}
	status.State = v1alpha1.ResultFailed
	return new(c.blame(t, "check "+status.Name+" failed: "+status.Message))
}

// stranded reports whether a check waits for the node of a controller that has since handed over.
func (c Candidate) stranded(checker *observed.Service) bool {
	placement := checker.Spec.TaskTemplate.Placement
	return placement != nil && !slices.Equal(placement.Constraints, sibling.Beside(c.Node)) &&
		slices.ContainsFunc(checker.Tasks, func(t observed.Task) bool { return t.NodeID == "" && t.Status.Err != "" })
}
