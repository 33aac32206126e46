package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/text"
)

// RequireLiveController is RequireController for a reader. It also fails if the controllers have died and
// left their heartbeats behind. It takes one read, unless those look old.
func (c Client) RequireLiveController(ctx context.Context, consequence string) error {
	replicas, err := c.requireReplicas(ctx, consequence)
	if err != nil {
		return err
	}
	last := lastBeat(replicas)
	isRecent := func(now time.Time) bool { return now.Sub(last.BeatTime).Abs() < lease.DeadAfter }
	if isRecent(c.Clock.Now()) {
		return nil
	}
	// This machine's clock may be the one that is wrong, and so may that of the manager which it asks.
	if info, err := c.Engine.Info(ctx); err != nil || isRecent(info.Time) {
		return err
	}
	if c.controllersRun(ctx) {
		if beats, err := c.awaitBeatAfter(ctx, last.Beat); err != nil || beats {
			return err
		}
	}
	return fmt.Errorf("%w, so %s. The last heartbeat was at %s. %s",
		ErrNoController, consequence, text.Time(last.BeatTime), seeControllers)
}

func lastBeat(replicas []lease.Replica) lease.Replica {
	return slices.MaxFunc(replicas, func(a, b lease.Replica) int { return cmp.Compare(a.Beat, b.Beat) })
}

func (c Client) awaitBeatAfter(ctx context.Context, beat uint64) (bool, error) {
	for began := c.Clock.Now(); c.Clock.Since(began) < lease.BeatInterval+2*time.Second; {
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-c.Clock.After(pollInterval):
		}
		replicas, err := lease.Controllers(ctx, c.Engine)
		if err != nil || (len(replicas) > 0 && lastBeat(replicas).Beat > beat) {
			return err == nil, err
		}
	}
	return false, nil
}

// RequireCurrentControllers is RequireController for a request that the first release does not know, and would
// reject or carry out in part. what names it. Any replica may get the request, so all that are alive must know it.
func (c Client) RequireCurrentControllers(ctx context.Context, what, consequence string) error {
	replicas, err := c.requireReplicas(ctx, consequence)
	if err != nil {
		return err
	}
	for _, replica := range replicas {
		alive := lastBeat(replicas).BeatTime.Sub(replica.BeatTime) < lease.DeadAfter
		if alive && replica.RequestLevel < lease.RequestLevel {
			return fmt.Errorf("a controller runs %s, which is too old for %s, so %s. "+
				"Run `stackop install` to upgrade the controllers; that restarts none of your tasks",
				cmp.Or(text.Line(replica.Version), "an earlier release"), what, consequence)
		}
	}
	return nil
}

// NewIn names the part of a request that needs RequireCurrentControllers, or is empty.
func NewIn(request v1alpha1.ActionSpec) string {
	switch {
	case request.Verb == v1alpha1.VerbScale, request.Verb == v1alpha1.VerbRestart:
		return string(request.Verb)
	case request.ImagesOnly:
		return "--images-only"
	case request.Now:
		return "--now"
	default:
		return ""
	}
}
