package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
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
	writing := len(p.plan.Operations) > 0
	collected := garbage.Collect(garbage.Input{
		Snapshot: p.snap.Stack, Status: p.status, Records: p.records, Pending: p.pendingSpecs(),
		Rejected: p.rejected, Writing: writing, Outcomes: p.in.Outcomes, Now: p.in.Now,
	})
	p.requeue(collected.RequeueAfter)
	p.noteLeftBehind(collected.Notes...)
	p.plan.Garbage = collected.Remove

	actionLabels, afterDelete := p.actionLabels(collected.StackGone)
	p.plan.Labels, p.plan.Finally = append(p.revisionLabels(collected.Remove, writing), actionLabels...), afterDelete
	p.status.Verdicts = slices.DeleteFunc(p.status.Verdicts, p.isShown)
	p.plan.final = p.state
	if collected.StackGone {
		return p.plan
	}

	p.summarize()
	p.plan.Records, p.plan.Status = p.recordsToStore(), p.status
	p.plan.WriteStatus = writing || len(collected.Remove) > 0 || p.plan.Rollback != nil || p.statusIsDue()
	if p.plan.WriteStatus {
		p.status.Clock = v1alpha1.Clock{Keeper: p.in.Controller, At: metav1.NewMicroTime(p.in.Now), Reading: p.now}
	}
	return p.plan
}

// pendingSpecs are those of the valid manifests that the stored status has not numbered.
func (s state) pendingSpecs() []*spec.Stack {
	var specs []*spec.Stack
	for _, manifest := range s.snap.Unnumbered() {
		if draft := s.in.Drafts[manifest.ID].Stack; draft != nil {
			specs = append(specs, draft)
		}
	}
	return specs
}

func (s state) recordsToStore() []store.Record {
	needed := garbage.NeededRecords(s.snap.Stack, s.status)
	var records []store.Record
	for _, key := range slices.Sorted(maps.Keys(s.records)) {
		if record := s.records[key]; record.ID == "" && needed[key] && s.recordRefusal(key) == "" {
			records = append(records, record)
		}
	}
	return records
}

func (s state) recordRefusal(key v1alpha1.RecordKey) string {
	return s.in.Outcomes.Refusal(op.Config(store.RecordName(s.snap.Name, key)))
}

// statusIsDue reports whether the status has changed, or its clock must be written.
// The clock stands still until its new keeper has written it.
func (s state) statusIsDue() bool {
	stored := s.snap.State()
	if stored == nil || !equality.Semantic.DeepEqual(stored, s.status) {
		return true
	}
	newKeeper, inFlight := stored.Clock.Keeper != s.in.Controller, s.status.Rollout != nil
	if inFlight && s.status.Phase != v1alpha1.PhaseAwaitingPromotion && len(s.status.Held) == 0 {
		return newKeeper || s.now.Sub(stored.Clock.Reading) > checkpoint
	}
	return newKeeper && (inFlight || len(s.where(isTimed)) > 0)
}

// isTimed reports whether a service waits for the stack's clock to reach some time.
func isTimed(service change.Input) bool {
	s := service.Status
	return s.Watch != nil || s.LeftProxy != 0 || (s.Drift != nil && s.Drift.Last != 0) ||
		(s.Unhealthy != nil && s.Unhealthy.Steady.Since != 0)
}
