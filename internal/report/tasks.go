package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	// maxServicesWithTasks is about what a screen has room for.
	maxServicesWithTasks = 12
	// taskInterval is how long a list of tasks is reused during a rollout.
	taskInterval = 400 * time.Millisecond
	tasksTimeout = 5 * time.Second
)

// TaskReader finds the tasks of the services that a rollout is changing. They
// only illustrate the status, so it leaves out what it cannot read.
type TaskReader struct {
	engine engine.Engine
	stack  string

	hostnames map[string]string
	last      map[string][]Task
	lastRead  time.Time
}

// NewTaskReader returns the TaskReader for one stack. It is not safe for concurrent use.
func NewTaskReader(e engine.Engine, stack string) *TaskReader {
	return &TaskReader{engine: e, stack: stack}
}

// Read returns the tasks for StatusOf. It returns none if too many services are changing to show theirs.
func (r *TaskReader) Read(ctx context.Context, status *v1alpha1.StackStatus) map[string][]Task {
	changing := slices.DeleteFunc(slices.Sorted(maps.Keys(status.Services)), func(name string) bool {
		return !showsTasks(status.Services[name].Change)
	})
	if len(changing) == 0 || len(changing) > maxServicesWithTasks {
		return nil
	}
	if time.Since(r.lastRead) >= taskInterval || !status.Phase.InFlight() {
		ctx, cancel := context.WithTimeout(ctx, tasksTimeout)
		defer cancel()
		r.last, r.lastRead = r.list(ctx, changing), time.Now()
	}
	return r.last
}

func (r *TaskReader) list(ctx context.Context, changing []string) map[string][]Task {
	var names []string
	for _, name := range changing {
		names = append(names, spec.FullName(r.stack, name))
	}
	// A canary's name may have been shortened, so it is found by its labels.
	services, _ := r.engine.Services(ctx, engine.Filter{NamePrefixes: names})
	canaries, _ := r.engine.Services(ctx, canariesOf(r.stack))
	services = slices.DeleteFunc(services, func(s swarm.Service) bool { return !slices.Contains(names, s.Spec.Name) })
	services = append(services, canaries...)
	if len(services) == 0 {
		return nil
	}
	var prefixes []string
	for _, service := range services {
		prefixes = append(prefixes, service.Spec.Name+".")
	}
	tasks, _ := r.engine.Tasks(ctx, engine.Filter{NamePrefixes: prefixes})
	if r.hostnames == nil {
		nodes, _ := r.engine.Nodes(ctx)
		r.hostnames = map[string]string{}
		for _, node := range nodes {
			r.hostnames[node.ID] = node.Description.Hostname
		}
	}
	return tasksByService(r.stack, services, tasks, r.hostnames)
}

func canariesOf(stack string) engine.Filter {
	return engine.Filter{
		Labels: []string{v1alpha1.LabelStack + "=" + stack, v1alpha1.LabelRole + "=" + string(v1alpha1.RoleCanary)},
	}
}

// tasksByService keeps the tasks that run or are meant to, and a canary's failures.
func tasksByService(
	stack string, services []swarm.Service, tasks []swarm.Task, hostnames map[string]string,
) map[string][]Task {
	slices.SortFunc(tasks, func(a, b swarm.Task) int {
		return cmp.Or(cmp.Compare(hostnames[a.NodeID], hostnames[b.NodeID]), a.CreatedAt.Compare(b.CreatedAt))
	})
	found := map[string][]Task{}
	for _, service := range services {
		name, canary := service.Spec.Labels[v1alpha1.LabelSiblingOf]
		if !canary {
			name = strings.TrimPrefix(service.Spec.Name, spec.FullName(stack, ""))
		}
		for _, task := range tasks {
			if task.ServiceID != service.ID || task.Spec.ContainerSpec == nil || !worthShowing(task, canary) {
				continue
			}
			image, _, _ := strings.Cut(task.Spec.ContainerSpec.Image, "@")
			found[name] = append(found[name], Task{
				Canary: canary, Image: image, Node: hostnames[task.NodeID], State: task.Status.State,
				Error: task.Status.Err,
			})
		}
	}
	return found
}

func worthShowing(task swarm.Task, canary bool) bool {
	if canary {
		// A canary that has been stopped has one task that no node will ever take.
		return !sibling.Stopped(swarm.ServiceSpec{TaskTemplate: task.Spec})
	}
	return task.Status.State == swarm.TaskStateRunning ||
		(task.DesiredState != swarm.TaskStateShutdown && task.DesiredState != swarm.TaskStateRemove)
}
