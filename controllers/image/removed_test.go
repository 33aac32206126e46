package image_test

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

func (d deployed) removeTarget() {
	status := d.status()
	d.w.must(d.w.RemoveConfig(d.w.t.Context(), store.Target(&status).ID))
	d.w.until("the one in force as the target", func() bool { return d.status().Revision == status.StableRevision })
}

func TestFollowingDoesNotUndoWhatARemovedRevisionLeft(t *testing.T) {
	const file = web + `
		    depends_on: [migrate]
		  migrate: {image: "job:1", deploy: {restart_policy: {condition: none}}}`
	w := newWorld(t)
	w.Push("job:1", job)
	w.Push("job:2", job)
	w.shop.deploy(file)
	newer := edited(file, "job:1", "job:2") + `
		  other: {image: "other:crash"}`
	w.Push("other:crash", crash)
	w.shop.submit(newer)
	w.shop.await(2, failed)
	w.shop.removeTarget()
	w.Writes()

	w.Push("app:1.4.1")
	w.shop.awaitMessage("waits for a new manifest")
	w.wrote()

	w.must(w.RemoveConfig(t.Context(), store.RecordName("shop", w.shop.status().Services["migrate"].From)))
	w.pass(5 * time.Minute)
	w.wrote()

	w.shop.apply(edited(file, "job:1", "job:2"))
	w.shop.await(4, ready)
	w.shop.runs("web", "1.4.1")
}

func TestLateCopyOfARemovedFollowIsNotTaken(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	offer := w.lateOffer("1.4.1")
	w.create(offer.Name, offer.Labels, offer.Data)
	w.shop.await(2, canary)
	w.shop.do(v1alpha1.VerbAbort)
	w.shop.await(2, failed)
	w.shop.removeTarget()

	w.create(offer.Name, offer.Labels, offer.Data)
	w.pass(time.Minute)
	if got := w.shop.status().Marks.Revision; got != 2 {
		t.Errorf("the aborted image has made revision %d", got)
	}
}

func TestImageOfARefusedRevisionStillHasItsTurn(t *testing.T) {
	const blocker = `
		  other: {image: "other:1", ports: ["80:80"]}`
	w := newWorld(t)
	w.shop.deploy(web + blocker)
	w.shop.do(v1alpha1.VerbHold)
	w.Push("app:1.4.1")
	w.shop.submit(edited(web, "1.4.0", "1.4.1") + `
		    ports: ["80:80"]`)
	w.shop.await(2, failed)
	w.shop.do(v1alpha1.VerbRelease)
	w.shop.apply(web + blocker)
	w.shop.await(4, ready)
	w.shop.runs("web", "1.4.1")
}

func TestFollowingGoesOnInAStackThatWasCreatedAfreshMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.pass(time.Minute)
	heldUp := true
	w.beforeLabel = func(config swarm.Config) error {
		if config.Spec.Name != store.FollowName("shop") || !heldUp {
			return nil
		}
		for heldUp {
			w.scheduler.Sleep(time.Second)
		}
		return engine.ErrUnknownOutcome
	}
	w.Push("app:1.4.1")
	w.pass(2 * time.Minute)
	w.shop.do(v1alpha1.VerbDelete)
	w.shop.deploy(web)
	w.pass(time.Minute)

	heldUp = false
	w.shop.await(2, ready)
}

func TestFailedImageIsRememberedWhileOnlyTheServicesAreLeft(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.Push("app:1.4.1", crash)
	w.shop.await(2, failed)
	w.shop.awaitMessage("is not offered again")
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindLeases)
	w.restart()
	w.pass(time.Minute)

	w.shop.deploy(web)
	w.pass(5 * time.Minute)
	if got := w.shop.status().Marks.Revision; got != 1 {
		t.Errorf("the failed image has made revision %d", got)
	}
}

func TestFollowStateGoesWithTheLastServiceOfAStackThatHasNoManifest(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.shop.awaitMessage("no newer image is known")
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindLeases)
	service, _ := w.Service("shop_web")
	w.must(w.RemoveService(t.Context(), service.ID))
	w.until("the state gone", func() bool { return len(w.configs(v1alpha1.KindFollow)) == 0 })
}
