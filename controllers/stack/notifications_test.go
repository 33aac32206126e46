package stack_test

import (
	"fmt"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func TestEveryNotificationHasAnIDOfItsOwn(t *testing.T) {
	const services = 25
	file := "services:"
	for i := range services {
		file += fmt.Sprintf("\n  s%d: {image: 'app:1', deploy: {replicas: 0}}", i)
	}
	w := newWorld(t)
	w.deploy(file)

	// All of them drift before one pass, and so overfill the outbox.
	snap, err := load.Once(t.Context(), w.Swarm, stack)
	w.must(err)
	for _, live := range snap.Services {
		live.Spec.TaskTemplate.ContainerSpec.Env = []string{"FIX=1"}
	}
	outbox := plan.Make(plan.Input{Snapshot: snap, Notify: true, Began: w.Now(), Now: w.Now()}).Status.Outbox
	ids := map[string]bool{}
	for _, notification := range outbox {
		ids[notification.ID] = true
	}
	if len(outbox) != 20 || len(ids) != len(outbox) {
		t.Errorf("%d notifications have %d IDs", len(outbox), len(ids))
	}
}

func TestANotificationCarriesTheRecord(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "1", "")
	input := w.input(filled(incidentFile, "2", "1", "1", "promote: Manual"))
	input.By = store.Provenance{Author: "dev", Note: "version 2", Commit: "c0ffee"}
	_, err := w.client().Submit(t.Context(), input)
	w.must(err)
	w.awaitPhase(v1alpha1.PhaseAwaitingPromotion)
	w.stop()

	// A newer revision ends the aborted one in the same pass.
	w.actAs("lead", v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
	w.store(incidentFile, "3", "1", "1", "")
	loader, err := load.ForStack(t.Context(), w.Swarm, stack)
	w.must(err)
	in := plan.Input{Notify: true, Began: w.Now(), Now: w.Now()}
	in.Snapshot, err = loader.Snapshot(t.Context(), stack)
	w.must(err)
	var p plan.Plan
	w.must(loader.PlanWith(t.Context(), &in, &load.Drafts{}, func(string) string { return "" }, func() []record.Request {
		p = plan.Make(in)
		return p.Needs
	}))
	n := p.Status.Outbox[0]
	if n.Event != v1alpha1.EventFailed || n.Revision != 2 || text.Origin(n.Commit, n.Author, n.Note) != "c0ffee by dev: version 2" ||
		n.Action == nil || n.Action.Verb != v1alpha1.VerbAbort || n.Action.Author != "lead" {
		t.Errorf("the notification is %+v, with %+v", n, n.Action)
	}
}
