package source_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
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
