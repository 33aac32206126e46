package image_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/store"
)

const (
	ready  = v1alpha1.PhaseReady
	failed = v1alpha1.PhaseFailed
	canary = v1alpha1.PhaseCanary
	crash  = "MODE=crash"
)

func TestHighestVersionInTheRangeGoesThroughACanary(t *testing.T) {
	w := newWorld(t)
	file := []byte(strings.ReplaceAll(web, "\t", ""))
	base := w.create("first", map[string]string{v1alpha1.LabelStack: "shop", v1alpha1.LabelSource: "infra", v1alpha1.LabelCommit: "abc"}, file)
	w.shop.await(1, ready)
	for _, tag := range []string{"1.4.9", "1.5.0", "1.4.11-rc1", "v1.4.12", "20240101"} {
		w.Push("app:" + tag)
	}
	digest := w.Push("app:1.4.10")

	w.shop.await(2, canary)
	w.shop.runs("web", "1.4.0")
	w.shop.awaitMessage("web: app:1.4.10 is being rolled out")
	w.shop.await(2, ready)
	w.shop.runs("web", "1.4.10")
	w.staysQuiet()

	revision := w.config(w.shop.status().Revisions[1].ID).Spec
	for label, want := range map[string]string{
		v1alpha1.LabelFollows: base, v1alpha1.LabelOffer: `{"web":"app:1.4.10@` + digest + `"}`, v1alpha1.LabelAuthor: "stackop",
		v1alpha1.LabelNote: "follows app:1.4.10", v1alpha1.LabelSource: "infra", v1alpha1.LabelCommit: "abc",
	} {
		if got := revision.Labels[label]; got != want || !bytes.Equal(revision.Data, file) {
			t.Errorf("%s is %q, want %q, on the same manifest", label, got, want)
		}
	}
	images, err := report.FollowedImages(t.Context(), w.Swarm, "shop")
	want := []report.FollowedImage{{Services: []string{"web"}, Floor: "app:1.4.0", Semver: "~1.4", Image: "app:1.4.10@" + digest}}
	if diff := cmp.Diff(want, images); err != nil || diff != "" {
		t.Error(diff, err)
	}
}

func TestDigestThatHasRunOrFailedIsNotOfferedAgain(t *testing.T) {
	w := newWorld(t)
	first := w.Push("app:stable")
	w.shop.deploy(edited(webByDigest, "{interval: 1m}", "{}"))
	second := w.shop.release("stable", ready, "BUILD=2")
	w.shop.runs("web", second)

	w.shop.release("stable", failed, crash)
	w.staysQuiet()
	w.says(w.shop.message(), "has failed")
	w.Tag("app:stable", first)
	w.shop.awaitMessage("has run before")
	w.staysQuiet()
	w.shop.runs("web", second)

	w.shop.runs("web", w.shop.release("stable", ready, "BUILD=3"))
}

func TestFailureBarsThatVersionAndTheSkippedOnes(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.Push("app:1.4.1")
	bad := w.shop.release("1.4.2", failed, crash)
	w.wrote()
	w.Tag("app:1.4.3", bad)
	w.staysQuiet()
	w.says(w.shop.message(), "app:1.4.3 has failed")

	w.shop.release("1.4.2", ready, "FIXED=1")
	w.shop.runs("web", "1.4.2")
}

func TestAbortedImageIsNotOfferedAgainButCanBeRetried(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.shop.release("1.4.1", canary)
	w.shop.do(v1alpha1.VerbAbort)
	w.shop.await(2, failed)
	w.staysQuiet()

	w.shop.do(v1alpha1.VerbRetry)
	w.shop.await(2, ready)
	w.shop.runs("web", "1.4.1")
	w.shop.awaitMessage("no newer image")
}

// fluxcd/flux2#4676
func TestRollbackStays(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.Push("app:1.4.1")
	w.shop.release("1.4.2", ready)
	w.shop.do(v1alpha1.VerbRollback)
	w.shop.await(3, ready)
	w.staysQuiet()
	w.says(w.shop.message(), "app:1.4.2 was rolled back")

	w.removeAll(v1alpha1.KindFollow)
	w.restart()
	w.staysQuiet()
	w.shop.apply(web + withEnvironment)
	w.staysQuiet()
	w.shop.runs("web", "1.4.0")

	w.shop.release("1.4.3", ready)
	w.shop.runs("web", "1.4.3")
}

func TestWhatWasTriedOutlastsTheHistoryAndTheFollow(t *testing.T) {
	w := newWorld(t)
	file := "x-stackop: {historyLimit: 0}" + web
	w.shop.deploy(file)
	w.shop.release("1.4.1", failed, crash)
	w.shop.apply(edited(file, `{follow: {semver: "~1.4", interval: 1m}}`, "{}"))
	w.shop.awaitMessage("no image is followed")
	w.restart()
	w.shop.apply(file)
	w.staysQuiet()
	w.says(w.shop.message(), "app:1.4.1 has failed")
}

