package contract

import (
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/spec"
)

var updateClauses = clauses{
	"what restarts nothing": func(s *subject) {
		s.create(s.spec(1))
		s.await(running)
		s.update(func(spec *swarm.ServiceSpec) {
			relabel(spec)
			spec.Mode.Replicated.Replicas = new(uint64(2))
			spec.UpdateConfig = &swarm.UpdateConfig{Parallelism: 2}
		})
		s.await(running, running)
		s.update(func(spec *swarm.ServiceSpec) {
			spec.TaskTemplate.Placement = &swarm.Placement{Constraints: []string{"node.platform.os==linux"}}
		})
		s.awaitSteady(running, running)
		same(s, "the update", nil, s.service().UpdateStatus)

		s.update(func(spec *swarm.ServiceSpec) { spec.Mode.Replicated.Replicas = new(uint64(0)) })
		s.await()
	},

	"a default spelt out restarts": func(s *subject) {
		s.create(s.spec(1))
		s.await(running)
		s.update(func(spec *swarm.ServiceSpec) { spec.EndpointSpec = &swarm.EndpointSpec{Mode: swarm.ResolutionModeVIP} })
		s.await(stopped, running)
	},

	"start first": func(s *subject) {
		spec := s.spec(1)
		spec.UpdateConfig = &swarm.UpdateConfig{Order: swarm.UpdateOrderStartFirst, Monitor: time.Second}
		s.create(spec)
		s.await(running)
		s.update(setEnv("V=2"))
		done := s.awaitUpdate(swarm.UpdateStateCompleted).UpdateStatus
		tasks := s.await(stopped, running)
		if tasks[0].Status.Timestamp.Before(tasks[1].Status.Timestamp) || done.StartedAt == nil || done.CompletedAt == nil {
			s.Errorf("the old task is %+v, the new one %+v, and the update %+v", tasks[0].Status, tasks[1].Status, done)
		}
		s.update(relabel)
		same(s, "the update after another write", nil, s.service().UpdateStatus)
	},

	"a second update overtakes a drain": func(s *subject) {
		spec := s.spec(1, "DRAIN=5m")
		spec.TaskTemplate.ContainerSpec.StopGracePeriod = new(5 * time.Minute)
		s.create(spec)
		s.awaitSteady(running)
		s.update(setEnv("V=2"))
		s.await("shutdown/running", "ready/ready")
		// Though it is stop-first, the third task waits only for the second.
		s.update(setEnv("V=3"))
		s.await("shutdown/running", stopped, running)
	},

	"any write resumes a paused update": func(s *subject) {
		spec := s.specWithoutRestarts(2)
		// The delay keeps the second task out of the race with the first one's failure.
		spec.UpdateConfig = &swarm.UpdateConfig{Parallelism: 1, Delay: time.Hour, Monitor: time.Minute}
		s.create(spec)
		s.await(running, running)
		s.update(setEnv("MODE=crash"))
		message := s.awaitUpdate(swarm.UpdateStatePaused).UpdateStatus.Message
		tasks := s.awaitSteady(running, stopped, failed)
		same(s, "the message", "update paused due to failure or early termination of task "+tasks[2].ID, message)
		s.update(relabel)
		s.await(stopped, stopped, failed, failed)
	},

	"the same spec hides an update": func(s *subject) {
		slow := s.spec(2)
		slow.UpdateConfig = &swarm.UpdateConfig{Parallelism: 1, Delay: time.Hour, Monitor: time.Minute}
		s.create(slow)
		s.await(running, running)
		s.update(setEnv("V=2"))
		s.awaitUpdate(swarm.UpdateStateUpdating)
		s.await(running, running, stopped)

		s.update(func(*swarm.ServiceSpec) {})
		s.awaitSteady(running, running, stopped)
		same(s, "the update", nil, s.service().UpdateStatus)
		s.update(func(live *swarm.ServiceSpec) { *live = spec.Nudged(*live) })
		s.await(running, running, stopped, stopped)
	},
	"a rollback restores labels": func(s *subject) {
		spec := s.spec(1)
		spec.UpdateConfig = &swarm.UpdateConfig{FailureAction: swarm.UpdateFailureActionRollback, Monitor: time.Minute}
		spec.RollbackConfig = &swarm.UpdateConfig{Monitor: time.Second}
		s.create(spec)
		s.await(running)
		before := s.service().Spec
		s.update(func(spec *swarm.ServiceSpec) { relabel(spec); setEnv("MODE=crash")(spec) })
		after := s.awaitUpdate(swarm.UpdateStateRollbackCompleted)
		same(s, "the spec", before, after.Spec)
		same(s, "the previous spec", nil, after.PreviousSpec)
	},

	"exit 0 fails an update": func(s *subject) {
		spec := s.specWithoutRestarts(1, "MODE=crash")
		spec.UpdateConfig = &swarm.UpdateConfig{Monitor: time.Minute}
		s.create(spec)
		s.await(failed)
		s.update(setEnv("MODE=job"))
		s.awaitUpdate(swarm.UpdateStatePaused)
	},

	"force runs a one-shot again": func(s *subject) {
		s.create(s.specWithoutRestarts(1, "MODE=job"))
		s.await(finished)
		s.update(func(spec *swarm.ServiceSpec) { spec.TaskTemplate.ForceUpdate++ })
		same(s, "the new task's count", 1, s.await(finished, finished)[1].Spec.ForceUpdate)
	},
}

