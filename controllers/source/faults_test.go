package source_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

var errNoAnswer = engine.NewError(engine.ErrUnknownOutcome, "no answer")

func TestLostAnswerMakesOneRevision(t *testing.T) {
	for name, lateBy := range map[string]time.Duration{"landed at once": 0, "lands after the next try": 20 * time.Second} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			infra := w.deployed("shop")
			w.createFault = func(_ swarm.ConfigSpec, create func() (string, error)) (string, error) {
				w.createFault = nil
				w.scheduler.AfterFunc(lateBy, func() { _, _ = create() })
				return "", errNoAnswer
			}
			commit := w.push("shop/compose.yml", web("2"))
			w.until("the create sent", func() bool { return w.createFault == nil })
			w.restart()

			infra.reaches(commit, v1alpha1.PhaseReady)
			w.pass(time.Minute)
			w.revisions("shop", 2)
		})
	}
}

// pushAndHoldUp leaves each create of a revision unanswered, and returns the function that makes this push's land.
func (w *world) pushAndHoldUp(files ...string) (late func() (string, error)) {
	w.t.Helper()
	var held func() (string, error)
	w.createFault = func(_ swarm.ConfigSpec, create func() (string, error)) (string, error) {
		held = create
		return "", errNoAnswer
	}
	w.push(files...)
	w.until("the create sent", func() bool { return held != nil })
	return held
}

func TestLateRevisionOfAnOlderCommitCannotFollowANewerOne(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	late := w.pushAndHoldUp("shop/compose.yml", web("2"))
	w.stop()
	w.createFault = nil
	commit := w.push("shop/compose.yml", web("3"))
	w.restart()
	infra.reaches(commit, v1alpha1.PhaseReady)

	if _, err := late(); !errors.Is(err, engine.ErrConflict) {
		t.Errorf("the late create got %v, want a conflict", err)
	}
	w.runs("shop", "3")
}

func TestLateRevisionOfARevertedCommitIsPutRight(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	late := w.pushAndHoldUp("shop/compose.yml", web("2"))
	infra.reaches(w.push("shop/compose.yml", web("1")), v1alpha1.PhaseReady)
	w.createFault = nil

	_, err := late()
	w.must(err)
	w.pass(time.Minute)
	infra.await(v1alpha1.PhaseReady)
	w.runs("shop", "1")
	if writes := w.Writes().To(engine.TypeService, "shop_web"); len(writes) > 0 {
		t.Errorf("the stable service was written to: %q", writes.Strings())
	}
}

func TestRefusedRevisionSaysWhyAndHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("blog", "shop")
	w.createFault = func(spec swarm.ConfigSpec, create func() (string, error)) (string, error) {
		if strings.HasPrefix(spec.Name, "blog") {
			return "", engine.NewError(engine.ErrRefused, "denied by a plugin")
		}
		return create()
	}
	w.push("blog/compose.yml", web("2"), "shop/compose.yml", web("2"))
	infra.await(v1alpha1.PhaseProgressing, "blog: its revision cannot be stored: denied by a plugin")
	w.pass(2 * time.Minute)
	w.runs("shop", "2")

	w.createFault = nil
	infra.await(v1alpha1.PhaseReady)
}

func TestSourceThatLostItsStateTakesItFromTheRevisions(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop", "blog")
	infra.reaches(w.push("shop/compose.yml", web("2"), "blog/compose.yml", web("crash")), v1alpha1.PhaseFailed)
	w.pass(2 * time.Minute)
	w.do(v1alpha1.VerbRollback, "shop")
	w.pass(2 * time.Minute)
	w.Writes()

	infra.remove()
	w.source("infra", discover).await(v1alpha1.PhaseFailed, "blog is Failed", "shop")
	w.pass(time.Minute)
	w.wroteNo("service")
}

func TestCopyFromAnotherSwarmStartsAfresh(t *testing.T) {
	w := newWorld(t)
	config, err := w.Config(t.Context(), w.deployed("shop").id)
	w.must(err)

	t.Run("restored", func(t *testing.T) {
		restored := newWorld(t)
		restored.push("shop/compose.yml", web("1"))
		labels := maps.Clone(config.Spec.Labels)
		labels[v1alpha1.LabelIndex] = "900000"
		restored.create(string(config.Spec.Data), labels)
		restored.until("shop running", func() bool { return len(restored.Running("shop_web")) == 2 })
		restored.source("infra", discover, "suspend: true").await("Suspended")
	})
}

