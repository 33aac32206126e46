package plan

import (
	"cmp"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// fail stops the rollout, which from here on only puts services back. The first cause is the one reported.
func (p *planner) fail(cause string) {
	r := p.status.Rollout
	r.Failure = cmp.Or(r.Failure, text.Line(cause))
	p.target().Cause = r.Failure
	p.requeue(assess.FastPoll)
}

func (p *planner) abort(cause string) {
	p.tell(p.names(), change.Abort(cause))
	p.fail(cause)
}

// revert returns what the failed rollout changed to its earlier spec. The
// revision is Failed only when that is over, so that whoever waits for it can act at once.
func (p *planner) revert() {
	revision, failure := p.target(), p.status.Rollout.Failure
	p.tell(p.names(), change.Revert(p.service(store.FailedService(failure)).FailedInTrial()))
	p.clearWay(p.names())
	if busy := p.where(change.Input.StillReverting); len(busy) > 0 {
		revision.Phase = v1alpha1.PhaseProgressing
		revision.Message = failure + "; undoing the rollout of " + text.List(busy)
		p.requeue(assess.FastPoll)
		return
	}
	p.markFailed(revision, failure)
	p.status.Rollout = nil
}

func (p *planner) markFailed(revision *v1alpha1.RevisionStatus, cause string) {
	revision.Phase, revision.Cause = v1alpha1.PhaseFailed, cause
	revision.Message = p.failureMessage(revision.Record, cause)
	p.notify(v1alpha1.EventFailed, revision.Message)
}

// failureMessage gives the cause, what was left where, and what to do. key is the failed revision's record.
func (s state) failureMessage(key v1alpha1.RecordKey, cause string) string {
	var putBack, kept, stopped, canaries []string
	for _, name := range s.names() {
		service := s.service(name)
		switch {
		case service.Stopped() && service.Is(change.Kept) && s.record(s.status.Stable).Service(name) != nil:
			stopped = append(stopped, name+" ("+service.Status.Change.Detail+")")
		case service.Stopped():
			stopped = append(stopped, name)
		case service.Is(change.PutBack):
			putBack = append(putBack, name)
		case service.Is(change.Kept):
			kept = append(kept, name+" ("+service.Status.Change.Detail+")")
		case service.Is(change.Failed) && service.Live != nil && service.Status.From == key:
			kept = append(kept, name+" (failed)")
		}
		if canary := service.StoppedCanary(); canary != nil {
			canaries = append(canaries, canary.Spec.Name)
		}
	}
	parts := []string{strings.TrimSuffix(cause, ".")}
	if len(putBack) > 0 {
		parts = append(parts, "Put back: "+text.List(putBack))
	}
	if len(kept) > 0 {
		parts = append(parts, "Kept on the new version: "+text.List(kept))
	}
	if len(stopped) > 0 {
		parts = append(parts, "Stopped: "+text.List(stopped))
	}
	if len(canaries) > 0 {
		parts = append(parts, "See `docker service logs "+canaries[0]+"`")
	}
	parts = append(parts, "Deploy a new revision, or run "+s.command(v1alpha1.VerbRetry))
	return text.Line(strings.Join(parts, ". "))
}
