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
	timers map[string]func()
	// notBefore holds back a key that is backing off, even if an event comes:
	// a pass's own writes cause the events that would start the next one.
	notBefore map[string]time.Time
	// conflicts counts each key's passes in a row that met one.
	conflicts map[string]int
}

func newQueue(s Scheduler) *queue {
	return &queue{
		scheduler: s, ready: workqueue.NewTyped[string](), added: s.NewSignal(),
		retries: workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry),
		timers:  map[string]func(){}, notBefore: map[string]time.Time{}, conflicts: map[string]int{},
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
		wait := q.notBefore[key].Sub(q.scheduler.Now())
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
	q.stopTimer(key)
	delete(q.notBefore, key)
	backOff := q.countFailure(key, result, err)
	if backOff > 0 {
		q.notBefore[key] = q.scheduler.Now().Add(backOff)
	}
	switch {
	case err != nil:
		q.setTimer(key, backOff)
	case result.Requeue:
		q.ready.Add(key)
	case result.RequeueAfter > 0:
		q.setTimer(key, max(result.RequeueAfter, min(restFactor*took, slowestRetry)))
	}
	q.ready.Done(key)
}

// countFailure counts an error or a conflict, or ends a run of them, and returns how long the key must back off.
func (q *queue) countFailure(key string, result Result, err error) time.Duration {
	if err != nil {
		return q.retries.When(key)
	}
	q.retries.Forget(key)
	if !result.Conflict {
		delete(q.conflicts, key)
		return 0
	}
	q.conflicts[key]++
	return min(time.Duration(q.conflicts[key]-freeConflicts)*conflictStep, slowestConflict)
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
