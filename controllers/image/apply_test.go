package image_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
)

// These are about a person's revision beside a followed image: nothing moves down, and nothing gets stuck.

const (
	// other is a service that follows nothing. Adding it makes a revision that leaves the rest alone.
	other = `
		  other: {image: "other:1"}`
	database = `
		  db:
		    image: app:1.4.0
		    volumes: ["/data:/data"]
		    deploy: {placement: {constraints: [node.hostname==n1]}}
		    x-stackop: {follow: {semver: "~1.4", interval: 1m}}`
	// migrated has a job before web. An image sets MODE for the job alone, since web's own variable comes first.
	migrated = `
		services:
		  migrate:
		    image: app:1.4.0
		    deploy: {restart_policy: {condition: none}}
		    x-stackop: {follow: {semver: "~1.4", interval: 1m}}
		  web:
		    image: app:1.4.0
		    depends_on: [migrate]
		    environment: {MODE: serve}
		    x-stackop: {follow: {semver: "~1.4", interval: 1m}}`
	job = "MODE=job"
)

func (w *world) awaitWritten(service, tag string) {
	w.t.Helper()
	w.until(service+" on "+tag, func() bool { return strings.Contains(w.shop.imageOf(service), ":"+tag+"@") })
}

func TestApplyThatLeavesTheLineAloneKeepsTheImage(t *testing.T) {
	for name, c := range map[string]struct{ file, tag string }{
		"version": {web, "1.4.1"}, "digest": {webByDigest, "stable"}, "under Refresh": {"x-stackop: {images: Refresh}" + webByDigest, "stable"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.shop.deploy(c.file)
			digest := w.shop.release(c.tag, ready, "BUILD=2")
			w.Push("app:"+c.tag, crash)
			w.Writes()

			w.shop.plansNothing(c.file)
			unchanged := w.shop.apply(c.file)
			if pins := w.client().StalePins(t.Context(), w.shop.input(c.file), unchanged); unchanged.StoredAs != "" || len(pins.Warnings)+len(pins.Unchecked) > 0 {
				t.Errorf("got %+v, and %+v", unchanged, pins)
			}
			w.shop.apply(c.file + other)
			w.wrote("other")
			w.shop.apply(c.file + withEnvironment)
			w.shop.runs("web", digest)
		})
	}
}

func TestChangedLineDeploysWhatItSays(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.Push("app:1.3.0")
	w.shop.release("1.4.1", ready)
	w.Writes()

	w.shop.apply(edited(web, "1.4.0", "1.4.1"))
	w.wrote()
	w.shop.apply(edited(web, "1.4", "1.3"))
	w.shop.runs("web", "1.3.0")
}

func TestRevertOfAFailedLineReturnsToTheFollowedImage(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.shop.release("1.4.1", ready)
	w.Push("app:2.0.0", crash)
	w.Writes()

	w.shop.ends(w.shop.submit(edited(web, "1.4", "2.0")), client.Failed)
	w.shop.apply(web)
	w.wrote()
}

func TestNarrowerRangeOrNoFollowMovesNothingDown(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(edited(web, "~1.4", "^1"))
	w.Push("app:1.4.1")
	w.shop.release("1.5.0", ready)
	w.Writes()

	unfollowed := edited(web, `{follow: {semver: "~1.4", interval: 1m}}`, "{}")
	for _, file := range []string{web, edited(web, `semver: "~1.4", `, ""), unfollowed, unfollowed + other} {
		w.shop.apply(file)
		w.pass(5 * time.Minute)
		w.shop.runs("web", "1.5.0")
	}
	w.wrote("other")
	w.says(strings.Join(w.shop.status().Warnings, "\n"), "web stays on app:1.5.0, where following left it")
	if pins := w.client().StalePins(t.Context(), w.shop.input(unfollowed), w.shop.apply(unfollowed)); len(pins.Warnings) > 0 {
		t.Errorf("got %q", pins.Warnings)
	}
	if changes := w.shop.plan("x-stackop: {images: Refresh}" + unfollowed).Changes; len(changes) != 1 {
		t.Errorf("with the line resolved again, plan shows %+v", changes)
	}
}

func TestNewOrRenamedServiceStartsOnTheFollowedImage(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.shop.release("1.4.1", ready)
	w.shop.release("1.4.2", failed, crash)

	w.shop.apply(web + worker + "\n  fixed: {image: 'app:1.4.0'}")
	w.shop.runs("worker", "1.4.1")
	w.shop.runs("fixed", "1.4.0")
	w.says(strings.Join(w.shop.status().Warnings, "\n"), "fixed has no follow, so it stays on app:1.4.0 when that moves on for web, worker")
	w.shop.apply("x-stackop: {prune: true}" + edited(web, "web:", "front:"))
	w.shop.runs("front", "1.4.1")
}

func TestUnchangedApplyNeitherWaitsForAFollowNorRetriesIt(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.shop.release("1.4.1", canary, "MODE=crash-later", "AFTER=20s")
	if during := w.shop.apply(web); during.StoredAs != "" || w.shop.status().Phase != canary {
		t.Errorf("got %+v, and the stack is %s", during, w.shop.status().Phase)
	}

	w.shop.await(2, failed)
	w.shop.plansNothing(web)
	if after := w.shop.apply(web); after.StoredAs == "" || after.Retry != nil {
		t.Errorf("got %+v", after)
	}
	w.shop.await(3, ready)
	w.wrote()
	w.staysQuiet()
}

