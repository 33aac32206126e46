package sim

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/stackop/stackop/test/model"
)

// scheduler runs everything, one thing at a time, in the order of the model's clock.
type scheduler struct {
	swarm *model.Swarm
	// now is the time since the run began.
	now time.Duration
	// alarms is sorted by time, and then by the order in which they were set.
	alarms  []alarm
	threads []*thread
}

type alarm struct {
	at   time.Duration
	ring func()
}

func (s *scheduler) after(d time.Duration, ring func()) {
	at := s.now + d
	i, _ := slices.BinarySearchFunc(s.alarms, at+1, func(a alarm, at time.Duration) int { return cmp.Compare(a.at, at) })
	s.alarms = slices.Insert(s.alarms, i, alarm{at, ring})
}

// run lets d pass, or less if stop returns true.
func (s *scheduler) run(d time.Duration, stop func() bool) {
	for end := s.now + d; !stop(); {
		if len(s.alarms) == 0 || s.alarms[0].at > end {
			s.advance(end)
			return
		}
		next := s.alarms[0]
		s.alarms = slices.Delete(s.alarms, 0, 1)
		s.advance(next.at)
		next.ring()
	}
}

func (s *scheduler) advance(to time.Duration) {
	s.swarm.Advance(to - s.now)
	s.now = to
}

// close makes every thread's sleep return at once, and waits for the threads to end.
func (s *scheduler) close() {
	for _, t := range s.threads {
		t.stop()
	}
}

// thread stands for a goroutine. It runs alone, from one sleep to the next.
type thread struct {
	scheduler *scheduler
	resume    func() (struct{}, bool)
	yield     func(struct{}) bool
	stop      func()
	// nap numbers the sleeps, so that the alarm of an interrupted one does nothing.
	nap int
}

func (s *scheduler) spawn(body func(*thread)) *thread {
	t := &thread{scheduler: s}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		body(t)
	})
	s.threads = append(s.threads, t)
	t.wakeAfter(0)
	return t
}

func (t *thread) sleep(d time.Duration) {
	t.wakeAfter(d)
	t.park()
}

// park sleeps until someone calls wakeAfter.
func (t *thread) park() {
	t.yield(struct{}{})
}

func (t *thread) wakeAfter(d time.Duration) {
	t.nap++
	nap := t.nap
	t.scheduler.after(d, func() {
		if t.nap == nap {
			t.resume()
		}
	})
}
