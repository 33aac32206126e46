package source_test

import (
	"strings"
	"testing"
	"time"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// portainer/portainer#10552
func TestWhatAPersonDoesStandsUntilTheStackChangesInGit(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(w *world)
		says string
	}{
		"rollback": {func(w *world) { w.do(v1alpha1.VerbRollback, "shop") }, "rolled it back"},
		"delete":   {func(w *world) { w.do(v1alpha1.VerbDelete, "shop") }, "deleted it"},
		"hotfix": {func(w *world) {
			w.create(web("1"), map[string]string{v1alpha1.LabelStack: "shop"})
		}, "deployed revision 3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			infra := w.deployed("shop")
			infra.reaches(w.push("shop/compose.yml", web("2")), v1alpha1.PhaseReady)

			c.act(w)
			infra.await(v1alpha1.PhaseFailed, "shop is out of step", c.says, "--resubmit shop")
			w.pass(2 * time.Minute)
			w.Writes()

			w.restart()
			infra.reaches(w.push("README.md", "words"), v1alpha1.PhaseFailed, "out of step")
			infra = w.source("infra", discover, "defaults: {variables: {UNUSED: x}}").await(v1alpha1.PhaseFailed, c.says)
			w.sync().await(v1alpha1.PhaseDone)
			w.pass(time.Minute)
			w.wroteNo("service")

			infra.reaches(w.push("shop/compose.yml", web("3")), v1alpha1.PhaseReady)
			w.runs("shop", "3")
		})
	}
}

// portainer/portainer#10552
func TestHeldStackIsNotWrittenTo(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	w.do(v1alpha1.VerbHold, "shop")

	w.push("shop/compose.yml", web("2"))
	infra.await(v1alpha1.PhaseProgressing, "stackop release shop")
	w.pass(10 * time.Minute)
	w.wroteNo("service")

	w.do(v1alpha1.VerbRelease, "shop")
	infra.await(v1alpha1.PhaseReady)
	w.runs("shop", "2")
}

func TestResubmitUndoesADeleteOnce(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	w.do(v1alpha1.VerbDelete, "shop")

	w.sync("shpo").await(v1alpha1.PhaseRejected, "shpo is not a stack")
	w.sync("shop").await(v1alpha1.PhaseDone)
	infra.await(v1alpha1.PhaseReady)
	w.restart()
	w.pass(time.Minute)
	w.runs("shop", "1")
	w.revisions("shop", 1)
}

func TestSyncFetchesAtOnceAndIsCollected(t *testing.T) {
	w := newWorld(t)
	w.push("shop/compose.yml", web("1"))
	infra := w.source("infra", discover, "git: {url: '"+repository+"', interval: 24h}").await(v1alpha1.PhaseReady)

	commit := w.push("shop/compose.yml", web("2"))
	sync := w.sync().await(v1alpha1.PhaseDone, commit[:7])
	if got := infra.label(v1alpha1.LabelCommit); got != commit {
		t.Errorf("the Sync is Done, and the Source shows %s", got)
	}
	w.until("the Sync removed", func() bool { return sync.label(v1alpha1.LabelPhase) == "" })
	w.runs("shop", "2")

	infra.remove()
	w.sync().await(v1alpha1.PhaseRejected, "there is no Source infra")
}

func TestAPersonsSyncsAreKeptAsLongAsTheSource(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	var syncs []object
	for range 6 {
		data := manifest.EncodeSync(sourceapi.SyncSpec{Source: "infra"})
		syncs = append(syncs, w.create(string(data), map[string]string{v1alpha1.LabelAuthor: "oncall"}).await(v1alpha1.PhaseDone))
	}
	for range 6 {
		w.sync().await(v1alpha1.PhaseDone)
	}
	w.pass(time.Hour)
	for i, sync := range syncs {
		if kept := sync.label(v1alpha1.LabelAuthor) == "oncall"; kept != (i > 0) {
			t.Errorf("Sync %d of 6 is kept: %t", i+1, kept)
		}
	}
	infra.remove()
	w.until("the Syncs removed", func() bool { return syncs[5].label(v1alpha1.LabelPhase) == "" })
}

func TestSuspendedSourceAsksAndSubmitsNothing(t *testing.T) {
	w := newWorld(t)
	first := w.deployed("shop")

	w.source("infra", discover, "suspend: true").await(sourceapi.PhaseSuspended)
	first.await(v1alpha1.PhaseSuperseded)
	clear(w.requests)
	commit := w.push("shop/compose.yml", web("2"))
	w.sync().await(v1alpha1.PhaseRejected, "suspended")
	w.pass(5 * time.Minute)
	if w.revisions("shop", 1); len(w.requests) > 0 {
		t.Errorf("a suspended Source asked git: %v", w.requests)
	}

	w.source("infra", discover).reaches(commit, v1alpha1.PhaseReady)
	w.runs("shop", "2")
}

