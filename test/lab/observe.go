package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

// read repeats a call until the swarm answers it, which it does not during an election.
func read[T any](s *Stack, call func(context.Context, engine.Engine) (T, error)) (result T, found bool) {
	s.t.Helper()
	Eventually(s.t, "the swarm answers", func() (err error) {
		result, err = call(context.Background(), s.node.Engine(s.t))
		found = err == nil
		if errors.Is(err, engine.ErrNotFound) {
			return nil
		}
		return err
	})
	return result, found
}

func (s *Stack) config(name string) (swarm.Config, bool) {
	s.t.Helper()
	return read(s, func(ctx context.Context, e engine.Engine) (swarm.Config, error) { return e.Config(ctx, name) })
}

// Configs returns the stack's configs of one kind.
func (s *Stack) Configs(kind v1alpha1.Kind) []swarm.Config {
	s.t.Helper()
	configs, _ := read(s, func(ctx context.Context, e engine.Engine) ([]swarm.Config, error) {
		return e.Configs(ctx, engine.Filter{Labels: []string{v1alpha1.LabelStack + "=" + s.Name, v1alpha1.LabelKind + "=" + string(kind)}})
	})
	return configs
}

// Labels returns those of the stack's Status, or nil.
func (s *Stack) Labels() map[string]string {
	s.t.Helper()
	return s.Object(s.statusName()).Labels()
}

// Status returns the zero value if the stack has none.
func (s *Stack) Status() (status v1alpha1.StackStatus) {
	s.t.Helper()
	config, _ := s.config(s.statusName())
	if stored := store.StatusOf(config).State; stored != nil {
		return *stored
	}
	if label := config.Spec.Labels[v1alpha1.LabelState]; label != "" {
		s.t.Fatalf("%s cannot be read: %.200s", v1alpha1.LabelState, label)
	}
	return status
}

// AwaitStatus waits until the status satisfies a condition, and returns it.
func (s *Stack) AwaitStatus(what string, holds func(v1alpha1.StackStatus) bool) (status v1alpha1.StackStatus) {
	s.t.Helper()
	Eventually(s.t, what, func() error {
		if status = s.Status(); !holds(status) {
			return fmt.Errorf("the stack is %s: %s", status.Phase, status.Message)
		}
		return nil
	})
	return status
}

// Holder returns the ID of the controller that holds a service's lease, or nothing.
func (s *Stack) Holder(service string) string {
	s.t.Helper()
	return lease.Parse(s.Object(v1alpha1.LeasesNamePrefix + s.Name).Labels()).Holder(service)
}

// Full returns a service's name in the swarm.
func (s *Stack) Full(service string) string {
	return s.Name + "_" + service
}

// Services returns the stack's services, canaries and checks too.
func (s *Stack) Services() map[string]swarm.Service {
	s.t.Helper()
	list, _ := read(s, func(ctx context.Context, e engine.Engine) ([]swarm.Service, error) {
		return e.Services(ctx, engine.Filter{NamePrefixes: []string{s.Full("")}})
	})
	services := map[string]swarm.Service{}
	for _, service := range list {
		services[strings.TrimPrefix(service.Spec.Name, s.Full(""))] = service
	}
	return services
}

// Has reports whether a service exists.
func (s *Stack) Has(service string) bool {
	s.t.Helper()
	_, found := s.Services()[service]
	return found
}

// Service returns one that must exist.
func (s *Stack) Service(name string) swarm.Service {
	s.t.Helper()
	service, found := s.Services()[name]
	if !found {
		s.t.Fatalf("there is no service %s", s.Full(name))
	}
	return service
}

// AwaitGone waits until a service does not exist.
func (s *Stack) AwaitGone(service string) {
	s.t.Helper()
	Eventually(s.t, s.Full(service)+" is gone", func() error {
		if s.Has(service) {
			return errors.New("it exists")
		}
		return nil
	})
}

