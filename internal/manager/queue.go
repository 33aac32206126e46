package manager

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry, slowestRetry = 50 * time.Millisecond, 5 * time.Second
	// restFactor keeps the polling of a large object to a fraction of a worker's time.
	restFactor = 3

	// After freeConflicts passes in a row that met a conflict, each waits conflictStep longer than the last.
	freeConflicts   = 10
	conflictStep    = 50 * time.Millisecond
	slowestConflict = 2 * time.Second
)

// queue holds the keys of one controller that wait for a pass, now or at a later time.
type queue struct {
	scheduler Scheduler
	// ready gives a key to one worker at a time. Its Get would block outside the Scheduler, so workers wait on added.
	ready   *workqueue.Typed[string]
	added   Signal
	retries workqueue.TypedRateLimiter[string]

	mu sync.Mutex
	// timers holds the function that stops each key's timer.
	timers    map[string]func()
	conflicts map[string]conflicts
}

// conflicts counts a key's passes in a row that met one. No pass starts before notBefore, even for an event.
type conflicts struct {
	count     int
	notBefore time.Time
}

func newQueue(s Scheduler) *queue {
	return &queue{
		scheduler: s, ready: workqueue.NewTyped[string](), added: s.NewSignal(),
		retries: workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry),
		timers:  map[string]func(){}, conflicts: map[string]conflicts{},
	}
}

func (q *queue) add(key string) {
	q.ready.Add(key)
	q.added.Notify()
}

// get waits for a key, and returns false once ctx has ended. The caller must pass the key to done.
func (q *queue) get(ctx context.Context) (string, bool) {
	for ctx.Err() == nil {
		if key, found := q.take(); found {
			return key, true
		}
		q.added.Wait(ctx)
	}
	return "", false
}

func (q *queue) take() (key string, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !found && q.ready.Len() > 0 {
		key, _ = q.ready.Get()
		wait := q.conflicts[key].notBefore.Sub(q.scheduler.Now())
		found = wait <= 0
		if !found {
			q.setTimer(key, wait)
			q.ready.Done(key)
		}
	}
	if q.ready.Len() > 0 {
		q.added.Notify() // One wake-up may have stood for several keys.
	}
	return key, found
}

// done schedules a key's next pass from the result of its last, which replaces any earlier timer.
func (q *queue) done(key string, result Result, err error, took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err == nil {
		q.retries.Forget(key)
	}
	if result.Conflict {
		q.countConflict(key)
	} else if err == nil {
		delete(q.conflicts, key)
	}

	q.stopTimer(key)
	switch {
	case err != nil:
		q.setTimer(key, q.retries.When(key))
	case result.Requeue:
		q.ready.Add(key)
	case result.RequeueAfter > 0:
		q.setTimer(key, max(result.RequeueAfter, min(restFactor*took, slowestRetry)))
	}
	q.ready.Done(key)
}

// countConflict keeps a conflict that reading cannot clear from spinning: the
// pass's own writes cause the events that start the next one.
func (q *queue) countConflict(key string) {
	c := q.conflicts[key]
	c.count++
	if c.count > freeConflicts {
		c.notBefore = q.scheduler.Now().Add(min(time.Duration(c.count-freeConflicts)*conflictStep, slowestConflict))
	}
	q.conflicts[key] = c
}

func (q *queue) setTimer(key string, d time.Duration) {
	q.stopTimer(key)
	q.timers[key] = q.scheduler.AfterFunc(d, func() { q.add(key) })
}

func (q *queue) stopTimer(key string) {
	if stop := q.timers[key]; stop != nil {
		stop()
		delete(q.timers, key)
	}
}

// close must be called after the last done.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key := range q.timers {
		q.stopTimer(key)
	}
	q.ready.ShutDown()
}
