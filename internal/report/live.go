package report

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

const (
	// maxServicesWithTasks is about what a screen has room for.
	maxServicesWithTasks = 12
	// liveInterval is the least time for which a reading is reused.
	liveInterval = 400 * time.Millisecond
	liveTimeout  = 20 * time.Second
)

// Live is a service as the engine has it now, whatever the controllers last wrote of it.
type Live struct {
	// Image is the stable service's, and Digest the one that it is pinned to. Both are empty if it does not exist.
	Image  string `json:"image"`
	Digest string `json:"digest,omitempty"`
	// Running counts the stable tasks that are up. Desired is how many should be, which for a
	// one-shot is those that have yet to succeed.
	Running int `json:"running"`
	Desired int `json:"desired"`
	// Run is how a one-shot's last run stands. It is empty for any other service.
	Run v1alpha1.Result `json:"run,omitempty"`
	// Tasks are listed only while the service is being changed.
	Tasks []Task `json:"tasks,omitempty"`
}

// LiveReader reads a stack's services from the engine.
type LiveReader struct {
	engine engine.Engine
	stack  string

	last *snapshot.Index
	// phase is the stack's at the last reading, which is reused until next.
	phase v1alpha1.Phase
	next  time.Time
}

// NewLiveReader returns the LiveReader for one stack. It is not safe for concurrent use.
func NewLiveReader(e engine.Engine, stack string) *LiveReader {
	return &LiveReader{engine: e, stack: stack}
}

// Read has an entry for each service of the status, by its name in the Compose file.
func (r *LiveReader) Read(ctx context.Context, status *v1alpha1.StackStatus) (map[string]*Live, error) {
	if began := time.Now(); r.last == nil || began.After(r.next) || status.Phase != r.phase {
		ctx, cancel := context.WithTimeout(ctx, liveTimeout)
		defer cancel()
		services, err := load.Services(ctx, r.engine, r.stack)
		if err != nil {
			return nil, err
		}
		// Watching a large stack must not take up most of a manager's time.
		r.last, r.phase, r.next = services, status.Phase, time.Now().Add(max(liveInterval, 5*time.Since(began)))
	}
	found := make(map[string]*Live, len(status.Services))
	var changing []string
	for name, own := range status.Services {
		found[name] = liveOf(r.last.Live(name), own)
		if showsTasks(own.Change) || own.Restart != nil {
			changing = append(changing, name)
		}
	}
	if len(changing) <= maxServicesWithTasks {
		for _, name := range changing {
			found[name].Tasks = tasksOf(r.last, name)
		}
	}
	return found, nil
}

// LiveWithTasks is what a LiveReader makes of services, but lists the tasks of every one.
// Those of a one-shot are its last run's.
func LiveWithTasks(services *snapshot.Index, status *v1alpha1.StackStatus) map[string]*Live {
	found := make(map[string]*Live, len(status.Services))
	for name, own := range status.Services {
		stable := services.Live(name)
		live := liveOf(stable, own)
		if live.Run == "" {
			live.Tasks = tasksOf(services, name)
		} else if stable != nil {
			for _, task := range stable.Tasks.LastRun() {
				live.Tasks = append(live.Tasks, taskOf(task, false))
			}
		}
		found[name] = live
	}
	return found
}

// liveOf takes nil for a service that does not exist.
func liveOf(service *observed.Service, status *v1alpha1.ServiceStatus) *Live {
	live := &Live{}
	if status.Run != nil {
		live.Run = status.Run.State
	}
	if service == nil {
		return live
	}
	container := cmp.Or(service.Spec.TaskTemplate.ContainerSpec, &swarm.ContainerSpec{})
	live.Image, live.Digest, _ = strings.Cut(container.Image, "@")
	health := service.Health()
	live.Running, live.Desired = health.Up, health.Desired
	if !isOneShot(service, status) {
		return live
	}
	// Swarm forgets old tasks, so the stored result stands unless some say otherwise.
	switch run := service.Run(); {
	case run.Passed() || (run.Desired == 0 && !run.Failed()) || (run.Started == 0 && live.Run == v1alpha1.ResultPassed):
		live.Run, live.Desired = v1alpha1.ResultPassed, live.Running
	case run.Failed() || live.Run == v1alpha1.ResultFailed:
		live.Run, live.Desired = v1alpha1.ResultFailed, run.Desired-len(run.Done)
	default:
		live.Run, live.Desired = v1alpha1.ResultPending, run.Desired-len(run.Done)
	}
	return live
}

// isOneShot goes by what the controllers have made of the service, as the manifest is not at hand.
func isOneShot(service *observed.Service, status *v1alpha1.ServiceStatus) bool {
	status = cmp.Or(status, &v1alpha1.ServiceStatus{})
	kind := cmp.Or(status.Change, &v1alpha1.Change{}).Kind
	return spec.IsJob(service.Spec) || status.Run != nil || store.SummaryOfOneShot(status.Summary) ||
		kind == v1alpha1.ChangeRun || kind == v1alpha1.ChangeSchedule
}

// tasksOf keeps the tasks that run or are meant to, and a canary's failures.
func tasksOf(services *snapshot.Index, name string) (tasks []Task) {
	for _, service := range stableAndSiblings(services, name) {
		role := v1alpha1.Role(service.Spec.Labels[v1alpha1.LabelRole])
		byNode := slices.SortedStableFunc(slices.Values(service.Tasks), func(a, b observed.Task) int {
			return cmp.Compare(a.Node.Name, b.Node.Name)
		})
		for _, task := range byNode {
			canary := role == v1alpha1.RoleCanary
			if role == v1alpha1.RoleCheck || task.Spec.ContainerSpec == nil || !worthShowing(task.Task, canary) {
				continue
			}
			tasks = append(tasks, taskOf(task, canary))
		}
	}
	return tasks
}

func taskOf(task observed.Task, canary bool) Task {
	image, _, _ := strings.Cut(cmp.Or(task.Spec.ContainerSpec, &swarm.ContainerSpec{}).Image, "@")
	return Task{Canary: canary, Image: image, Node: task.Node.Name, State: task.Status.State, Error: task.Status.Err}
}

func stableAndSiblings(services *snapshot.Index, name string) []*observed.Service {
	if stable := services.Live(name); stable != nil {
		return append([]*observed.Service{stable}, services.Siblings[name]...)
	}
	return services.Siblings[name]
}

func worthShowing(task swarm.Task, canary bool) bool {
	if canary {
		// A canary that has been stopped has one task that no node will ever take.
		return !sibling.Stopped(swarm.ServiceSpec{TaskTemplate: task.Spec})
	}
	return task.Status.State == swarm.TaskStateRunning ||
		(task.DesiredState != swarm.TaskStateShutdown && task.DesiredState != swarm.TaskStateRemove)
}