// quietClauses need the nodes to stay as they are, so they run alone, before the others. A node changes whenever it
// joins or leaves a network. Swarm then replaces its outdated global task at once, and the update under way may
// replace it again. It also rejects a task there whose service has been given a constraint that the node fails.
var quietClauses = clauses{
	"a fixed one-shot runs everywhere": func(s *subject) {
		spec := s.specWithoutRestarts(1, "MODE=crash")
		spec.Mode = swarm.ServiceMode{Global: &swarm.GlobalService{}}
		spec.UpdateConfig = &swarm.UpdateConfig{Parallelism: 1, FailureAction: swarm.UpdateFailureActionContinue}
		s.create(spec)
		s.await(failed, failed)
		s.update(setEnv("MODE=job"))
		s.await(failed, failed, finished, finished)
	},

	"a stopped service frees its port": func(s *subject) {
		before := s.spec(2)
		before.EndpointSpec = &swarm.EndpointSpec{Ports: []swarm.PortConfig{{PublishedPort: 18090, TargetPort: 80}}}
		before.UpdateConfig = &swarm.UpdateConfig{Parallelism: 1, Order: swarm.UpdateOrderStartFirst}
		s.create(before)
		s.awaitSteady(running, running)
		s.update(func(live *swarm.ServiceSpec) { *live = spec.Stop(*live) })
		s.await(stopped, stopped, pending, pending)

		taker := s.spec(0)
		taker.Name, taker.EndpointSpec = s.name+"-taker", before.EndpointSpec
		s.must(s.swarm.RemoveService(s.Context(), s.create(taker)))

		// Only its own label is left to say which port it had.
		s.update(func(live *swarm.ServiceSpec) { *live = spec.Unstopped(*live, swarm.ServiceSpec{}) })
		same(s, "its port", uint32(18090), s.service().Spec.EndpointSpec.Ports[0].PublishedPort)
		s.swarm.eventually(s, "both tasks run again", func() error {
			wanted := slices.DeleteFunc(s.tasks(), func(t swarm.Task) bool { return t.DesiredState == swarm.TaskStateShutdown })
			return areIn(wanted, []string{running, running})
		})
	},

	"a stopped canary keeps its tasks": func(s *subject) {
		id := s.create(sibling.Canary(sibling.Identity{}, s.name, s.spec(1), s.spec(1), 1, sibling.Exposure{}))
		s.awaitSteady(running)
		s.update(func(spec *swarm.ServiceSpec) { *spec, _ = sibling.Stop(*spec) })
		if task := s.await(stopped, pending)[1]; task.ServiceID != id || task.NodeID != "" {
			s.Errorf("the replacement is %+v, want it on no node", task)
		}
	},
}
