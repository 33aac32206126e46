package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// tend looks after the services that no rollout is changing. Each gets at most one write.
func (p *planner) tend() {
	for _, s := range p.services() {
		base := p.base(s)
		if base == nil || s.Write != nil || s.Removal != nil {
			continue
		}
		oneShot := rollout.OneShot(base, s.live, s.Run != nil)
		if oneShot {
			p.followRun(s, base)
		}
		if p.park(s) || p.rollingOut(s) {
			continue
		}
		if p.governing(s) == nil {
			s.Drift, s.Unhealthy = nil, nil
			continue
		}
		p.checkHealth(s, oneShot)
		if p.checkDrift(s, oneShot) || s.live == nil || !p.mayWrite(s) {
			continue
		}
		switch {
		case p.cronOutstanding(s):
			p.reschedule(s, p.status.Stable)
		case p.needsStamp(s):
			if p.write(s.live, spec.Stamp(s.live.Spec, base), ForAdoption) == "" {
				p.rebasable(s, p.redoStamp)
			}
		case !oneShot && p.needsResuming(s):
			p.write(s.live, spec.Nudged(s.live.Spec), ForResuming)
		case p.needsCredential(s, oneShot):
			p.write(s.live, s.live.Spec, ForCredentials)
		}
	}
}

// rollingOut reports whether the rollout in flight has a say in s.
func (p *planner) rollingOut(s service) bool {
	return p.status.Rollout != nil && s.Change != nil
}

// governing is the record whose policies hold for s, or nil if s has left the manifest.
func (p *planner) governing(s service) *spec.Stack {
	stable, target := p.record(p.status.Stable), p.targetRecord()
	switch {
	case p.status.Rollout != nil && target.Service(s.name) != nil:
		return target
	case stable.Service(s.name) != nil:
		return stable
	case target.Service(s.name) != nil:
		return target
	default:
		return nil
	}
}

// mayWrite is false while a person holds s, or no manifest says what it should be.
func (p *planner) mayWrite(s service) bool {
	return !p.status.Holds(s.name) && (p.status.Rollout != nil || !p.orphaned())
}

// noteOutcomes takes in the writes that leave no trace on a service.
func (p *planner) noteOutcomes() {
	if len(p.in.Outcomes) == 0 {
		return
	}
	for _, s := range p.services() {
		outcome, found := p.in.Outcomes[Ref{Service, p.snap.Name + "_" + s.name}]
		if !found || outcome.Purpose == ForTrial || (outcome.Error != "" && !outcome.Refused) {
			continue
		}
		s.Credential = cmp.Or(outcome.Credential, s.Credential)
		if outcome.Purpose == ForDrift {
			p.countCorrection(s)
		}
		if outcome.Refused && outcome.Purpose != ForRollout {
			p.warn(fmt.Sprintf("%s: the engine refused a write for %s: %s", s.name, outcome.Purpose, outcome.Error))
		}
	}
}

// followRun remembers how a one-shot ended, before Swarm forgets its tasks.
func (p *planner) followRun(s service, base *spec.Service) {
	switch {
	case base.Cron():
		s.Run = nil
	case s.live == nil, s.at(v1alpha1.StageWritten):
	case s.Run == nil:
		// Only a run that we started can fail a revision, but a finished one must not be started again.
		if rollout.Finished(s.live) {
			s.Run = &v1alpha1.Run{State: v1alpha1.ResultPassed}
		}
	case s.Run.State != v1alpha1.ResultPassed:
		if verdict := rollout.Outcome(s.live); verdict.Passed() || (verdict.Failed() && !s.runFailed()) {
			s.Run = &v1alpha1.Run{State: verdict.State, Message: text.Line(verdict.Detail)}
		} else if !s.runFailed() {
			p.again(3 * rollout.Patiently)
		}
	}
}

// park stops a job whose run has failed, and reports whether it wrote. Swarm
// would otherwise run it again at each leader change, or even in a loop.
func (p *planner) park(s service) bool {
	if !s.runFailed() || s.live == nil || s.at(v1alpha1.StageWritten) || !p.mayWrite(s) || p.in.Outcomes.refusal(Service, s.live.Spec.Name) != "" {
		return false
	}
	parked, needed := spec.Park(s.live.Spec)
	if !needed {
		return false
	}
	p.again(rollout.Patiently)
	return rollout.Spent(s.live) && p.write(s.live, parked, ForParking) == ""
}

