package model_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// What real engines do too is tested in test/contract. These tests cover the rest.

func Example() {
	s := model.New(model.Options{})
	s.Push("app:1", "MODE=crash-later", "AFTER=20s")
	_, _ = s.CreateService(context.Background(), service("web", "app:1"), "")

	s.Advance(10 * time.Second)
	fmt.Println(len(s.Running("web")), "running")
	s.Advance(11 * time.Second)
	fmt.Println(s.TasksOf("web")[0].Status.Err)
	fmt.Println(s.Writes().Strings())
	// Output:
	// 1 running
	// task: non-zero exit (1)
	// [create service web]
}

func service(name, image string, networks ...string) swarm.ServiceSpec {
	spec := swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: name},
		TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: image}},
	}
	for _, target := range networks {
		spec.TaskTemplate.Networks = append(spec.TaskTemplate.Networks, swarm.NetworkAttachmentConfig{Target: target})
	}
	return spec
}

func start(t *testing.T, s *model.Swarm, spec swarm.ServiceSpec) {
	t.Helper()
	if _, err := s.CreateService(t.Context(), spec, ""); err != nil {
		t.Fatal(err)
	}
	s.Advance(3 * time.Second)
}

func TestLostNode(t *testing.T) {
	s := model.New(model.Options{Workers: 1})
	s.Push("app:1")
	start(t, s, service("web", "app:1"))
	first := s.Running("web")[0]

	s.KillNode(first.NodeID)
	killed := s.Now()
	moved := s.AdvanceUntil(time.Minute, func() bool {
		running := s.Running("web")
		return len(running) == 1 && running[0].NodeID != first.NodeID
	})
	if !moved || s.Since(killed) < model.DownAfter {
		t.Fatalf("moved = %t after %s, want it once the node shows as down", moved, s.Since(killed))
	}
	if got := s.TasksOf("web")[0].Status.State; got != swarm.TaskStateRunning {
		t.Errorf("the lost task is %s, want its last report", got)
	}
	s.StartNode(first.NodeID)
	if got := s.TasksOf("web")[0].Status.State; got != swarm.TaskStateShutdown {
		t.Errorf("the lost task is %s once its node is back, want shutdown", got)
	}
}

// A real swarm shows this moment too seldom for test/contract to demand it.
func TestRunningAfterExit(t *testing.T) {
	const moment = 100 * time.Millisecond
	for name, c := range map[string]struct {
		option time.Duration
		env    []string
		want   []string
	}{
		"off by default":        {0, []string{"MODE=unhealthy"}, []string{"complete"}},
		"stopped as unhealthy":  {moment, []string{"MODE=unhealthy"}, []string{"running", "complete"}},
		"exits 0 before health": {moment, []string{"MODE=job", "DRAIN=1m"}, []string{"running", "complete"}},
		"exits 1 before health": {moment, []string{"MODE=crash"}, []string{"failed"}},
		"healthy":               {moment, nil, []string{"running with a PID"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := model.New(model.Options{RunningAfterExit: c.option})
			s.Push("app:1", c.env...)
			spec := service("web", "app:1")
			spec.TaskTemplate.RestartPolicy = &swarm.RestartPolicy{Condition: swarm.RestartPolicyConditionNone}
			spec.TaskTemplate.ContainerSpec.Healthcheck = &container.HealthConfig{
				Test: []string{"CMD", "check"}, Interval: time.Second,
			}
			var states []string
			s.OnTask(func(task swarm.Task) {
				switch status := task.Status; {
				case status.ContainerStatus == nil || status.State == swarm.TaskStateStarting:
				case status.ContainerStatus.PID != 0:
					states = append(states, string(status.State)+" with a PID")
				default:
					states = append(states, string(status.State))
				}
			})

			start(t, s, spec)
			s.Advance(time.Minute)

			if diff := cmp.Diff(c.want, slices.Compact(states)); diff != "" {
				t.Errorf("the states after starting (-want +got):\n%s", diff)
			}
		})
	}
}

func TestSnapshotStandsStill(t *testing.T) {
	s := model.New(model.Options{})
	s.Push("app:1")
	start(t, s, service("web", "app:1"))
	snapshot, before := s.Snapshot(), s.TasksOf("web")

	if err := s.RemoveService(t.Context(), "web"); err != nil {
		t.Fatal(err)
	}
	s.Advance(time.Minute)
	if diff := cmp.Diff(before, snapshot.TasksOf("web")); diff != "" {
		t.Errorf("the snapshot changed (-before +after):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"create service web", "remove service web"}, s.Writes().To(engine.TypeService, "web").Strings()); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestChecks(t *testing.T) {
	http := v1alpha1.Check{HTTP: &v1alpha1.HTTPCheck{Port: 8080}}
	metric := func(query string) v1alpha1.Check {
		return v1alpha1.Check{Prometheus: &v1alpha1.PrometheusCheck{URL: "http://prometheus", Query: query, Max: new(0.5)}}
	}
	for name, c := range map[string]struct {
		check v1alpha1.Check
		env   []string
		state swarm.TaskState
		words string
	}{
		"good answers":  {check: http, state: swarm.TaskStateRunning},
		"bad answers":   {check: http, env: []string{"MODE=errors"}, state: swarm.TaskStateFailed, words: "status 500"},
		"a canary dies": {check: http, env: []string{"MODE=crash-later", "AFTER=20s"}, state: swarm.TaskStateFailed, words: "no longer reachable"},
		"within bounds": {check: metric("low"), state: swarm.TaskStateRunning},
		"out of bounds": {check: metric("high"), state: swarm.TaskStateFailed, words: "above the max"},
		"no data yet":   {check: metric("none"), state: swarm.TaskStateStarting},
	} {
		t.Run(name, func(t *testing.T) {
			s := model.New(model.Options{})
			s.Push("app:1", c.env...)
			s.Load("stackop:dev")
			s.SetMetric("low", 0.1)
			s.SetMetric("high", 0.9)
			if _, err := s.CreateNetwork(t.Context(), "net", network.CreateOptions{Driver: "overlay"}); err != nil {
				t.Fatal(err)
			}
			start(t, s, service("canary", "app:1", "net"))
			canary, _ := s.Service("canary")
			spec, err := sibling.Check(sibling.Identity{}, "check", c.check,
				sibling.Subject{Canary: sibling.Side{Spec: canary.Spec, Tasks: s.Running("canary")}, Image: "stackop:dev", Soak: time.Minute})
			if err != nil {
				t.Fatal(err)
			}
			start(t, s, spec)
			s.Advance(30 * time.Second)

			log, _ := s.ServiceLogs(t.Context(), "check", 1)
			if got := s.TasksOf("check")[0].Status.State; got != c.state || !strings.Contains(strings.Join(log, ""), c.words) {
				t.Errorf("the check is %s and logged %q, want %s and %q", got, log, c.state, c.words)
			}
		})
	}
}
