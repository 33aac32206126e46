package source_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/forge"
)

func TestFailedPollsDoNotPutOffTheNextFetch(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("shop")
	failing := "resolve"
	w.gitFault = func(_ context.Context, _, request string) error {
		if request == failing {
			return errors.New("connection refused")
		}
		return nil
	}
	commit := w.push("shop/compose.yml", web("2"))
	w.pass(10 * interval)
	failing = "fetch"
	infra.await(v1alpha1.PhaseFailed, "cannot be read")

	failing = ""
	w.pass(2 * interval)
	if got := infra.label(v1alpha1.LabelCommit); got != commit {
		t.Errorf("one failed fetch has kept the Source at %s for %s", got, 2*interval)
	}
}

func TestSlowStatusIsNotOvertakenUnderANewConfig(t *testing.T) {
	w := newWorld(t)
	w.reporting(web("1"))
	w.forgeFault = func(context.Context, forge.Status) error {
		w.forgeFault = nil
		w.scheduler.Sleep(50 * time.Second)
		return nil
	}
	commit := w.push("shop/compose.yml", web("2"))
	w.until("the first post", func() bool { return w.forgeFault == nil })
	w.source("infra", discover, "commitStatus: {forge: Gitea, token: "+w.seal("a new token")+"}")
	w.pass(2 * time.Minute)

	if last := w.statuses[len(w.statuses)-1]; last.Commit != commit || last.State != forge.Success {
		t.Errorf("the forge was last told %+v", last)
	}
}

func TestSourceThatIsRemovedDuringAPassSubmitsNoMore(t *testing.T) {
	w := newWorld(t)
	infra := w.deployed("blog", "shop")
	w.createFault = func(_ swarm.ConfigSpec, create func() (string, error)) (string, error) {
		w.createFault = nil
		infra.remove()
		return create()
	}
	w.push("blog/compose.yml", web("2"), "shop/compose.yml", web("2"))
	w.pass(3 * interval)

	w.revisions("blog", 2)
	w.revisions("shop", 1)
}
