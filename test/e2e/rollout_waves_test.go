package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// pairStack has two services. Each has its own tag and mode, and web may depend on api.
const pairStack = `
	x-stackop: {rollout: {retries: 0}}
	services:
	  api:
	    image: ${PROBE}:${API:-1}
	    deploy: {` + fastUpdate + `}
	  web:
	    image: ${PROBE}:${WEB:-1}
	    environment: {MODE: ${MODE:-serve}, AFTER: 8s}
	    depends_on: [${AFTER:-}]
	    x-stackop: {rollout: {soak: ${SOAK:-2s}}}
	    deploy: {` + fastUpdate + `}`

// docker/cli#595, and sudo-bmitch/docker-stack-wait#1 after it.
func TestOneBadCanaryHoldsItsWholeWave(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(pairStack)
	stable, web := s.Mark(), s.Mark("web")

	// api's canary has long passed when web's crashes.
	s.Apply(pairStack, "API=2", "WEB=2", "MODE=crash-later", "SOAK=1m").Exits(t, 3, "web")
	stable.Untouched()

	s.Apply(pairStack, "API=2").OK(t)
	s.Runs("api", 1, "2")
	web.Untouched()
}

func TestEarlierWaveIsPutBack(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(pairStack)
	web := s.Mark("web")

	s.Apply(pairStack, "API=2", "WEB=2", "MODE=crash", "AFTER=api").Exits(t, 3, "web")

	if len(withTag(s.Tasks("api"), "2")) == 0 {
		t.Error("api was never promoted")
	}
	s.Runs("api", 1, "1")
	web.Untouched()
}

// fluxcd/flagger#1932
func TestFailureAfterPromotionIsPutBack(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)

	// Swarm fills in the template, so only the stable service crashes.
	s.Apply(canaryStack, "TAG=2", `MODE='{{if eq .Service.Name "`+s.Full("web")+`"}}crash{{end}}'`).Exits(t, 3, "non-zero exit (1)")

	s.Runs("web", 1, "1")
	if status := s.Status(); status.StableRevision != 1 || lab.Tag(s.Service("web").Spec.TaskTemplate) != "1" {
		t.Errorf("revision %d is in force: %s", status.StableRevision, status.Message)
	}
}

// docker/cli#6752, and sudo-bmitch/docker-stack-wait#1 after it.
func TestSwarmsOwnRollbackIsAFailure(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {strategy: Rolling}}
		services:
		  a:
		    image: ${PROBE}:1
		    environment: {MODE: ${MODE:-serve}}
		    deploy: {update_config: {failure_action: rollback}, rollback_config: {monitor: 1s}}
		  b: {image: "${PROBE}:${TAG:-1}", deploy: {` + fastUpdate + `}}`
	s.Deploy(compose)

	s.Apply(compose, "MODE=crash").Exits(t, 3, "non-zero exit (1)")
	s.AwaitRunning("a", 1)
	a := s.Mark("a")

	s.Apply(compose, "TAG=2").OK(t)
	a.SameTasks()
}

// kimdre/doco-cd#1618 and Dokploy/dokploy#4560
func TestDatabaseGoesFirstAndNeverRunsTwice(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  db:
		    image: ${PROBE}:${TAG}
		    environment: {DRAIN: 2s}
		    volumes: [data:/data]
		  app:
		    image: ${PROBE}:${TAG}
		    environment: {MODE: ${MODE:-serve}}
		    depends_on: {db: {condition: service_healthy}}
		    deploy: {` + fastUpdate + `}
		volumes: {data: {}}`
	s.Deploy(compose, "TAG=1")

	checkUntil(t, s.Store(compose, "TAG=2", "MODE=crash"), v1alpha1.PhaseFailed, func() error {
		appStarted := s.Has("app-canary")
		running := slices.DeleteFunc(s.Tasks("db"), func(task swarm.Task) bool { return task.Status.State != swarm.TaskStateRunning })
		switch {
		case len(running) > 1 || s.Has("db-canary"):
			return errors.New("there are two databases")
		case appStarted && len(withTag(running, "2")) == 0:
			return errors.New("app started before the new database was up")
		}
		return nil
	})

	// Its data may have been migrated, so it does not go back.
	s.Await(v1alpha1.PhaseFailed, "app", "db")
	s.Runs("db", 1, "2")
	s.Runs("app", 1, "1")
}

