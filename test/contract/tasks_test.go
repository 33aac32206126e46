package contract

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/lab"
)

var taskClauses = clauses{
	"a crash": func(s *subject) {
		id := s.create(s.specWithoutRestarts(1, "MODE=crash"))
		version := s.service().Version
		task := s.awaitSteady(failed)[0]
		same(s, "the error", "task: non-zero exit (1)", task.Status.Err)
		same(s, "the exit code", 1, task.Status.ContainerStatus.ExitCode)
		same(s, "the count", engine.ServiceCount{ID: id, Name: s.service().Spec.Name, Stack: s.name, Version: version.Index, Desired: 1}, s.count())
		log, err := s.swarm.ServiceLogs(s.Context(), id, 5)
		s.must(err)
		same(s, "the log", []string{"crashing on purpose"}, log)

		s.update(relabel)
		s.awaitSteady(failed)
	},

	"a node answers": func(s *subject) {
		id := s.create(s.spec(1))
		s.await(running)
		s.must(s.swarm.ReachTasks(s.Context(), id))
	},

	"restarts run out": func(s *subject) {
		spec := s.spec(1, "MODE=crash")
		spec.TaskTemplate.RestartPolicy = &swarm.RestartPolicy{Delay: new(100 * time.Millisecond), MaxAttempts: new(uint64(1))}
		s.create(spec)
		s.awaitSteady(failed, failed)
	},

	"exit 0 is no failure": func(s *subject) {
		spec := s.spec(1, "MODE=job")
		spec.TaskTemplate.RestartPolicy = &swarm.RestartPolicy{Condition: swarm.RestartPolicyConditionOnFailure}
		s.create(spec)
		s.awaitSteady(finished)
	},

	"a missing image": func(s *subject) {
		spec := s.specWithoutRestarts(1)
		spec.TaskTemplate.ContainerSpec.Image = lab.Probe("absent")
		s.create(sibling.ImageTest(sibling.Identity{}, s.name, spec))
		task := s.await("shutdown/rejected")[0]
		if !strings.Contains(task.Status.Err, lab.Probe("absent")) {
			s.Errorf("the error %q does not name the image", task.Status.Err)
		}
		same(s, "the verdict", v1alpha1.ResultFailed, sibling.ImageVerdict(task))
	},

	"a missing program": func(s *subject) {
		s.create(sibling.ImageTest(sibling.Identity{}, s.name, s.spec(1)))
		same(s, "the verdict", v1alpha1.ResultPassed, sibling.ImageVerdict(s.await(failed)[0]))
	},

	"no node fits": func(s *subject) {
		spec := s.spec(1)
		spec.TaskTemplate.Placement = &swarm.Placement{Constraints: []string{"node.labels.gpu==yes"}}
		s.create(spec)
		s.awaitError("no suitable node (scheduling constraints not satisfied on 2 nodes)")
	},

	"no room": func(s *subject) {
		spec := s.spec(3)
		spec.TaskTemplate.Placement = &swarm.Placement{MaxReplicas: 1}
		s.create(spec)
		s.await(running, running, pending)
		s.awaitError("no suitable node (max replicas per node limit exceed)")
		if count := s.count(); count.Running != 2 || count.Desired != 3 {
			s.Errorf("the count is %+v, want 2 of 3", count)
		}
	},

	"removal drains": func(s *subject) {
		networkID, spec := s.network(), s.spec(1, "DRAIN=5s")
		spec.TaskTemplate.Networks = []swarm.NetworkAttachmentConfig{{Target: networkID}}
		id := s.create(spec)
		task := s.awaitSteady(running)[0]
		if a := task.NetworksAttachments; len(a) != 1 || a[0].Network.ID != networkID || len(a[0].Addresses) != 1 {
			s.Errorf("the task's attachments are %+v, want one address on %s", a, networkID)
		}
		s.must(s.swarm.RemoveService(s.Context(), id))
		s.await("remove/running")
		s.must(s.swarm.RemoveNetwork(s.Context(), networkID))
		s.await()
	},

	"a parked job keeps its tasks": func(s *subject) {
		job := s.specWithoutRestarts(1, "MODE=crash")
		job.Mode = swarm.ServiceMode{ReplicatedJob: &swarm.ReplicatedJob{}}
		s.create(job)
		s.await(failed)
		s.update(func(job *swarm.ServiceSpec) { *job, _ = spec.Park(*job) })
		s.awaitSteady(failed)
	},

	"a reservation needs room": func(s *subject) {
		nodes, err := s.swarm.Nodes(s.Context())
		s.must(err)
		greedy := s.spec(3)
		greedy.TaskTemplate.Resources = &swarm.ResourceRequirements{
			Reservations: &swarm.Resources{MemoryBytes: nodes[0].Description.Resources.MemoryBytes * 6 / 10},
		}
		s.create(greedy)
		s.await(running, running, pending)
		s.awaitError("no suitable node (insufficient resources on 2 nodes)")
	},

	"a job runs at every write": func(s *subject) {
		spec := s.specWithoutRestarts(1, "MODE=job")
		spec.Mode = swarm.ServiceMode{ReplicatedJob: &swarm.ReplicatedJob{}}
		s.create(spec)
		s.awaitSteady(jobDone)
		s.update(relabel)
		tasks, iteration := s.await(jobDone, jobDone), s.service().JobStatus.JobIteration
		if *tasks[0].JobIteration == iteration || *tasks[1].JobIteration != iteration {
			s.Errorf("the tasks are of runs %v and %v, and the job is at %v", tasks[0].JobIteration, tasks[1].JobIteration, iteration)
		}
	},
}

