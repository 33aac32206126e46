package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	// attempts bounds the tries at one write. A try that gets no answer can take 20 s, as long as an election.
	attempts = 5

	maxConfigName = 64
	suffixLength  = 10
)

// configName has a dot in it, so that it cannot clash with a name like shop-v2 that a person gives a revision.
func configName(stack, suffix string) string {
	return stack[:min(len(stack), maxConfigName-len(suffix)-len("."))] + "." + suffix
}

func randomSuffix() string {
	return strings.ToLower(rand.Text()[:suffixLength])
}

// retryUnanswered repeats a create for as long as its outcome is unknown. If it had to, retried is set, and a
// conflict may then be with the object that an earlier try created.
func retryUnanswered(ctx context.Context, create func() (string, error)) (id string, retried bool, err error) {
	for attempt := 1; ; attempt++ {
		id, err = create()
		if !errors.Is(err, engine.ErrUnknownOutcome) || ctx.Err() != nil || attempt == attempts {
			return id, attempt > 1, err
		}
	}
}

// createOnce creates a config and returns its ID, even if the answer to the try that created it was lost.
func (c Client) createOnce(ctx context.Context, config swarm.ConfigSpec) (id string, err error) {
	id, retried, err := retryUnanswered(ctx, func() (string, error) { return c.Engine.CreateConfig(ctx, config) })
	if retried && errors.Is(err, engine.ErrConflict) {
		existing, readErr := c.Engine.Config(ctx, config.Name)
		if readErr != nil {
			return "", readErr
		}
		if bytes.Equal(existing.Spec.Data, config.Data) {
			return existing.ID, nil
		}
	}
	return id, err
}
