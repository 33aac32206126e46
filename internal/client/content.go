package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// storeContent creates the configs and secrets that a manifest names. Each is named by what it holds, so one that
// exists already is the right one.
func (c Client) storeContent(ctx context.Context, input *bundle.Bundle) error {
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
	return parallel.All(ctx, parallelCalls, jobs...)
}
