package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// checkpoint bounds how much of a soak or a deadline a takeover can lose.
const checkpoint = 30 * time.Second

// finish turns the planner's decisions into the writes that store them.
func (p *planner) finish() {
	p.forgetServices()
	if p.status.Deletion != nil {
		p.sweep()
	} else {
		p.collect()
		p.gone = len(p.status.Revisions)+len(p.status.Services)+len(p.snap.Revisions)+len(p.snap.Records)+
			len(p.status.Verdicts)+len(p.plan.Garbage) == 0
	}
	p.labelRevisions()
	p.labelActions()
	if p.gone {
		p.dissolve()
		return
	}
	p.summarize()

	needed := p.neededRecords()
	for _, key := range slices.Sorted(maps.Keys(p.records)) {
		if record := p.records[key]; record.ID == "" && needed[key] && p.in.Outcomes.refusal(Config, store.RecordName(p.snap.Name, key)) == "" {
			p.plan.Records = append(p.plan.Records, record)
		}
	}
	p.plan.Status = p.status
	p.plan.WriteStatus = len(p.plan.Steps)+len(p.plan.Garbage) > 0 || p.plan.Rollback != nil || p.statusIsDue()
	if p.plan.WriteStatus {
		p.windClock()
	}
}

func (p *planner) statusIsDue() bool {
	stored := p.snap.State()
	if stored == nil || !equality.Semantic.DeepEqual(stored, p.status) {
		return true
	}
	timing := slices.ContainsFunc(p.services(), func(s service) bool {
		return s.Watch != nil || s.LeftProxy != 0 || (s.Drift != nil && s.Drift.Last != 0) || (s.Unhealthy != nil && s.Unhealthy.Steady.Since != 0)
	})
	if r := p.status.Rollout; r != nil && p.status.Phase != v1alpha1.PhaseAwaitingPromotion && len(p.status.Held) == 0 {
		return stored.Clock.Keeper != p.in.Controller || p.now.Sub(stored.Clock.Reading) > checkpoint
	}
	// The clock stands still until its new keeper has written it.
	return (timing || p.status.Rollout != nil) && stored.Clock.Keeper != p.in.Controller
}

func (p *planner) windClock() {
	p.status.Clock = v1alpha1.Clock{Keeper: p.in.Controller, At: metav1.NewMicroTime(p.in.Now), Reading: p.now}
}

// labelRevisions brings the manifests' labels up to date, newest first. Each
// write copies a whole manifest, so a rollout's message changes only with its phase.
func (p *planner) labelRevisions() {
	if p.status.Deletion != nil {
		return
	}
	for _, revision := range slices.Backward(p.status.Revisions) {
		i := slices.IndexFunc(p.snap.Revisions, func(manifest store.Revision) bool { return manifest.ID == revision.ID })
		if i < 0 || slices.ContainsFunc(p.plan.Garbage, func(g Garbage) bool { return g.ID == revision.ID }) {
			continue
		}
		manifest := p.snap.Revisions[i]
		shown := manifest.Status()
		if revision.Phase.InFlight() {
			// A new stack's first writes are often all there is to do. The next plan will know.
			if shown.Phase == "" && revision.Phase == v1alpha1.PhaseProgressing && revision.Cause == "" &&
				len(p.status.Verdicts) == 0 && p.firstWrites() {
				continue
			}
			if shown.Phase == revision.Phase && shown.Cause == revision.Cause && revision.Phase != v1alpha1.PhaseAwaitingPromotion {
				revision.Message = shown.Message
			}
		}
		p.relabel(&p.plan.Labels, Relabel{manifest.Config, manifest.Labels(p.snap.Name, revision)})
	}
}

// firstWrites reports whether the rollout has begun in this very plan, and writes to services.
func (p *planner) firstWrites() bool {
	stored := p.snap.State()
	return len(p.plan.Steps) > 0 && (stored == nil || stored.Revision != p.status.Revision)
}

// labelActions writes each verdict to its action, and forgets it once it shows there.
func (p *planner) labelActions() {
	p.status.Verdicts = slices.DeleteFunc(p.status.Verdicts, func(v v1alpha1.Verdict) bool {
		i := slices.IndexFunc(p.snap.Actions, func(a store.Action) bool { return a.ID == v.ID })
		if i < 0 || p.snap.Actions[i].Finished() {
			return v.Phase != ""
		}
		switch action := p.snap.Actions[i]; {
		case v.Phase == v1alpha1.PhaseDeleting && p.gone:
			message := strings.Join(append([]string{"stack " + p.snap.Name + " is deleted; its volumes are kept"}, p.status.Deletion.Notes...), "; ")
			p.relabel(&p.plan.Finally, Relabel{action.Config, action.Labels(p.snap.Name, v1alpha1.PhaseDone, message)})
		case v.Phase != "":
			p.relabel(&p.plan.Labels, Relabel{action.Config, action.Labels(p.snap.Name, v.Phase, v.Message)})
		}
		return false
	})
}

func (p *planner) relabel(into *[]Relabel, r Relabel) {
	if !maps.Equal(r.Config.Spec.Labels, r.Labels) && p.in.Outcomes.refusal(Config, r.Config.Spec.Name) == "" {
		*into = append(*into, r)
	}
}

// dissolve removes the last two objects of a stack that has nothing else.
func (p *planner) dissolve() {
	if p.snap.Leases != nil {
		p.discardConfig(*p.snap.Leases)
	}
	if p.snap.Status != nil {
		p.discardConfig(p.snap.Status.Config)
	}
}

// withoutStack answers the requests that have no stack to go to.
func (p *planner) withoutStack() Plan {
	for _, manifest := range p.snap.Revisions {
		if manifest.Status().Phase == "" {
			message := cmp.Or(p.in.Drafts[manifest.ID].Invalid, "the manifest names no stack; set metadata.name")
			if twin := p.snap.NameTakenBy; twin != "" {
				message = "Swarm's names ignore case, and stack " + twin + " exists; use that spelling, or another name"
			}
			invalid := v1alpha1.RevisionStatus{Phase: v1alpha1.PhaseInvalid, Message: message}
			p.relabel(&p.plan.Labels, Relabel{manifest.Config, manifest.Labels(p.snap.Name, invalid)})
		}
	}
	for _, action := range p.snap.Actions {
		if !action.Finished() {
			message := cmp.Or(action.Invalid, "there is no stack "+p.snap.Name+"; `stackop ls` lists them")
			p.relabel(&p.plan.Labels, Relabel{action.Config, action.Labels(p.snap.Name, v1alpha1.PhaseRejected, message)})
		}
	}
	p.collectActions()
	p.dissolve()
	// A create that was long on its way can outlive its stack.
	for _, name := range slices.Sorted(maps.Keys(p.siblings)) {
		for _, live := range p.siblings[name] {
			p.remove(live, ForTrial)
		}
	}
	return p.plan
}

// leaveAlone does nothing to a stack that has an object which cannot be read, but say so.
func (p *planner) leaveAlone() Plan {
	if p.snap.Status != nil && store.Newer(p.snap.Status.Config) || p.snap.Name == "" || p.snap.State() == nil {
		return Plan{}
	}
	p.status = p.snap.State().DeepCopy()
	p.status.Message = text.Line("left alone: " + p.snap.Unreadable[0] + "; run `stackop install` from a newer release, or remove that config")
	return Plan{Status: p.status, WriteStatus: p.status.Message != p.snap.State().Message}
}
