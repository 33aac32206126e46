package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// begin works out the target's changes, once, and reports whether the rollout can go on.
// Whatever can be refused is refused here, before any service is touched.
func (p *planner) begin() bool {
	r, revision := p.status.Rollout, p.target()
	key := cmp.Or(revision.Record, store.RevisionKey(revision.Index))
	target := p.record(key)
	if target == nil {
		manifest, found := p.snap.Revision(revision.Index)
		if problem := p.in.Unbuildable[key]; problem != "" || !found {
			p.fail(cmp.Or(problem, "its manifest was removed"))
			return true
		}
		p.plan.Needs = append(p.plan.Needs, record.Request{Key: key, Revision: manifest})
		return false
	}
	if refusal := p.in.Outcomes.refusal(Config, store.RecordName(p.snap.Name, key)); refusal != "" {
		p.fail("its Record could not be stored: " + refusal)
		return true
	}
	digest := record.Digest(target)
	if r.Digest == digest {
		return true
	}

	p.dropChanges()
	revision.Record, r.Digest, r.Since = key, digest, p.now
	outline := p.outline(target)
	if outline.refusal != "" {
		p.fail(outline.refusal)
		return true
	}
	p.baselineAsLive(outline.adopted, target)
	r.Wave, r.Waves = 0, 0
	for i := range target.Services {
		want := &target.Services[i]
		s, intent := p.service(want.Name), outline.intents[want.Name]
		if s.Skipped = ""; intent.skipped {
			s.Skipped = want.SpecHash
		}
		if s.Change = intent.change; s.Change == nil {
			continue
		}
		r.Waves = max(r.Waves, s.Change.Wave)
		switch {
		case !s.at(v1alpha1.StageWritten):
			s.Watch = nil
		case s.Watch == nil && s.Change.Kind != v1alpha1.ChangeRun:
			s.Watch = rollout.NewWatch(nil, want.Spec, p.now)
		case s.Watch == nil:
			s.Watch = &v1alpha1.Watch{Progress: p.now}
		default:
			s.Watch.Progress = p.now
		}
	}
	return true
}

// outline is what a record asks of the stack as it is now.
type outline struct {
	adopted []string
	intents map[string]intent
	refusal string
}

// intent is what a record asks of one service. With no change it is left alone.
type intent struct {
	change *v1alpha1.Change
	// skipped is set for a one-shot that differs from the record, and is not run for it.
	skipped bool
	refusal string
}

func (p *planner) outline(target *spec.Stack) outline {
	o := outline{intents: make(map[string]intent, len(target.Services))}
	var changed, unowned []string
	for i := range target.Services {
		want := &target.Services[i]
		s := service{name: want.Name, ServiceStatus: cmp.Or(p.status.Services[want.Name], &v1alpha1.ServiceStatus{}), live: p.live(want.Name)}
		base := p.base(s)
		if base == nil && s.live != nil {
			base = new(spec.Adopt(s.live.Spec, want))
			o.adopted = append(o.adopted, s.name)
			if s.live.Spec.Labels[v1alpha1.LabelSpecHash] == "" {
				unowned = append(unowned, s.name)
			}
		}
		intent := p.intent(s, base, want, target)
		o.intents[s.name] = intent
		if o.refusal == "" && intent.refusal != "" {
			o.refusal = s.name + ": " + intent.refusal
		}
		if intent.change != nil {
			changed = append(changed, s.name)
		}
	}
	if len(unowned) > 0 && !target.Adopt {
		o.refusal = text.List(unowned) + ": not deployed by stackop, so left alone; to take over, set spec.adopt: true or run `stackop apply --adopt`"
	}
	o.refusal = cmp.Or(o.refusal, p.missingExternal(target, changed))

	waves := rollout.Waves(changed, func(name string) []string { return target.Service(name).DependsOn })
	for name, wave := range waves {
		o.intents[name].change.Wave = wave
	}
	return o
}

