package manager

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// Scheduler is the manager's only source of time and of goroutines, and its only
// way to block. A simulation supplies its own, and so decides the order of everything.
type Scheduler interface {
	clock.PassiveClock
	// Go is the go statement.
	Go(f func())
	// AfterFunc is time.AfterFunc. f must not block.
	AfterFunc(d time.Duration, f func()) (stop func())
	// WithTimeout is context.WithTimeout.
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
	NewSignal() Signal
}

// Signal is a channel with room for one wake-up.
type Signal interface {
	// Notify wakes one goroutine that waits, or else the next one to. It never blocks.
	Notify()
	// Wait returns after a Notify, or when ctx ends.
	Wait(ctx context.Context)
}

// RealScheduler is the Go runtime's.
type RealScheduler struct{ clock.RealClock }

// Go implements Scheduler.
func (RealScheduler) Go(f func()) { go f() }

// AfterFunc implements Scheduler.
func (RealScheduler) AfterFunc(d time.Duration, f func()) (stop func()) {
	timer := time.AfterFunc(max(d, time.Nanosecond), f) // Never already due, for the reason at parallel.Sleep.
	return func() { timer.Stop() }
}

// WithTimeout implements Scheduler.
func (RealScheduler) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

// NewSignal implements Scheduler.
func (RealScheduler) NewSignal() Signal { return make(channelSignal, 1) }

type channelSignal chan struct{}

func (s channelSignal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s channelSignal) Wait(ctx context.Context) {
	select {
	case <-s:
	case <-ctx.Done():
	}
}

// waitAtMost is signal.Wait with a time limit.
func waitAtMost(ctx context.Context, s Scheduler, signal Signal, d time.Duration) {
	defer s.AfterFunc(d, signal.Notify)()
	signal.Wait(ctx)
}

func sleep(ctx context.Context, s Scheduler, d time.Duration) { waitAtMost(ctx, s, s.NewSignal(), d) }

// waitGroup is sync.WaitGroup on a Scheduler.
type waitGroup struct {
	scheduler Scheduler
	running   atomic.Int32
	ended     Signal
}

func newWaitGroup(s Scheduler) *waitGroup { return &waitGroup{scheduler: s, ended: s.NewSignal()} }

func (g *waitGroup) Go(f func()) {
	g.running.Add(1)
	g.scheduler.Go(func() {
		f()
		g.running.Add(-1)
		g.ended.Notify()
	})
}

func (g *waitGroup) Wait() {
	for g.running.Load() > 0 {
		g.ended.Wait(context.Background())
	}
}