func TestFollowThatIsSupersededHalfWayIsFinishedLater(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web + worker)
	w.Push("app:1.4.1")
	w.awaitWritten("web", "1.4.1")

	w.shop.apply(web + worker + other)
	w.shop.runs("worker", "1.4.0")
	w.shop.await(4, ready)
	w.wrote("web", "other", "worker")

	w.shop.do(v1alpha1.VerbRollback)
	w.shop.await(5, ready)
	w.staysQuiet()
	w.shop.runs("worker", "1.4.0")
}

func TestApplyDuringAFailureDoesNotKeepTheFailedImage(t *testing.T) {
	for name, fail := range map[string]func(*world){
		"an abort that is not answered yet": func(w *world) { w.shop.ask(v1alpha1.VerbAbort) },
		"while it is put back":              func(w *world) { w.shop.do(v1alpha1.VerbAbort) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.shop.deploy(web + worker)
			w.Push("app:1.4.1")
			w.awaitWritten("web", "1.4.1")
			w.pass(time.Second)
			fail(w)

			w.shop.apply(web + worker + other)
			w.staysQuiet()
			w.shop.runs("web", "1.4.0")
		})
	}
}

func TestRetryDropsABadImageThatWasTakenOverFromAFollow(t *testing.T) {
	w := newWorld(t)
	rolling := edited(web, "{follow", "{rollout: {strategy: Rolling}, follow")
	w.shop.deploy(rolling)
	w.Push("app:1.4.1", "MODE=crash-later", "AFTER=3s")
	w.awaitWritten("web", "1.4.1")
	w.shop.ends(w.shop.submit(rolling+other), client.Failed)

	w.shop.apply(rolling + other)
	w.staysQuiet()
	w.shop.runs("web", "1.4.0")
}

func TestStatefulServiceThatWasKeptNeverGoesDown(t *testing.T) {
	w := newWorld(t)
	file := web + "\n    depends_on: [db]" + database + "\n    environment: {MODE: serve}"
	w.shop.deploy(file)
	w.shop.release("1.4.1", failed, crash)
	w.wrote("db")

	w.shop.plansNothing(file)
	w.shop.apply(file)
	w.shop.apply(file + worker)
	w.wrote("worker")
	w.staysQuiet()
	w.shop.runs("db", "1.4.1")
	w.shop.runs("worker", "1.4.0")
}

func TestFailedOneShotBlocksNoApplyAndIsNotRunOnTheOldImage(t *testing.T) {
	w := newWorld(t)
	w.Push("app:1.4.0", job)
	w.shop.deploy(migrated)
	w.shop.release("1.4.1", failed, crash)
	w.wrote("migrate")

	w.shop.plansNothing(migrated)
	w.shop.apply(migrated)
	w.shop.apply(migrated + other)
	w.wrote("other")
	w.shop.await(4, ready)

	w.shop.release("1.4.2", ready, job)
	w.wrote("migrate", "web")
	w.shop.apply(migrated)
	w.wrote()
}

func TestOneShotRunsOnceForEachImageAcrossARollback(t *testing.T) {
	w := newWorld(t)
	w.Push("app:1.4.0", job)
	w.shop.deploy(migrated)
	w.shop.release("1.4.1", ready, job)
	w.wrote("migrate", "web")
	w.shop.do(v1alpha1.VerbRollback)
	w.shop.await(3, ready)
	w.shop.apply(migrated + other)
	w.wrote("web", "other")

	w.shop.release("1.4.2", ready, job)
	w.wrote("migrate", "web")
}

func TestFollowedImageRunsNoMigrationThatARollbackLeft(t *testing.T) {
	const file = web + `
		  migrate: {image: "migrate:1", deploy: {restart_policy: {condition: none}}}`
	w := newWorld(t)
	w.Push("migrate:1", job)
	w.Push("migrate:2", job)
	second := edited(file, "migrate:1", "migrate:2")
	w.shop.deploy(file)
	w.shop.deploy(second)
	w.shop.do(v1alpha1.VerbRollback)
	w.shop.await(3, ready)
	w.shop.submit(edited(second, "x-stackop: {", "environment: {A: b}\n    x-stackop: {rollout: {promote: Manual}, "))
	w.shop.await(4, v1alpha1.PhaseAwaitingPromotion)
	w.must(w.RemoveConfig(t.Context(), w.shop.status().Revisions[3].ID))
	w.pass(time.Minute)
	w.writes()

	w.shop.release("1.4.1", ready)
	w.wrote("web")
}

func TestImageIsNotCalledUnpullableForAnotherServicesSake(t *testing.T) {
	w := newWorld(t)
	digest := w.Push("other:1")
	w.shop.deploy(web + other)
	w.Withhold(digest, true)
	w.must(w.RemoveService(t.Context(), "shop_other"))
	w.Push("app:1.4.1")
	w.shop.await(2, failed)
	w.says(w.shop.status().Revisions[1].Cause, "other: ", "No such image")
	w.shop.awaitMessage("app:1.4.1 has failed")
}

func TestOneShotThatCouldNotBePulledRunsAtTheNextOffer(t *testing.T) {
	w := newWorld(t)
	w.Push("app:1.4.0", job)
	w.shop.deploy(migrated)
	digest := w.Push("app:1.4.1", job)
	w.Withhold(digest, true)
	w.shop.await(2, failed)
	w.Withhold(digest, false)

	w.shop.await(3, ready)
	w.shop.runs("web", "1.4.1")
}