// moby/moby#40797
func TestFullNodes(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {deadline: ${DEADLINE:-2m}}}
		services:
		  web:
		    image: ${PROBE}:${TAG}
		    deploy:
		      replicas: ${REPLICAS:-2}
		      placement: {max_replicas_per_node: 1, constraints: [node.hostname!=n1, node.hostname!=n2]}`
	s.Deploy(compose, "TAG=1")

	s.Apply(compose, "TAG=2").OK(t)
	s.Runs("web", 2, "2")
	stable := s.Mark()

	s.Apply(compose, "TAG=2", "REPLICAS=3", "DEADLINE=15s").Exits(t, 3, "max replicas per node")
	stable.SameTasks()
}

func TestGlobalServiceWithAHostPort(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  web:
		    image: ${PROBE}:${TAG}
		    ports: [{target: 8080, published: 18080, mode: host}]
		    deploy: {mode: global, placement: {constraints: [node.hostname!=n1, node.hostname!=n2]}}`
	s.Deploy(compose, "TAG=1")

	s.Apply(compose, "TAG=2").OK(t)

	s.Runs("web", 2, "2")
	if got := lab.Fetch(s.Lab.HTTP(), "http://"+worker(s).Address+":18080/"); got != "2" {
		t.Errorf("the port answers %s", got)
	}
}

// moby/swarmkit#771
func TestModeChangeNeedsRecreate(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  api: {image: "${PROBE}:${TAG}", deploy: {replicas: 0}}
		  web:
		    image: ${PROBE}:1
		    x-stackop: {recreate: ${RECREATE:-false}}
		    deploy: {mode: ${KIND}, placement: {constraints: [node.role==worker]}}`
	s.Deploy(compose, "TAG=1", "KIND=replicated")
	stable := s.Mark()

	s.Apply(compose, "TAG=2", "KIND=global").Exits(t, 3, "recreate")
	stable.Untouched()

	s.Apply(compose, "TAG=2", "KIND=global", "RECREATE=true").OK(t)
	s.Runs("web", 1, "1")
	if mode := s.Service("web").Spec.Mode; mode.Global == nil {
		t.Errorf("the mode is %+v", mode)
	}
}

func TestDegradedHoldsNothingUpAndRecovers(t *testing.T) {
	s := sideBySide(t)
	compose := fmt.Sprintf(`
		services:
		  web: {image: "${PROBE}:${TAG}", deploy: {%s}}
		  pinned: {image: "${PROBE}:1", deploy: {placement: {constraints: ["node.labels.${STACK}==yes"]}}}`, fastUpdate)
	allow := func(flag, label string) {
		// The node's version moves whenever it joins another test's network.
		lab.Eventually(t, "the node is updated", func() error { return s.Docker("node", "update", flag, label, worker(s).Name).Err() })
	}
	allow("--label-add", s.Name+"=yes")
	s.Deploy(compose, "TAG=1")

	allow("--label-rm", s.Name)
	s.Await(v1alpha1.PhaseDegraded, "pinned")
	s.Store(compose, "TAG=2")
	s.AwaitStatus("the next revision is in force", func(status v1alpha1.StackStatus) bool { return status.StableRevision == 2 })
	s.Await(v1alpha1.PhaseDegraded, "pinned", "no suitable node")
	s.Runs("web", 1, "2")

	allow("--label-add", s.Name+"=yes")
	s.Await(v1alpha1.PhaseReady)
}

// A stop-first update would stop the stable task before it found that out.
func TestRollingUpdateToAnAbsentImageCostsNoTask(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  db:
		    image: ${IMAGE}
		    volumes: [data:/data]
		    deploy: {placement: {constraints: [node.role==worker]}}
		volumes: {data: {}}`
	s.Deploy(compose, "IMAGE="+lab.Probe("1"))
	stable := s.Mark()

	s.Apply(compose, "IMAGE="+lab.Probe(s.Name)).Exits(t, 3, "No such image")
	stable.Untouched()

	// An image that only the node has is good enough.
	worker(s).Docker("tag", containerOf(s, "db").Image, lab.Probe(s.Name)).OK(t)
	s.Stackop("retry", s.Name, "--wait").OK(t)
	s.Runs("db", 1, s.Name)
	awaitServices(t, s, "db")
}
