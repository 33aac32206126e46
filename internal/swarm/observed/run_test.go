package observed

import (
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestRunOfAGlobalOneShotThatSwarmStartedTwice(t *testing.T) {
	for first, want := range map[swarm.TaskState]v1alpha1.Result{
		swarm.TaskStateRunning:  v1alpha1.ResultPending,
		swarm.TaskStateComplete: v1alpha1.ResultPassed,
		swarm.TaskStateFailed:   v1alpha1.ResultFailed,
		swarm.TaskStateShutdown: v1alpha1.ResultFailed,
	} {
		live := &Service{}
		live.Spec.Mode.Global = &swarm.GlobalService{}
		live.Spec.TaskTemplate.RestartPolicy = &swarm.RestartPolicy{Condition: swarm.RestartPolicyConditionNone}
		for _, state := range []swarm.TaskState{first, swarm.TaskStateShutdown} {
			task := swarm.Task{NodeID: "n1", Spec: live.Spec.TaskTemplate, Status: swarm.TaskStatus{State: state}}
			live.Tasks = append(live.Tasks, Task{Task: task})
		}
		if got := live.Run(); got.Passed() != (want == v1alpha1.ResultPassed) || got.Failed() != (want == v1alpha1.ResultFailed) {
			t.Errorf("with the second task stopped and the first %s: %+v, want %s", first, got, want)
		}
	}
}
