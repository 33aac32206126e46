package feed

import (
	"context"
	"errors"
	"time"

	"github.com/stackop/stackop/internal/parallel"
)

const (
	// patience is how long a request waits for a newer value than the one there is, and firstPatience for any value.
	patience, firstPatience = 300 * time.Millisecond, 2 * time.Second
	// overdueAfter is when a read that has not ended counts as a swarm that does not answer.
	overdueAfter = 3 * time.Second
	readTimeout  = time.Minute
	// After a read comes a rest of restFactor times its length, so that watching never takes most of a manager's time.
	restFactor          = 3
	leastRest, mostRest = 50 * time.Millisecond, 5 * time.Second
	retryAfter          = time.Second
	// unusedLife is how long a value is kept that nobody asks for.
	unusedLife = time.Minute
)

var errOverdue = errors.New("it is taking longer than " + overdueAfter.String())

// Reading is the last value that was read. It is shared, and must not be changed.
type Reading[T any] struct {
	Value T
	// At is when Value was read. It is zero until there is one.
	At time.Time
	// Err is why Value is out of date, or missing.
	Err error
}

// Known reports whether there is a value.
func (r Reading[T]) Known() bool { return !r.At.IsZero() }

// query says what to read, and when a value will not do any more.
type query[T any] struct {
	key string
	// version rises when the value is known to have changed. maxAge is for the changes that nothing tells of.
	version uint64
	maxAge  time.Duration
	// slow is set for a read that takes seconds when all is well. Nobody waits for it long, and it is never overdue.
	slow bool
	read func(context.Context) (T, error)
}

// slot holds one key's reading. The Feed's lock guards it.
type slot[T any] struct {
	Reading[T]
	// version is that of the last read, which ended at ended. No other begins before restUntil.
	version          uint64
	ended, restUntil time.Time
	// done is open while a read is under way, or is about to be. That was asked for at dueSince.
	done     chan struct{}
	dueSince time.Time
	lastUsed time.Time
}

type anySlot interface{ isUnused(now time.Time) bool }

func (s *slot[T]) isUnused(now time.Time) bool {
	return s.done == nil && now.Sub(s.lastUsed) > unusedLife
}

func (s *slot[T]) isDue(q query[T], now time.Time) bool {
	if s.Err != nil {
		return !now.Before(s.restUntil)
	}
	return s.version < q.version || now.Sub(s.ended) >= q.maxAge
}

// get returns the reading for a query, after a short wait if it is due. All who ask share one read.
// That goes on in the background, so a swarm that hangs holds no request up.
func get[T any](ctx context.Context, f *Feed, q query[T]) Reading[T] {
	for {
		reading, done, wait := look(f, q)
		if wait <= 0 {
			return reading
		}
		select {
		case <-done:
		case <-time.After(wait):
		case <-ctx.Done():
			return reading
		}
	}
}

// look starts a read if one is due, and says how much longer that is worth waiting for.
func look[T any](f *Feed, q query[T]) (_ Reading[T], done <-chan struct{}, wait time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	s, found := f.slots[q.key].(*slot[T])
	if !found || s.isUnused(now) {
		s = &slot[T]{}
		f.slots[q.key] = s
	}
	s.lastUsed = now
	if !s.isDue(q, now) {
		return s.Reading, nil, 0
	}
	if s.done == nil {
		s.done, s.dueSince = make(chan struct{}), now
		go s.refresh(f, q, s.restUntil.Sub(now))
	}
	reading, limit := s.Reading, patience
	if s.ended.IsZero() && !q.slow {
		limit = firstPatience
	}
	if !q.slow && reading.Err == nil && now.Sub(s.dueSince) >= overdueAfter && now.Sub(s.restUntil) >= overdueAfter {
		reading.Err = errOverdue
	}
	return reading, s.done, limit - now.Sub(s.dueSince)
}

func (s *slot[T]) refresh(f *Feed, q query[T], rest time.Duration) {
	ctx, cancel := context.WithTimeout(f.ctx, readTimeout)
	defer cancel()
	_ = parallel.Sleep(ctx, rest)
	began := time.Now()
	var value T
	err := f.survive(func() (err error) {
		value, err = q.read(ctx)
		return err
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	s.ended, s.Err = time.Now(), err
	s.restUntil = s.ended.Add(retryAfter)
	if err == nil {
		rest := min(max(restFactor*s.ended.Sub(began), leastRest), mostRest)
		s.Value, s.At, s.version, s.restUntil = value, s.ended, q.version, s.ended.Add(rest)
	}
	close(s.done)
	s.done = nil
}
