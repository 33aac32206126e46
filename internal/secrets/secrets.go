// Package secrets keeps what belongs to a whole swarm rather than to one
// stack: the salt for secrets' names, the controllers' key, and the registry
// credentials and other values that are sealed to that key.
package secrets

import (
	"context"
	"errors"
	"time"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	attempts = 5
	backoff  = 50 * time.Millisecond
)

// retryOnConflict repeats a read-then-create for as long as it loses a race. The
// winner's object can take a moment to show, because reads may be stale.
func retryOnConflict[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	for n := 1; ; n++ {
		result, err := attempt()
		if n == attempts || !errors.Is(err, engine.ErrConflict) {
			return result, err
		}
		if err := parallel.Sleep(ctx, time.Duration(n-1)*backoff); err != nil {
			return result, err
		}
	}
}
