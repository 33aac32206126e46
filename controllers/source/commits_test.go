package source_test

import (
	"strings"
	"testing"
	"time"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

func TestPushIsDeployedAndNamedOnItsRevision(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")

	commit := w.push("shop/compose.yml", web("2"))
	infra.reaches(commit, v1alpha1.PhaseProgressing, "deploying shop")
	infra.await(v1alpha1.PhaseReady, "1 stack Ready")

	w.runs("shop", "2")
	revision := object{w, w.entry("infra", "shop").Submitted.ID}
	for label, want := range map[string]string{
		v1alpha1.LabelSource: "infra", v1alpha1.LabelCommit: commit, v1alpha1.LabelAuthor: model.GitAuthor,
		v1alpha1.LabelNote: "Change shop/compose.yml",
	} {
		if got := revision.label(label); got != want {
			t.Errorf("the revision's %s is %q, want %q", label, got, want)
		}
	}
	live, _ := w.Service("shop_web")
	for key, value := range live.Spec.Labels {
		if strings.Contains(value, commit) {
			t.Errorf("the service has the commit in %s, which would rerun a job", key)
		}
	}
}

func TestPollThatFindsNothingWritesAndFetchesNothing(t *testing.T) {
	w := newWorld(t)
	w.deployed("shop", "edge")
	clear(w.requests)

	w.pass(10 * interval)

	w.wroteNo("")
	if got := w.requests; got["resolve"] < 9 || got["resolve"] > 10 || got["fetch"]+got["load"] != 0 {
		t.Errorf("ten intervals with two stacks cost %v", got)
	}
}

// portainer/portainer#10986, kimdre/doco-cd#1153
func TestCommitToOneStackWritesNothingElse(t *testing.T) {
	w := newWorld(t)
	const rest = "  cache: {image: 'app:1'}\n  migrate: {image: 'job:1', deploy: {mode: replicated-job}}\n"
	infra := w.source("infra", discover)
	infra.reaches(w.push("shop/compose.yml", web("1")+rest, "edge/compose.yml", web("1")), v1alpha1.PhaseReady)
	w.pass(interval)
	w.Writes()

	infra.reaches(w.push("shop/compose.yml", web("2")+rest), v1alpha1.PhaseReady)
	for _, write := range w.Writes() {
		if strings.Contains(write.Name, "edge") || (write.Type == engine.TypeService && !strings.HasPrefix(write.Name, "shop_web")) {
			t.Errorf("a change to shop's web also wrote %s", write.Name)
		}
	}

	w.pass(interval)
	w.Writes()
	infra.reaches(w.push("README.md", "words", "shop/compose.yml", "# a comment\n"+web("2")+rest), v1alpha1.PhaseReady)
	if writes := w.Writes().To(engine.TypeConfig).Strings(); len(w.Writes().To(engine.TypeService)) > 0 ||
		strings.Contains(strings.Join(writes, "\n"), "shop") {
		t.Errorf("a commit that changes no stack wrote %q", writes)
	}
	w.revisions("shop", 2)
	w.revisions("edge", 1)
}

func TestCrashingCommitIsTriedOnceAndItsRevertIsDeployed(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	before := w.Running("shop_web")

	infra.reaches(w.push("shop/compose.yml", web("crash")), v1alpha1.PhaseFailed, "shop is Failed", "canary")
	w.restart()
	infra.reaches(w.push("README.md", "words"), v1alpha1.PhaseFailed, "shop is Failed")
	w.pass(5 * time.Minute)
	w.revisions("shop", 2)

	infra.reaches(w.push("shop/compose.yml", web("1")), v1alpha1.PhaseReady)
	w.revisions("shop", 3)
	if after := w.Running("shop_web"); after[0].ID != before[0].ID || after[1].ID != before[1].ID {
		t.Error("the stable tasks were replaced")
	}
}

// kimdre/doco-cd#1621
func TestForcePushDeploysTheNewTip(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	first := infra.label(v1alpha1.LabelCommit)
	infra.reaches(w.push("shop/compose.yml", web("2")), v1alpha1.PhaseReady)

	w.git.Reset(repository, first)
	infra.reaches(first, v1alpha1.PhaseReady)
	w.runs("shop", "1")
}

// kimdre/doco-cd#1617
func TestStackWaitsForThoseThatItComesAfter(t *testing.T) {
	w := newWorld(t)
	infra := w.source("infra", discover, "stacks: [{name: shop, after: [api]}, {name: api, after: [edge]}]")
	all := func(tag string) []string {
		return []string{"shop/compose.yml", web(tag), "blog/compose.yml", web(tag), "api/compose.yml", web("1")}
	}
	infra.reaches(w.push(append(all("1"), "edge/compose.yml", web("1"))...), v1alpha1.PhaseReady, "4 stacks")

	infra.reaches(w.push(append(all("2"), "edge/compose.yml", web("crash"))...), v1alpha1.PhaseFailed, "edge is Failed")
	w.pass(5 * time.Minute)
	w.awaitState("infra", "shop", sourceapi.StackWaiting, "after edge, which is Failed")
	w.runs("shop", "1")
	w.runs("blog", "2")

	w.push("edge/compose.yml", web("2"))
	w.until("shop submitted", func() bool { return w.entry("infra", "shop").State == sourceapi.StackProgressing })
	w.runs("edge", "2")
	infra.await(v1alpha1.PhaseReady)
	w.runs("shop", "2")
}

// kimdre/doco-cd#1156
func TestStackThatLeavesRunsOnAndIsReported(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop", "blog")

	infra.reaches(w.push("blog/compose.yml", ""), v1alpha1.PhaseReady, "left the repository and still running: blog")
	infra.reaches(w.push("blog/compose.yml", web("1")), v1alpha1.PhaseReady, "2 stacks Ready")
	w.wroteNo("blog")

	infra.reaches(w.push("blog/compose.yml", ""), v1alpha1.PhaseReady, "blog")
	w.do(v1alpha1.VerbDelete, "blog")
	w.until("blog forgotten", func() bool { return infra.label(v1alpha1.LabelMessage) == "1 stack Ready" })
}

func TestBrokenStackHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop", "blog")

	commit := w.push("shop/compose.yml", web("2")+"  db: {image: 'app:1', env_file: [gone.env]}\n", "blog/compose.yml", web("2"))
	infra.reaches(commit, v1alpha1.PhaseFailed, "shop is Invalid", "shop/gone.env cannot be read")
	w.awaitState("infra", "blog", sourceapi.StackReady)
	w.runs("blog", "2")
	w.wroteNo("shop")

	infra.reaches(w.push("shop/gone.env", "A=1\n"), v1alpha1.PhaseReady)
	w.runs("shop", "2")
}

func TestRolloutThatWaitsForAPersonIsShown(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")

	w.push("shop/compose.yml", strings.Replace(web("2"), "retries: 0", "promote: Manual", 1))
	infra.await(v1alpha1.PhaseProgressing, "stackop promote shop")
	w.do(v1alpha1.VerbPromote, "shop")
	infra.await(v1alpha1.PhaseReady)
}

func TestUnsignedCommitIsNotDeployed(t *testing.T) {
	w := newWorld(t)
	w.deployed("shop")
	const signer = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"

	infra := w.source("infra", discover, "verify: {allowedSigners: ['"+signer+"']}")
	infra.reaches(w.push("shop/compose.yml", web("2")), v1alpha1.PhaseFailed, "not signed")
	w.sync("shop").await(v1alpha1.PhaseRejected, "not signed")
	w.pass(time.Minute)
	w.wroteNo("shop")
}
