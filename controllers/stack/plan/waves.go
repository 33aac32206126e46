package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// roll takes the rollout in flight, if any, as far as it can go.
func (p *planner) roll() {
	r := p.status.Rollout
	if r != nil && p.target() == nil {
		p.supersede("")
		return
	}
	if r == nil || (r.Failure == "" && !p.begin()) {
		return
	}
	if r.Failure == "" {
		p.forward()
	}
	if r.Failure != "" {
		p.putBack()
	}
}

func (p *planner) forward() {
	r := p.status.Rollout
	changes := where(p.services(), func(s service) bool { return s.Change != nil })
	if !p.prepare(where(changes, func(s service) bool { return !s.at(v1alpha1.StageDone) })) {
		return
	}
	for _, s := range changes {
		if s.at(v1alpha1.StageWritten) && s.Watch != nil {
			p.watch(s)
		}
	}
	for wave := 1; wave <= r.Waves && r.Failure == ""; wave++ {
		members := where(changes, func(s service) bool {
			return s.Change.Wave == wave && !s.at(v1alpha1.StageDone) && s.Change.Kind != v1alpha1.ChangeSchedule
		})
		if r.Wave = wave; len(members) > 0 {
			p.advanceWave(members)
			return
		}
	}
	if r.Failure == "" {
		p.conclude(changes)
	}
}

// prepare reports whether all that the changes need exists. A secret that is
// missing must not show up half way, with some services already changed.
func (p *planner) prepare(changes []service) bool {
	target := p.targetRecord()
	missing, hopeless := p.provide(target, namesOf(changes)...)
	if missing == "" {
		p.status.Rollout.Lacking = 0
		return true
	}
	r := p.status.Rollout
	r.Lacking = cmp.Or(r.Lacking, p.now)
	if hopeless || slices.ContainsFunc(changes, func(s service) bool {
		return p.now.Sub(r.Lacking) > target.Service(s.name).Rollout.Deadline.Duration
	}) {
		p.fail(missing)
	} else {
		p.report(v1alpha1.PhaseProgressing, missing)
		p.again(rollout.Patiently)
	}
	return false
}

// advanceWave has the wave's new services converge and its one-shots succeed,
// then every trial pass, and only then any other service written to.
func (p *planner) advanceWave(members []service) {
	phase := v1alpha1.PhaseProgressing
	front := where(members, func(s service) bool {
		return s.Change.Kind == v1alpha1.ChangeCreate || s.Change.Kind == v1alpha1.ChangeRun
	})
	unwritten := where(members, func(s service) bool { return !s.at(v1alpha1.StageWritten) })
	if len(front) == 0 {
		front = members
		if len(unwritten) > 0 && !p.try(unwritten) {
			return
		}
		if slices.ContainsFunc(members, func(s service) bool { return s.Change.Strategy == v1alpha1.StrategyCanary }) {
			phase = v1alpha1.PhasePromoting
		}
	}
	for _, s := range front {
		if p.status.Rollout.Failure == "" && !p.noteHeld(s) && s.Watch == nil {
			p.start(s)
		}
	}
	p.reportOn(phase, front)
}

func (p *planner) noteHeld(s service) bool {
	if p.status.Holds(s.name) {
		s.Change.Detail = "held by a person; run " + p.command(v1alpha1.VerbRelease) + " to go on"
	}
	return p.status.Holds(s.name)
}

// start commits a change, or the removal that has to come before it.
func (p *planner) start(s service) {
	s.Change.Stage = v1alpha1.StageWritten
	if s.Change.Kind == v1alpha1.ChangeRun {
		s.Back = ""
	} else if stable := p.record(p.status.Stable).Service(s.name); s.Change.Kind != v1alpha1.ChangeCreate || (stable != nil && !stable.Cron()) {
		// A service that someone removed is created, but is not new: it has a version to go back to.
		s.Back = cmp.Or(s.Back, s.From)
	}
	obstacle, hopeless := p.commit(s, p.target().Record)
	switch {
	case hopeless:
		p.failService(s, obstacle)
	case obstacle != "":
		s.Change.Detail = obstacle
		p.again(rollout.Soon)
	case s.live == nil:
		s.Change.Detail, s.Watch = "creating", rollout.NewWatch(nil, p.targetRecord().Service(s.name).Spec, p.now)
	default:
		s.Change.Detail, s.Watch = "updating", rollout.NewWatch(s.live, p.next(s), p.now)
	}
}