func TestLoweringTheLineIsARollback(t *testing.T) {
	w := newWorld(t)
	file := "x-stackop: {historyLimit: 0}" + web
	w.Push("app:1.4.1")
	w.Push("app:1.4.2")
	w.shop.deploy(edited(file, "1.4.0", "1.4.2"))
	w.shop.apply(file)
	w.staysQuiet()
	w.shop.runs("web", "1.4.0")
}

// argoproj-labs/argocd-image-updater#546
func TestTagThatCannotBePulledYetWaits(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.Tag("app:1.4.1", "sha256:"+strings.Repeat("0", 64))
	w.shop.awaitMessage("app:1.4.1 cannot be pulled yet: manifest unknown")
	w.staysQuiet()

	w.SetPlatform(w.Push("app:1.4.1", "ARCH=arm"), swarm.Platform{OS: "linux", Architecture: "arm64"})
	w.shop.awaitMessage("has no build yet for the platform")
	w.asked = nil
	w.staysQuiet()
	if slices.ContainsFunc(w.asked, func(question string) bool { return strings.HasPrefix(question, "pull") }) {
		t.Errorf("the same manifest was downloaded again: %q", w.asked)
	}

	w.shop.release("1.4.1", ready)
	w.shop.runs("web", "1.4.1")
}

// argoproj-labs/argocd-image-updater#546
func TestImageThatNoNodeCanPullIsTriedAgainEverLater(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	digest := w.Push("app:1.4.1")
	w.Withhold(digest, true)
	w.shop.await(2, failed)
	for i, want := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
		failedAt := w.Now()
		w.until("the next try", func() bool { return w.shop.status().Revision == i+3 })
		if waited := w.Now().Sub(failedAt); waited < want-5*time.Second || waited > want+5*time.Second {
			t.Errorf("try %d came after %s, want %s", i+2, waited, want)
		}
		w.shop.await(i+3, failed)
	}
	w.wrote()

	w.Withhold(digest, false)
	w.shop.await(6, ready)
	w.shop.runs("web", "1.4.1")
}

func TestOneImageMovesInOneRevisionAndAnotherInTheNext(t *testing.T) {
	w := newWorld(t)
	w.Push("proxy:2.0")
	w.Push("cache:7")
	w.shop.deploy(web + worker + `
		  cache: {image: "cache:7", x-stackop: {images: Refresh}}
		  proxy: {image: "proxy:2.0", x-stackop: {follow: {semver: "^2", interval: 1m}}}`)
	w.Push("cache:7", "BUILD=2")
	w.Push("proxy:2.1", crash)
	w.Push("app:1.4.1")

	w.shop.await(3, ready)
	w.wrote("web", "worker")
	w.staysQuiet()
	w.says(w.shop.status().Revisions[1].Cause, "proxy")
	w.shop.runs("worker", "1.4.1")
	w.shop.runs("proxy", "2.0")
}

func TestWaitsForAHoldARolloutAndAPersonsFailure(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.shop.do(v1alpha1.VerbHold)
	w.Push("app:1.4.1")
	w.shop.awaitMessage("app:1.4.1 waits for the hold to end")
	w.staysQuiet()

	broken := w.shop.submit(web + edited(withEnvironment, `A: "1"`, "MODE: crash"))
	w.shop.do(v1alpha1.VerbRelease)
	w.shop.awaitMessage("waits for the rollout under way")
	w.shop.ends(broken, client.Failed)
	w.shop.awaitMessage("waits because revision 2 is Failed")
	w.staysQuiet()

	w.shop.apply(web)
	w.shop.await(4, ready)
	w.shop.runs("web", "1.4.1")
}

func TestStateGoesWithTheFollowOrTheStack(t *testing.T) {
	w := newWorld(t)
	gone := func() bool { return w.config(store.FollowName("shop")).ID == "" }
	w.shop.deploy(web)
	w.shop.awaitMessage("no newer image")
	w.shop.apply(edited(web, `{follow: {semver: "~1.4", interval: 1m}}`, "{}"))
	w.until("the state gone", gone)

	w.shop.apply(web)
	w.shop.release("1.4.1", failed, crash)
	w.shop.do(v1alpha1.VerbDelete)
	w.asked = nil
	w.staysQuiet()
	if !gone() || len(w.asked) > 0 {
		t.Errorf("after a delete the state says %q, and the registry is asked %q", w.shop.message(), w.asked)
	}
}
