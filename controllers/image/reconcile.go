package image

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/image/plan"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

const missedRequestWait = time.Minute

// Reconcile implements manager.Controller.
func (c *Controller) Reconcile(ctx context.Context, request manager.Request) (manager.Result, error) {
	stack := request.Key
	m := c.memoryOf(stack)
	if m == nil {
		return c.glance(ctx, stack)
	}
	snap, err := c.read(ctx, stack, true)
	if err != nil {
		return manager.Result{}, err
	}
	stored, err := c.cache.ConfigNamed(ctx, store.FollowName(stack))
	switch {
	case err != nil:
		return manager.Result{}, err
	case stored == nil && !mayFollow(snap):
		c.Forget(stack)
		return manager.Result{}, nil
	case stored != nil && stored.Kind != v1alpha1.KindFollow:
		return manager.Result{}, fmt.Errorf("the config %s is not stackop's, and following the stack's images "+
			"needs its name; remove it with `docker config rm %[1]s`", stored.Spec.Name)
	case stored != nil && store.Newer(stored.Config):
		return manager.Result{}, nil
	}
	return c.follow(ctx, request, snap, stored, m)
}

// glance is the pass over a stack that is not watched, which is all that most stacks ever get.
func (c *Controller) glance(ctx context.Context, stack string) (manager.Result, error) {
	snap, err := c.read(ctx, stack, false)
	if err != nil || (!mayFollow(snap) && !c.cache.HasGroup(stateGroup(stack))) {
		return manager.Result{}, err
	}
	// Its events were dropped until now, so what was read may be out of date with none to come.
	c.watch(stack)
	return manager.Result{Requeue: true}, nil
}

func (c *Controller) follow(
	ctx context.Context, request manager.Request, snap *snapshot.Stack, stored *cache.Config, m *memory,
) (result manager.Result, err error) {
	logins, _ := m.logins.Open(c.keyring, snap.Credentials) // The stack's own status warns of the others.
	asker := c.lookups.asker(request, snap.Credentials, logins)
	in := plan.Input{Snapshot: snap, Known: asker.known, Controller: request.Term, Now: c.now()}
	if stored != nil {
		in.Stored, in.StoredAt = cache.Decode(stored, store.FollowStateOf), stored.Version.Index
	}
	if in.Nodes, err = c.cache.Nodes(ctx); err != nil {
		return result, err
	}
	p := plan.Make(in)
	result.RequeueAfter = assess.Sooner(p.RequeueAfter, asker.refresh(p.Asks))

	if p.Revision != nil {
		if missed, err := c.hasMissedRequest(ctx, snap.Name); missed || err != nil {
			return manager.Result{RequeueAfter: missedRequestWait}, err
		}
	}
	err = c.write(ctx, request, snap, stored, p)
	if errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrNotFound) {
		// The other writer's event starts the next pass. The timer is for one that is lost.
		return manager.Result{Conflict: true, RequeueAfter: time.Second}, nil
	}
	c.metrics.observe(request.Key, p.State)
	// The stack may have been created afresh since its delete, and our own removal brings no event.
	result.Requeue = p.RemoveState && !c.cache.HasGroup(stateGroup(snap.Name))
	return result, err
}

// hasMissedRequest reports whether the engine has gained a request or lost a manifest, and the event never came.
// A follow revision would undo that, so none is made until the cache's next Sync has found it.
func (c *Controller) hasMissedRequest(ctx context.Context, stack string) (bool, error) {
	missed, err := c.cache.Missed(ctx, load.Group(stack))
	return slices.ContainsFunc(missed, func(member cache.Member) bool {
		return member.Unanswered || member.Kind == v1alpha1.KindStack
	}), err
}

func (c *Controller) write(
	ctx context.Context, request manager.Request, snap *snapshot.Stack, stored *cache.Config, p plan.Plan,
) error {
	for _, step := range []struct {
		due bool
		do  func() error
	}{
		{p.RemoveState, func() error { return c.removeState(ctx, snap, stored) }},
		{p.WriteState, func() error { return c.storeState(ctx, snap.Name, stored, p.State) }},
		{p.Revision != nil, func() error { return c.createRevision(ctx, *p.Revision) }},
	} {
		if !step.due {
			continue
		}
		if err := c.members.RequireTerm(request.Term); err != nil {
			return err
		}
		if err := step.do(); err != nil {
			return err
		}
	}
	return nil
}

// removeState first has the engine confirm that a stack is gone, where only the cache says so.
func (c *Controller) removeState(ctx context.Context, snap *snapshot.Stack, stored *cache.Config) error {
	if snap.Status == nil {
		if exists, err := c.stackExists(ctx, snap.Name); exists || err != nil {
			return err
		}
	}
	if err := c.engine.RemoveConfig(ctx, stored.ID); err != nil && !errors.Is(err, engine.ErrNotFound) {
		return fmt.Errorf("cannot remove %s: %w", stored.Spec.Name, err)
	}
	c.cache.ConfigRemoved(stored.ID)
	return nil
}

// stackExists reports whether a stack has a Status, or a service for which it is about to get one again.
func (c *Controller) stackExists(ctx context.Context, stack string) (bool, error) {
	services, err := c.engine.Services(ctx, engine.Filter{
		NamePrefixes: []string{spec.FullName(stack, "")},
		Labels:       []string{v1alpha1.LabelNamespace + "=" + stack, v1alpha1.LabelSpecHash},
	})
	if err != nil {
		return false, fmt.Errorf("cannot list the services of %s: %w", stack, err)
	}
	if len(services) > 0 {
		return true, nil
	}
	if _, err = c.engine.Config(ctx, store.StatusName(stack)); errors.Is(err, engine.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (c *Controller) storeState(
	ctx context.Context, stack string, stored *cache.Config, state store.FollowState,
) error {
	labels, err := state.Labels()
	if err != nil {
		return err
	}
	name := store.FollowName(stack)
	var id string
	if stored == nil {
		id, err = c.engine.CreateConfig(ctx, store.Labelled(name, labels))
	} else {
		id, err = stored.ID, c.engine.LabelConfig(ctx, stored.Config, labels)
	}
	if id != "" {
		c.cache.ConfigChanged(id, name, stateGroup(stack))
	}
	if err != nil {
		return fmt.Errorf("cannot store %s: %w", name, err)
	}
	return nil
}

// createRevision leaves the cache to hear of the revision from its event. The Stack controller
// must not see it ahead of a person's request that Raft put before it.
func (c *Controller) createRevision(ctx context.Context, revision swarm.ConfigSpec) error {
	if _, err := c.engine.CreateConfig(ctx, revision); err != nil {
		return fmt.Errorf("cannot store the revision %s: %w", revision.Name, err)
	}
	logr.FromContextOrDiscard(ctx).Info("a followed image has made a revision",
		"config", revision.Name, "note", revision.Labels[v1alpha1.LabelNote])
	return nil
}
