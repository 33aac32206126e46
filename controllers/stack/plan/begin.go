package plan

import (
	"cmp"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// recordKey is the key that a revision's record has, or will have once its rollout begins.
func recordKey(revision *v1alpha1.RevisionStatus) v1alpha1.RecordKey {
	return cmp.Or(revision.Record, store.RevisionKey(revision.Index))
}

// missingTargetRecord asks for the record that the rollout in flight needs, if that can be built.
func (s state) missingTargetRecord() []record.Request {
	target := s.target()
	if s.status.Deletion != nil || s.status.Rollout == nil || s.failing() || target == nil {
		return nil
	}
	key := recordKey(target)
	manifest, found := s.snap.Revision(target.Index)
	if !found || s.record(key) != nil || s.in.Unbuildable[key] != "" {
		return nil
	}
	return []record.Request{{Key: key, Revision: manifest}}
}

// begin works out the target's changes, once for each record.
// Whatever can be refused is refused here, before any service is touched.
func (p *planner) begin() {
	r, revision := p.status.Rollout, p.target()
	key := recordKey(revision)
	target := p.record(key)
	if target == nil {
		p.fail(cmp.Or(p.in.Unbuildable[key], "its manifest was removed"))
		return
	}
	if refusal := p.recordRefusal(key); refusal != "" {
		p.fail("its Record could not be stored: " + refusal)
		return
	}
	if p.awaitsContent(key) || !p.mustOutline(target) {
		return
	}

	p.tell(p.names(), change.Cancel)
	revision.Record, r.Digest, r.Since = key, record.Digest(target), p.now
	outline := p.outline()
	p.noteChanges(outline)
	if outline.refusal != "" {
		revision.Refused = r.Waves == 0
		p.fail(outline.refusal)
		return
	}
	p.adoptLiveSpecs(outline.newBaselines, target)
	r.Wave, r.Waves = 0, outline.waves
	for _, want := range target.Services {
		p.tellOne(want.Name, change.Begin(outline.intents[want.Name]))
	}
}

// awaitsContent drops a new Record that cannot yet tell whether a config is adopted. The next plan makes it again.
func (p *planner) awaitsContent(key v1alpha1.RecordKey) bool {
	r, built := p.status.Rollout, p.records[key]
	if built.ID != "" || r.Digest == record.Digest(built.Stack) || (r.Digest != "" && p.isWrittenFrom(key)) {
		return false
	}
	missing := prerequisite.ContentToCompare(p.snap.Stack, built.Stack)
	if missing == "" {
		return false
	}
	delete(p.records, key)
	if r.Digest != "" { // The Record was lost, and what it had found out with it.
		r.Digest = ""
		p.tell(p.names(), change.Cancel)
	}
	reason := prerequisite.Absence(spec.Object{Kind: spec.Config, Name: missing})
	if r.Lacking = cmp.Or(r.Lacking, p.now); p.now.Sub(r.Lacking) > built.Stack.LongestDeadline().Duration {
		p.fail(reason)
	}
	p.report(v1alpha1.PhaseProgressing, reason)
	p.requeue(assess.SlowPoll)
	return true
}

func (s state) isWrittenFrom(key v1alpha1.RecordKey) bool {
	return len(s.where(func(service change.Input) bool {
		return service.Status.From == key || service.Status.Back == key || service.HasOpenCommit()
	})) > 0
}

// mustOutline reports whether the changes are to be worked out now. That is done again if the Record was rebuilt
// and differs, or a late write has made, replaced or removed a service, once every commit is complete.
func (s state) mustOutline(target *spec.Stack) bool {
	digest := s.status.Rollout.Digest
	changedLate := func(service change.Input) bool {
		return service.Appeared() || (service.Is(change.Converging) && service.Overwritten())
	}
	outdated := digest != record.Digest(target) || len(s.where(changedLate)) > 0 || s.hasLostTrace(target) ||
		// At any other time, a service that goes was removed by a person, and that fails the rollout.
		(s.mayMeetLostWrite() && len(s.where(change.Input.Vanished)) > 0)
	return digest == "" || (outdated && len(s.where(change.Input.HasOpenCommit)) == 0)
}

// hasLostTrace reports whether someone has removed both a service that the rollout leaves alone and its baseline's
// Record. It cannot be put back as it was, so the rollout has to create it.
func (s state) hasLostTrace(target *spec.Stack) bool {
	return slices.ContainsFunc(target.Services, func(want spec.Service) bool {
		service := s.service(want.Name)
		return service.Live == nil && service.Status.From == "" && service.Status.Change == nil &&
			service.Intent().Change != nil
	})
}

// mayMeetLostWrite reports whether a write or a removal that a lost Status had committed could still land.
func (s state) mayMeetLostWrite() bool {
	return s.status.Rebuilt && s.now.Sub(0) < change.LatestLanding
}

// outline is what the target asks of the stack as it is now.
type outline struct {
	// newBaselines are the services whose live spec becomes their baseline, and adopted those of them that had none.
	newBaselines, adopted []string
	intents               map[string]change.Intent
	// notes are for `stackop plan`, by service.
	notes   map[string][]string
	waves   int
	refusal string
}

func (s state) outline() outline {
	target, stack := s.targetRecord(), s.stack()
	o := outline{intents: make(map[string]change.Intent, len(target.Services)), notes: map[string][]string{}}
	var changed, foreign []string
	for i := range target.Services {
		service := stack.Service(target.Services[i].Name)
		if service.NeedsBaseline() {
			o.adopted = append(o.adopted, service.Name)
			if service.Live.Spec.Labels[v1alpha1.LabelSpecHash] == "" {
				foreign = append(foreign, service.Name)
			}
		}
		intent := s.sparingOneShot(service, service.Intent())
		o.intents[service.Name] = intent
		if intent.Adopt {
			o.newBaselines = append(o.newBaselines, service.Name)
		}
		if o.refusal == "" && intent.Refusal != "" {
			o.refusal = store.ServiceFailure(service.Name, intent.Refusal)
		}
		if intent.Change != nil {
			changed = append(changed, service.Name)
		}
	}
	if len(foreign) > 0 && !target.Adopt {
		o.refusal = text.List(foreign) + ": not deployed by stackop, so left alone; " +
			"to take over, set spec.adopt: true or run `stackop apply --adopt`"
	}
	o.refusal = cmp.Or(o.refusal, s.sizeRefusal())
	givers := s.giversOf(changed)
	o.refusal = cmp.Or(o.refusal, prerequisite.MissingForRollout(s.snap.Stack, target, changed...).External(),
		o.whyNoHandover(givers))

	dependsOn := together(func(name string) []string { return target.Service(name).DependsOn }, handoverPairs(givers))
	for name, wave := range numberWaves(changed, dependsOn) {
		o.intents[name].Change.Wave, o.waves = wave, max(o.waves, wave)
	}
	o.noteHandovers(s, givers)
	o.checkRoom(s, changed)
	return o
}
