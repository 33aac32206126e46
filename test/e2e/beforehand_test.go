package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

const statefulStack = `
	x-stackop: {rollout: {retries: 0}}
	services:
	  db:
	    image: ${IMAGE}
	    volumes: ["${VOLUME:-data:/data}"]
	    ports: [${PORT:-}]
	    deploy: {placement: {constraints: [${WHERE:-node.role==worker}]}}
	volumes: {data: {}}`

var probeImage = "IMAGE=" + lab.Probe("1")

func TestNothingIsStoppedForATaskThatCannotStart(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(statefulStack, probeImage)
	db := s.Mark("db")
	other := s.Name + "-other"
	s.Docker("service", "create", "-d", "--name", other, "--replicas", "0", "-p", "18005:80", lab.Probe("1")).OK(t)
	defer s.Docker("service", "rm", other)

	for words, vars := range map[string][]string{
		"no suitable node":                   {probeImage, "WHERE=node.hostname==m4"},
		"already in use by service " + other: {probeImage, `PORT="18005:8080"`},
	} {
		s.Stackop(planArgs(s, statefulStack, vars...)...).Exits(t, 3, words)
		s.Apply(statefulStack, vars...).Exits(t, 3, words)
	}
	mistyped := probeImage + "@sha256:" + strings.Repeat("0", 64)
	s.Stackop(planArgs(s, statefulStack, mistyped)...).Exits(t, 0, "not offered by its registry")
	s.Apply(statefulStack, mistyped).Exits(t, 3, "sha256:000")
	s.Apply(statefulStack, probeImage, "VOLUME=/no/such/path:/data").Exits(t, 3, "/no/such/path")
	db.Untouched()
}

func TestRollbackToACollectedImageStopsNothing(t *testing.T) {
	s := sideBySide(t)
	old := lab.Registry + "/" + s.Name + ":old"
	digest := s.Lab.PushProbeAs(t, old, "old", "OF="+s.Name)
	s.Deploy(statefulStack, "IMAGE="+old)
	s.Deploy(statefulStack, probeImage)
	db := s.Mark("db")
	s.Lab.Collect(t, old, digest)

	s.Stackop("rollback", "--wait", s.Name).Exits(t, 3, digest[:20])
	db.SameTasks()
}

func TestLocalVolumeIsGivenItsConstraint(t *testing.T) {
	s := sideBySide(t)
	anywhere := []string{probeImage, "WHERE="}
	s.Deploy(statefulStack, anywhere...)
	db := s.Mark("db")
	constraint := "node.hostname == " + s.Lab.Node(t, s.Running("db")[0].NodeID).Name
	s.Stackop(planArgs(s, statefulStack, anywhere...)...).Exits(t, 0, constraint)
	s.Stackop("status", s.Name).Exits(t, 0, constraint)

	s.Deploy(statefulStack, probeImage, "WHERE="+constraint)
	db.SameTasks()
	if warnings := s.Status().Warnings; len(warnings) > 0 {
		t.Errorf("it still warns: %q", warnings)
	}

	// Swarm alone would keep that task through a change of ports too.
	s.Deploy(statefulStack, probeImage, "WHERE="+constraint, "PORT={published: 18006, target: 8080, mode: host}")
	// The port is listed once for each IP version.
	if ports := s.AwaitRunning("db", 1)[0].Status.PortStatus.Ports; len(ports) == 0 || ports[0].PublishedPort != 18006 {
		t.Errorf("its task publishes %v", ports)
	}
}

// moby/moby#37517
func TestAnonymousVolumeIsNotSaidToBeKept(t *testing.T) {
	s := sideBySide(t)
	anonymous := []string{probeImage, "VOLUME=/data"}
	s.Stackop(planArgs(s, statefulStack, anonymous...)...).Exits(t, 0, "/data is anonymous", "lost")
	s.Deploy(statefulStack, anonymous...)
	if said := s.Stackop("delete", "--yes", s.Name).Exits(t, 0, "anonymous").Output(); strings.Contains(said, "are kept") {
		t.Errorf("delete says: %s", said)
	}
}

