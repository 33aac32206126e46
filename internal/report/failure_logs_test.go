package report

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
)

// printed is an engine whose only service has logged these lines.
type printed struct {
	engine.Engine
	lines []engine.LogLine
}

func (p printed) ReadLogs(_ context.Context, _ string, _ engine.LogOptions, handle func(engine.LogLine)) error {
	for _, line := range p.lines {
		handle(line)
	}
	return nil
}

func TestATaskThatNeverStartedHidesNoCrash(t *testing.T) {
	web := &observed.Service{}
	web.Spec.Name = "shop_web"
	web.Spec.Labels = map[string]string{v1alpha1.LabelNamespace: "shop"}
	var e printed
	for i, task := range []struct {
		id, image, line string
		state           swarm.TaskState
	}{
		{"older", "app:0", "an older crash", swarm.TaskStateFailed},
		{"crashed", "app:2", "the crash", swarm.TaskStateFailed},
		{"never started", "app:2", "", swarm.TaskStateFailed},
		{"put back", "app:1", "serving", swarm.TaskStateRunning},
	} {
		web.Tasks = append(web.Tasks, observed.Task{Task: swarm.Task{
			ID: task.id, Meta: swarm.Meta{CreatedAt: time.Unix(int64(i), 0)}, Status: swarm.TaskStatus{State: task.state},
			Spec: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: task.image}},
		}})
		if task.line != "" {
			e.lines = append(e.lines, engine.LogLine{TaskID: task.id, Text: task.line})
		}
	}
	services := snapshot.NewIndex(&snapshot.Stack{Name: "shop", Services: map[string]*observed.Service{"shop_web": web}})
	logs := TroubleLogs(t.Context(), e, services, &v1alpha1.StackStatus{
		Revision:  2,
		Revisions: []v1alpha1.RevisionStatus{{Number: 2, Cause: "web: task failed on n2: non-zero exit (1)"}},
		Services:  map[string]*v1alpha1.ServiceStatus{"web": {}},
	})
	if len(logs) != 1 || !slices.Equal(logs[0].Lines, []string{"the crash"}) {
		t.Errorf("got %q", logs)
	}
}
