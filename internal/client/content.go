package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// maxContentWait is far longer than a pass takes to remove its garbage. It is reached when the revision has to
// wait, as behind a delete.
const maxContentWait = 5 * time.Second

// secureContent stores a new revision's content once more. Until the controllers saw the revision nothing named
// that content, and no version fences a removal. One stack's passes come one after another, so a status that lists
// the revision shows that the removals planned without it are over.
func (c Client) secureContent(ctx context.Context, input *bundle.Bundle, revisionID string, collecting bool) error {
	if len(input.Configs)+len(input.Secrets) == 0 {
		return nil
	}
	if collecting {
		began := c.Clock.Now()
		// Whoever follows the revision meets the same error, and knows what to say of it.
		err := Follower{Client: c, Stack: input.Name}.Until(ctx, func(status *v1alpha1.StackStatus) bool {
			listed := store.RevisionByID(status, revisionID) != nil
			return status == nil || listed || c.Clock.Since(began) > maxContentWait
		})
		if err != nil && ctx.Err() != nil {
			return nil
		}
		if _, err := c.Engine.Config(ctx, revisionID); errors.Is(err, engine.ErrNotFound) {
			return nil // A delete came after it, and nothing would remove its content again.
		}
	}
	return c.StoreContent(ctx, input)
}

// Supplying returns a Follower that also stores input's content again, whenever the
// rollout of the revision with this config ID starts to wait for something that is missing.
func (f Follower) Supplying(input Input, revisionID string) Follower {
	var supplied v1alpha1.Instant
	onStatus := f.OnStatus
	f.OnStatus = func(ctx context.Context, status *v1alpha1.StackStatus) {
		if onStatus != nil {
			onStatus(ctx, status)
		}
		rollout, revision := status.Rollout, store.RevisionByID(status, revisionID)
		lacking := rollout != nil && revision != nil && rollout.Revision == revision.Number && rollout.Lacking != 0
		// If this fails, the next status brings another try, and the rollout says what it lacks.
		if lacking && rollout.Lacking != supplied && f.StoreContent(ctx, input.Bundle) == nil {
			supplied = rollout.Lacking
		}
	}
	return f
}

// StoreContent creates the configs and secrets that a manifest names. Each is named by what it holds, so one that
// exists already is the right one.
func (c Client) StoreContent(ctx context.Context, input *bundle.Bundle) error {
	var jobs []func(context.Context) error
	ensure := func(what string, create func(context.Context) (string, error)) {
		jobs = append(jobs, func(ctx context.Context) error {
			_, _, err := retryUnanswered(ctx, func() (string, error) { return create(ctx) })
			if err != nil && !errors.Is(err, engine.ErrConflict) {
				return fmt.Errorf("cannot store the %s: %w", what, err)
			}
			return nil
		})
	}
	for _, config := range input.Configs {
		ensure("config "+config.Name, func(ctx context.Context) (string, error) {
			return c.Engine.CreateConfig(ctx, config)
		})
	}
	for _, secret := range input.Secrets {
		ensure("secret "+secret.Name, func(ctx context.Context) (string, error) {
			return c.Engine.CreateSecret(ctx, secret.SecretSpec)
		})
	}
	return parallel.All(ctx, cmp.Or(c.Parallelism, parallelCalls), jobs...)
}
