package contract

import (
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"
)

// healthClauses say when a task with a health check reads as running. It does once it has passed the check, and then
// it has a PID. It can also for a moment after its container has exited 0 without passing, and then its PID is 0.
var healthClauses = clauses{
	"healthy": func(s *subject) {
		spec := withHealthcheck(s.specWithoutRestarts(1))
		spec.TaskTemplate.ContainerSpec.Healthcheck.StartPeriod = time.Hour // A slow start is not to fail the check.
		s.create(spec)
		if task := s.await(running)[0]; task.Status.ContainerStatus.PID == 0 {
			s.Error("a healthy task has no PID")
		}
	},

	// The agent reports running and then complete, and the leader stores the latest
	// report of each task every 100 ms. So the first of the two is seen only now and then.
	"never healthy": func(s *subject) {
		s.create(withHealthcheck(s.specWithoutRestarts(1, "MODE=unhealthy")))
		task := s.awaitEnd(finished, func(task swarm.Task) {
			if pid := task.Status.ContainerStatus.PID; pid != 0 {
				s.Fatalf("a task that was never healthy reads as running, with the PID %d", pid)
			}
		})
		// The probe exits 0 on its stop signal, which hides why it was stopped.
		same(s, "the error", "", task.Status.Err)
	},

	"never healthy and killed": func(s *subject) {
		spec := withHealthcheck(s.specWithoutRestarts(1, "MODE=unhealthy", "DRAIN=1h"))
		spec.TaskTemplate.ContainerSpec.StopGracePeriod = new(time.Second)
		s.create(spec)
		task := s.awaitEnd(failed, func(swarm.Task) {
			s.Fatal("a task that was never healthy, and did not exit 0, reads as running")
		})
		same(s, "the error", "task: non-zero exit (137): dockerexec: unhealthy container", task.Status.Err)
	},
}

func withHealthcheck(spec swarm.ServiceSpec) swarm.ServiceSpec {
	spec.TaskTemplate.ContainerSpec.Healthcheck = &container.HealthConfig{
		Test: []string{"CMD", "/probe", "get", "http://localhost:8080/healthz"}, Interval: 2 * time.Second, Retries: 2,
	}
	return spec
}

// awaitEnd is await for a service's only task. It calls whileRunning each time that the task reads as running.
func (s *subject) awaitEnd(want string, whileRunning func(swarm.Task)) swarm.Task {
	s.Helper()
	var tasks []swarm.Task
	s.swarm.eventually(s, "the task is "+want, func() error {
		tasks = s.tasks()
		for _, task := range tasks {
			if task.Status.State == swarm.TaskStateRunning {
				whileRunning(task)
			}
		}
		return areIn(tasks, []string{want})
	})
	return tasks[0]
}
