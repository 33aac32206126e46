// Package parallel runs the jobs of one caller side by side, and hands a panic
// in any of them back to that caller, who can recover it as if it were its own.
package parallel

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Recover calls f, and returns a panic in it as an error that has the stack.
func Recover(f func()) (panicked error) {
	defer func() {
		if cause := recover(); cause != nil {
			panicked = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	f()
	return nil
}

// Catch is Recover for a function that can fail. It returns f's error if there was no panic.
func Catch(f func() error) (err error) {
	if panicked := Recover(func() { err = f() }); panicked != nil {
		return panicked
	}
	return err
}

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
		group.Go(func() error { return Recover(func() { do(i) }) })
	}
	if panicked := group.Wait(); panicked != nil {
		panic(panicked)
	}
}

// All is Each for jobs that can fail. It returns the first error, which also ends the other jobs' context.
func All(ctx context.Context, limit int, jobs ...func(context.Context) error) (first error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var once sync.Once
	Each(len(jobs), limit, func(i int) {
		if err := jobs[i](ctx); err != nil {
			once.Do(func() { first = err })
			cancel()
		}
	})
	return first
}