// nodeClauses disturb the whole swarm, so they run one at a time, in the order of their names.
// The last leaves a real swarm with one manager.
var nodeClauses = clauses{
	"a drained node": func(s *subject) {
		s.create(s.spec(2))
		before := s.await(running, running)
		if before[0].NodeID == before[1].NodeID {
			s.Fatal("the tasks are not spread")
		}
		version := s.service().Version
		s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityDrain)
		defer s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityActive)
		s.await(running, running, stopped)
		same(s, "the version", version, s.service().Version)
	},

	"a global task waits with its node": func(s *subject) {
		s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityPause)
		defer s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityActive)
		global := s.spec(1)
		global.Mode = swarm.ServiceMode{Global: &swarm.GlobalService{}}
		// No node has the room, so a task stays as it is made.
		global.TaskTemplate.Resources = &swarm.ResourceRequirements{Reservations: &swarm.Resources{MemoryBytes: 1 << 50}}
		s.create(global)
		s.awaitSteady(pending)
		s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityActive)
		tasks := s.await(pending, pending)
		if tasks[1].NodeID == "" || tasks[1].NodeID == tasks[0].NodeID {
			s.Errorf("the tasks are for the nodes %q and %q", tasks[0].NodeID, tasks[1].NodeID)
		}
	},
	"a global update skips a paused node": func(s *subject) {
		global := s.spec(1)
		global.Mode = swarm.ServiceMode{Global: &swarm.GlobalService{}}
		s.create(global)
		s.awaitSteady(running, running)
		s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityPause)
		defer s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityActive)
		s.update(setEnv("V=2"))
		s.awaitUpdate(swarm.UpdateStateCompleted)
		s.await(running, running, stopped)
		s.swarm.setAvailability(s, "n2", swarm.NodeAvailabilityActive)
		s.await(running, running, stopped, stopped)
	},

	"a new leader runs a failed job": func(s *subject) {
		spec := s.specWithoutRestarts(1, "MODE=crash")
		spec.Mode = swarm.ServiceMode{ReplicatedJob: &swarm.ReplicatedJob{}}
		s.create(spec)
		s.await(failed)
		s.swarm.changeLeader(s)
		s.swarm.eventually(s, "the job has run again", func() error {
			if tasks := s.tasks(); len(tasks) < 2 {
				return fmt.Errorf("it has %d tasks", len(tasks))
			}
			return nil
		})
	},
}

func (s *subject) count() engine.ServiceCount {
	s.Helper()
	counts, err := s.swarm.ServiceCounts(s.Context())
	s.must(err)
	id := s.service().ID
	i := slices.IndexFunc(counts, func(count engine.ServiceCount) bool { return count.ID == id })
	if i < 0 {
		s.Fatalf("no count of %s in %v", s.name, counts)
	}
	return counts[i]
}

func (s *subject) awaitError(want string) {
	s.Helper()
	s.swarm.eventually(s, "a task says "+want, func() error {
		var got []string
		for _, task := range s.tasks() {
			got = append(got, task.Status.Err)
		}
		if !slices.Contains(got, want) {
			return fmt.Errorf("they say %q", got)
		}
		return nil
	})
}
