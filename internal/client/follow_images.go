package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// FollowState reads what the controllers know of the images that a stack follows. It is empty if there are none.
func (c Client) FollowState(ctx context.Context, stack string) (store.FollowState, error) {
	config, err := c.Engine.Config(ctx, store.FollowName(stack))
	if errors.Is(err, engine.ErrNotFound) {
		return store.FollowState{}, nil
	} else if err != nil {
		return store.FollowState{}, fmt.Errorf("cannot read the images that %s follows: %w", stack, err)
	}
	return store.FollowStateOf(config), nil
}

// FollowStates is FollowState for every stack that has one, by the stack's name.
func (c Client) FollowStates(ctx context.Context) (map[string]store.FollowState, error) {
	configs, err := c.Engine.Configs(ctx, engine.Filter{NamePrefixes: []string{v1alpha1.FollowNamePrefix}})
	if err != nil {
		return nil, fmt.Errorf("cannot list the followed images: %w", err)
	}
	states := map[string]store.FollowState{}
	for _, config := range configs {
		if stack, ok := store.StackOfFollow(config); ok {
			states[stack] = store.FollowStateOf(config)
		}
	}
	return states, nil
}

// unchangedBesideFollow is unchanged, for input that equals a follow revision which is not Ready. The new image is
// none of that input's doing, so its failure must not be the input's result, nor be tried again.
func (r requests) unchangedBesideFollow(follow v1alpha1.RevisionStatus) (v1alpha1.RevisionStatus, bool) {
	if r.status == nil || !follow.Phase.InFlight() {
		return follow, false
	}
	if stable := store.RevisionByNumber(r.status, r.status.StableRevision); stable != nil {
		return *stable, true
	}
	return follow, false
}
