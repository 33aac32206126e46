// Package virtual is a manager.Scheduler on simulated time. Its goroutines are
// coroutines that run one at a time, in the order in which they became ready,
// so the same test always gives the same run.
package virtual

import (
	"context"
	"iter"
	"slices"
	"time"
)

// World is what moves with time, such as a model.Swarm.
type World interface {
	Now() time.Time
	// Next is when it next changes by itself, or zero for never.
	Next() time.Time
	Advance(time.Duration)
}

// Scheduler is not safe for use from real goroutines.
type Scheduler struct {
	world World
	// now is kept here because the world cannot be asked from inside its own Advance.
	now time.Time
	// timers are sorted by time, and then by the order in which they were set.
	timers   []*timer
	routines []*routine
	current  *routine
}

type timer struct {
	at   time.Time
	fire func()
}

// routine stands for a goroutine.
type routine struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	// wakeUp is the timer that will resume it, and ctx a context whose end will.
	wakeUp *timer
	ctx    context.Context
}

// New returns a Scheduler that starts at the world's time.
func New(world World) *Scheduler { return &Scheduler{world: world, now: world.Now()} }

// Now implements manager.Scheduler.
func (s *Scheduler) Now() time.Time { return s.now }

// Since implements manager.Scheduler.
func (s *Scheduler) Since(t time.Time) time.Duration { return s.now.Sub(t) }

// AfterFunc implements manager.Scheduler.
func (s *Scheduler) AfterFunc(d time.Duration, f func()) (stop func()) {
	t := s.setTimer(d, f)
	return func() { s.stopTimer(t) }
}

func (s *Scheduler) setTimer(d time.Duration, fire func()) *timer {
	t := &timer{at: s.now.Add(max(d, 0)), fire: fire}
	i, _ := slices.BinarySearchFunc(s.timers, t.at.Add(1), func(other *timer, at time.Time) int { return other.at.Compare(at) })
	s.timers = slices.Insert(s.timers, i, t)
	return t
}

func (s *Scheduler) stopTimer(t *timer) {
	if i := slices.Index(s.timers, t); i >= 0 {
		s.timers = slices.Delete(s.timers, i, i+1)
	}
}

type deadlineKey struct{}

// WithTimeout implements manager.Scheduler.
func (s *Scheduler) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, deadlineKey{}, s.now.Add(s.TimeLeft(ctx, d))))
	stop := s.AfterFunc(d, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// TimeLeft is the time until a deadline that WithTimeout has put on ctx, and at most limit.
func (s *Scheduler) TimeLeft(ctx context.Context, limit time.Duration) time.Duration {
	if deadline, found := ctx.Value(deadlineKey{}).(time.Time); found {
		return min(deadline.Sub(s.now), limit)
	}
	return limit
}

// Go implements manager.Scheduler.
func (s *Scheduler) Go(f func()) {
	r := &routine{}
	r.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		r.yield = yield
		f()
	})
	s.routines = append(s.routines, r)
	s.wake(r, 0)
}

// Sleep blocks the calling goroutine, which must be one that Go started.
func (s *Scheduler) Sleep(d time.Duration) {
	s.wake(s.current, d)
	s.current.yield(struct{}{})
}

func (s *Scheduler) wake(r *routine, after time.Duration) {
	if r.wakeUp == nil {
		r.wakeUp = s.setTimer(after, func() { s.resume(r) })
	}
}

func (s *Scheduler) resume(r *routine) {
	r.wakeUp, r.ctx, s.current = nil, nil, r
	if _, running := r.resume(); !running {
		s.routines = slices.DeleteFunc(s.routines, func(other *routine) bool { return other == r })
	}
	s.current = nil
}

// Run lets d pass, or less if stop returns true. It asks stop whenever anything has happened.
func (s *Scheduler) Run(d time.Duration, stop func() bool) {
	s.now = s.world.Now()
	for end := s.now.Add(d); !stop(); {
		for _, r := range s.routines {
			if r.ctx != nil && r.ctx.Err() != nil {
				s.wake(r, 0)
			}
		}
		if len(s.timers) > 0 && !s.timers[0].at.After(s.now) {
			due := s.timers[0]
			s.timers = slices.Delete(s.timers, 0, 1)
			due.fire()
			continue
		}
		if !s.now.Before(end) {
			return
		}
		s.advance(end)
	}
}

// advance moves to the next timer or the world's next change, but not past end.
func (s *Scheduler) advance(end time.Time) {
	next := end
	if len(s.timers) > 0 && s.timers[0].at.Before(next) {
		next = s.timers[0].at
	}
	if change := s.world.Next(); !change.IsZero() && change.Before(next) {
		next = change
	}
	step := max(next.Sub(s.now), 0)
	s.now = s.now.Add(step)
	s.world.Advance(step)
}

// Close cuts every wait short, with no time passing, until all goroutines have
// returned. Their contexts must have been cancelled.
func (s *Scheduler) Close() {
	for len(s.routines) > 0 {
		for _, r := range slices.Clone(s.routines) {
			s.resume(r)
		}
	}
}
