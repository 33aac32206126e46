package observed

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
)

func TestOverlappingPoolSaysWhereToLook(t *testing.T) {
	const refusal = "invalid pool request: Pool overlaps with other one on this address space"
	task := Task{Task: swarm.Task{Status: swarm.TaskStatus{State: swarm.TaskStateRejected, Err: refusal}}}
	task.Node.Name = "n2"
	got := task.Describe()
	if !strings.HasPrefix(got, "task rejected on n2: "+refusal) || !strings.Contains(got, "`docker network ls` there") {
		t.Errorf("it is described as %q", got)
	}
}
