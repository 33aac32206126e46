package stack_test

import (
	"context"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// withoutPIDs is an engine whose agents have reported no container's PID.
type withoutPIDs struct{ engine.Engine }

func (e withoutPIDs) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	tasks, err := e.Engine.Tasks(ctx, filter)
	for i, task := range tasks {
		if container := task.Status.ContainerStatus; container != nil {
			tasks[i].Status.ContainerStatus = &swarm.ContainerStatus{ContainerID: container.ContainerID, ExitCode: container.ExitCode}
		}
	}
	return tasks, err
}

func TestTaskThatRunsOnWithNoPIDCountsAsUp(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.engine = withoutPIDs{w.engine}
	w.restart()
	w.deploy(oneService, "2")
	w.runs("web", 2, "app:2")
}
