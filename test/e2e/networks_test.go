package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// planRefusal is the exit code of `plan` for a manifest that would fail.
const planRefusal = 3

// removeUnderTask creates a network with these flags, and removes it while a task on the
// first manager drains, as `docker stack rm` does. The task drains until finish is called.
func removeUnderTask(t *testing.T, s *lab.Stack, network string, flags ...string) (finish func()) {
	t.Helper()
	s.Docker(slices.Concat([]string{"network", "create", "-d", "overlay"}, flags, []string{network})...).OK(t)
	s.Docker("service", "create", "-d", "--name", s.Full("old"), "--network", network, "--constraint", "node.hostname==n1",
		"--env", "DRAIN=1h", "--stop-grace-period", "1h", lab.Probe("1")).OK(t)
	container := s.AwaitRunning("old", 1)[0].Status.ContainerStatus.ContainerID
	finish = sync.OnceFunc(func() { s.Docker("kill", container) })
	t.Cleanup(finish)
	s.Docker("service", "rm", s.Full("old")).OK(t)
	lab.Eventually(t, "the network is removed", func() error { return s.Docker("network", "rm", network).Err() })
	return finish
}

func TestRemovedNetworkStillHoldsItsSubnet(t *testing.T) {
	s := sideBySide(t)
	finish := removeUnderTask(t, s, s.Name+"-old", "--subnet", "10.231.0.0/24")

	revision := s.Store(`
		networks:
		  default: {ipam: {config: [{subnet: 10.231.0.0/25}]}}
		services:
		  migrate:
		    image: ${PROBE}:1
		    environment: {MODE: job}
		    deploy:
		      restart_policy: {condition: none}
		      placement: {constraints: [node.hostname==n1]}`)
	revision.Await(v1alpha1.PhaseProgressing, "waiting for the tasks on the removed network "+s.Name+"-old")
	finish()

	revision.Await(v1alpha1.PhaseReady)
	if tasks := s.Tasks("migrate"); len(tasks) != 1 {
		t.Errorf("the one-shot has had %d tasks", len(tasks))
	}
}

const smallSubnet = `
	x-stackop:
	  rollout: {soak: 1s, deadline: ${DEADLINE:-5m}, strategy: ${STRATEGY:-Auto}}
	networks:
	  default: {ipam: {config: [{subnet: ${SUBNET}}]}}
	services:
	  web:
	    image: ${PROBE}:${TAG:-1}
	    deploy:
	      replicas: ${REPLICAS}
	      placement: {constraints: [node.hostname==n1]}`

func planOf(s *lab.Stack, template string, vars ...string) lab.Result {
	return s.Stackop("plan", "-c", s.Write("plan.yml", s.Compose(template, vars...)), s.Name)
}

func planSays(t *testing.T, plan lab.Result, words ...string) {
	t.Helper()
	plan.Exits(t, plan.Code, words...)
}

func TestSubnetTooSmallForReplicas(t *testing.T) {
	s := sideBySide(t)
	vars := []string{"SUBNET=10.232.0.0/29", "REPLICAS=7", "DEADLINE=15s"}
	shortage := "network " + s.Full("default") + " (10.232.0.0/29) has room for 5 addresses and needs at least 9"

	planSays(t, planOf(s, smallSubnet, vars...), shortage)
	s.Store(smallSubnet, vars...).Await(v1alpha1.PhaseFailed, shortage, "7 tasks, 1 virtual IP and 1 node")
}

func TestSubnetTooSmallForCanary(t *testing.T) {
	s := sideBySide(t)
	vars := []string{"SUBNET=10.233.0.0/29", "REPLICAS=3"}
	s.Deploy(smallSubnet, vars...)
	if warnings := s.Status().Warnings; len(warnings) > 0 {
		t.Errorf("the services just fit, but there are warnings: %q", warnings)
	}
	stable := s.Mark()
	vars = append(vars, "TAG=2", "DEADLINE=15s")
	shortage := "(10.233.0.0/29) has room for 5 addresses and needs at least 6"

	planSays(t, planOf(s, smallSubnet, vars...), shortage, "1 canary task")
	s.Store(smallSubnet, vars...).Await(v1alpha1.PhaseFailed, shortage)
	stable.Untouched()
}

func TestChangesThatSwarmWillNotApply(t *testing.T) {
	const file = `
		networks:
		  default:
		    driver_opts: {com.docker.network.driver.mtu: "${MTU:-1400}"}
		    labels: {zone: ${ZONE:-a}}
		    ipam: {config: [{subnet: ${SUBNET:-10.234.0.0/24}}]}
		  plain: {}
		volumes:
		  data: {driver_opts: {type: tmpfs, device: tmpfs, o: "size=${SIZE:-1m}"}}
		configs:
		  site: {file: ./site, labels: {owner: ${OWNER:-a}}, template_driver: "${TEMPLATE:-}"}
		services:
		  db:
		    image: ${PROBE}:1
		    networks: [default, plain]
		    volumes: ["data:/data"]
		    configs: [site]
		    deploy: {placement: {constraints: [node.hostname==n1]}}`
	s := sideBySide(t)
	s.Write("site", "text")
	lab.Eventually(t, "the stock CLI deploys the stack", func() error {
		return s.Docker("stack", "deploy", "-d", "-c", s.Write("stock.yml", "version: '3.9'\n"+s.Expand(file)), s.Name).Err()
	})
	s.AwaitRunning("db", 1)
	adopt := func(vars ...string) lab.Result { return s.Stackop(append(s.ApplyArgs(file, vars...), "--adopt")...) }

	adopt().OK(t)
	if warnings := s.Status().Warnings; len(warnings) > 0 {
		t.Errorf("nothing has changed, but there are warnings: %q", warnings)
	}

	changes := []string{"MTU=1300", "ZONE=b", "SUBNET=10.235.0.0/24", "SIZE=2m", "OWNER=b", "TEMPLATE=golang"}
	warnings := []string{
		"network " + s.Full("default") + " exists, and differs in subnet (10.234.0.0/24, not 10.235.0.0/24), " +
			"driver_opts.com.docker.network.driver.mtu, labels.zone",
		"volume " + s.Full("data") + " changes in driver_opts.o",
		"config " + s.Full("site") + " was adopted as it is, and differs in template_driver (none, not golang), labels.owner",
	}
	planSays(t, planOf(s, file, changes...), warnings...)
	adopt(changes...).OK(t)
	got := s.Status().Warnings
	for _, want := range warnings {
		if !slices.ContainsFunc(got, func(warning string) bool { return strings.HasPrefix(warning, want) }) || len(got) != len(warnings) {
			t.Errorf("want %q among %q", want, got)
		}
	}
}
