package image_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// asksInTenMinutes checks that nothing is written, and that each of the questions is put once a minute.
func (w *world) asksInTenMinutes(questions ...string) {
	w.t.Helper()
	w.pass(90 * time.Second)
	w.asked = nil
	w.Writes()
	w.pass(10 * time.Minute)
	slices.Sort(w.asked)
	want := slices.Sorted(slices.Values(slices.Repeat(questions, 10)))
	if writes := w.writes(); !slices.Equal(w.asked, want) || len(writes) > 0 {
		w.t.Errorf("asked %q, and wrote %q", w.asked, writes.Strings())
	}
}

// containrrr/shepherd#125
func TestFiftyServicesCostOneHeadForEachInterval(t *testing.T) {
	w := newWorld(t)
	var file strings.Builder
	file.WriteString("services:\n")
	for i := range 50 {
		fmt.Fprintf(&file, "  s%d: {image: 'app:stable', x-stackop: {follow: {interval: 1m}}}\n", i)
	}
	w.shop.deploy(file.String())
	w.asksInTenMinutes("head app:stable")

	digest := w.shop.release("stable", ready, "BUILD=2")
	for i := range 50 {
		w.shop.runs(fmt.Sprint("s", i), digest)
	}
}

// shizunge/gantry#19
func TestSeveralStacksOnOneImageAllFollow(t *testing.T) {
	w := newWorld(t)
	stacks := []deployed{w.shop, {w, "blog"}, {w, "wiki"}}
	for _, stack := range stacks {
		stack.deploy(web)
	}
	w.asksInTenMinutes("tags app")

	w.Push("app:1.4.1")
	for _, stack := range stacks {
		stack.await(2, ready)
		stack.runs("web", "1.4.1")
	}
}

// fluxcd/image-reflector-controller#159. The pages are the registry client's part, and its own tests have them.
func TestNewestOfThousandsOfTagsCostsOneHead(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	for i := range 2500 {
		w.Push(fmt.Sprint("app:1.4.", i+1))
	}
	w.asked = nil
	w.shop.await(2, ready)
	w.shop.runs("web", "1.4.2500")
	if heads := slices.DeleteFunc(w.asked, func(q string) bool { return !strings.HasPrefix(q, "head") }); len(heads) != 1 {
		t.Errorf("asked %q", heads)
	}
}

// fluxcd/flux2#4984
func TestTakeoverWithAStaleListMovesNothingDown(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.Push("app:1.4.1")
	w.shop.release("1.4.2", ready)
	w.listed = []string{"1.4.0", "1.4.1"}
	w.removeAll(v1alpha1.KindFollow)
	w.restart()
	w.staysQuiet()
	w.shop.runs("web", "1.4.2")
	w.says(w.shop.message(), "no newer image")
}

func TestAnotherStacksOlderAnswerMovesNoDigestBack(t *testing.T) {
	w := newWorld(t)
	hourly := edited(webByDigest, "1m", "1h")
	deployed{w, "blog"}.deploy(hourly)
	digest := w.Push("app:stable", "BUILD=2")
	w.shop.deploy(hourly)
	w.pass(5 * time.Minute)
	if w.shop.runs("web", digest); w.shop.status().Revision != 1 {
		t.Errorf("shop is at revision %d", w.shop.status().Revision)
	}
}

func TestFailingRegistryIsReportedOnce(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(web)
	w.direct = func(context.Context, string) error {
		return engine.NewError(engine.ErrUnknownOutcome, fmt.Sprintf("read tcp 10.0.0.2:%d: connection reset", len(w.asked)))
	}
	w.shop.awaitMessage("web: cannot list the tags of app: read tcp")
	w.asksInTenMinutes("tags app")
	if failing, lost := w.metric("stackop_followed_images_failing", "shop"), w.metric("stackop_image_lookups_total", "no_answer"); failing != 1 || lost < 10 {
		t.Errorf("%v images are failing, after %v lookups with no answer", failing, lost)
	}

	w.direct = nil
	w.shop.release("1.4.1", ready)
	if failing := w.metric("stackop_followed_images_failing", "shop"); failing != 0 {
		t.Errorf("%v images are still failing", failing)
	}
}

