package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// MakePreview says what the controllers would make of a manifest, which must be in
// the snapshot as its newest revision. Like Make, it may first need records or a survey.
// retry is set where the manifest would retry a Failed revision.
func MakePreview(in Input, manifest store.Revision, retry bool) (Preview, []record.Request) {
	p := newPlanner(in)
	if needs := p.lostRecords(); len(needs) > 0 {
		return Preview{}, needs
	}
	key := store.RevisionKey(manifest.Index)
	target := p.record(key)
	if problem := in.Unbuildable[key]; problem != "" {
		return Preview{Stack: p.snap.Name, Refusal: problem}, nil
	}
	if target == nil {
		return Preview{}, []record.Request{{Key: key, Revision: manifest}}
	}
	p.recoverServices()
	if p.status.Deletion != nil {
		p.warn("the stack is being deleted; this manifest would wait, and then create it afresh")
	}
	p.tell(p.names(), change.Observe)
	p.accept(manifest)
	p.target().Record, p.status.Rollout.Retry = key, retry

	if question := p.question(); question > in.Survey.Answers {
		return Preview{Asks: question}, nil
	}

	outline := p.outline()
	p.noteChanges(outline)
	p.adoptLiveSpecs(outline.newBaselines, target)
	preview := p.preview(outline)
	preview.Refusal = cmp.Or(preview.Refusal, p.recordSizeRefusal())
	preview.Warnings = slices.Concat(p.warnings, preview.Warnings, p.recordWarnings(target))
	return preview, nil
}

func (s state) preview(outline outline) Preview {
	target := s.targetRecord()
	preview := Preview{Stack: s.snap.Name, Refusal: outline.refusal, Adopted: outline.adopted}
	unlisted := s.where(func(service change.Input) bool {
		return service.Live != nil && service.Status.From != "" && service.Want() == nil
	})
	for _, intent := range outline.intents {
		for _, handover := range cmp.Or(intent.Change, &v1alpha1.Change{}).Takes {
			if handover.Stops {
				preview.Stopped = text.Distinct(append(preview.Stopped, handover.From))
			}
		}
	}
	for _, name := range unlisted {
		stopped := s.service(name).Stopped() || (slices.Contains(preview.Stopped, name) && outline.refusal == "")
		if target.Prune || stopped {
			preview.Pruned = append(preview.Pruned, name)
		} else {
			preview.Kept = append(preview.Kept, name)
		}
	}

	var changed []string
	canaries := map[string]prerequisite.Canary{}
	for i := range target.Services {
		service := s.service(target.Services[i].Name)
		switch intent := outline.intents[service.Name]; {
		case intent.Change != nil:
			changed = append(changed, service.Name)
			preview.Changes = append(preview.Changes,
				previewChange(service, intent.Change, outline.notes[service.Name]))
			if strategy.Named(intent.Change.Strategy).UsesCanary() {
				tasks := strategy.CanaryTasks(intent.Change.Strategy, service.Want(), service.Live)
				canaries[service.Name] = prerequisite.Canary{Wave: intent.Change.Wave, Tasks: tasks}
			}
		case intent.Refusal == "":
			preview.Unchanged = append(preview.Unchanged, service.Name)
			if service.Live != nil && !intent.Skipped {
				preview.Warnings = append(preview.Warnings, driftWarning(service, target.Drift)...)
			}
		}
	}
	slices.SortStableFunc(preview.Changes, func(a, b ServiceChange) int { return cmp.Compare(a.Wave, b.Wave) })
	s.noteRisks(&preview)
	preview.Warnings = append(preview.Warnings, prerequisite.RolloutWarnings(s.snap.Stack, target, canaries)...)
	missing := prerequisite.MissingForRollout(s.snap.Stack, target, changed...)
	preview.Networks, preview.Configs, preview.Secrets = namesToCreate(missing)
	return preview
}

func driftWarning(s change.Input, policy v1alpha1.DriftPolicy) []string {
	fields := spec.Fields(spec.Drifted(s.Live.Spec, s.Want()))
	if len(fields) == 0 {
		return nil
	}
	return []string{s.Name + " has drifted in " + text.List(fields) + "; spec.drift is " + string(policy)}
}

func previewChange(s change.Input, planned *v1alpha1.Change, siteNotes []string) ServiceChange {
	c := ServiceChange{
		Service: s.Name, Kind: planned.Kind, Wave: planned.Wave, Strategy: planned.Strategy, Reason: planned.Reason,
		Takes: planned.Takes,
	}
	if planned.Stage == v1alpha1.StageWritten {
		c.Notes = append(c.Notes, "an earlier revision has written this spec; the rollout only waits for it")
		return c
	}
	if planned.Stage == v1alpha1.StageBaking {
		c.Notes = append(c.Notes, "an earlier revision has written this spec; its bake goes on beside the rest")
		return c
	}

	want := s.Want()
	c.Runs = planned.Kind == v1alpha1.ChangeRun
	c.Differences = spec.Changed(nil, want)
	if s.Live != nil {
		// This is not strategy.NextSpec: the update config that we choose is not a change that anyone asked for.
		live := s.Live.Spec
		started := s.Live.SpecBeforeStop(s.Baseline())
		next := spec.Merge(started, s.Baseline(), want)
		if spec.ModeChanges(live, want.Spec) {
			next = spec.Fresh(want)
		}
		c.Differences = spec.Compare(spec.Unparked(started), next)
		c.Restarts = planned.Strategy != "" && s.Live.Health().Desired > 0
		c.Runs = c.Runs && (spec.IsJob(next) || spec.Restarts(live, next) || spec.ModeChanges(live, next) ||
			spec.Replicas(next) > spec.Replicas(live) || s.Live.Run().Failed() || s.RunFailed())
	}
	c.Restarts = c.Restarts || slices.ContainsFunc(c.Takes, func(h v1alpha1.Handover) bool { return h.Stops })
	notes := slices.Concat(handoverNotes(s, c.Takes), notesOn(c, want), updateNotes(s, planned), siteNotes)
	c.Notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	if s.TargetEndsScale() {
		c.Notes = append(c.Notes, fmt.Sprintf("a person has scaled it to %d, and its new replicas end that",
			s.Status.Scale.Replicas))
	}
	if s.Held {
		c.Notes = append(c.Notes, "a person holds it, so the rollout waits for "+
			text.Command(v1alpha1.VerbRelease, s.Swarm.Name))
	}
	return c
}

// namesToCreate leaves out what is external.
func namesToCreate(missing prerequisite.Set) (networks, configs, secrets []string) {
	for _, network := range missing.Networks {
		if !network.External {
			networks = append(networks, network.Name)
		}
	}
	for _, object := range missing.Objects {
		switch {
		case object.Content == "":
		case object.Kind == spec.Secret:
			secrets = append(secrets, object.Name)
		default:
			configs = append(configs, object.Name)
		}
	}
	return networks, configs, secrets
}
