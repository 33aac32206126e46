package client

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// storeContent creates the configs and secrets that a manifest names. Each is named by what it holds, so one that
// exists already is the right one.
func (c Client) storeContent(ctx context.Context, input *bundle.Bundle) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	ensure := func(what string, create func() (string, error)) {
		group.Go(func() error {
			_, _, err := retryUnanswered(ctx, create)
			if err != nil && !errors.Is(err, engine.ErrConflict) {
				return fmt.Errorf("cannot store the %s: %w", what, err)
			}
			return nil
		})
	}
	for _, config := range input.Configs {
		ensure("config "+config.Name, func() (string, error) { return c.Engine.CreateConfig(ctx, config) })
	}
	for _, secret := range input.Secrets {
		ensure("secret "+secret.Name, func() (string, error) { return c.Engine.CreateSecret(ctx, secret.SecretSpec) })
	}
	return group.Wait()
}