func (p *planner) checkHealth(s service, oneShot bool) {
	switch {
	case oneShot:
		s.Unhealthy = nil
	case s.live == nil:
		s.Unhealthy = &v1alpha1.Unhealthy{Message: "the service does not exist"}
	default:
		var again time.Duration
		s.Unhealthy, again = rollout.Recover(s.Unhealthy, s.live, p.now)
		p.again(again)
	}
}

// needsStamp reports whether an adopted service can be given its hash labels
// now. Any write reruns a job, and hurries or resumes an update.
func (p *planner) needsStamp(s service) bool {
	base := p.base(s)
	return s.live != nil && s.live.Spec.Labels[v1alpha1.LabelSpecHash] == "" && base != nil &&
		!p.rollingOut(s) && s.Removal == nil && p.governing(s) != nil && p.mayWrite(s) &&
		!rollout.OneShot(base, s.live, s.Run != nil) && !spec.IsJob(s.live.Spec) && !s.live.Updating() &&
		len(spec.Drifted(s.live.Spec, p.owner(s))) == 0 && p.in.Outcomes.refusal(Service, s.live.Spec.Name) == ""
}

// needsResuming reports whether an update of ours that no rollout watches, such
// as a correction of drift, has stopped short through no fault of its spec.
func (p *planner) needsResuming(s service) bool {
	return s.live.Spec.Labels[v1alpha1.LabelSpecHash] != "" && (rollout.Stalled(s.live) || rollout.Stranded(s.live)) &&
		p.in.Outcomes.refusal(Service, s.live.Spec.Name) == ""
}

// needsCredential reports whether s has another registry login than the newest, and can safely be given it.
func (p *planner) needsCredential(s service, oneShot bool) bool {
	current := p.credential(s.live.Spec)
	idle := !spec.IsGlobal(s.live.Spec) && spec.Replicas(s.live.Spec) == 0
	return current != "" && current != s.Credential && !spec.IsJob(s.live.Spec) && (!oneShot || idle) && !s.live.Updating()
}

// cronOutstanding reports whether the revision in force changed a cron service that was busy at the time.
func (p *planner) cronOutstanding(s service) bool {
	want := p.record(p.status.Stable).Service(s.name)
	return p.status.Rollout == nil && want != nil && want.Cron() && s.Skipped == "" &&
		store.RevisionIndex(s.From) < store.RevisionIndex(p.status.Stable)
}

// reschedule writes a cron service's new spec between two of its runs.
func (p *planner) reschedule(s service, key v1alpha1.RecordKey) {
	if s.Write != nil || p.status.Holds(s.name) || (s.Drift != nil && p.backoff(s.Drift) > 0) {
		return
	}
	if s.live != nil && rollout.Busy(s.live) {
		p.warn(s.name + ": its new spec is written when the run under way has ended")
	} else if obstacle, _ := p.commit(s, key); obstacle != "" {
		p.warn(s.name + ": " + obstacle)
	}
	p.again(rollout.Patiently)
}

// oneShotWarnings name the one-shots that are not as the manifest has them.
func (p *planner) oneShotWarnings(s service) {
	if s.Skipped != "" {
		p.warn(s.name + ": a one-shot is never written by a rollback, so it keeps its later spec")
	}
	if s.runFailed() && !slices.ContainsFunc([]v1alpha1.Stage{v1alpha1.StageFailed, v1alpha1.StageWaiting, v1alpha1.StageWritten}, s.at) {
		p.warn(s.name + ": its last run failed: " + s.Run.Message)
	}
	switch {
	case s.live == nil || !spec.IsJob(s.live.Spec) || spec.Parked(s.live.Spec) || p.rollingOut(s):
	case (!s.runFailed() || !p.mayWrite(s)) && rollout.Outcome(s.live).Failed():
		p.warn(s.name + ": Swarm itself runs a failed job again, at each leader change at least, and this one is not ours to stop")
	case spec.IsGlobal(s.live.Spec) && !s.runFailed():
		p.warn(s.name + ": Swarm itself runs a global job on each node that joins, and may run it again on one that returns")
	}
}
