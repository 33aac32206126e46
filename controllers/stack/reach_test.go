package stack_test

import (
	"context"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const brieflySoaked = `
	x-stackop: {rollout: {soak: 8s}}
	services: {web: {image: "app:$1", environment: {$2}}}`

func TestSoakOnANodeThatHasDiedProvesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(brieflySoaked, "1", "")
	w.Writes()
	revision := w.store(brieflySoaked, "2", "MODE: crash-later, AFTER: 4s")
	w.awaitSoak()
	w.KillNode(w.Running("shop_web-canary")[0].NodeID)
	revision.await(v1alpha1.PhaseFailed, "canary task failed")
	w.wrote()
}

// unreachable is an engine that gets no node to answer, as under `logging: {driver: none}`.
type unreachable struct{ engine.Engine }

func (unreachable) ReachTasks(context.Context, string) error { return engine.ErrUnknownOutcome }

func TestCanaryThatCannotBeReachedPassesOnceItsNodeWouldBeDown(t *testing.T) {
	for name, c := range map[string]struct {
		answers bool
		want    time.Duration
	}{"it answers": {true, 8 * time.Second}, "it does not": {false, 28 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if !c.answers {
				w.engine = unreachable{w.engine}
				w.restart()
			}
			w.deploy(brieflySoaked, "1", "")
			revision := w.store(brieflySoaked, "2", "")
			w.awaitSoak()
			began := w.Now()
			revision.await(v1alpha1.PhasePromoting)
			if took := w.Since(began); (took - c.want).Abs() > 1500*time.Millisecond {
				t.Errorf("it was promoted after %s, want %s", took, c.want)
			}
		})
	}
}
