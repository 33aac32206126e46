package image_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
)

// lateOffer is the revision that a replica would make for the stack as it is now.
func (w *world) lateOffer(tag string) swarm.ConfigSpec {
	status := w.shop.status()
	base := store.RevisionOf(w.config(store.Target(&status).ID))
	// No other tag names the image, so the live replica does not find it for itself.
	image := tags.Image{Repository: "app", Tag: tag, Digest: w.Push("app:unlisted")}
	return base.Follow("shop", status.Marks.Revision, []string{"web"}, image)
}

func TestLateFollowUndoesNothingThatAPersonDid(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"apply":             func(w *world) { w.shop.apply(web + withEnvironment) },
		"rollout under way": func(w *world) { w.shop.submit(web + withEnvironment); w.shop.await(3, canary) },
		"rollback":          func(w *world) { w.shop.do(v1alpha1.VerbRollback); w.shop.await(3, ready) },
		"hold":              func(w *world) { w.shop.do(v1alpha1.VerbHold) },
		"delete":            func(w *world) { w.shop.do(v1alpha1.VerbDelete) },
		"delete long ago":   func(w *world) { w.shop.do(v1alpha1.VerbDelete); w.removeAll(v1alpha1.KindAction) },
		"delete and apply":  func(w *world) { w.shop.do(v1alpha1.VerbDelete); w.shop.apply(web) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.shop.deploy(web + other)
			w.shop.deploy(web)
			late := w.lateOffer("1.4.1")
			meanwhile(w)
			w.pass(time.Second)
			before := w.shop.status()
			w.Writes()

			id := w.create(late.Name, late.Labels, late.Data)
			w.until("it removed", func() bool { return w.config(id).ID == "" })
			w.pass(time.Second)
			writes := w.writes()
			if after := w.shop.status(); after.Marks != before.Marks || after.Phase != before.Phase {
				t.Errorf("the stack went from %s %+v to %s %+v", before.Phase, before.Marks, after.Phase, after.Marks)
			}
			if created := slices.Contains(writes.Strings(), "create config stackop.status.shop"); created || len(writes.To("service", "shop_web")) > 0 {
				t.Errorf("wrote %q", writes.Strings())
			}
		})
	}
}

func TestUnreadFollowYieldsToRequestsOnEitherSide(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web + withEnvironment)
	w.shop.deploy(web)
	w.stop()
	late := w.lateOffer("1.4.1")
	w.create(late.Name, late.Labels, late.Data)
	if unchanged := w.shop.submit(web); unchanged.RevisionID != w.shop.status().Revisions[1].ID {
		t.Errorf("an unchanged apply got %+v", unchanged)
	}
	w.shop.ask(v1alpha1.VerbRollback)

	w.restart()
	w.shop.await(3, ready)
	if live, _ := w.Service("shop_web"); len(live.Spec.TaskTemplate.ContainerSpec.Env) != 1 {
		t.Error("the rollback did not restore revision 1")
	}
}

func TestFollowWaitsForAManifestWhoseEventWasLost(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.deaf = true
	w.shop.submit(web + withEnvironment)
	w.pass(time.Second)
	w.deaf = false
	w.Push("app:1.4.1")

	w.pass(11 * time.Minute)
	w.shop.await(3, ready)
	w.shop.runs("web", "1.4.1")
	if service, _ := w.Service("shop_web"); !slices.Contains(service.Spec.TaskTemplate.ContainerSpec.Env, "A=1") {
		t.Error("the person's manifest was not deployed")
	}
}

func TestTwoReplicasThatSawOneStateMakeOneRevision(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.beforeCreate = func(config swarm.ConfigSpec) {
		if config.Labels[v1alpha1.LabelFollows] != "" {
			w.beforeCreate = nil
			rival := w.lateOffer("1.4.2")
			w.create(rival.Name, rival.Labels, rival.Data)
		}
	}
	w.shop.release("1.4.1", ready)
	w.staysQuiet()
	if revisions := w.configs(v1alpha1.KindStack); len(revisions) != 2 {
		t.Errorf("there are %d revisions", len(revisions))
	}
	w.shop.runs("web", "1.4.2")
}

func TestRestartsAtAnyPointMakeOneRevision(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.Push("app:1.4.1")
	for i := range 40 {
		w.restart()
		w.pass(time.Duration(i) * 15 * time.Millisecond)
	}
	w.shop.await(2, ready)
	w.staysQuiet()
	w.wrote()
}