func TestOnlyDigestsAreFollowedWhereOnlyTheEngineReachesTheRegistry(t *testing.T) {
	w := newWorld(t)
	w.direct = func(context.Context, string) error {
		return engine.WrapError(engine.ErrUnknownOutcome, "certificate signed by unknown authority", engine.ErrNoRegistry)
	}
	blog := deployed{w, "blog"}
	blog.deploy(web)
	w.shop.deploy(webByDigest)

	w.shop.runs("web", w.shop.release("stable", ready, "BUILD=2"))
	w.says(blog.message(), "cannot list the tags of app: certificate signed by unknown authority")
}

func TestRegistryThatStallsHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	stalled, most := 0, 0
	w.direct = func(ctx context.Context, question string) error {
		if !strings.Contains(question, "slow.example") {
			return nil
		}
		stalled++
		most = max(most, stalled)
		w.scheduler.NewSignal().Wait(ctx)
		stalled--
		return engine.NewError(engine.ErrUnknownOutcome, "no answer in time")
	}
	var slow []deployed
	for i := range 20 {
		repository := fmt.Sprint("slow.example/app", i)
		w.Push(repository + ":1.4.0")
		slow = append(slow, deployed{w, fmt.Sprint("slow", i)})
		slow[i].submit(edited(web, "app:", repository+":"))
	}
	w.shop.deploy(web)

	pushed := w.Now()
	w.shop.release("1.4.1", canary)
	if took := w.Now().Sub(pushed); took > 70*time.Second || most != 8 {
		t.Errorf("the release took %s, beside %d stalled lookups", took, most)
	}
	for _, stack := range slow {
		stack.awaitMessage("no answer in time")
	}
}

func TestStackUsesItsOwnLoginAndLendsItToNoOther(t *testing.T) {
	w := newWorld(t)
	blog := deployed{w, "blog"}
	blog.deploy(web)
	identity, err := age.GenerateX25519Identity()
	w.must(err)
	dir := t.TempDir()
	w.must(os.WriteFile(filepath.Join(dir, secrets.KeyTarget), []byte(identity.String()), 0o600))
	w.keyring, err = secrets.LoadKeyring(dir)
	w.must(err)
	w.create(secrets.KeyName, store.Stamp(nil, v1alpha1.KindCluster, ""), []byte(identity.Recipient().String()))
	w.restart()
	logins := client.Logins{"docker.io": {Username: "ci", Password: "x", ServerAddress: "docker.io"}}
	w.must(secrets.Publish(t.Context(), w.Swarm, "shop", secrets.Credentials(logins)))
	opened, err := w.keyring.Open([][]byte{w.configs(v1alpha1.KindCredentials)[0].Spec.Data})
	w.must(err)
	auth, _ := opened.For("app")
	w.RequireLogin("app", auth)
	w.shop.deploy(web)

	w.shop.release("1.4.1", ready)
	w.says(blog.message(), "no basic auth credentials")
	blog.runs("web", "1.4.0")

	w.RequireLogin("app", "another")
	w.shop.awaitMessage("--with-registry-auth")
}

func TestStackThatFollowsNothingCostsNothing(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy("services: {web: {image: 'app:1.4.0'}}")
	w.pass(time.Minute)
	w.asked, w.reads = nil, 0
	w.Push("app:1.4.1")
	w.pass(time.Hour)
	if writes := w.writes(); len(w.asked)+w.reads+len(writes)+len(w.configs(v1alpha1.KindFollow)) > 0 {
		t.Errorf("asked %q, read %d configs and wrote %q", w.asked, w.reads, writes.Strings())
	}
	if record := string(w.configs(v1alpha1.KindRecord)[0].Spec.Data); strings.Contains(record, "follow") || strings.Contains(record, "floor") {
		t.Errorf("its Record is %s", record)
	}
}
