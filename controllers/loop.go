package controllers

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/stackop/stackop/controllers/stack/reconcile"
	"github.com/stackop/stackop/internal/swarm/lease"
)

const (
	// workers mostly wait for the engine. There are enough that a few slow stacks leave the rest their turn.
	workers = 16

	observeInterval = time.Second
	surveyInterval  = 10 * time.Second
	// passTimeout ends a pass that is stuck. A large one loses nothing by it: the next goes on.
	passTimeout  = 2 * time.Minute
	leaveTimeout = 5 * time.Second

	firstRetry, slowestRetry = 50 * time.Millisecond, 5 * time.Second
	// restFactor keeps the polling of a large stack to a fraction of a worker's time.
	restFactor = 3
)

// loop drives a Controller. It owns the retries, the timeouts and the panics.
type loop struct {
	*Controller
	queue workqueue.TypedRateLimitingInterface[string]

	// synced is closed once the mirror has been filled.
	synced     chan struct{}
	syncedOnce sync.Once
	// beating is when the heartbeat's goroutine last came round, and heard when an event last came.
	beating, heard atomic.Pointer[time.Time]
}

func newLoop(c *Controller) *loop {
	l := &loop{
		Controller: c, synced: make(chan struct{}),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry)),
	}
	l.beating.Store(new(c.Clock.Now()))
	l.heard.Store(new(c.Clock.Now()))
	return l
}

// run works until ctx ends, and then hands over.
func (l *loop) run(ctx context.Context) error {
	var group sync.WaitGroup
	group.Go(func() { l.heartbeat(ctx) })
	group.Go(func() { l.followEvents(ctx) })
	group.Go(func() { l.every(ctx, observeInterval, "watching the other controllers", l.Observe) })
	group.Go(func() { l.notifier.run(ctx, l.queue.Add) })
	select {
	case <-ctx.Done():
	case <-l.synced:
		group.Go(func() { l.every(ctx, surveyInterval, "surveying the services", l.Survey) })
		for range workers {
			group.Go(func() { l.work(ctx) })
		}
	}
	<-ctx.Done()
	l.queue.ShutDown()
	group.Wait()

	l.Log.Info("handing over")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	return l.Leave(ctx)
}

func (l *loop) heartbeat(ctx context.Context) {
	for ctx.Err() == nil {
		began := l.Clock.Now()
		l.beating.Store(&began)
		wait := lease.BeatInterval
		// A beat that is cut off could land after Leave, and bring this replica back.
		if err := l.Beat(context.WithoutCancel(ctx)); err != nil {
			l.Log.Error(err, "missed a heartbeat")
			wait = time.Second
		}
		sleep(ctx, wait-l.Clock.Since(began))
	}
}

// every repeats a step, and queues the stacks that it returns.
func (l *loop) every(ctx context.Context, interval time.Duration, what string, step func(context.Context) ([]string, error)) {
	for failing := false; ctx.Err() == nil; sleep(ctx, interval) {
		stacks, err := step(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			l.Log.Error(err, what)
		}
		failing = err != nil
		l.enqueue(stacks)
	}
}

func (l *loop) enqueue(stacks []string) {
	for _, stack := range stacks {
		l.queue.Add(stack)
	}
}

func (l *loop) work(ctx context.Context) {
	for {
		stack, shutDown := l.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		began := l.Clock.Now()
		again, err := l.pass(ctx, stack)
		took := l.Clock.Since(began)
		l.metrics.observePass(took, err)

		switch {
		case ctx.Err() != nil:
		case err != nil:
			l.Log.Error(err, "a pass failed, and will be made again", "stack", stack)
			l.queue.AddRateLimited(stack)
		case again == reconcile.AtOnce:
			l.queue.Forget(stack)
			l.queue.Add(stack)
		case again > 0:
			l.queue.Forget(stack)
			l.queue.AddAfter(stack, max(again, min(restFactor*took, slowestRetry)))
		default:
			l.queue.Forget(stack)
		}
		l.queue.Done(stack)
	}
}

// pass keeps a panic to the stack that caused it.
func (l *loop) pass(ctx context.Context, stack string) (again time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	return l.Reconcile(ctx, stack)
}

// alive fails only if the process itself is stuck. A restart would not bring back a lost quorum.
func (l *loop) alive() error {
	if still := l.Clock.Since(*l.beating.Load()); still > time.Minute {
		return fmt.Errorf("no heartbeat has been tried for %s", still.Round(time.Second))
	}
	return nil
}

// ready reports whether this replica can take on work.
func (l *loop) ready() error {
	select {
	case <-l.synced:
	default:
		return errors.New("the swarm's configs have not been listed yet")
	}
	if !l.members.Healthy() {
		return errors.New("the heartbeat is overdue: this manager may have lost its quorum")
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}
