package parallel

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestSleepEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		if err := Sleep(ctx, time.Second); err != nil || time.Since(began) != time.Second {
			t.Errorf("a short sleep gave %v after %s", err, time.Since(began))
		}
		for _, d := range []time.Duration{time.Hour, 0} {
			if err := Sleep(ctx, d); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Minute {
				t.Errorf("a sleep of %s gave %v after %s", d, err, time.Since(began))
			}
		}
	})
}

// With a timer for each, this crashes the race detector.
func TestManySleepsOfNoTimeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		Each(4, 4, func(int) {
			for range 100_000 {
				if err := Sleep(t.Context(), 0); err != nil {
					t.Error(err)
					return
				}
			}
		})
	})
}
