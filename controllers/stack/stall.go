package stack

import (
	"cmp"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// stall is the time that a stack's passes have lost to writes which timed out, since its Status was stored.
// It is taken off the stack's stopwatch, so that a slow engine does not use up a sound revision's deadline.
type stall struct {
	since time.Time
	lost  time.Duration
}

// add counts a quarter of the wait even so. A rollout on an engine that never answers must still end.
func (s *stall) add(began, ended time.Time, storedStatus bool) {
	if storedStatus {
		*s = stall{}
	}
	s.since = cmp.Or(s.since, began)
	s.lost += ended.Sub(began) * 3 / 4
}

// after returns the time that has been lost since a status was stored. Its stopwatch has allowed for the rest.
func (s *stall) after(status *v1alpha1.StackStatus) time.Duration {
	if status == nil || s.since.Before(status.Clock.At.Time) {
		*s = stall{}
	}
	return s.lost
}