// watch follows a change from its write until it is done or has failed.
func (p *planner) watch(s service) {
	if s.Write != nil || p.noteHeld(s) {
		return
	}
	verdict := p.judge(s)
	s.Change.Detail = verdict.Detail
	p.again(verdict.Again)
	switch {
	case verdict.Failed():
		s.Watch = nil
		p.failService(s, p.withRegistry(s, verdict.Detail))
	case verdict.Passed():
		s.Change.Stage, s.Watch = v1alpha1.StageDone, nil
		// The new version may have migrated its data, so from here there is no way back.
		if spec.Stateful(p.base(s).Spec) {
			s.Back = ""
		}
	}
}

func (p *planner) judge(s service) rollout.Verdict {
	base := p.base(s)
	if s.live == nil || base == nil {
		if s.Run != nil {
			s.Run = &v1alpha1.Run{State: v1alpha1.ResultFailed, Message: "the service was removed"}
		}
		return rollout.Verdict{State: v1alpha1.ResultFailed, Detail: "someone removed the service"}
	}
	// The spec is the one written, but the deadline is that of whoever waits for it.
	want := *base
	if current := p.targetRecord().Service(s.name); current != nil {
		want.ServiceSettings = current.ServiceSettings
	}
	if s.Change.Kind != v1alpha1.ChangeRun {
		verdict := rollout.Converge(s.Watch, s.live, &want, p.now)
		if !verdict.Passed() && !verdict.Failed() && rollout.Stalled(s.live) {
			// It means what the live spec means, so it needs no commit.
			p.write(s.live, spec.Nudged(s.live.Spec), ForResuming)
		}
		return verdict
	}
	verdict := rollout.Complete(s.Watch, s.live, &want, p.now)
	if verdict.Passed() {
		s.Run = &v1alpha1.Run{State: v1alpha1.ResultPassed}
	}
	return verdict
}

// withRegistry adds the registry's words to a failure, where it had no digest to give.
func (p *planner) withRegistry(s service, cause string) string {
	if want := p.targetRecord().Service(s.name); want != nil && want.Unresolved != "" {
		return fmt.Sprintf("%s (asked for %s, the registry said: %s)", cause, want.Reference(), want.Unresolved)
	}
	return cause
}

// conclude makes the target the revision in force, once the last traces of its rollout have gone.
func (p *planner) conclude(changes []service) {
	for _, s := range changes {
		if s.Change.Kind == v1alpha1.ChangeSchedule && !s.at(v1alpha1.StageDone) {
			p.reschedule(s, p.target().Record)
		}
	}
	if remaining := where(p.services(), func(s service) bool {
		return s.Write != nil || p.needsStamp(s) || (len(p.siblings[s.name]) > 0 && !p.status.Holds(s.name))
	}); len(remaining) > 0 {
		phase := p.target().Phase
		if phase != v1alpha1.PhasePromoting {
			phase = v1alpha1.PhaseProgressing
		}
		p.report(phase, "finishing with "+text.List(namesOf(remaining)))
		p.again(rollout.Soon)
		return
	}

	revision, target := p.target(), p.targetRecord()
	for _, s := range p.services() {
		// A cron service that is busy keeps its old baseline, and is written later.
		outstanding := s.Skipped != "" || (s.Change != nil && !s.at(v1alpha1.StageDone))
		if target.Service(s.name) != nil && s.From != "" && !outstanding {
			s.From = revision.Record
		}
		s.Change, s.Back, s.Watch = nil, "", nil
	}
	if previous := p.revision(p.status.StableRevision); previous != nil && previous != revision {
		previous.Phase, previous.Message = v1alpha1.PhaseSuperseded, fmt.Sprintf("replaced by revision %d", revision.Number)
	}
	revision.Phase, revision.WasReady, revision.Message = v1alpha1.PhaseReady, true, "no service changed"
	if len(changes) > 0 {
		revision.Message = "changed " + text.List(namesOf(changes))
	}
	p.status.Rollout, p.status.StableRevision, p.status.Stable = nil, revision.Number, revision.Record
	p.notify(v1alpha1.EventReady, revision.Message)
}

// report says how the rollout stands, unless it has just failed.
func (p *planner) report(phase v1alpha1.Phase, message string) {
	if p.status.Rollout.Failure != "" {
		return
	}
	target := p.target()
	if phase == v1alpha1.PhaseAwaitingPromotion && target.Phase != phase {
		p.notify(v1alpha1.EventAwaitingPromotion, message)
	}
	target.Phase, target.Message = phase, message
}

func (p *planner) reportOn(phase v1alpha1.Phase, services []service) {
	message := services[0].name + ": " + services[0].Change.Detail
	if len(services) > 1 {
		message += "; also " + text.List(namesOf(services[1:]))
	}
	p.report(phase, message)
}
