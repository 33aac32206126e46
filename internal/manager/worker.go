package manager

import (
	"context"
	"time"

	"github.com/go-logr/logr"

	"github.com/stackop/stackop/internal/parallel"
)

// passTimeout ends a pass that is stuck. A large one loses nothing by it: the next goes on.
const passTimeout = 2 * time.Minute

// work makes passes for one controller until ctx ends. A panic fails only its own pass.
func (m *Manager) work(ctx context.Context, c registered) {
	for {
		key, ok := c.queue.get(ctx)
		if !ok {
			return
		}
		log, began := m.log.WithValues(c.Name(), key), m.scheduler.Now()
		var result Result
		err := parallel.Catch(func() (err error) {
			result, err = m.pass(logr.NewContext(ctx, log), c.Controller, key)
			return err
		})
		took := m.scheduler.Since(began)
		m.metrics.observePass(took, err)
		if err != nil && ctx.Err() == nil {
			log.Error(err, "a pass failed, and will be made again")
		}
		c.queue.done(key, result, err, took)
	}
}

// pass reconciles a key if it is this replica's.
func (m *Manager) pass(ctx context.Context, c Controller, key string) (Result, error) {
	ctx, cancel := m.scheduler.WithTimeout(ctx, passTimeout)
	defer cancel()

	term := m.members.Term()
	if term == "" {
		return Result{RequeueAfter: time.Second}, nil
	}
	m.enterTerm(term)
	if owned, err := m.owns(ctx, c, key); err != nil || !owned {
		return Result{}, err
	}
	return c.Reconcile(ctx, Request{Key: key, Term: term})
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

func (m *Manager) owns(ctx context.Context, c Controller, key string) (bool, error) {
	leases, hasLeases := c.(LeaseHolder)
	if !hasLeases {
		return m.members.Owns(ctx, key, nil)
	}
	holders, err := leases.Holders(ctx, key)
	if err != nil {
		return false, err
	}
	owned, err := m.members.Owns(ctx, key, holders)
	if err == nil && !owned {
		leases.Forget(key)
	}
	return owned, err
}
