package stack_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

func TestRemovingTheManifestInForce(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.deploy(oneService, "2").remove()
	w.awaitPhase(v1alpha1.PhaseOrphaned)
	w.edit("web", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Env = []string{"A=1"} })
	w.pass(time.Minute)
	w.wrote()

	w.store(oneService, "2").await(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	w.wrote("update web")
}

func TestRemovingTheManifestInFlight(t *testing.T) {
	const grown = "x-stackop: {prune: true}" + oneService + "\n  extra: {image: 'app:1'}"
	w := newWorld(t)
	w.deploy("x-stackop: {prune: true}"+oneService, "1")
	revision := w.store(grown, "2")
	revision.await(v1alpha1.PhaseCanary)
	revision.remove()
	w.awaitPhase(v1alpha1.PhaseReady, "revision 1")
	w.pass(time.Minute)
	w.wrote("create extra")
	if w.has("web-canary") {
		t.Error("the canary outlived its manifest")
	}
}

func TestLostObjectsAreRebuiltWithNoWrite(t *testing.T) {
	for _, kinds := range [][]v1alpha1.Kind{
		{v1alpha1.KindStatus}, {v1alpha1.KindRecord}, {v1alpha1.KindLeases},
		{v1alpha1.KindStatus, v1alpha1.KindRecord, v1alpha1.KindLeases},
	} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			w := newWorld(t)
			w.deploy(threeWaves, "1", "1", "1")
			w.store(threeWaves, "2", "1", "crash").await(v1alpha1.PhaseFailed)
			w.Push("app:1", "MOVED=1")
			w.Push("app:2", "MOVED=1")
			w.Writes()

			w.removeAll(kinds...)
			w.pass(time.Minute)

			if writes := w.Writes().To(engine.TypeService); len(writes) > 0 {
				t.Errorf("wrote %q", writes.Strings())
			}
			if status := w.status(); status.Phase != v1alpha1.PhaseFailed || status.StableRevision != 1 {
				t.Errorf("the stack is %s with revision %d in force", status.Phase, status.StableRevision)
			}
			if records, leases := w.configs(v1alpha1.KindRecord), w.configs(v1alpha1.KindLeases); len(records) != 2 || len(leases) != 1 {
				t.Errorf("there are %d records and %d tables of leases", len(records), len(leases))
			}
		})
	}
}

func TestNothingGrowsWithoutBound(t *testing.T) {
	const file = `
	x-stackop: {historyLimit: 2}
	services:
	  web: {image: "app:1", configs: [page], deploy: {replicas: 0}}
	configs: {page: {content: "$1"}}`
	w := newWorld(t)
	for i := range 8 {
		w.deploy(file, fmt.Sprint("text ", i))
	}
	for range 5 {
		w.store("services: {}").await(v1alpha1.PhaseInvalid)
	}
	for range 30 {
		w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort}).await(v1alpha1.PhaseRejected)
	}
	w.pass(2 * time.Minute)
	for kind, want := range map[v1alpha1.Kind]int{
		v1alpha1.KindStack: 3 + 2, v1alpha1.KindRecord: 3, v1alpha1.KindContent: 3, v1alpha1.KindAction: 20,
	} {
		if got := len(w.configs(kind)); got != want {
			t.Errorf("%d of kind %s are kept, want %d", got, kind, want)
		}
	}
	w.pass(time.Hour)
	if status := w.status(); len(w.configs(v1alpha1.KindAction))+len(status.Verdicts) > 0 || len(status.Revisions) != 5 {
		t.Errorf("the status keeps %d verdicts and %d revisions", len(status.Verdicts), len(status.Revisions))
	}
}

func TestIdleWritesOnlyTheHeartbeat(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	w.pass(time.Hour)
	for _, write := range w.Writes() {
		w.says(write.Name, v1alpha1.ControllerNamePrefix)
	}
}

func TestRollbackKeepsItsDigestAndItsPlace(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	before, _ := w.Service("shop_web")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback}).await(v1alpha1.PhaseRejected, "no earlier revision")
	w.deploy(oneService, "2")
	w.Push("app:1", "MOVED=1")

	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback}).await(v1alpha1.PhaseDone, "revision 3 restores revision 1")
	w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
	if after, _ := w.Service("shop_web"); after.Spec.TaskTemplate.ContainerSpec.Image != before.Spec.TaskTemplate.ContainerSpec.Image {
		t.Errorf("rolled back to %s", after.Spec.TaskTemplate.ContainerSpec.Image)
	}

	// The manifest comes after the action, though before the action's own revision is made.
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback})
	w.store(oneService, "3").await(v1alpha1.PhaseReady)
	w.runs("web", 2, "app:3")
}