func TestRemovedSourceLeavesItsStacksAndNoOlderConfigComesBack(t *testing.T) {
	w := newWorld(t)
	first := w.deployed("shop")
	second := w.source("infra", discover).await(v1alpha1.PhaseReady)

	second.remove()
	w.push("shop/compose.yml", web("2"))
	w.pass(5 * time.Minute)
	first.await(v1alpha1.PhaseSuperseded)
	w.wroteNo("shop")
}

func TestOnlyAFewSupersededConfigsAreKept(t *testing.T) {
	w := newWorld(t)
	configs := []object{w.deployed("shop")}
	for range 5 {
		configs = append(configs, w.source("infra", discover))
	}
	configs[5].await(v1alpha1.PhaseReady)
	w.pass(time.Second)
	for i, want := range []string{"", "", "Superseded", "Superseded", "Superseded", "Ready"} {
		if got := configs[i].label(v1alpha1.LabelPhase); got != want {
			t.Errorf("config %d is %q, want %q", i, got, want)
		}
	}
	w.revisions("shop", 1)
}

func TestOfTwoSourcesTheFirstKeepsAStack(t *testing.T) {
	w := newWorld(t)
	const other = "https://git.example/ops/other.git"
	w.git.Push(other, "First", map[string]string{"blog/compose.yml": web("1")})
	older := w.source("older", discover, "git: {url: '"+other+"', interval: 10s}").await(v1alpha1.PhaseReady)
	infra := w.deployed("shop")

	// The Source that came first to the stack keeps it, and not the one that was stored first.
	w.git.Push(other, "Take shop", map[string]string{"shop/compose.yml": web("3")})
	older.await(v1alpha1.PhaseFailed, "shop is Contested", "the Source infra has it")
	infra.remove()
	infra = w.source("infra", discover).await(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	w.wroteNo("service")

	infra.reaches(w.push("shop/compose.yml", "", "edge/compose.yml", web("1")), v1alpha1.PhaseReady)
	older.await(v1alpha1.PhaseReady, "2 stacks")
	w.runs("shop", "3")
	if entry := w.entry("infra", "shop"); entry.Name != "" {
		t.Errorf("infra still lists shop, as %s", entry.State)
	}
}

func TestSourceWhoseNewConfigWasMissedKeepsItsStack(t *testing.T) {
	w := newWorld(t)
	const other = "https://git.example/ops/other.git"
	infra := w.deployed("shop")
	w.git.Push(other, "Take shop", map[string]string{"shop/compose.yml": web("3")})
	w.source("rival", discover, "git: {url: '"+other+"', interval: 10s}").await(v1alpha1.PhaseFailed, "Contested")

	w.missed = func(event engine.Event) bool {
		return event.Action == engine.Created && !strings.Contains(event.Name, "shop")
	}
	w.source("infra", discover)
	infra.remove()
	w.pass(time.Minute)
	w.revisions("shop", 1)
}

func TestSyncIsNotRejectedForASourceThatWasMissed(t *testing.T) {
	w := newWorld(t)
	commit := w.push("shop/compose.yml", web("1"))
	w.missed = func(event engine.Event) bool { return event.Action == engine.Created }
	w.source("infra", discover)
	w.pass(time.Second)

	w.missed = nil
	w.sync().await(v1alpha1.PhaseDone, commit[:7])
}

func TestTwoSourcesThatStartTogetherMakeOneRevision(t *testing.T) {
	w := newWorld(t)
	w.push("shop/compose.yml", web("1"))
	first, second := w.source("infra", discover), w.source("second", discover)

	first.await(v1alpha1.PhaseReady)
	second.await(v1alpha1.PhaseFailed, "Contested")
	w.pass(time.Minute)
	w.revisions("shop", 1)
}

func TestResubmitThatIsOlderThanTheSourceIsRejected(t *testing.T) {
	w := newWorld(t)
	w.deployed("shop").remove()
	w.stop()
	sync := w.sync("shop")
	w.source("infra", discover)
	w.restart()
	sync.await(v1alpha1.PhaseRejected, "older than the Source")
	w.revisions("shop", 1)
}

func TestSubmissionThatTheCacheLacksIsNotTakenForRemoved(t *testing.T) {
	w := newWorld(t)
	w.deployed("shop")
	w.missed = func(event engine.Event) bool { return strings.HasPrefix(event.Name, "shop.git-") }
	w.push("shop/compose.yml", web("2"))
	w.awaitState("infra", "shop", sourceapi.StackProgressing)

	// As a replica that has taken the Source over, and has yet to hear of the revision.
	w.cache.ConfigRemoved(w.entry("infra", "shop").Submitted.ID)
	w.sync().await(v1alpha1.PhaseDone)
	if entry := w.entry("infra", "shop"); entry.State != sourceapi.StackProgressing {
		t.Errorf("shop is %s: %s", entry.State, entry.Message)
	}
}
