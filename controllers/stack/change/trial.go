package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Try takes a change's trial further. Output.Passed says that it has passed, or needs none.
var Try = Event{"Try", func(m *machine) {
	switch {
	case m.Held:
		m.explainHold()
	case m.Live == nil && m.liveGiver() == nil:
		// Someone removed the service, or its giver has let go, so there is nothing left to protect.
		m.setTrial(nil)
		m.moveTo(v1alpha1.StageWaiting)
		m.out.Passed = true
	default:
		m.try()
	}
}}

// PreparePromotion follows Try once the whole wave has passed. Output.Passed says that the service may be written.
var PreparePromotion = Event{"PreparePromotion", func(m *machine) {
	if !m.Is(InTrial) {
		m.out.Passed = true
		return
	}
	finding := m.strategy().PreparePromotion(*m.trial(), m.candidate(m.Baseline()))
	m.setTrial(new(m.follow(finding)))
	if !finding.Passed() {
		m.explain(finding.Detail)
	}
}}

// Approve is a person's promotion of the canary's current step, or their end of the bake.
var Approve = Event{"Approve", func(m *machine) {
	m.editProgress(func(t *v1alpha1.Trial) { t.Approved = true })
}}

// Release is the end of a hold. No deadline has run while a person had the service.
var Release = Event{"Release", func(m *machine) {
	m.restartDeadline()
	m.editProgress(func(t *v1alpha1.Trial) { t.Waiting = 0 })
}}

// editProgress changes the trial or the bake that is under way, if one is.
func (m *machine) editProgress(edit func(*v1alpha1.Trial)) {
	switch m.State() {
	case InTrial:
		edit(m.trial())
	case Baking:
		edit(&m.Status.Bake.Trial)
	default:
	}
}

func (m *machine) try() {
	candidate := m.candidate(m.Baseline())
	if !m.strategy().NeedsTrial(candidate) {
		m.explain("waiting for the rest of its wave")
		m.out.Passed = true
		return
	}
	if m.trial() == nil && m.lostWriteCouldDropRoute(candidate) {
		m.explain("the Status was lost, so its canary waits until no earlier write can still change its routes")
		return
	}
	if m.trial() == nil {
		m.moveTo(v1alpha1.StageTrial)
		m.setTrial(&v1alpha1.Trial{ID: m.newTrialID()})
	}
	finding := m.strategy().Try(*m.trial(), candidate)
	m.explain(finding.Detail)
	if finding.Passed() {
		m.explain("passed, and waits for the rest of its wave")
	}
	m.setTrial(new(m.follow(finding)))
}

// follow does what a strategy has found necessary, and returns the trial as it now stands.
func (m *machine) follow(finding strategy.Finding) v1alpha1.Trial {
	if finding.Restart {
		finding.Trial.ID = m.newTrialID()
	}
	m.requeue(finding.RequeueAfter)
	m.out.Passed = finding.Passed()
	if finding.Failed() {
		m.fail(prerequisite.WithAddressProblem(m.withRegistryError(finding.Detail), m.Swarm.Stack, m.Siblings()...))
	}
	for _, created := range finding.Create {
		if problem := m.write(nil, created, op.ForTrial); problem != "" {
			m.fail(problem)
		}
	}
	if finding.Relabel != nil {
		m.updateCanary(m.Swarm.Services[finding.Relabel.Name], *finding.Relabel)
	}
	return finding.Trial
}

func (m *machine) newTrialID() string {
	m.out.TrialsNumbered++
	return record.TrialID(m.Target, m.Want(), m.LastTrial+m.out.TrialsNumbered)
}

func (m *machine) explainHold() {
	m.explain("held by a person; run " + text.Command(v1alpha1.VerbRelease, m.Swarm.Name) + " to go on")
}

func (in Input) strategy() strategy.Strategy { return strategy.Named(in.Status.Change.Strategy) }

// UsesCanary reports whether the service's change is proved by a canary.
func (in Input) UsesCanary() bool { return in.Status.Change != nil && in.strategy().UsesCanary() }

// HasCanary reports whether the service's canary is on trial.
func (in Input) HasCanary() bool { return in.Is(InTrial) && in.UsesCanary() }

// AwaitsPromotion reports whether the canary has passed a step, and waits for a person.
func (in Input) AwaitsPromotion() bool { return in.HasCanary() && in.trial().Awaiting }

// CanaryIsHealthy reports whether the canary is up, and nothing has failed it.
func (in Input) CanaryIsHealthy() bool { return strategy.CanaryIsHealthy(in.trial(), in.Siblings()) }

func (in Input) candidate(base *spec.Service) strategy.Candidate {
	want, stable := in.Want(), in.Live
	if giver := in.liveGiver(); giver != nil && (in.Live == nil || in.Kind() != v1alpha1.ChangeUpdate) &&
		!in.Is(Baking) {
		want, stable = Isolated(want), giver
	}
	return strategy.Candidate{
		Stack: in.Swarm.Name, Want: want, Stable: stable, Now: in.Now, Image: in.Image, Node: in.Node,
		Next:           in.nextSpec(base, want, false),
		TakesOver:      in.TakesOver(),
		Hurried:        in.Hurried,
		StableTasks:    in.stableTasksAtLeast(),
		CountInDoubt:   in.Status.LateScale != nil,
		Siblings:       in.Siblings(),
		OldTasksRemain: in.siblingTasksDrain(),
		ProxyWait:      in.proxyWait(),
		Refusal:        func(name string) string { return in.Outcomes.Refusal(op.Service(name)) },
		NameTaken:      in.nameTaken,
		SecretName:     in.Records[in.Target].Stack.SecretName,
	}
}

// Isolated is a new service's spec for a trial beside its giver, whose routes and aliases are not its to share.
func Isolated(want *spec.Service) *spec.Service {
	isolated := *want
	isolated.Rollout.Traffic, isolated.Rollout.Steps = v1alpha1.TrafficIsolated, nil
	if preview := want.Rollout.Preview; preview != nil {
		isolated.Rollout.Preview = &v1alpha1.Preview{Ports: preview.Ports}
	}
	return &isolated
}

func (in Input) nameTaken(fullName string) bool {
	if other := in.Swarm.HolderOfName(fullName); other != nil {
		return !slices.Contains(in.Siblings(), other)
	}
	return in.Records[in.Target].Stack.Service(strings.TrimPrefix(fullName, spec.FullName(in.Swarm.Name, ""))) != nil
}

// withRegistryError adds the registry's words to a failure, where it had no digest to give.
func (in Input) withRegistryError(cause string) string {
	if want := in.Want(); want != nil && want.Unresolved != "" {
		return fmt.Sprintf("%s (asked for %s, the registry said: %s)", cause, want.Reference(), want.Unresolved)
	}
	return cause
}
