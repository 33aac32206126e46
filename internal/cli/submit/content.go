package submit

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"
	"golang.org/x/sync/errgroup"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// parallelCalls leaves Swarm's scheduler room, and stays under the 10 logins that sshd lets wait.
const parallelCalls = 8

// Content creates the configs and secrets that a manifest names. Each is named
// by what it holds, so one that exists already is the right one.
func Content(ctx context.Context, e engine.Engine, configs []swarm.ConfigSpec, secrets []swarm.SecretSpec) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	ensure := func(what string, create func() (string, error)) {
		group.Go(func() (err error) {
			for range attempts {
				if _, err = create(); !errors.Is(err, engine.ErrUnknownOutcome) || ctx.Err() != nil {
					break
				}
			}
			if err != nil && !errors.Is(err, engine.ErrConflict) {
				return fmt.Errorf("store the %s: %w", what, err)
			}
			return nil
		})
	}
	for _, config := range configs {
		ensure("config "+config.Name, func() (string, error) { return e.CreateConfig(ctx, config) })
	}
	for _, secret := range secrets {
		ensure("secret "+secret.Name, func() (string, error) { return e.CreateSecret(ctx, secret) })
	}
	return group.Wait()
}