// hashicorp/nomad#12339
func TestServiceThatFillsItsNode(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  web:
		    image: ${PROBE}:${TAG}
		    x-stackop: {rollout: {strategy: ${STRATEGY:-Auto}}}
		    deploy: {resources: {reservations: {memory: "${MEMORY}"}}, placement: {constraints: [node.role==worker]}}`
	info, err := worker(s).API(t).Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	memory := fmt.Sprint("MEMORY=", info.MemTotal*6/10)
	s.Deploy(compose, memory, "TAG=1")
	web := s.Mark()

	s.Stackop(planArgs(s, compose, memory, "TAG=2")...).Exits(t, 3, "insufficient resources", "strategy: Rolling")
	s.Apply(compose, memory, "TAG=2").Exits(t, 3, "insufficient resources", "strategy: Rolling")
	web.Untouched()

	s.Apply(compose, memory, "TAG=2", "STRATEGY=Rolling").OK(t)
	s.Runs("web", 1, "2")
}

// moby/swarmkit#1720
func TestGlobalUpdateNamesThePausedNode(t *testing.T) {
	s := alone(t)
	const compose = `
		services:
		  agent: {image: "${PROBE}:${TAG}", deploy: {mode: global, ` + fastUpdate + `}}`
	s.Deploy(compose, "TAG=1")
	paused := worker(s)
	activate := paused.Pause(t)

	s.Apply(compose, "TAG=2").Exits(t, 0, paused.Name+" will follow")

	if old := withTag(s.Running("agent"), "1"); len(old) != 1 {
		t.Errorf("%d tasks run the old version", len(old))
	}
	activate()
	s.AwaitStatus("the warning has gone", func(status v1alpha1.StackStatus) bool { return len(status.Warnings) == 0 })
	s.AwaitRunning("agent", len(s.Lab.Nodes))
	s.Runs("agent", len(s.Lab.Nodes), "2")
}

// moby/moby#38322
func TestStoppedServerUnderOnFailure(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  web: {image: "${PROBE}:${TAG}", deploy: {restart_policy: {condition: on-failure}}}
		  schema: {image: "${PROBE}:1", environment: {MODE: job}, deploy: {restart_policy: {condition: on-failure}}}`
	s.Deploy(compose, "TAG=1")
	schema, task := s.Mark("schema"), s.Running("web")[0]

	s.Lab.Node(t, task.NodeID).Docker("stop", task.Status.ContainerStatus.ContainerID).OK(t)
	s.Await(v1alpha1.PhaseDegraded, "web", "exited 0")

	revision := s.Store(compose, "TAG=2")
	s.AwaitRunning("web-canary", 1)
	revision.Await(v1alpha1.PhaseReady)
	s.Runs("web", 1, "2")
	schema.Unwritten()
}

// moby/moby#38575
func TestEndpointModeChangesLeaveWorkingDNS(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {strategy: Rolling}}
		services:
		  web: {image: "${PROBE}:1", deploy: {endpoint_mode: "${MODE}", placement: {constraints: [node.role==worker]}}}
		  client: {image: "${PROBE}:1", volumes: [` + hostPrograms + `], deploy: {mode: global}}`
	s.Deploy(compose, "MODE=vip")
	for _, mode := range []string{"dnsrr", "vip"} {
		s.Stackop(planArgs(s, compose, "MODE="+mode)...).Exits(t, 0, "endpoint_mode")
		s.Deploy(compose, "MODE="+mode)
		want := s.Running("web")[0].NetworksAttachments[0].Addresses[0]
		if mode == "vip" {
			want = s.Service("web").Endpoint.VirtualIPs[0].Addr
		}
		for _, client := range s.Running("client") {
			awaitAddress(t, s, client, "web", strings.Split(want, "/")[0])
		}
	}
}

// awaitAddress waits until a task finds just one address for a name.
func awaitAddress(t *testing.T, s *lab.Stack, client swarm.Task, name, want string) {
	t.Helper()
	node := s.Lab.Node(t, client.NodeID)
	lab.Eventually(t, fmt.Sprintf("%s is %s on %s", name, want, node.Name), func() error {
		found := node.Docker("exec", client.Status.ContainerStatus.ContainerID, "/usr/bin/getent", "ahostsv4", name)
		lines := strings.Split(strings.TrimSpace(found.Stdout), "\n")
		if slices.ContainsFunc(lines, func(line string) bool { return !strings.HasPrefix(line, want+" ") }) {
			return fmt.Errorf("%s", found)
		}
		return nil
	})
}

// The budget of writes, which every test has, is what this one is about.
func TestWaitingForADrainingCanaryWritesLittle(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {soak: "${SOAK:-2s}"}}
		services:
		  web: {image: "${PROBE}:${TAG}", stop_grace_period: 1m, environment: {DRAIN: "${DRAIN:-0s}"}}`
	s.Deploy(compose, "TAG=1")
	s.Store(compose, "TAG=2", "DRAIN=30s", "SOAK=5m")
	s.AwaitRunning("web-canary", 1)

	revision := s.Store(compose, "TAG=3")
	s.Await(v1alpha1.PhaseCanary, "waiting for the previous canary to exit")
	revision.Await(v1alpha1.PhaseReady)
	s.Runs("web", 1, "3")
}
