package manager

import (
	"cmp"
	"context"
	"time"

	"github.com/go-logr/logr"

	"github.com/stackop/stackop/internal/parallel"
)

// passTimeout ends a pass that is stuck. A large one loses nothing by it: the next goes on.
const passTimeout = 2 * time.Minute

// work makes passes for one controller until ctx ends. A panic fails only its own pass.
func (m *Manager) work(ctx context.Context, c registered, jobs *background) {
	for {
		key, ok := c.queue.get(ctx)
		if !ok {
			return
		}
		log := m.log.WithValues(c.Name(), key)
		ctx, request := logr.NewContext(ctx, log), Request{Key: key, background: jobs}
		o := outcome{began: m.scheduler.Now()}
		o.err = parallel.Catch(func() (err error) {
			o.Result, err = m.pass(ctx, c.Controller, &request)
			return err
		})
		o.ended = m.scheduler.Now()
		m.metrics.observePass(o.ended.Sub(o.began), o.err)
		if o.err != nil && ctx.Err() == nil {
			log.Error(o.err, "a pass failed, and will be made again")
		}
		if err := m.explain(ctx, c.Controller, request, c.queue.record(key, o)); err != nil {
			log.Error(err, "could not show whether the "+c.Name()+" is blocked")
			o.RequeueAfter = min(cmp.Or(o.RequeueAfter, slowestRetry), slowestRetry)
		}
		c.queue.done(key, o)
	}
}

// explain tells an Explainer that an object is stuck, or is not. After the first few failures it is too early to say.
func (m *Manager) explain(ctx context.Context, c Controller, request Request, h history) error {
	explainer, ok := c.(Explainer)
	if !ok || request.Term == "" || ctx.Err() != nil || (h.fruitless > 0 && h.stuck == "") {
		return nil
	}
	ctx, cancel := m.scheduler.WithTimeout(ctx, passTimeout)
	defer cancel()
	return parallel.Catch(func() error { return explainer.Explain(ctx, request, h.stuck) })
}

// pass reconciles a key if it is this replica's, and then sets the request's term.
func (m *Manager) pass(ctx context.Context, c Controller, request *Request) (Result, error) {
	ctx, cancel := m.scheduler.WithTimeout(ctx, passTimeout)
	defer cancel()

	term := m.members.Term()
	if term == "" {
		return Result{RequeueAfter: time.Second}, nil
	}
	m.enterTerm(term)
	if owned, err := m.owns(ctx, c, request.Key); err != nil || !owned {
		return Result{}, err
	}
	request.Term = term
	return c.Reconcile(ctx, *request)
}

// enterTerm invalidates the cache after the heartbeat has lapsed. Other replicas
// may have done anything meanwhile, and the events of that may still be on their way.
func (m *Manager) enterTerm(term string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.term != "" && m.term != term {
		m.cache.Invalidate()
	}
	m.term = term
}

func (m *Manager) owns(ctx context.Context, c Controller, key string) (owned bool, err error) {
	var holders []string
	if leases, ok := c.(LeaseHolder); ok {
		if holders, err = leases.Holders(ctx, key); err != nil {
			return false, err
		}
	}
	owned, err = m.members.Owns(ctx, key, holders)
	if forgetter, ok := c.(Forgetter); ok && err == nil && !owned {
		forgetter.Forget(key)
	}
	return owned, err
}