func (p *planner) intent(s service, base, want *spec.Service, target *spec.Stack) intent {
	if other := p.byLowerName[strings.ToLower(want.Spec.Name)]; other != nil && s.live == nil {
		if id, ok := sibling.Of(other.Spec); !ok || id.Stack != p.snap.Name {
			return intent{refusal: "service " + other.Spec.Name + " exists and is not this stack's; remove it, or rename this one"}
		}
	}
	changed := base == nil || differs(s, base, want)
	if rollout.OneShot(want, s.live, s.Run != nil) {
		// Taking a long-running service down to 0 replicas is an ordinary update.
		if base == nil || !want.Cron() || rollout.OneShot(base, s.live, s.Run != nil) {
			return p.oneShotIntent(s, want, target, changed)
		}
	}
	switch {
	case s.live == nil:
		return intent{change: waiting(v1alpha1.ChangeCreate)}
	case changed:
		return p.updateIntent(s, base, want)
	case s.Watch != nil && s.Watch.Replaces:
		return intent{change: written(v1alpha1.ChangeUpdate)}
	case s.Watch != nil, p.status.Rollout.Retry && store.RevisionIndex(s.From) == p.target().Index:
		// An earlier try wrote this same spec, and did not see it converge.
		return intent{change: written(v1alpha1.ChangeCreate)}
	default:
		return intent{}
	}
}

// differs also covers a field that the manifest takes back from `ignore`, and that has moved meanwhile.
func differs(s service, base, want *spec.Service) bool {
	if base.SpecHash != want.SpecHash && len(spec.Changed(base, want)) > 0 {
		return true
	}
	return s.live != nil && !slices.Equal(base.Ignore, want.Ignore) &&
		len(spec.Drifted(s.live.Spec, want)) > len(spec.Drifted(s.live.Spec, base))
}

func waiting(kind v1alpha1.ChangeKind) *v1alpha1.Change {
	return &v1alpha1.Change{Kind: kind, Stage: v1alpha1.StageWaiting}
}

func written(kind v1alpha1.ChangeKind) *v1alpha1.Change {
	return &v1alpha1.Change{Kind: kind, Stage: v1alpha1.StageWritten}
}

func (p *planner) oneShotIntent(s service, want *spec.Service, target *spec.Stack, changed bool) intent {
	failed := s.Run != nil && s.Run.State == v1alpha1.ResultFailed
	switch {
	case changed && (target.Rollback || s.Skipped == want.SpecHash):
		return intent{skipped: true}
	case changed && s.live != nil && spec.ModeChanges(s.live.Spec, want.Spec) && !want.Recreate:
		return intent{refusal: needsRecreate}
	case want.Cron() && s.live == nil && !target.Rollback:
		return intent{change: waiting(v1alpha1.ChangeCreate)}
	case changed && want.Cron():
		return intent{change: waiting(v1alpha1.ChangeSchedule)}
	case changed:
		return intent{change: waiting(v1alpha1.ChangeRun)}
	case target.Rollback || s.Run == nil || want.Cron():
		return intent{}
	case failed && p.status.Rollout.Retry:
		return intent{change: waiting(v1alpha1.ChangeRun)}
	case failed:
		return intent{refusal: fmt.Sprintf("its last run failed (%s), and this revision does not change it", s.Run.Message)}
	case s.Run.State == v1alpha1.ResultPending:
		return intent{change: written(v1alpha1.ChangeRun)}
	default:
		return intent{}
	}
}

const needsRecreate = "Swarm cannot change a service's mode; set x-stackop.recreate: true to have it removed and created again"

func (p *planner) updateIntent(s service, base, want *spec.Service) intent {
	change := waiting(v1alpha1.ChangeUpdate)
	if spec.ModeChanges(s.live.Spec, want.Spec) {
		if !want.Recreate {
			return intent{refusal: needsRecreate}
		}
		change.Kind = v1alpha1.ChangeRecreate
	}
	next := rollout.Next(s.live, base, want, false)
	// Any write resumes a paused update, so the live spec is then no proof of what runs.
	if change.Kind == v1alpha1.ChangeRecreate || spec.Restarts(s.live.Spec, next) || (s.live.Updating() && base.TaskHash != want.TaskHash) {
		change.Strategy, change.Reason = rollout.Choose(want, s.live.Spec, next)
	}
	if change.Strategy == v1alpha1.StrategyCanary {
		if err := sibling.CheckTraffic(want.Rollout, s.live.Spec, rollout.HealthOf(s.live).Desired); err != nil {
			return intent{change: change, refusal: err.Error()}
		}
	}
	return intent{change: change}
}