func TestLosingOurConfigsMovesNothingDown(t *testing.T) {
	for _, kinds := range [][]v1alpha1.Kind{
		{v1alpha1.KindStatus}, {v1alpha1.KindRecord}, {v1alpha1.KindFollow},
		{v1alpha1.KindStatus, v1alpha1.KindRecord, v1alpha1.KindFollow},
		{v1alpha1.KindStatus, v1alpha1.KindRecord, v1alpha1.KindStack, v1alpha1.KindLeases},
	} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			w := newWorld(t)
			w.shop.deploy(web)
			w.shop.release("1.4.1", ready)
			w.shop.apply(web + other)
			w.Push("app:1.4.1", "BUILD=2")
			w.Writes()

			w.removeAll(kinds...)
			w.shop.apply(web + withEnvironment + other)
			w.wrote("web")
			w.shop.runs("web", "1.4.1")
			w.shop.release("1.4.2", ready)
		})
	}
}

func TestRecordsLostDuringAFollowStillHaveTheWayBack(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web + worker)
	w.Push("app:1.4.1")
	w.awaitWritten("web", "1.4.1")
	w.pass(2 * time.Second)
	w.removeAll(v1alpha1.KindRecord)
	w.pass(time.Second)

	w.shop.do(v1alpha1.VerbAbort)
	w.shop.await(2, failed)
	w.staysQuiet()
	w.shop.runs("web", "1.4.0")
}

func TestManifestThatHasBecomeInvalidIsCopiedOnce(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.compile = func([]byte, map[string]string, string) (*spec.Stack, error) { return nil, errors.New("too old") }
	w.restart()
	w.Push("app:1.4.1")
	w.shop.awaitMessage("no longer valid: too old")
	w.staysQuiet()

	w.compile = nil
	w.restart()
	w.shop.apply(web)
	w.shop.await(4, ready)
	w.shop.runs("web", "1.4.1")
}

// backup returns the stack's revisions as they are now, with their labels.
func (w *world) backup() (restore func(into *world)) {
	saved := w.configs(v1alpha1.KindStack)
	return func(into *world) {
		for _, config := range saved {
			into.create("restored-"+config.Spec.Name, config.Spec.Labels, config.Spec.Data)
		}
	}
}

func TestRestoredHistoryStartsOnTheImageThatWasInForce(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.shop.release("1.4.1", ready)
	restore := w.backup()
	w.shop.do(v1alpha1.VerbDelete)
	w.Writes()

	restore(w)
	w.until("the stack Ready", func() bool { return w.shop.status().Phase == ready })
	w.staysQuiet()
	w.shop.runs("web", "1.4.1")
	if created := len(w.configs(v1alpha1.KindStack)); created != 2 {
		t.Errorf("it took %d revisions", created)
	}
	w.shop.release("1.4.2", ready)
}

func TestRestoredFollowMovesNoRunningServiceBack(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(webByDigest)
	w.shop.release("stable", ready, "BUILD=2")
	restore := w.backup()
	digest := w.shop.release("stable", ready, "BUILD=3")
	w.Writes()

	restore(w)
	w.pass(5 * time.Minute)
	w.wrote()
	if w.shop.runs("web", digest); w.shop.status().Marks.Revision != 5 {
		t.Errorf("the copies were not read: %+v", w.shop.status().Marks)
	}
}

func TestLateFollowDoesNotPassAnUnseenManifestWhenTheStatusIsLost(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	offer := w.lateOffer("1.4.1")
	w.deaf = true
	w.create("manifest", nil, []byte(`{apiVersion: stackop.swarm/v1alpha1, kind: Stack, metadata: {name: shop},
  spec: {compose: {services: {web: {image: "other:1"}}}}}`))
	w.create(offer.Name, offer.Labels, offer.Data)
	w.pass(time.Second)
	w.deaf = false
	w.removeAll(v1alpha1.KindStatus)
	w.pass(time.Minute)
	w.shop.runs("web", "1.4.0")
	w.pass(10 * time.Minute)
	w.says(w.shop.imageOf("web"), "other:1")
}

func TestNoImageIsOfferedOnAManifestWhoseRemovalWasMissed(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.pass(time.Minute)
	w.deaf = true
	if err := w.RemoveConfig(t.Context(), w.configs(v1alpha1.KindStack)[0].ID); err != nil {
		t.Fatal(err)
	}
	w.pass(time.Second)
	w.deaf = false
	before := w.Running("shop_web")[0].ID
	w.Push("app:1.4.1")

	w.pass(11 * time.Minute)
	if revisions := w.configs(v1alpha1.KindStack); len(revisions) > 0 || w.Running("shop_web")[0].ID != before {
		t.Errorf("an orphaned stack has %d revisions, or a new task", len(revisions))
	}
}
