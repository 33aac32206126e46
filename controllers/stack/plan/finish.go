package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/garbage"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// checkpoint bounds how much of a soak or a deadline a takeover can lose.
const checkpoint = 30 * time.Second

// finish turns the planner's decisions into the writes that store them.
func (p *planner) finish() Plan {
	for _, name := range p.where(change.Input.Forgettable) {
		delete(p.status.Services, name)
	}
	if len(p.plan.Operations) > 0 && p.createsUntiedStatus() {
		p.plan.Operations = nil
		p.requeue(assess.FastPoll)
	}
	writing := len(p.plan.Operations) > 0
	collected := garbage.Collect(garbage.Input{
		Snapshot: p.snap.Stack, Status: p.status, Records: p.records, Pending: p.pendingSpecs(),
		Rejected: p.rejected, Writing: writing, Outcomes: p.in.Outcomes, Now: p.in.Now,
	})
	p.requeue(collected.RequeueAfter)
	p.noteLeftBehind(collected.Notes...)
	p.plan.Garbage = collected.Remove

	p.reassignVerdicts(collected.Remove)
	actionLabels, afterDelete := p.actionLabels(collected.StackGone)
	p.plan.Labels, p.plan.Finally = append(p.revisionLabels(collected.Remove, writing), actionLabels...), afterDelete
	p.status.Verdicts = slices.DeleteFunc(p.status.Verdicts, p.isShown)
	p.plan.final = p.state
	if collected.StackGone {
		return p.plan
	}

	p.storeRecords()
	p.summarize()
	p.plan.Status = p.status
	changed := p.statusHasChanged()
	if changed && shortenMessages(p.snap.Name, p.status) {
		changed = p.statusHasChanged()
	}
	switch due := changed || p.clockIsDue() || p.mustTieStatus(); {
	case !due && p.onlyRetries():
		// The rest of the garbage comes after the write that fails, and waits for a plan that stores the Status.
		p.plan.Garbage = slices.DeleteFunc(p.plan.Garbage, func(o garbage.Object) bool { return !p.hasFailed(o.Ref) })
	case due || writing || len(collected.Remove) > 0 || p.plan.Rollback != nil:
		p.plan.WriteStatus = true
		p.status.Clock = v1alpha1.Clock{Keeper: p.in.Controller, At: metav1.NewMicroTime(p.in.Now), Reading: p.now}
	}
	return p.plan
}

// createsUntiedStatus reports whether the Status is new and lists no manifest. The next pass cannot tell such a one
// from a copy, and rebuilds it, so it keeps no commit that could fence a write.
func (s state) createsUntiedStatus() bool {
	return s.snap.Status == nil && len(s.status.Revisions) == 0
}

// mustTieStatus reports whether only its manifests show that the stored Status is no copy. An update shows that for
// good, so that what it has adopted stays ours if they are removed.
func (s state) mustTieStatus() bool {
	return store.NeverUpdated(s.snap.Status.Config) && len(s.status.Revisions) > 0
}

// onlyRetries reports whether the plan's first writes have all just failed, under a Status that was stored in this
// term. Trying one again is then no different from its first try landing late, so the Status is not written ahead
// of it again. A conflict is no such failure: it is a sign that the plan was stale.
func (p *planner) onlyRetries() bool {
	if p.snap.State().Clock.Keeper != p.in.Controller || p.hasFailed(op.Config(store.StatusName(p.snap.Name))) {
		return false
	}
	for _, o := range p.plan.Operations {
		if last := p.in.Outcomes[op.Service(o.Name)]; last.Error == "" || last.Purpose != o.Purpose {
			return false
		}
	}
	if rollback := p.plan.Rollback; rollback != nil {
		return p.hasFailed(op.Config(rollback.Name))
	}
	labelFailed := func(r Relabel) bool { return p.hasFailed(op.Config(r.Config.Spec.Name)) }
	return len(p.plan.Operations) > 0 || slices.ContainsFunc(p.plan.Labels, labelFailed) ||
		slices.ContainsFunc(p.plan.Garbage, func(o garbage.Object) bool { return p.hasFailed(o.Ref) })
}

func (s state) hasFailed(ref op.Ref) bool { return s.in.Outcomes[ref].Error != "" }

// pendingSpecs are those of the valid manifests that the stored status has not numbered.
func (s state) pendingSpecs() []*spec.Stack {
	var specs []*spec.Stack
	for _, manifest := range s.snap.Unnumbered() {
		// One that came before a delete goes with it, and so does a followed image's. They must keep nothing back.
		deleted := s.status.Deletion != nil && (manifest.Index < s.status.Deletion.Index || manifest.Follows() != "")
		if draft := s.in.Drafts[manifest.ID].Stack; draft != nil && !deleted {
			specs = append(specs, draft)
		}
	}
	return specs
}

// storeRecords has the new records stored. One that the engine refuses is made again in each pass.
func (p *planner) storeRecords() {
	needed := garbage.NeededRecords(p.snap.Stack, p.status)
	for _, key := range slices.Sorted(maps.Keys(p.records)) {
		switch record, refusal := p.records[key], p.recordRefusal(key); {
		case record.ID != "" || !needed[key]:
		case refusal == "":
			p.plan.Records = append(p.plan.Records, record)
		default:
			p.warn(store.RecordName(p.snap.Name, key) + " cannot be stored: " + refusal)
		}
	}
}

func (s state) recordRefusal(key v1alpha1.RecordKey) string {
	return s.in.Outcomes.Refusal(op.Config(store.RecordName(s.snap.Name, key)))
}

func (s state) statusHasChanged() bool {
	stored := s.snap.State()
	return stored == nil || !equality.Semantic.DeepEqual(stored, s.status)
}

// clockIsDue reports whether the stored status must be written for the sake of its
// clock, which stands still until its new keeper has written it.
func (s state) clockIsDue() bool {
	stored := s.snap.State()
	newKeeper, inFlight := stored.Clock.Keeper != s.in.Controller, s.status.Rollout != nil
	if inFlight && s.status.Phase != v1alpha1.PhaseAwaitingPromotion && len(s.status.Held) == 0 {
		return newKeeper || s.now.Sub(stored.Clock.Reading) > checkpoint
	}
	return newKeeper && (inFlight || len(s.where(isTimed)) > 0)
}

// isTimed reports whether a service waits for the stack's clock to reach some time.
func isTimed(service change.Input) bool {
	s := service.Status
	return s.Watch != nil || s.Restart != nil || s.LeftProxy != 0 || s.Evicted != 0 || s.Up.Since != 0 ||
		s.LateScale != nil || (s.Drift != nil && s.Drift.Last != 0) ||
		(s.Unhealthy != nil && s.Unhealthy.Steady.Since != 0)
}
