package stack

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/webhook"
)

const (
	senders                          = 4
	firstRedelivery, slowestDelivery = time.Second, time.Minute
	// mostRefusals lets a receiver restart behind a proxy that answers 404 meanwhile. They take about half a minute.
	mostRefusals = 6
)

// notifier delivers each stack's outbox, in order, on goroutines of its own so
// that a dead receiver slows no rollout. A notification leaves the stored outbox
// only once it is delivered, or refused for good. A nil *notifier delivers nothing.
type notifier struct {
	post    func(context.Context, v1alpha1.Notification) error
	metrics *metrics
	queue   workqueue.TypedRateLimitingInterface[string]

	mu     sync.Mutex
	stacks map[string]*outbox
}

type outbox struct {
	stored []v1alpha1.Notification
	// delivered also has those that were given up on.
	delivered []string
	// refusals counts those of the oldest notification that is still to be delivered.
	refusals int
}

// newNotifier returns nil if post is.
func newNotifier(post func(context.Context, v1alpha1.Notification) error, m *metrics) *notifier {
	if post == nil {
		return nil
	}
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRedelivery, slowestDelivery)
	return &notifier{
		post: post, metrics: m, stacks: map[string]*outbox{}, queue: workqueue.NewTypedRateLimitingQueue(retries),
	}
}

// offer tells the notifier what a stack's stored outbox now holds.
func (n *notifier) offer(stack string, stored []v1alpha1.Notification) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(stored) == 0 {
		delete(n.stacks, stack)
		return
	}
	if n.stacks[stack] == nil {
		n.stacks[stack] = &outbox{}
	}
	box := n.stacks[stack]
	box.stored = stored
	box.delivered = slices.DeleteFunc(box.delivered, func(id string) bool {
		return !slices.ContainsFunc(stored, func(s v1alpha1.Notification) bool { return s.ID == id })
	})
	if n.queue.NumRequeues(stack) == 0 {
		n.queue.Add(stack)
	}
}

// delivered lists what a stack's outbox can drop.
func (n *notifier) delivered(stack string) []string {
	if n == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if box := n.stacks[stack]; box != nil {
		return slices.Clone(box.delivered)
	}
	return nil
}

// run delivers until ctx ends. It calls sent for a stack whose outbox can shrink.
func (n *notifier) run(ctx context.Context, sent func(stack string)) {
	if n == nil {
		return
	}
	var group sync.WaitGroup
	for range senders {
		group.Go(func() {
			for stack, shutDown := n.queue.Get(); !shutDown; stack, shutDown = n.queue.Get() {
				if err := n.drain(ctx, stack, sent); err != nil && ctx.Err() == nil {
					logr.FromContextOrDiscard(ctx).Error(err,
						"a notification was not delivered, and will be sent again", "stack", stack)
					n.queue.AddRateLimited(stack)
				} else {
					n.queue.Forget(stack)
				}
				n.queue.Done(stack)
			}
		})
	}
	<-ctx.Done()
	n.queue.ShutDown()
	group.Wait()
}

func (n *notifier) drain(ctx context.Context, stack string, sent func(stack string)) error {
	for box, next := n.next(stack); box != nil; box, next = n.next(stack) {
		err := parallel.Catch(func() error { return n.post(ctx, next) })
		n.metrics.countNotification(err)
		if err != nil {
			if !n.givesUp(box, next, err) {
				return err
			}
			logr.FromContextOrDiscard(ctx).Error(err, "a notification was refused, and is dropped",
				"stack", stack, "event", next.Event, "revision", next.Revision)
		}
		n.queue.Forget(stack)
		n.mu.Lock()
		box.delivered, box.refusals = append(box.delivered, next.ID), 0
		n.mu.Unlock()
		sent(stack)
	}
	return nil
}

// givesUp counts a refusal, and reports whether to drop the notification. One that is refused holds up no later one.
func (n *notifier) givesUp(box *outbox, refused v1alpha1.Notification, err error) bool {
	refusal, isRefusal := errors.AsType[*webhook.Refusal](err)
	if !isRefusal {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	box.refusals++
	return refusal.Final || box.refusals >= mostRefusals || box.stored[len(box.stored)-1].ID != refused.ID
}

// next finds the oldest notification that is still to be delivered. Its box is nil if there is none.
func (n *notifier) next(stack string) (*outbox, v1alpha1.Notification) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if box := n.stacks[stack]; box != nil {
		for _, notification := range box.stored {
			if !slices.Contains(box.delivered, notification.ID) {
				return box, notification
			}
		}
	}
	return nil, v1alpha1.Notification{}
}
