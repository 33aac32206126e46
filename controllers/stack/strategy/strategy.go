// Package strategy holds the ways of replacing a service's tasks: what each must
// prove before the stable service is written to, and how Swarm is then to update it. It is pure.
package strategy

import (
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Strategy is one way of replacing a service's tasks. It keeps nothing but the Trial, which
// it takes and returns by value.
type Strategy interface {
	// UsesCanary reports whether the trial runs the new version as a sibling. People can
	// then promote it, and it is kept with its tasks stopped if the rollout fails.
	UsesCanary() bool
	// Validate says why the strategy cannot work. It is asked before the rollout writes anything.
	Validate(Candidate) error
	// Notes say what people should know beforehand, for `stackop plan`.
	Notes(want *spec.Service) []string
	// NeedsTrial reports whether there is anything to prove before the stable service is written to.
	NeedsTrial(Candidate) bool
	// Try takes the trial further. It is asked again until promotion, so a trial that
	// has passed can still fail.
	Try(v1alpha1.Trial, Candidate) Finding
	// PreparePromotion is asked once every trial of the wave has passed, until it passes too.
	PreparePromotion(v1alpha1.Trial, Candidate) Finding
}

var strategies = map[v1alpha1.Strategy]Strategy{
	v1alpha1.StrategyCanary:    canary{},
	v1alpha1.StrategyBlueGreen: blueGreen{},
	v1alpha1.StrategyRolling:   rolling{},
}

// Named returns a strategy, or one with no trial for a change that replaces no task and so names none.
func Named(name v1alpha1.Strategy) Strategy {
	if s, found := strategies[name]; found {
		return s
	}
	return direct{}
}

// Choose picks the strategy for replacing live's tasks with next's, and says why.
func Choose(want *spec.Service, live, next swarm.ServiceSpec) (v1alpha1.Strategy, string) {
	switch asked := want.Rollout.Strategy; {
	case asked == v1alpha1.StrategyBlueGreen && (hasNoReplicas(live) || hasNoReplicas(next)):
		return v1alpha1.StrategyRolling, "it has no replicas"
	case asked != v1alpha1.StrategyAuto:
		return asked, "rollout.strategy is " + string(asked)
	}
	if why := whyMustRunAlone(want, live); why != "" {
		return v1alpha1.StrategyRolling, why
	}
	if hasNoReplicas(next) {
		return v1alpha1.StrategyRolling, "it has no replicas"
	}
	return v1alpha1.StrategyCanary, "a second copy can run beside it"
}

func hasNoReplicas(s swarm.ServiceSpec) bool { return !spec.IsGlobal(s) && spec.Replicas(s) == 0 }

// CanaryTasks is how many tasks a change's canary has, beside stable, which may be nil.
func CanaryTasks(name v1alpha1.Strategy, want *spec.Service, stable *observed.Service) int {
	if name == v1alpha1.StrategyBlueGreen && stable != nil {
		return max(stable.Health().Desired, 1)
	}
	return *want.Rollout.Canaries
}

// Candidate is a change to one service, and all that a strategy may know of it.
type Candidate struct {
	Stack string
	Want  *spec.Service
	// Stable is the service that the change would cost tasks: itself, or if it is new, the one that it takes over from.
	Stable *observed.Service
	// StableTasks, unless 0, is all that a weight may count on while Stable is being scaled.
	StableTasks int
	// CountInDoubt is set while StableTasks allows for a write that may never land, so that a weight is too low.
	CountInDoubt bool
	// TakesOver is set if another service lets go of something for it.
	TakesOver bool
	// Hurried is set where a person has asked for --now. Want is then as Hurried gives it.
	Hurried bool
	// Next is the spec that promotion would write.
	Next swarm.ServiceSpec
	Now  v1alpha1.Instant

	// Siblings are the service's canaries and checks, of any attempt.
	Siblings []*observed.Service
	// OldTasksRemain is set while a task of a removed sibling has not exited.
	OldTasksRemain bool
	// ProxyWait is how long a proxy may still send requests to the canary. It is above 0 while the canary is in it.
	ProxyWait time.Duration
	// NameTaken reports whether some other service has, or is about to have, a name.
	NameTaken func(name string) bool
	// Refusal is the engine's reason for not creating the service of that name just now, if any.
	Refusal func(name string) string
	// SecretName gives the name in the swarm of a secret that a check names.
	SecretName func(string) string
	// Image and Node are the controller's own, from which and on which checks run.
	Image, Node string
}

// Finding is how a trial stands, and what its siblings need next.
type Finding struct {
	assess.Assessment
	Trial  v1alpha1.Trial
	Create []swarm.ServiceSpec
	// Relabel is the canary's spec with the proxy labels that it should have, if it has others.
	Relabel *swarm.ServiceSpec
	// Restart is set when the attempt is over without deciding the trial. The next needs a new ID.
	Restart bool
}

// direct writes to the stable service with no trial.
type direct struct{}

func (direct) UsesCanary() bool             { return false }
func (direct) Validate(Candidate) error     { return nil }
func (direct) Notes(*spec.Service) []string { return nil }
func (direct) NeedsTrial(Candidate) bool    { return false }

func (direct) Try(t v1alpha1.Trial, _ Candidate) Finding {
	return Finding{Assessment: assess.Pass(), Trial: t}
}

func (d direct) PreparePromotion(t v1alpha1.Trial, c Candidate) Finding { return d.Try(t, c) }