func TestPruneAndDeleteGoInReverseOrder(t *testing.T) {
	w := newWorld(t)
	w.deploy(threeWaves, "1", "1", "1")
	const other = "x-stackop: {prune: $1}\nservices: {other: {image: 'app:1'}}"
	w.deploy(other, "false")
	w.warns("api, db, web", "prune")
	w.store(other, "true")
	w.until("db gone", func() bool { return !w.has("db") })
	w.wrote("remove web", "remove api", "remove db")

	w.deploy(threeWaves, "1", "1", "1")
	deletion := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	again := w.store(oneService, "2")
	deletion.await(v1alpha1.PhaseDone)
	again.await(v1alpha1.PhaseReady)
	w.wrote("remove web", "remove api", "remove db", "remove other", "create web")
	if number := again.label(v1alpha1.LabelRevision); number != "1" {
		t.Errorf("the new stack starts at revision %s", number)
	}
}

func TestDeleteLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.store(oneService, "crash").await(v1alpha1.PhaseFailed)
	w.KillNode(w.Running("shop_web")[0].NodeID)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}).await(v1alpha1.PhaseDone, "is down")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}).await(v1alpha1.PhaseRejected, "no stack shop")
	w.pass(2 * time.Hour)

	configs, _ := w.Configs(t.Context(), engine.Filter{})
	services, _ := w.Services(t.Context(), engine.Filter{})
	networks, _ := w.Networks(t.Context(), engine.Filter{NamePrefixes: []string{stack}})
	if len(configs) != 1 || len(services)+len(networks) > 0 {
		t.Errorf("left %d configs beside the heartbeat, %d services and %d networks", len(configs)-1, len(services), len(networks))
	}
}

func TestDriftBacksOff(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	scale := func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas = new(uint64(5)) }
	for range 3 {
		w.edit("web", scale)
		w.pass(3 * time.Second)
		w.wrote("update web")
	}
	w.edit("web", scale)
	w.pass(10 * time.Second)
	w.wrote()
	w.warns("deploy.replicas", "x-stackop.ignore")

	w.store(`services: {web: {image: "app:1", deploy: {replicas: 2}, x-stackop: {ignore: [replicas]}}}`).await(v1alpha1.PhaseReady)
	w.pass(time.Hour)
	w.wrote()
	w.runs("web", 5, "app:1")
}

func TestRemovedServiceIsCreatedAgain(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	live, _ := w.Service("shop_web")
	w.must(w.RemoveService(t.Context(), live.ID))
	w.pass(time.Minute)
	w.wrote("remove web", "create web")
	w.awaitPhase(v1alpha1.PhaseReady)
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.create([]byte("?"), map[string]string{
		v1alpha1.LabelKind: string(v1alpha1.KindRecord), v1alpha1.LabelStack: stack, v1alpha1.LabelFormat: fmt.Sprint(v1alpha1.Format + 1),
	})
	w.store(oneService, "2")
	w.pass(10 * time.Minute)
	w.says(w.status().Message, "left alone", "newer stackop")
	if writes := w.Writes().To(engine.TypeService); len(writes) > 0 {
		t.Errorf("wrote %q", writes.Strings())
	}
}

func TestManifestWithNoName(t *testing.T) {
	w := newWorld(t)
	w.create([]byte("apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nspec: {compose: {services: {a: {image: b}}}}"), nil).await(v1alpha1.PhaseInvalid, "name")
	w.create([]byte("apiVersion: stackop.swarm/v1alpha1\nkind: Action\nspec: {verb: abort}"), nil).await(v1alpha1.PhaseRejected, "stack")

	w.store("services: {}").await(v1alpha1.PhaseInvalid)
	w.awaitPhase(v1alpha1.PhaseInvalid)
	w.removeAll(v1alpha1.KindStack)
	w.until("no status", func() bool { return len(w.configs(v1alpha1.KindStatus))+len(w.configs(v1alpha1.KindLeases)) == 0 })
}

func TestNamesThatDifferOnlyInCase(t *testing.T) {
	w := newWorld(t)
	_, err := w.CreateService(t.Context(), swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: "SHOP_web"},
		TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: "app:1"}},
	}, "")
	w.must(err)
	w.store(oneService, "1").await(v1alpha1.PhaseFailed, "SHOP_web")

	twin := w.create([]byte("services: {api: {image: 'app:1'}}"), map[string]string{v1alpha1.LabelStack: "Shop"})
	twin.await(v1alpha1.PhaseInvalid, "stack shop exists")
	w.do(v1alpha1.VerbDelete)
	w.restart()
	w.pass(time.Minute)
	if _, deployed := w.Service("Shop_api"); deployed {
		t.Error("a manifest that was Invalid has been deployed after all")
	}
}
