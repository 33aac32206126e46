package parallel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachKeepsToItsLimit(t *testing.T) {
	for limit, want := range map[int]time.Duration{1: 6 * time.Second, 2: 3 * time.Second, 16: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var sum atomic.Int64
			began := time.Now()
			Each(6, limit, func(i int) {
				time.Sleep(time.Second)
				sum.Add(1 << i)
			})
			if took := time.Since(began); took != want || sum.Load() != 1<<6-1 {
				t.Errorf("with a limit of %d, the jobs %b took %s, want %s", limit, sum.Load(), took, want)
			}
		})
	}
}

func TestPanicReachesTheCallerAfterTheOtherJobs(t *testing.T) {
	var done atomic.Int64
	defer func() {
		cause := fmt.Sprint(recover())
		if !strings.Contains(cause, "a bug") || !strings.Contains(cause, "parallel_test.go") || done.Load() != 7 {
			t.Errorf("%d other jobs ended, and the panic is: %s", done.Load(), cause)
		}
	}()
	Each(8, 4, func(i int) {
		if i == 2 {
			panic("a bug")
		}
		done.Add(1)
	})
}

func TestFirstErrorEndsTheOtherJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := errors.New("refused")
		waits := func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
		if err := All(t.Context(), 3, waits, func(context.Context) error { return refused }, waits); !errors.Is(err, refused) {
			t.Errorf("got %v, want %v", err, refused)
		}
	})
}
