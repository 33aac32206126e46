package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// try runs the trials of a wave's updates side by side, and reports whether all may now be written.
func (p *planner) try(updates []service) bool {
	stepsBefore := len(p.plan.Steps)
	unproven := where(updates, func(s service) bool { return p.noteHeld(s) || !p.prove(s) })
	if p.status.Rollout.Failure != "" {
		p.plan.Steps = p.plan.Steps[:stepsBefore]
		return false
	}
	if len(unproven) == 0 {
		unproven = where(updates, p.mustLeaveProxy)
	}
	if len(unproven) == 0 {
		p.plan.Steps = p.plan.Steps[:stepsBefore]
		return true
	}

	busy := where(unproven, func(s service) bool { return !s.hasCanary() || !s.Change.Trial.Awaiting })
	switch {
	case len(busy) == 0:
		p.report(v1alpha1.PhaseAwaitingPromotion, text.List(namesOf(unproven))+": "+unproven[0].Change.Detail+
			"; run "+p.command(v1alpha1.VerbPromote)+" or "+p.command(v1alpha1.VerbAbort))
	case slices.ContainsFunc(updates, service.hasCanary):
		p.reportOn(v1alpha1.PhaseCanary, busy)
	default:
		p.reportOn(v1alpha1.PhaseProgressing, busy)
	}
	p.again(2 * rollout.Patiently)
	return false
}

// prove reports whether a change has passed its trial, or needs none.
func (p *planner) prove(s service) bool {
	want := p.targetRecord().Service(s.name)
	if s.live == nil {
		s.Change.Trial, s.Change.Stage = nil, v1alpha1.StageWaiting
		return true // Someone removed it, so there is nothing left to protect.
	}
	judge := rollout.Try
	if s.Change.Strategy != v1alpha1.StrategyCanary {
		if !needsImageTest(s, want) {
			s.Change.Detail = "waiting for the rest of its wave"
			return true
		}
		judge = rollout.TestImage
	}
	if s.Change.Trial == nil {
		s.Change.Stage, s.Change.Trial = v1alpha1.StageTrial, &v1alpha1.Trial{ID: p.newTrialID(want)}
	}

	trial, candidate := s.Change.Trial, p.candidate(s, want)
	finding := judge(trial, candidate, p.now)
	s.Change.Detail = finding.Detail
	p.again(finding.Again)
	switch {
	case finding.Void:
		trial.ID = p.newTrialID(want)
	case finding.Failed():
		p.failService(s, p.withRegistry(s, finding.Detail))
	case finding.Passed():
		s.Change.Detail = "passed, and waits for the rest of its wave"
	}
	for _, created := range finding.Create {
		if problem := p.write(nil, created, ForTrial); problem != "" {
			p.failService(s, problem)
		}
	}
	if finding.Expose != nil {
		p.expose(s.ServiceStatus, candidate.Sibling(trial.ID), *finding.Expose)
	}
	return finding.Passed()
}

func needsImageTest(s service, want *spec.Service) bool {
	live := s.live.Spec.TaskTemplate.ContainerSpec
	return s.Change.Strategy != "" && want.Unresolved != "" && rollout.HealthOf(s.live).Up > 0 &&
		(live == nil || live.Image != want.Spec.TaskTemplate.ContainerSpec.Image)
}

func (p *planner) newTrialID(want *spec.Service) string {
	p.status.Marks.Trial++
	return record.TrialID(p.target().Record, want, p.status.Marks.Trial)
}

func (p *planner) candidate(s service, want *spec.Service) rollout.Candidate {
	return rollout.Candidate{
		Stack: p.snap.Name, Want: want, Stable: s.live, Image: p.in.Image, Node: p.in.Node,
		Next:     rollout.Next(s.live, p.base(s), want, false),
		Siblings: p.siblings[s.name],
		Crowded:  slices.ContainsFunc(p.snap.Leftovers, func(t observed.Task) bool { return rollout.Alive(t) && rollout.SiblingOf(t) == s.name }),
		Refusal:  func(name string) string { return p.in.Outcomes.refusal(Service, name) },
		Taken: func(name string) bool {
			if other := p.byLowerName[strings.ToLower(name)]; other != nil {
				return !slices.Contains(p.siblings[s.name], other)
			}
			return p.targetRecord().Service(strings.TrimPrefix(name, p.snap.Name+"_")) != nil
		},
	}
}

