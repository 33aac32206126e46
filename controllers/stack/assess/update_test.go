package assess

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/test/fixture"
)

const running = swarm.TaskStateRunning

func TestUpdate(t *testing.T) {
	const passed, failed, pending = v1alpha1.ResultPassed, v1alpha1.ResultFailed, v1alpha1.ResultPending
	crashed := func(live *observed.Service) { live.Tasks[1].Status.State = swarm.TaskStateFailed }
	updating := func(live *observed.Service) {
		live.UpdateStatus = &swarm.UpdateStatus{State: swarm.UpdateStateUpdating}
	}
	for name, c := range map[string]struct {
		replaces bool
		edit     func(*observed.Service)
		after    time.Duration
		want     v1alpha1.Result
	}{
		"within the monitor window":     {true, func(*observed.Service) {}, 4 * time.Second, pending},
		"after it":                      {true, func(*observed.Service) {}, 5 * time.Second, passed},
		"an update's first failure":     {true, crashed, 0, failed},
		"a new service's first failure": {false, crashed, 5 * time.Minute, pending},
		"a new service's deadline":      {false, crashed, 6 * time.Minute, failed},
		"Swarm is still updating":       {true, updating, 6 * time.Second, pending},
		"Swarm's updater is stuck":      {true, updating, time.Minute, passed},
		"a failure on a node that died": {true, func(live *observed.Service) {
			crashed(live)
			live.Tasks[1].Node.State = observed.NodeDown
		}, time.Minute, pending},
		"an old task is left": {true, func(live *observed.Service) {
			live.Tasks[1].Spec.ContainerSpec = &swarm.ContainerSpec{Image: "app:1"}
		}, time.Minute, pending},
		"a spare task has no room": {true, func(live *observed.Service) {
			spare := live.Tasks[1]
			spare.ID, spare.Status.State = "spare", swarm.TaskStatePending
			live.Tasks = append(live.Tasks, spare)
		}, time.Minute, passed},
		"a failure within max_failure_ratio": {true, func(live *observed.Service) {
			crashed(live)
			live.Spec.UpdateConfig = &swarm.UpdateConfig{MaxFailureRatio: 0.5}
		}, time.Minute, pending},
	} {
		want, start := fixture.Service("web", "app:2"), v1alpha1.Instant(1)
		live, watch := fixture.Live(want.Spec, running, running), v1alpha1.Watch{NewTasks: true, Replaces: c.replaces, Progress: start}
		c.edit(live)
		watch, _ = Update(watch, live, want, false, start)
		if _, got := Update(watch, live, want, false, start.Add(c.after)); got.Result != c.want {
			t.Errorf("%s: %+v, want %s", name, got, c.want)
		}
	}
}

func TestStalled(t *testing.T) {
	for name, c := range map[string]struct {
		second swarm.TaskState
		after  time.Duration
		want   bool
	}{
		"within the update's delay": {running, 14 * time.Second, false},
		"after it":                  {running, 16 * time.Second, true},
		"a task is starting":        {swarm.TaskStateStarting, time.Hour, false},
	} {
		live, start := fixture.Live(fixture.Service("web", "app:2").Spec, running, c.second), v1alpha1.Instant(1)
		live.Spec.UpdateConfig = &swarm.UpdateConfig{Delay: 10 * time.Second}
		live.UpdateStatus = &swarm.UpdateStatus{State: swarm.UpdateStateUpdating}
		live.Tasks[0].Spec.ContainerSpec = &swarm.ContainerSpec{Image: "app:1"}
		if got := Stalled(v1alpha1.Watch{Progress: start}, live, start.Add(c.after)); got != c.want {
			t.Errorf("%s: stalled is %t", name, got)
		}
	}
}

func TestUpdateThatLeavesASpareTaskHasStalled(t *testing.T) {
	live, start := fixture.Live(fixture.Service("web", "app:2").Spec, running, running), v1alpha1.Instant(1)
	live.UpdateStatus = &swarm.UpdateStatus{State: swarm.UpdateStateUpdating}
	now := start.Add(time.Minute)
	for name, c := range map[string]struct {
		replicas uint64
		since    v1alpha1.Instant
		want     bool
	}{
		"one too many":      {1, start, true},
		"it has just begun": {1, now, false},
		"none too many":     {2, start, false},
	} {
		live.Spec.Mode.Replicated = &swarm.ReplicatedService{Replicas: &c.replicas}
		watch := v1alpha1.Watch{Progress: start, Steady: v1alpha1.Steady{Since: c.since}}
		if got := Stalled(watch, live, now); got != c.want {
			t.Errorf("%s: stalled is %t", name, got)
		}
	}
}

func TestPauseFromBeforeTheWatchIsNoFailureOnceEveryTaskIsNew(t *testing.T) {
	for name, c := range map[string]struct {
		ended []string
		image string
		want  v1alpha1.Result
	}{
		"its task had ended before": {[]string{"killed"}, "app:2", v1alpha1.ResultPassed},
		"its task ended since":      {[]string{"other"}, "app:2", v1alpha1.ResultFailed},
		"an old task is left":       {[]string{"killed"}, "app:1", v1alpha1.ResultFailed},
	} {
		want, start := fixture.Service("web", "app:2"), v1alpha1.Instant(1)
		live := fixture.Live(want.Spec, running, running)
		live.Tasks[1].Spec = fixture.Service("web", c.image).Spec.TaskTemplate
		live.UpdateStatus = &swarm.UpdateStatus{
			State: swarm.UpdateStatePaused, Message: "update paused due to failure or early termination of task killed",
		}
		watch := v1alpha1.Watch{NewTasks: true, Replaces: true, Progress: start, Ended: c.ended}
		watch, _ = Update(watch, live, want, false, start)
		if _, got := Update(watch, live, want, false, start.Add(time.Minute)); got.Result != c.want {
			t.Errorf("%s: %+v, want %s", name, got, c.want)
		}
	}
}
