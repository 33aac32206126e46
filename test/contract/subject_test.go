package contract

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
)

// quietPeriod is how long a clause watches for a change that must not come.
const quietPeriod = 3 * time.Second

// subject is one clause's use of a swarm. Its methods act on the one service that has its name.
type subject struct {
	*testing.T
	swarm backend
	name  string
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// fails checks an error's kind, and that its text starts with the given words.
func (s *subject) fails(err, kind error, words string) {
	s.Helper()
	if !errors.Is(err, kind) || !strings.HasPrefix(err.Error(), words) {
		s.Errorf("got the error %q (%v), want %q (%v)", err, kindOf(err), words, kind)
	}
}

func kindOf(err error) error {
	for _, kind := range []error{engine.ErrConflict, engine.ErrNotFound, engine.ErrRefused, engine.ErrUnknownOutcome} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return nil
}

func same[T any](s *subject, what string, want, got T) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s *subject) nameFilter() engine.Filter {
	return engine.Filter{NamePrefixes: []string{s.name}}
}

func (s *subject) config(name string, labels map[string]string) swarm.Config {
	s.Helper()
	id, err := s.swarm.CreateConfig(s.Context(), configSpec(name, 1, labels))
	s.must(err)
	config, err := s.swarm.Config(s.Context(), id)
	s.must(err)
	return config
}

func configSpec(name string, size int, labels map[string]string) swarm.ConfigSpec {
	return swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: make([]byte, size)}
}

func (s *subject) network() string {
	s.Helper()
	id, err := s.swarm.CreateNetwork(s.Context(), s.name, network.CreateOptions{Driver: "overlay"})
	s.must(err)
	return id
}

// spec is a replicated service of the probe.
func (s *subject) spec(replicas uint64, env ...string) swarm.ServiceSpec {
	return swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: s.name, Labels: map[string]string{v1alpha1.LabelNamespace: s.name}},
		TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: image, Env: env}},
		Mode:         swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: &replicas}},
	}
}

func (s *subject) specWithoutRestarts(replicas uint64, env ...string) swarm.ServiceSpec {
	spec := s.spec(replicas, env...)
	spec.TaskTemplate.RestartPolicy = &swarm.RestartPolicy{Condition: swarm.RestartPolicyConditionNone}
	return spec
}

func (s *subject) create(spec swarm.ServiceSpec) string {
	s.Helper()
	id, err := s.swarm.CreateService(s.Context(), spec, "")
	s.must(err)
	s.Cleanup(func() { _ = s.swarm.RemoveService(context.Background(), id) })
	return id
}

func (s *subject) service() swarm.Service {
	s.Helper()
	services, err := s.swarm.Services(s.Context(), s.nameFilter())
	s.must(err)
	i := slices.IndexFunc(services, func(service swarm.Service) bool { return service.Spec.Name == s.name })
	if i < 0 {
		s.Fatalf("no service %s", s.name)
	}
	return services[i]
}

// tryUpdate writes the service once, at its present version.
func (s *subject) tryUpdate(change func(*swarm.ServiceSpec)) error {
	s.Helper()
	service := s.service()
	change(&service.Spec)
	return s.swarm.UpdateService(s.Context(), service.ID, service.Version, service.Spec, "")
}

// update retries on a conflict, since Swarm itself changes the version.
func (s *subject) update(change func(*swarm.ServiceSpec)) {
	s.Helper()
	s.swarm.eventually(s, "the update is taken", func() error { return s.tryUpdate(change) })
}

func relabel(spec *swarm.ServiceSpec) { spec.Labels["touched"] += "again" }

func setEnv(env ...string) func(*swarm.ServiceSpec) {
	return func(spec *swarm.ServiceSpec) { spec.TaskTemplate.ContainerSpec.Env = env }
}

// tasks returns the service's tasks, oldest first.
func (s *subject) tasks() []swarm.Task {
	s.Helper()
	tasks, err := s.swarm.Tasks(s.Context(), engine.Filter{NamePrefixes: []string{s.name + "."}})
	s.must(err)
	slices.SortFunc(tasks, func(a, b swarm.Task) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return tasks
}

// await waits until there is one task for each of want, given as "DESIRED/ACTUAL", and no other.
func (s *subject) await(want ...string) []swarm.Task {
	s.Helper()
	var tasks []swarm.Task
	s.swarm.eventually(s, fmt.Sprint("the tasks are ", want), func() error {
		tasks = s.tasks()
		return areIn(tasks, want)
	})
	return tasks
}

// awaitSteady calls await, and then fails if the tasks change within quietPeriod.
func (s *subject) awaitSteady(want ...string) []swarm.Task {
	s.Helper()
	tasks := s.await(want...)
	s.swarm.throughout(s, quietPeriod, fmt.Sprint("the tasks are ", want), func() error { return areIn(s.tasks(), want) })
	s.checkCount()
	return tasks
}

// checkCount compares Swarm's count of tasks with ours. If they differed, every poll would start a pass.
func (s *subject) checkCount() {
	s.Helper()
	live := observed.Service{Service: s.service()}
	for _, task := range s.tasks() {
		live.Tasks = append(live.Tasks, observed.Task{Task: task})
	}
	running, desired := live.Listed()
	count := s.count()
	same(s, "the running and desired tasks", [2]uint64{count.Running, count.Desired}, [2]uint64{running, desired})
}

func areIn(tasks []swarm.Task, want []string) error {
	var got, errs []string
	for _, task := range tasks {
		got, errs = append(got, string(task.DesiredState+"/"+task.Status.State)), append(errs, task.Status.Err)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("they are %v, with the errors %q", got, errs)
	}
	return nil
}

func (s *subject) awaitUpdate(state swarm.UpdateState) swarm.Service {
	s.Helper()
	var service swarm.Service
	s.swarm.eventually(s, "the update is "+string(state), func() error {
		service = s.service()
		if service.UpdateStatus == nil || service.UpdateStatus.State != state {
			return fmt.Errorf("it is %+v", service.UpdateStatus)
		}
		return nil
	})
	return service
}

// The states that the clauses wait for most.
const (
	running  = "running/running"
	stopped  = "shutdown/shutdown"
	failed   = "shutdown/failed"
	finished = "shutdown/complete"
	pending  = "running/pending"
	jobDone  = "complete/complete"
)