// mustLeaveProxy holds promotion back until the proxy has dropped a canary whose
// labels would then differ from the stable service's. Traefik would drop both.
func (p *planner) mustLeaveProxy(s service) bool {
	if !s.hasCanary() {
		return false
	}
	want, trial := p.targetRecord().Service(s.name), s.Change.Trial
	candidate := p.candidate(s, want)
	_, inProxy := outOfProxy(candidate.Sibling(trial.ID))
	if inProxy && sibling.ProxyChanges(s.live.Spec, candidate.Next) {
		trial.Leaving = true
	}
	if !trial.Leaving || (!inProxy && !p.proxyMayLag(s.ServiceStatus, want)) {
		return false
	}
	s.Change.Detail = "passed, and is leaving the proxy, because promotion changes its labels"
	p.again(rollout.Soon)
	return true
}

func outOfProxy(canary *observed.Service) (out swarm.ServiceSpec, wasIn bool) {
	return sibling.Expose(canary.Spec, swarm.ServiceSpec{}, sibling.Exposure{})
}

// expose gives a canary other proxy labels, and notes the time if they take it out.
func (p *planner) expose(status *v1alpha1.ServiceStatus, canary *observed.Service, next swarm.ServiceSpec) {
	_, staysIn := sibling.Expose(next, swarm.ServiceSpec{}, sibling.Exposure{})
	if status.LeftProxy = p.now; staysIn {
		status.LeftProxy = 0
	}
	p.rewriteSibling(canary, next)
}

// rewriteSibling sends no credential: a new one could make Swarm replace a task.
func (p *planner) rewriteSibling(live *observed.Service, next swarm.ServiceSpec) {
	if p.in.Outcomes.refusal(Service, live.Spec.Name) != "" {
		p.again(rollout.Patiently)
	} else if p.write(live, next, ForTrial) == "" {
		p.plan.Steps[len(p.plan.Steps)-1].Credential = ""
		p.again(rollout.Soon)
	}
}

// proxyMayLag reports whether a proxy may still send requests to a canary that has left it.
func (p *planner) proxyMayLag(status *v1alpha1.ServiceStatus, settings *spec.Service) bool {
	delay := v1alpha1.DefaultProxyDelay
	if settings != nil {
		delay = settings.Rollout.ProxyDelay.Duration
	}
	left := delay - p.now.Sub(status.LeftProxy)
	if status.LeftProxy == 0 || left <= 0 {
		return false
	}
	p.again(min(left, time.Second))
	return true
}

// retireSiblings deals with every canary and check that no trial needs any more.
func (p *planner) retireSiblings() {
	for name, status := range p.status.Services {
		if len(p.siblings[name]) == 0 {
			status.LeftProxy = 0
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.siblings)) {
		if p.status.Holds(name) {
			continue
		}
		s := p.service(name)
		for _, live := range p.siblings[name] {
			p.retire(s, live)
		}
	}
}

func (p *planner) retire(s service, live *observed.Service) {
	current := s.Change != nil && rollout.BelongsTo(live, s.Change.Trial)
	isCanary := live.Spec.Labels[v1alpha1.LabelRole] == string(v1alpha1.RoleCanary)
	failed := p.status.Rollout == nil || p.status.Rollout.Failure != ""
	switch {
	case current && isCanary && failed:
		if _, wasIn := outOfProxy(live); wasIn {
			s.LeftProxy = p.now
		}
		if stopped, changed := sibling.Stop(live.Spec); changed {
			p.rewriteSibling(live, stopped)
		}
		return
	case current && !failed && (s.at(v1alpha1.StageTrial) || (isCanary && s.at(v1alpha1.StageWritten))):
		return
	case isCanary && p.status.Deletion == nil && rollout.HealthOf(live).Up > 0:
		// It leaves the proxy before its tasks stop, so that no request is lost.
		if out, wasIn := outOfProxy(live); wasIn {
			p.expose(s.ServiceStatus, live, out)
			return
		}
		if p.proxyMayLag(s.ServiceStatus, cmp.Or(p.targetRecord().Service(s.name), p.base(s))) {
			return
		}
	}
	p.remove(live, ForTrial)
	p.again(rollout.Soon)
}