func TestFailingPollGivesItsCauseOnceAndTouchesNothing(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	w.gitFault = func(context.Context, string, string) error { return errors.New("the server refused the login") }

	infra.await(v1alpha1.PhaseFailed, "refused the login")
	if len(w.notifications) > 0 {
		t.Errorf("one failed poll was notified: %v", w.notifications)
	}
	w.sync().await(v1alpha1.PhaseRejected, "refused the login")
	w.pass(time.Minute)
	w.Writes()
	w.restart()
	w.pass(5 * time.Minute)
	w.wroteNo("config m")

	w.gitFault = nil
	infra.await(v1alpha1.PhaseReady)
	w.pass(time.Second)
	if n := w.notifications; len(n) != 2 || n[0].Event != v1alpha1.EventSourceFailed || n[0].Source != "infra" ||
		n[1].Event != v1alpha1.EventSourceRecovered || n[0].ID == n[1].ID {
		t.Errorf("want one alarm and one all-clear, got %+v", n)
	}
	w.revisions("shop", 1)
}

func TestCommitThatCannotBeFetchedIsNotFetchedAtEveryPoll(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	w.gitFault = func(_ context.Context, _, request string) error {
		if request == "fetch" {
			return errors.New("it is too large")
		}
		return nil
	}
	clear(w.requests)
	commit := w.push("shop/compose.yml", web("2"))
	infra.await(v1alpha1.PhaseFailed, commit[:7], "too large")
	w.pass(30 * time.Minute)
	if got := w.requests; got["fetch"] > 15 || got["resolve"] < 150 {
		t.Errorf("half an hour cost %v", got)
	}

	w.gitFault = nil
	began := w.Now()
	commit = w.push("shop/compose.yml", web("3"))
	infra.reaches(commit, v1alpha1.PhaseProgressing)
	if waited := w.Now().Sub(began); waited > interval+time.Second {
		t.Errorf("the next commit waited %s", waited)
	}
}

func TestStalledServersDelayNoOtherSource(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	w.gitFault = func(ctx context.Context, url, _ string) error {
		if url != repository {
			return w.stall(ctx)
		}
		return nil
	}
	for i := range 40 {
		w.source(fmt.Sprint("stalls-", i), discover, "git: {url: 'https://stalls.example/a/b.git'}")
	}
	w.pass(time.Second)

	began, commit := w.Now(), w.push("shop/compose.yml", web("2"))
	w.sync()
	infra.reaches(commit, v1alpha1.PhaseProgressing)
	if waited := w.Now().Sub(began); waited > time.Second {
		t.Errorf("the commit waited %s", waited)
	}
}

func TestBadManifestsSayWhyAndTouchNothing(t *testing.T) {
	w := newWorld(t)
	w.deployed("shop")
	w.push("shop/compose.yml", web("2"))
	foreign := w.seal("token")
	w.stop()
	w.newKey()

	bad := w.source("infra", discover, "git: {url: '"+repository+"', token: "+foreign+"}")
	w.restart()
	bad.await(v1alpha1.PhaseInvalid, "spec.git.token", "another key")
	w.source("infra", discover, "git: {url: 'file:///etc'}").await(v1alpha1.PhaseInvalid, "line 6", "spec.git.url")
	w.source("infra", "discover: [").await(v1alpha1.PhaseInvalid, "line")
	w.source("''", discover).await(v1alpha1.PhaseInvalid, "metadata.name")
	w.sync().await(v1alpha1.PhaseRejected, "Invalid")
	w.pass(time.Minute)
	w.wroteNo("service")

	w.source("infra", discover).await(v1alpha1.PhaseReady)
	w.revisions("shop", 2)
}

func TestContentIsStoredAgainAfterTheBranchHasMovedOn(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	file := strings.Replace(web("2"), "deploy:", "secrets: [db], deploy:", 1) + "secrets: {db: {file: db.txt}}\n"
	late := w.pushAndHoldUp("shop/compose.yml", file, "shop/db.txt", "a value")
	infra.reaches(w.push("shop/compose.yml", "services: ["), v1alpha1.PhaseFailed)

	secrets, err := w.Secrets(t.Context(), engine.Filter{NamePrefixes: []string{"shop_"}})
	w.must(err)
	w.must(w.RemoveSecret(t.Context(), secrets[0].ID))
	_, err = late()
	w.must(err)
	w.pass(3 * time.Minute)
	w.runs("shop", "2")
}

func TestContentThatWentMissingIsStoredAgain(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	w.createFault = func(_ swarm.ConfigSpec, create func() (string, error)) (string, error) {
		secrets, err := w.Secrets(t.Context(), engine.Filter{NamePrefixes: []string{"shop_"}})
		w.must(err)
		w.must(w.RemoveSecret(t.Context(), secrets[0].ID))
		return create()
	}
	file := strings.Replace(web("1"), "deploy:", "secrets: [db], deploy:", 1) + "secrets: {db: {file: db.txt}}\n"
	infra.reaches(w.push("shop/compose.yml", file, "shop/db.txt", "a value"), v1alpha1.PhaseReady)
}
