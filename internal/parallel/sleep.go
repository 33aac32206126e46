package parallel

import (
	"context"
	"time"
)

// Sleep waits for d. Its error is the context's, if that ends first.
//
// It starts no timer that is already due. Under testing/synctest, two of those at once crash Go's
// race detector (golang/go#78156).
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