// Tasks returns all of a service's tasks that Swarm remembers, oldest first, even if the service is gone.
func (s *Stack) Tasks(service string) []swarm.Task {
	s.t.Helper()
	tasks, _ := read(s, func(ctx context.Context, e engine.Engine) ([]swarm.Task, error) {
		return e.Tasks(ctx, engine.Filter{NamePrefixes: []string{s.Full(service) + "."}})
	})
	slices.SortFunc(tasks, func(a, b swarm.Task) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return tasks
}

// KeepsLogs ends the test unless a task that the service still has printed text. It asks each task's own node,
// because `docker service logs` fails whenever the leader has no log stream from one, even a node that is ready.
func (s *Stack) KeepsLogs(service, text string) {
	s.t.Helper()
	id := s.Service(service).ID
	var printed strings.Builder
	for _, task := range s.Tasks(service) {
		if container := task.Status.ContainerStatus; task.ServiceID == id && container != nil && container.ContainerID != "" {
			printed.WriteString(s.Lab.Node(s.t, task.NodeID).Docker("logs", container.ContainerID).Output())
		}
	}
	if !strings.Contains(printed.String(), text) {
		s.t.Fatalf("the logs of %s lack %q:\n%s", service, text, &printed)
	}
}

// Running returns the tasks that run and are meant to.
func (s *Stack) Running(service string) []swarm.Task {
	s.t.Helper()
	return slices.DeleteFunc(s.Tasks(service), func(task swarm.Task) bool { return !IsRunning(task) })
}

// IsRunning reports whether a task runs and is meant to, as a job's is until it completes.
func IsRunning(task swarm.Task) bool {
	return task.Status.State == swarm.TaskStateRunning &&
		(task.DesiredState == swarm.TaskStateRunning || task.DesiredState == swarm.TaskStateComplete)
}

// AwaitRunning waits until exactly n tasks run, and returns them.
func (s *Stack) AwaitRunning(service string, n int) (tasks []swarm.Task) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%s has %d running tasks", s.Full(service), n), func() error {
		if tasks = s.Running(service); len(tasks) != n {
			return fmt.Errorf("it has %d", len(tasks))
		}
		return nil
	})
	return tasks
}

// Runs ends the test unless exactly n tasks run, all from an image with this tag.
func (s *Stack) Runs(service string, n int, tag string) {
	s.t.Helper()
	var tags []string
	for _, task := range s.Running(service) {
		tags = append(tags, Tag(task.Spec))
	}
	if !slices.Equal(tags, slices.Repeat([]string{tag}, n)) {
		s.t.Fatalf("%s runs the tags %q, want %d of %q", s.Full(service), tags, n, tag)
	}
}

// Tag returns the tag of a task's image.
func Tag(task swarm.TaskSpec) string {
	name, _, _ := strings.Cut(task.ContainerSpec.Image, "@")
	return name[strings.LastIndex(name, ":")+1:]
}

// IDs returns the tasks' IDs, sorted.
func IDs(tasks []swarm.Task) []string {
	ids := make([]string, len(tasks))
	for i, task := range tasks {
		ids[i] = task.ID
	}
	slices.Sort(ids)
	return ids
}

// Mark is the versions and running tasks of some services at one time, to compare with later.
type Mark struct {
	stack    *Stack
	versions map[string]uint64
	tasks    map[string][]string
}

// Mark notes the versions and running tasks of these services, or of all stable ones.
func (s *Stack) Mark(services ...string) Mark {
	s.t.Helper()
	live := s.allocatedServices()
	if len(services) == 0 {
		for name, service := range live {
			if service.Spec.Labels[v1alpha1.LabelRole] == "" {
				services = append(services, name)
			}
		}
	}
	m := Mark{stack: s, versions: map[string]uint64{}, tasks: map[string][]string{}}
	for _, name := range services {
		m.versions[name], m.tasks[name] = live[name].Version.Index, IDs(s.Running(name))
	}
	if len(services) == 0 {
		s.t.Fatalf("the stack %s has no service to mark", s.Name)
	}
	return m
}

// allocatedServices waits for the write with which Swarm gives a service its virtual IPs.
// A task is not started before that, but a service of no replicas can be Ready first.
func (s *Stack) allocatedServices() (services map[string]swarm.Service) {
	s.t.Helper()
	Eventually(s.t, "the services have their virtual IPs", func() error {
		services = s.Services()
		for name, service := range services {
			endpoint := service.Spec.EndpointSpec
			byDNS := endpoint != nil && endpoint.Mode == swarm.ResolutionModeDNSRR
			if !byDNS && len(service.Endpoint.VirtualIPs) < len(service.Spec.TaskTemplate.Networks) {
				return fmt.Errorf("%s has %v", name, service.Endpoint.VirtualIPs)
			}
		}
		return nil
	})
	return services
}

// SameTasks ends the test if other tasks run now.
func (m Mark) SameTasks() {
	m.stack.t.Helper()
	for name, before := range m.tasks {
		if diff := cmp.Diff(before, IDs(m.stack.Running(name))); diff != "" {
			m.stack.t.Fatalf("the running tasks of %s changed (-before +now):\n%s", m.stack.Full(name), diff)
		}
	}
}

// Unwritten ends the test if a service's version has moved.
func (m Mark) Unwritten() {
	m.stack.t.Helper()
	live := m.stack.Services()
	for name, before := range m.versions {
		if now := live[name]; now.Version.Index != before {
			m.stack.t.Fatalf("%s was written: its version went from %d to %d (-previous +now):\n%s",
				m.stack.Full(name), before, now.Version.Index, cmp.Diff(now.PreviousSpec, &now.Spec))
		}
	}
}

// Untouched is Unwritten and SameTasks.
func (m Mark) Untouched() {
	m.stack.t.Helper()
	m.Unwritten()
	m.SameTasks()
}
