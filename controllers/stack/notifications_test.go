package stack_test

import (
	"fmt"
	"testing"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/plan"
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
