package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/lab"
)

// oneShotsStack has each kind of one-shot, to be run with either outcome.
const oneShotsStack = `
	services:
	  job: &once
	    image: ${PROBE}:1
	    environment: {MODE: ${MODE}}
	    deploy: {mode: replicated-job, restart_policy: &never {condition: none}}
	  jobs: {<<: *once, deploy: {mode: replicated-job, replicas: 2, restart_policy: *never}}
	  global-job: {<<: *once, deploy: {mode: global-job, restart_policy: *never, placement: {constraints: [node.hostname==n4]}}}
	  service: {<<: *once, deploy: {restart_policy: *never}}`

// The faults take time and disturb every stack, so several stacks go through them together.
func TestFaultsDuringACanary(t *testing.T) {
	bad := alone(t)
	l := bad.Lab
	good, finished, failed := l.NewStack(t), l.NewStack(t), l.NewStack(t)
	const four = "DEPLOY=replicas: 4"

	first := []lab.Object{bad.Store(canaryStack, four), good.Store(canaryStack), finished.Store(oneShotsStack, "MODE=job")}
	failure := failed.Store(oneShotsStack, "MODE=crash")
	for _, revision := range first {
		revision.Await(v1alpha1.PhaseReady)
	}
	stable := bad.Mark()
	apply := bad.Background(t, l.Binary(t), append(bad.ApplyArgs(canaryStack, four, "TAG=2", "SOAK=1h"), "--timeout=1h")...)
	waiting := good.Store(canaryStack, "TAG=2", manual)
	bad.AwaitRunning("web-canary", 1)
	waiting.Await(v1alpha1.PhaseAwaitingPromotion)

	failure.Await(v1alpha1.PhaseFailed)
	failed.AwaitStatus("the failed jobs are parked", func(v1alpha1.StackStatus) bool {
		services := failed.Services()
		return spec.Parked(services["job"].Spec) && spec.Parked(services["jobs"].Spec) && spec.Parked(services["global-job"].Spec)
	})

	// survives injects a fault, and fails the test if a stable task is lost that the fault did not hit.
	survives := func(fault string, hits func(swarm.Task) bool, inject func()) {
		t.Helper()
		before := bad.AwaitRunning("web", 4)
		inject()
		lab.Eventually(t, "after "+fault+" four stable tasks run", func() error {
			now := lab.IDs(bad.Running("web"))
			for _, task := range before {
				if !hits(task) && !slices.Contains(now, task.ID) {
					t.Fatalf("%s cost the stable task %s", fault, task.ID)
				}
			}
			if len(now) != 4 {
				return fmt.Errorf("%d do", len(now))
			}
			return nil
		})
		if strays := withTag(bad.Tasks("web"), "2"); len(strays) > 0 {
			t.Fatalf("after %s the stable service had %d tasks of the canary's version", fault, len(strays))
		}
		stable.Unwritten()
	}
	none := func(swarm.Task) bool { return false }

	// hashicorp/nomad#8439
	victim := bad.Running("web")[0]
	survives("a kill", func(task swarm.Task) bool { return task.ID == victim.ID }, func() {
		l.KillTask(t, victim)
		bad.AwaitRunning("web", 3)
	})

	oneShots := []string{"job", "jobs", "global-job", "service"}
	stillFinished, stillFailed := noRerun(t, finished, oneShots...), noRerun(t, failed, oneShots...)
	survives("a restart of the controllers", none, func() { l.RestartControllers(t) })
	// Swarm may mark the old leader as down while it changes roles, and move its tasks.
	leader := l.Leader(t)
	survives("a leader change", func(task swarm.Task) bool { return l.Node(t, task.NodeID) == leader }, func() {
		l.ChangeLeader(t)
		l.AwaitControllers(t, replicas)
		// A new leader's allocator moves the version by itself. Only a client's write leaves a PreviousSpec.
		stable = bad.Mark()
		if bad.Service("web").PreviousSpec != nil {
			t.Fatal("the stable service was written to")
		}
	})
	reconcile(finished)
	reconcile(failed)
	stillFinished("a restart of the controllers and a leader change")
	stillFailed("a restart of the controllers and a leader change")

	// moby/moby#26160
	waiting.Await(v1alpha1.PhaseAwaitingPromotion)
	good.Runs("web", 1, "1")
	good.Do(v1alpha1.VerbPromote)
	waiting.Await(v1alpha1.PhaseReady)
	good.Runs("web", 1, "2")

	// moby/moby#34139. No retry is allowed, so this must not count as a failure.
	canary := bad.AwaitRunning("web-canary", 1)[0]
	survives("a drain", func(task swarm.Task) bool { return task.NodeID == canary.NodeID }, func() {
		l.Node(t, canary.NodeID).Drain(t)
		bad.AwaitStatus("the canary soaks on another node", func(status v1alpha1.StackStatus) bool {
			moved := bad.Running("web-canary")
			return len(moved) == 1 && moved[0].NodeID != canary.NodeID && trialOf(status).Soaking != 0
		})
	})

	survives("the canary's failure", none, func() {
		l.KillTask(t, bad.Running("web-canary")[0])
		bad.Await(v1alpha1.PhaseFailed, "non-zero exit (137)")
	})
	apply.Wait().Exits(t, 3, "non-zero exit (137)")
}

// The canary crashes while it is cut off, and reads as running until after its soak.
func TestCanaryOnASilentNodeIsNotPromoted(t *testing.T) {
	s := alone(t)
	s.Deploy(canaryStack)
	stable, node := s.Mark(), worker(s)
	s.Store(canaryStack, "TAG=2", "MODE=crash-later", "SOAK=6s",
		"DEPLOY=placement: {constraints: [node.hostname=="+node.Name+"]}")
	s.AwaitStatus("the canary soaks", func(status v1alpha1.StackStatus) bool { return trialOf(status).Soaking != 0 })
	attempt := trialOf(s.Status()).ID

	node.Cut(t)
	t.Cleanup(func() { node.Heal(t) })
	s.AwaitStatus("the attempt has ended", func(status v1alpha1.StackStatus) bool {
		return status.Phase != v1alpha1.PhaseCanary || trialOf(status).ID != attempt
	})
	stable.Unwritten()
	s.Await(v1alpha1.PhaseCanary)
}

// containrrr/shepherd#93
func TestRolloutAndDeleteWithANodeDown(t *testing.T) {
	rolling := alone(t)
	doomed := rolling.Lab.NewStack(t)
	const global = "DEPLOY=mode: global"
	for _, revision := range []lab.Object{rolling.Store(canaryStack, global), doomed.Store(canaryStack, global)} {
		revision.Await(v1alpha1.PhaseReady)
	}

	down := worker(rolling)
	down.Cut(t)
	t.Cleanup(func() { down.Heal(t) })
	deletion := doomed.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	down.AwaitState(t, swarm.NodeStateDown)

	rolling.Deploy(canaryStack, global, "TAG=2")
	rolling.Runs("web", len(rolling.Lab.Nodes)-1, "2")
	deletion.Await(v1alpha1.PhaseDone, down.Name)
}
