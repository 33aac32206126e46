package e2e

import (
	"fmt"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// reconcile makes the controllers look at a stack, by asking for a promotion that cannot apply.
func reconcile(s *lab.Stack) {
	s.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote}).Await(v1alpha1.PhaseRejected)
}

// moby/moby#29676
func TestShuffledListsAndSpeltDefaultsWriteNothing(t *testing.T) {
	s := sideBySide(t)
	s.Apply(`
		services:
		  web:
		    image: ${PROBE}:1
		    environment: [A=1, B=2, C=3]
		    volumes: ["one:/one:ro", "two:/two:ro"]
		    networks: [front, back]
		networks: {front: {}, back: {}}
		volumes: {one: {}, two: {}}`).OK(t)
	stable := s.Mark()

	s.Apply(`
		volumes: {two: {}, one: {}}
		networks: {back: {}, front: {}}
		services:
		  web:
		    networks: [back, front]
		    volumes: ["two:/two:ro", "one:/one:ro"]
		    environment: {C: "3", A: "1", B: "2"}
		    image: ${PROBE}:1
		    stop_grace_period: 10s
		    deploy: {mode: replicated, replicas: 1, endpoint_mode: vip, restart_policy: {condition: any, delay: 5s}}`).OK(t)

	if got := s.Status().StableRevision; got != 2 {
		t.Errorf("revision %d is in force, want the shuffled one", got)
	}
	stable.Untouched()
}

// kimdre/doco-cd#1217
func TestBareServiceSurvivesTwentyResyncs(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(`services: {web: {image: "${PROBE}:1"}}`)
	stable := s.Mark()

	for range 20 {
		reconcile(s)
	}

	stable.Untouched()
	s.Await(v1alpha1.PhaseReady)
}

// kimdre/doco-cd#830
func TestTasksOnlyOnWorkers(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  web:
		    image: ${PROBE}:1
		    deploy: {replicas: 2, placement: {constraints: [node.role==worker]}}`
	s.Deploy(compose)
	for _, task := range s.AwaitRunning("web", 2) {
		if node := s.Lab.Node(t, task.NodeID); node != worker(s) {
			t.Errorf("a task runs on %s", node.Name)
		}
	}
	stable := s.Mark()

	s.Deploy(compose)

	stable.Untouched()
}

// terraform-provider-docker#50
func TestPlanIsEmptyAfterApplyingLatest(t *testing.T) {
	s := sideBySide(t)
	image := lab.Registry + "/" + s.Name + ":latest"
	s.Lab.PushProbeAs(t, image, "1")
	file := s.Write("compose.yml", s.Compose(`services: {web: {image: "${IMAGE}"}}`, "IMAGE="+image))
	s.Stackop("plan", "--detailed-exitcode", "-c", file, s.Name).Exits(t, 2)

	s.Stackop("apply", "-c", file, s.Name).OK(t)

	s.Stackop("plan", "--detailed-exitcode", "-c", file, s.Name).OK(t)
}

// fluxcd/flagger#1673
func TestHashesOfAnotherReleaseRestartNothing(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  web: {image: "${PROBE}:1"}
		  job:
		    image: ${PROBE}:1
		    environment: {MODE: job}
		    deploy: {mode: replicated-job}`
	s.Deploy(compose)

	// The lease is held meanwhile, as if the labels had been there before this release started.
	s.Do(v1alpha1.VerbHold)
	for _, service := range []string{"web", "job"} {
		s.Edit(t, "service", "update", "-q", "--label-add", "stackop.spec-hash=v0-0123", "--label-add", "stackop.task-hash=v0-4567", s.Full(service))
	}
	web, job := s.Mark("web"), s.Service("job").JobStatus.JobIteration
	s.Do(v1alpha1.VerbRelease)
	s.Deploy(compose)

	web.SameTasks()
	if now := s.Service("job").JobStatus.JobIteration; now != job {
		t.Errorf("the job ran again: its iteration went from %d to %d", job.Index, now.Index)
	}
}

func TestNewTagForTheSameDigestRestartsNothing(t *testing.T) {
	s := sideBySide(t)
	s.Lab.PushProbeAs(t, lab.Probe(s.Name), "1")
	s.Deploy(webStack)
	stable := s.Mark()

	s.Deploy(webStack, "TAG="+s.Name)

	stable.SameTasks()
}

func TestRegistryDownLeavesUnchangedServices(t *testing.T) {
	s := sideBySide(t)
	registry := s.Lab.StartRegistry(t, "")
	const compose = `
		services:
		  web: {image: "${IMAGE}"}
		  idle: {image: "${IMAGE}", environment: {N: "${N}"}, deploy: {replicas: 0}}`
	image := "IMAGE=" + registry.PushProbe(t, "1")
	s.Apply(compose, image, "N=1").OK(t)
	stable, pinned := s.Mark("web"), containerOf(s, "idle").Image
	registry.Stop(t)

	s.Apply(compose, image, "N=2").OK(t)

	stable.Untouched()
	if idle := containerOf(s, "idle"); idle.Image != pinned || fmt.Sprint(idle.Env) != "[N=2]" {
		t.Errorf("the changed service has the image %s and %s, want %s and N=2", idle.Image, idle.Env, pinned)
	}
}

func containerOf(s *lab.Stack, service string) *swarm.ContainerSpec {
	return s.Service(service).Spec.TaskTemplate.ContainerSpec
}

// kimdre/doco-cd#733
func TestManifestRemovedAndCreatedAgain(t *testing.T) {
	s := sideBySide(t)
	revision := s.Deploy(webStack)
	stable := s.Mark()

	s.Docker("config", "rm", revision.Name).OK(t)
	s.Await(v1alpha1.PhaseOrphaned)
	stable.Untouched()

	s.WithStdin(s.Manifest(webStack)).Docker("config", "create", revision.Name, "-").OK(t)
	revision.Await(v1alpha1.PhaseReady)
	stable.Untouched()
}

func TestLostStatusAndRecordAreRebuiltWithoutAWrite(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(webStack)
	stable := s.Mark()

	for _, kinds := range [][]v1alpha1.Kind{{v1alpha1.KindStatus}, {v1alpha1.KindRecord}, {v1alpha1.KindRecord, v1alpha1.KindStatus}} {
		remove := []string{"config", "rm"}
		for _, kind := range kinds {
			for _, config := range s.Configs(kind) {
				remove = append(remove, config.ID)
			}
		}
		s.Docker(remove...).OK(t)
		s.AwaitStatus(fmt.Sprint(kinds, " are rebuilt"), func(status v1alpha1.StackStatus) bool {
			return status.Phase == v1alpha1.PhaseReady && len(s.Configs(v1alpha1.KindRecord)) > 0
		})
		stable.Untouched()
	}
}
