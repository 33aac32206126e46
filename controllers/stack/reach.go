package stack

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// reachTimeout is for all the canaries of a pass together, as a call to a node that has died never returns.
const reachTimeout = 2 * time.Second

// soakID names one soak of one canary.
type soakID struct {
	canary string
	began  v1alpha1.Instant
}

// reached holds the soaks after whose end the canary's nodes have answered.
type reached map[soakID]bool

// mark calls on each canary whose soak has just ended, and sets Unreached if it gets no answer. now is the stack's
// stopwatch. It returns what to keep.
func (before reached) mark(ctx context.Context, e engine.Engine, snap *snapshot.Stack, now v1alpha1.Instant) reached {
	ended := map[string]v1alpha1.Instant{}
	for _, service := range snap.State().Services {
		if service != nil && service.Change != nil && service.Change.Stage == v1alpha1.StageTrial &&
			strategy.SoakIsInDoubt(service.Change.Trial, now) {
			ended[service.Change.Trial.ID] = service.Change.Trial.Soaking
		}
	}
	if len(ended) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	next := reached{}
	for _, name := range slices.Sorted(maps.Keys(snap.Services)) {
		canary := snap.Services[name]
		if began, due := ended[canary.Spec.Labels[v1alpha1.LabelTrial]]; due {
			id := soakID{canary.ID, began}
			next[id] = before[id] || (ctx.Err() == nil && e.ReachTasks(ctx, canary.ID) == nil)
			canary.Unreached = !next[id]
		}
	}
	return next
}
