package stack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func (w *world) actAs(author string, request v1alpha1.ActionSpec) object {
	request.Stack = stack
	id, err := w.client().SubmitAction(w.t.Context(), request, store.Provenance{Author: author, Note: author + "'s reason"})
	w.must(err)
	return object{w, id}
}

func describeRecord(history []report.Revision) (lines []string) {
	for _, r := range history {
		lines = append(lines, fmt.Sprint(r.Revision, " ", text.Origin(r.Commit, r.Author, r.Note)))
		for _, a := range r.Actions {
			lines = append(lines, fmt.Sprint(a.Verb, " ", a.Phase, " ", text.Origin(a.Commit, a.Author, a.Note)))
		}
	}
	return lines
}

func TestTheRecordOutlastsTheActionsAndTheStatus(t *testing.T) {
	w := newWorld(t)
	submit := func(tag, author string) object {
		input := w.input(filled(incidentFile, tag, "1", "1", "promote: Manual"))
		input.By = store.Provenance{Author: author, Note: "version " + tag, Commit: "c0ffee" + tag}
		submission, err := w.client().Submit(t.Context(), input)
		w.must(err)
		return object{w, submission.RevisionID}
	}
	first := submit("1", "ci")
	first.await(v1alpha1.PhaseReady)
	if submit("1", "other") != first {
		t.Error("another author made another revision")
	}
	for _, verb := range []v1alpha1.Verb{v1alpha1.VerbHold, v1alpha1.VerbRelease, v1alpha1.VerbRestart} {
		w.actAs("oncall", v1alpha1.ActionSpec{Verb: verb}).await(v1alpha1.PhaseDone)
	}
	second := submit("2", "dev")
	second.await(v1alpha1.PhaseAwaitingPromotion)
	w.actAs("nobody", v1alpha1.ActionSpec{Verb: v1alpha1.VerbRetry}).await(v1alpha1.PhaseRejected)
	w.actAs("lead", v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote})
	second.await(v1alpha1.PhaseReady)
	w.actAs("oncall", v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback, Now: true})
	w.until("the rollback", func() bool { return w.status().StableRevision == 3 })

	w.pass(2 * time.Hour)
	w.removeAll(v1alpha1.KindStatus)
	w.awaitPhase(v1alpha1.PhaseReady)
	want := []string{
		"1 c0ffee1 by ci: version 1",
		"hold Done by oncall: oncall's reason", "release Done by oncall: oncall's reason", "restart Done by oncall: oncall's reason",
		"2 c0ffee2 by dev: version 2",
		"promote Done by lead: lead's reason", "rollback Done by oncall: oncall's reason",
		"3 c0ffee1 by oncall: oncall's reason",
	}
	if got := describeRecord(w.history()); !slices.Equal(got, want) || len(w.configs(v1alpha1.KindAction)) > 0 {
		t.Errorf("the record is\n%s", strings.Join(got, "\n"))
	}
	if web, _ := w.Service(stack + "_web"); strings.Contains(fmt.Sprint(web.Spec.Labels), "c0ffee") {
		t.Errorf("the record is on a service: %v", web.Spec.Labels)
	}
}

func TestTheRecordIsBoundedAndIsOnlyText(t *testing.T) {
	w := newWorld(t)
	forged := `[{"verb":"promote","author":"the boss"}]`
	w.create([]byte("services: {web: {image: 'app:1'}}"), map[string]string{
		v1alpha1.LabelStack: stack, v1alpha1.LabelActions: forged,
	}).await(v1alpha1.PhaseReady)
	if actions := w.history()[0].Actions; len(actions) > 0 {
		t.Errorf("a manifest brought its own record: %+v", actions)
	}
	hostile := strings.Repeat("\x1b[2J\u202e<é", 2000)
	var last object
	for i := range store.MaxActions + 10 {
		request := v1alpha1.ActionSpec{Stack: stack, Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(i % 3)}
		last = w.create(manifest.EncodeAction(request), map[string]string{
			v1alpha1.LabelAuthor: hostile, v1alpha1.LabelNote: hostile, v1alpha1.LabelCommit: hostile,
		})
	}
	last.await(v1alpha1.PhaseDone)
	actions := w.history()[0].Actions
	newest := actions[len(actions)-1]
	if len(actions) != store.MaxActions || fmt.Sprint(newest.Index) != last.label(v1alpha1.LabelIndex) {
		t.Errorf("%d actions are kept, and the newest is %d", len(actions), newest.Index)
	}
	if len(newest.Author) > store.MaxAuthor || len(newest.Note) > store.MaxNote || strings.ContainsAny(newest.Note, "\x1b\u202e") {
		t.Errorf("the record has %q and %q", newest.Author, newest.Note)
	}
}

func TestHistorySaysWhatHappened(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "1", "")
	for _, name := range []string{"db", "web"} {
		w.edit(name, func(s *swarm.ServiceSpec) {
			delete(s.Labels, v1alpha1.LabelSpecHash)
			delete(s.Labels, v1alpha1.LabelTaskHash)
		})
	}
	w.removeAll(v1alpha1.KindStatus, v1alpha1.KindStack, v1alpha1.KindRecord)
	migrate, _ := w.Service(stack + "_migrate")
	w.must(w.RemoveService(t.Context(), migrate.ID))
	adopting := strings.Replace(incidentFile, "x-stackop:", "x-stackop:\n  adopt: true", 1)
	w.deploy(adopting, "1", "1", "2", "")
	w.deploy(adopting, "2", "2", "2", "")
	w.do(v1alpha1.VerbRollback)
	w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
	w.deploy(adopting, "3", "2", "2", "")
	w.store(adopting, "crash", "3", "2", "").await(v1alpha1.PhaseFailed)
	w.deploy(adopting, "3", "2", "2", "")

	var got []string
	for _, r := range w.history() {
		var changes []string
		for _, c := range r.Changes {
			changes = append(changes, fmt.Sprint(c.Kind, " ", c.Service, c.Fields))
		}
		got = append(got, strings.Join(slices.Sorted(slices.Values(changes)), ", "))
		if r.Created.IsZero() {
			t.Errorf("revision %d has no date", r.Revision)
		}
	}
	want := []string{
		"Added migrate[], Adopted db[], Adopted web[deploy.replicas]",
		"Changed migrate[image], Changed web[image]",
		"Changed web[image]", // The rollback does not write the one-shot,
		"Changed web[image]", // so that has this spec already.
		"Changed migrate[image], Changed web[image]",
		"Changed migrate[image]", // It differs from no revision in force, and runs all the same.
	}
	if !slices.Equal(got, want) {
		t.Errorf("history has\n%s", strings.Join(got, "\n"))
	}
}
