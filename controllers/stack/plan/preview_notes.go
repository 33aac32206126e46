package plan

import (
	"fmt"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// This file has what `stackop plan` tells people about a change, beyond its fields. An empty note is none.

func notesOn(c ServiceChange, want *spec.Service) []string {
	if c.Kind == v1alpha1.ChangeCreate && len(c.Takes) > 0 {
		want = change.Isolated(want)
	}
	notes := strategy.Named(c.Strategy).Notes(want)
	switch {
	case c.Kind == v1alpha1.ChangeRecreate:
		notes = append(notes, "it is removed and created again, so it is down in between")
	case c.Kind == v1alpha1.ChangeSchedule:
		notes = append(notes, "a cron tool runs it; it is written between two runs, and this does not run it")
	case c.Runs && spec.IsGlobal(want.Spec):
		notes = append(notes, "it runs on every node: a global one-shot cannot be changed without running it")
	}
	switch {
	case c.Kind == v1alpha1.ChangeCreate:
		later, _ := strategy.Choose(want, want.Spec, want.Spec)
		notes = append(notes, strategy.Advice(want, strategy.Named(later).UsesCanary()))
	case c.Strategy != "" && c.Kind != v1alpha1.ChangeRun:
		notes = append(notes, strategy.BakeNotes(want)...)
		notes = append(notes, strategy.Advice(want, strategy.Named(c.Strategy).UsesCanary()))
	}
	return notes
}

// handoverNotes give the order of each hand-over, and its gap.
func handoverNotes(taker change.Input, takes []v1alpha1.Handover) (notes []string) {
	for _, h := range takes {
		letsGo := "is updated first"
		if h.Stops {
			letsGo = "is stopped first"
		}
		grace := spec.Grace(taker.Swarm.Live(h.From).Spec.TaskTemplate)
		notes = append(notes, fmt.Sprintf("it takes over %s from %s: %[2]s %s, its old tasks exit, and only then does "+
			"%s start; the gap in between lasts for their grace period of up to %s, and until %[4]s is up",
			text.List(h.What), h.From, letsGo, taker.Name, grace))
	}
	return notes
}

// updateNotes say what Swarm will and will not do with the update of a long-running service.
func updateNotes(s change.Input, planned *v1alpha1.Change) []string {
	switch {
	case s.Live == nil || planned.Kind != v1alpha1.ChangeUpdate:
		return nil
	case s.Stopped():
		return []string{"it was stopped for an earlier rollout, and starts again"}
	case planned.Strategy == "":
		return nil
	}
	want := s.Want()
	next := strategy.NextSpec(s.Live, s.Baseline(), want, false)
	if planned.StopFirst {
		next = strategy.StoppingFirst(next, want)
	}
	notes := []string{strategy.OverlapNote(want, s.Live, next), strategy.DNSNote(s.Live.Spec, next)}
	if strategy.Named(planned.Strategy).UsesCanary() && strategy.MustRunAlone(want, s.Live.Spec) {
		notes = append(notes, "its canary runs beside its tasks, which rollout.strategy: Auto would not allow")
	}
	if paused := s.Live.OnPausedNodes(); len(paused) > 0 {
		notes = append(notes, change.DeferredNote(paused.NodeNames()))
	}
	return notes
}
