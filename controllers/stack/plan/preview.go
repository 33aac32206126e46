package plan

import (
	"cmp"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Foresee says what the controllers would make of a manifest, which must be in
// the snapshot as its newest revision. Like Make, it may first need records.
// retry is set where the manifest would retry a Failed revision.
func Foresee(in Input, manifest store.Revision, retry bool) (Preview, []record.Request) {
	p := newPlanner(in)
	if p.load(); len(p.plan.Needs) > 0 {
		return Preview{}, p.plan.Needs
	}
	key := store.RevisionKey(manifest.Index)
	target := p.record(key)
	if target == nil && in.Unbuildable[key] == "" {
		return Preview{}, []record.Request{{Key: key, Revision: manifest}}
	}
	preview := Preview{Stack: p.snap.Name, Refusal: in.Unbuildable[key]}
	if target == nil {
		return preview, nil
	}
	if p.status.Deletion != nil {
		p.warn("the stack is being deleted; this manifest would wait, and then create it afresh")
	}
	p.settleCommitted()
	p.accept(manifest)
	p.status.Rollout.Retry = retry

	outline := p.outline(target)
	preview.Refusal, preview.Adopted = outline.refusal, outline.adopted
	p.baselineAsLive(outline.adopted, target)
	p.foreseeServices(&preview, target, outline)
	p.foreseeObjects(&preview, target)
	p.recordWarnings(target)
	preview.Warnings = p.warnings
	return preview, nil
}

func (p *planner) foreseeServices(preview *Preview, target *spec.Stack, outline outline) {
	for _, s := range p.services() {
		switch {
		case s.live == nil || s.From == "" || target.Service(s.name) != nil:
		case target.Prune:
			preview.Pruned = append(preview.Pruned, s.name)
		default:
			preview.Kept = append(preview.Kept, s.name)
		}
	}
	for i := range target.Services {
		want := &target.Services[i]
		s, intent := p.service(want.Name), outline.intents[want.Name]
		if intent.change != nil {
			preview.Changes = append(preview.Changes, p.foreseeChange(s, want, intent.change))
			continue
		}
		if intent.refusal != "" {
			continue
		}
		preview.Unchanged = append(preview.Unchanged, s.name)
		if s.live != nil && !intent.skipped {
			if drift := spec.Fields(spec.Drifted(s.live.Spec, want)); len(drift) > 0 {
				p.warn(s.name + " has drifted in " + text.List(drift) + "; spec.drift is " + string(target.Drift))
			}
		}
	}
	slices.SortStableFunc(preview.Changes, func(a, b ServiceChange) int { return cmp.Compare(a.Wave, b.Wave) })
}

func (p *planner) foreseeChange(s service, want *spec.Service, change *v1alpha1.Change) ServiceChange {
	c := ServiceChange{Service: s.name, Kind: change.Kind, Wave: change.Wave, Strategy: change.Strategy, Reason: change.Reason}
	if change.Stage == v1alpha1.StageWritten {
		c.Notes = append(c.Notes, "an earlier revision has written this spec; the rollout only waits for it")
		return c
	}
	c.Runs = change.Kind == v1alpha1.ChangeRun
	c.Differences = spec.Changed(nil, want)
	if s.live != nil {
		// The update config that we choose is not a change that anyone asked for.
		next := spec.Merge(s.live.Spec, p.base(s), want)
		if spec.ModeChanges(s.live.Spec, want.Spec) {
			next = spec.Fresh(want)
		}
		c.Differences = spec.Compare(spec.Unparked(s.live.Spec), next)
		c.Restarts = change.Strategy != "" && rollout.HealthOf(s.live).Desired > 0
		c.Runs = c.Runs && (spec.IsJob(next) || spec.Restarts(s.live.Spec, next) || spec.ModeChanges(s.live.Spec, next) ||
			spec.Replicas(next) > spec.Replicas(s.live.Spec) || rollout.Outcome(s.live).Failed() || s.runFailed())
	}
	c.Notes = notesOn(c, want)
	if p.status.Holds(s.name) {
		c.Notes = append(c.Notes, "a person holds it, so the rollout waits for "+p.command(v1alpha1.VerbRelease))
	}
	return c
}

func notesOn(c ServiceChange, want *spec.Service) []string {
	var notes []string
	if c.Strategy == v1alpha1.StrategyCanary {
		if want.Rollout.Traffic == v1alpha1.TrafficIsolated {
			notes = append(notes, "the canary takes no requests, but reaches the real databases and queues; "+
				"for a worker that must run alone, set rollout.strategy: Rolling")
		} else if endpoint := want.Spec.EndpointSpec; endpoint != nil && len(endpoint.Ports) > 0 {
			notes = append(notes, "traffic to its published ports never reaches the canary: Swarm gives a port to one service only")
		} else if !sibling.Proxied(want.Spec) {
			notes = append(notes, "the canary shares the service's aliases, so other services' requests reach it")
		}
		if want.Rollout.Promote == v1alpha1.PromoteManual {
			notes = append(notes, "the canary waits for `stackop promote`")
		}
	}
	switch {
	case c.Kind == v1alpha1.ChangeRecreate:
		notes = append(notes, "it is removed and created again, so it is down in between")
	case c.Kind == v1alpha1.ChangeSchedule:
		notes = append(notes, "a cron tool runs it; it is written between two runs, and this does not run it")
	case c.Runs && spec.IsGlobal(want.Spec):
		notes = append(notes, "it runs on every node: a global one-shot cannot be changed without running it")
	}
	return notes
}

func (p *planner) foreseeObjects(preview *Preview, target *spec.Stack) {
	var changed []string
	for _, change := range preview.Changes {
		changed = append(changed, change.Service)
	}
	l := p.lacking(target, changed)
	for _, network := range l.networks {
		if !network.External {
			preview.Networks = append(preview.Networks, network.Name)
		}
	}
	for _, object := range l.objects {
		switch {
		case object.Content == "":
		case object.Kind == spec.Secret:
			preview.Secrets = append(preview.Secrets, object.Name)
		default:
			preview.Configs = append(preview.Configs, object.Name)
		}
	}
}
