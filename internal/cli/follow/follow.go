// Package follow waits for the controllers' answer to a revision or an action.
// Events make it look at once; it also polls, because events can be lost.
package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

const (
	pollInterval = 500 * time.Millisecond
	// maxSilence outlasts an election, and a manager's return after a partition.
	maxSilence = 2 * time.Minute
)

// ErrTimedOut is the cause to give a context whose deadline is the user's.
var ErrTimedOut = errors.New("timed out")

// Follower follows one stack.
type Follower struct {
	Engine engine.Engine
	Clock  clock.Clock
	Stack  string
	// Show, if set, is given the stack's status at every look that finds one.
	Show func(ctx context.Context, state *v1alpha1.StackStatus)
}

// Revision waits until the revision with this config ID has an outcome.
func (f Follower) Revision(ctx context.Context, id string) (Outcome, error) {
	var outcome Outcome
	err := f.until(ctx, id, func(ctx context.Context) (bool, error) {
		state, err := State(ctx, f.Engine, f.Stack)
		if err != nil {
			return false, err
		}
		revision, listed := find(state, id)
		if listed {
			f.show(ctx, state)
		} else if revision, err = f.unlisted(ctx, id, state); err != nil {
			return false, err
		}
		outcome = judge(revision, state)
		return outcome.Result != Pending, nil
	})
	return outcome, err
}

// unlisted is a revision that the status does not have: not yet, or no longer.
func (f Follower) unlisted(ctx context.Context, id string, state *v1alpha1.StackStatus) (v1alpha1.RevisionStatus, error) {
	config, err := f.Engine.Config(ctx, id)
	if errors.Is(err, engine.ErrNotFound) {
		return removed(id, state), nil
	}
	return store.RevisionOf(config).Status(), err
}

// Action waits until the action with this config ID is Done or Rejected.
func (f Follower) Action(ctx context.Context, id string) (store.Action, error) {
	var action store.Action
	err := f.until(ctx, id, func(ctx context.Context) (bool, error) {
		config, err := f.Engine.Config(ctx, id)
		if errors.Is(err, engine.ErrNotFound) {
			return false, errors.New("someone removed the request before its result could be read")
		} else if err != nil {
			return false, err
		}
		if action = store.ActionOf(config); action.Phase() != v1alpha1.PhaseDeleting {
			return action.Finished(), nil
		}
		state, err := State(ctx, f.Engine, f.Stack)
		f.show(ctx, state)
		return false, err
	})
	return action, err
}

// Until waits until done says so of the stack's status, which is nil while there is none.
func (f Follower) Until(ctx context.Context, done func(state *v1alpha1.StackStatus) bool) error {
	return f.until(ctx, "", func(ctx context.Context) (bool, error) {
		state, err := State(ctx, f.Engine, f.Stack)
		if err != nil {
			return false, err
		}
		f.show(ctx, state)
		return done(state), nil
	})
}

func (f Follower) show(ctx context.Context, state *v1alpha1.StackStatus) {
	if f.Show != nil && state != nil {
		f.Show(ctx, state)
	}
}

// until calls look until it is done, whenever the Status or the config id may have changed.
func (f Follower) until(ctx context.Context, id string, look func(context.Context) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var (
		hints     <-chan struct{}
		heartbeat pulse
		answered  = f.Clock.Now()
		listened  = answered
	)
	for {
		done, err := look(ctx)
		if err == nil && !done && f.Clock.Since(listened) >= time.Second {
			listened = f.Clock.Now()
			err = f.listen(ctx, &heartbeat)
		}
		switch {
		case done:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			answered = f.Clock.Now()
		case !errors.Is(err, engine.ErrUnknownOutcome) || f.Clock.Since(answered) >= maxSilence:
			return err
		default:
			heartbeat.blind()
		}

		if hints == nil {
			hints = f.hints(ctx, id)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-hints:
		case <-f.Clock.After(pollInterval):
		}
	}
}

func (f Follower) listen(ctx context.Context, heartbeat *pulse) error {
	replicas, err := lease.Controllers(ctx, f.Engine)
	if err == nil && heartbeat.observe(replicas, f.Clock.Now()) {
		return fmt.Errorf("%w: none has had a heartbeat for %s; %s", ErrNoController, lease.DeadAfter, seeControllers)
	}
	return err
}

// hints signals that it is worth looking again. If the stream breaks, polling carries on alone.
func (f Follower) hints(ctx context.Context, id string) <-chan struct{} {
	hints := make(chan struct{}, 1)
	hint := func() {
		select {
		case hints <- struct{}{}:
		default:
		}
	}
	go func() {
		_ = f.Engine.Events(ctx, hint, func(event engine.Event) {
			if event.Type == engine.TypeConfig && (event.ID == id || event.Name == store.StatusName(f.Stack)) {
				hint()
			}
		})
	}()
	return hints
}
