// Package parallel runs the jobs of one caller side by side, and hands a panic
// in any of them back to that caller, who can recover it as if it were its own.
package parallel

import (
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Each calls do for every index below n, at most limit at a time, and returns
// when all have ended. With a limit of 1 it starts no goroutine.
func Each(n, limit int, do func(i int)) {
	if min(n, limit) <= 1 {
		for i := range n {
			do(i)
		}
		return
	}
	var group errgroup.Group
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() (panicked error) {
			defer func() {
				if cause := recover(); cause != nil {
					panicked = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			do(i)
			return nil
		})
	}
	if panicked := group.Wait(); panicked != nil {
		panic(panicked)
	}
}
