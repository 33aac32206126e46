package client

import (
	"context"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// awaitReplicas lists the controllers. If someone has removed the heartbeats of those that run, it waits for the next.
func (c Client) awaitReplicas(ctx context.Context) ([]lease.Replica, error) {
	for began := c.Clock.Now(); ; {
		replicas, err := lease.Controllers(ctx, c.Engine)
		if err != nil || len(replicas) > 0 || c.Clock.Since(began) > 2*lease.BeatInterval || !c.controllersRun(ctx) {
			return replicas, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-c.Clock.After(pollInterval):
		}
	}
}

func (c Client) controllersRun(ctx context.Context) bool {
	tasks, _ := c.Engine.Tasks(ctx, engine.Filter{NamePrefixes: []string{v1alpha1.ControllerService + "."}})
	return slices.ContainsFunc(tasks, func(task swarm.Task) bool {
		return task.DesiredState == swarm.TaskStateRunning && task.Status.State == swarm.TaskStateRunning
	})
}
