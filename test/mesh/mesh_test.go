//go:build mesh

// Package mesh sends requests through virtual IPs and the routing mesh while services change.
// It needs a kernel with IPVS, which `make test-mesh` provides.
package mesh

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

var shared = lab.Shared{Setup: func(t testing.TB, l *lab.Lab) {
	l.PushProbe(t, "1", "2")
	l.Install(t, 1)
}}

func TestMain(m *testing.M) {
	defer shared.Close()
	m.Run()
}

const siteStack = `
	x-stackop:
	  rollout: {soak: 5s, retries: 0, ${ROLLOUT:-}}
	services:
	  ${NAME:-web}:
	    image: ${PROBE}:${TAG:-1}
	    environment: {MODE: ${MODE:-serve}, DRAIN: ${DRAIN:-0s}}
	    ports: ["${PORT}:8080"]
	    ${HEALTHCHECK:-}
	    deploy: {replicas: 2, ${UPDATE:-}}
	  ${MORE:-}`

// careful is all that the docs advise, and that `docker stack deploy` can be given too.
var careful = []string{
	"DRAIN=3s",
	`HEALTHCHECK=healthcheck: {test: [CMD, /probe, get, "http://localhost:8080/healthz"], interval: 5s, timeout: 30s}`,
	"UPDATE=update_config: {order: start-first, failure_action: rollback}",
}

// site is a siteStack on a port of its own.
type site struct {
	*lab.Stack
	t    *testing.T
	port int
	vars []string
}

var lastPort = 18000

func newSite(t *testing.T, vars ...string) *site {
	lastPort += 10
	s := &site{Stack: shared.Get(t).NewStack(t), t: t, port: lastPort}
	s.vars = append(slices.Clone(vars), fmt.Sprint("PORT=", s.port))
	// The emulated machine has no time for two stacks.
	t.Cleanup(func() {
		s.Stackop("delete", s.Name, "--yes")
		s.Docker("stack", "rm", s.Name)
	})
	return s
}

func (s *site) apply(vars ...string) lab.Result {
	return s.Stackop(append(s.ApplyArgs(siteStack, slices.Concat(s.vars, vars)...), "--prune")...)
}

func (s *site) stackDeploy(vars ...string) lab.Result {
	file := s.Write("stock.yml", s.Compose(siteStack, slices.Concat(s.vars, vars)...))
	return s.Docker("stack", "deploy", "--detach=false", "-c", file, s.Name)
}

// load starts requests to a port and a path, once version serves there. Each has a connection of its own.
func (s *site) load(port int, path, version string) *lab.Load {
	s.t.Helper()
	client, url := s.Lab.HTTP(), fmt.Sprintf("http://%s:%d%s", s.Lab.Nodes[0].Address, port, path)
	client.Timeout = 5 * time.Second
	lab.Eventually(s.t, url+" serves", func() error {
		for range 10 {
			if got := lab.Fetch(client, url); got != version {
				return fmt.Errorf("it answers %s", got)
			}
		}
		return nil
	})
	return lab.StartLoad(s.t, client, url, 100*time.Millisecond)
}

// lost logs and returns how many requests no version has answered, after a last few more.
func (s *site) lost(load *lab.Load) int {
	s.t.Helper()
	load.Next(50)
	answers := load.All()
	counts, total := lab.Tally(answers), len(answers)
	lost := total - counts["1"] - counts["2"]
	s.t.Logf("lost %d of %d requests; version 1 answered %d, and version 2 answered %d", lost, total, counts["1"], counts["2"])
	return lost
}

func (s *site) losesNone(load *lab.Load) {
	s.t.Helper()
	if s.lost(load) > 0 {
		s.t.Errorf("the answers were %v", lab.Tally(load.All()))
	}
}

// versions are what a rollout brings. A good one with no health check gets requests before it listens.
var versions = map[string][]string{"good": {"TAG=2"}, "crashing": {"TAG=2", "MODE=crash"}}

var settings = map[string][]string{"plain": nil, "careful": careful}

func eachCase(t *testing.T, run func(t *testing.T, s *site, version, setting string)) {
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		for _, setting := range slices.Sorted(maps.Keys(settings)) {
			t.Run(version+" "+setting, func(t *testing.T) { run(t, newSite(t, settings[setting]...), version, setting) })
		}
	}
}

func TestRollout(t *testing.T) {
	eachCase(t, func(t *testing.T, s *site, version, setting string) {
		s.apply().OK(t)
		load := s.load(s.port, "/", "1")
		if result := s.apply(versions[version]...); version == "good" {
			result.OK(t)
			load.AwaitServing("2")
		} else {
			result.Exits(t, 3, "canary task failed")
		}
		if version == "good" && setting == "plain" {
			s.lost(load)
		} else {
			s.losesNone(load)
		}
	})
}

// This gives the figures to compare with.
func TestStackDeploy(t *testing.T) {
	eachCase(t, func(t *testing.T, s *site, version, _ string) {
		s.stackDeploy().OK(t)
		load := s.load(s.port, "/", "1")
		if result := s.stackDeploy(versions[version]...); version == "good" {
			result.OK(t)
			load.AwaitServing("2")
		}
		s.lost(load)
	})
}

func TestPuttingBack(t *testing.T) {
	s := newSite(t, careful...)
	s.apply().OK(t)
	load := s.load(s.port, "/", "1")
	applying := s.Background(t, s.Lab.Binary(t), s.ApplyArgs(siteStack, append(s.vars, "TAG=2", "ROLLOUT=bake: 1h")...)...)
	s.Await(v1alpha1.PhasePromoting, "baking")
	load.AwaitServing("2")

	s.Do(v1alpha1.VerbAbort)
	applying.Wait().Exits(t, 3, "Put back: web")
	load.AwaitServing("1")
	s.losesNone(load)
}

func TestSharedCanaryBesideAVirtualIP(t *testing.T) {
	s := newSite(t, careful...)
	s.vars = append(s.vars, "ROLLOUT=traffic: Shared, promote: Manual", s.Expand(fmt.Sprintf(
		`MORE=client: {image: "${PROBE}:1", environment: {UPSTREAM: "http://web:8080/"}, ports: [{published: %d, target: 8080, mode: host}]}`, s.port+1)))
	s.apply().OK(t)
	byName, byPort := s.load(s.port+1, "/relay", "1"), s.load(s.port, "/", "1")

	revision := s.Store(siteStack, append(s.vars, "TAG=2")...)
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	counts := lab.Tally(byName.Next(200))
	t.Logf("of 200 requests by name, the canary answered %d", counts["2"])
	if counts["1"] == 0 || counts["2"] == 0 || lab.Tally(byPort.All())["2"] > 0 {
		t.Errorf("by name the answers are %v, and by the port %v", counts, lab.Tally(byPort.All()))
	}
	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.losesNone(byName)
	s.losesNone(byPort)
}

func TestPreviewPort(t *testing.T) {
	s := newSite(t, careful...)
	s.apply().OK(t)
	load := s.load(s.port, "/", "1")
	revision := s.Store(siteStack, append(s.vars, "TAG=2", fmt.Sprintf(`ROLLOUT=promote: Manual, preview: {ports: ["%d:8080"]}`, s.port+1))...)
	revision.Await(v1alpha1.PhaseAwaitingPromotion, fmt.Sprintf("port %d/tcp on any node", s.port+1))
	if counts := lab.Tally(s.load(s.port+1, "/", "2").Next(50)); counts["2"] != 50 || lab.Tally(load.All())["2"] > 0 {
		t.Errorf("the preview port's answers are %v, and the service's %v", counts, lab.Tally(load.All()))
	}

	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.losesNone(load)
}

// Swarm gives a port to one service at a time, so there is a gap. There must be only one.
func TestPortChangesHands(t *testing.T) {
	s := newSite(t, careful...)
	s.apply().OK(t)
	load := s.load(s.port, "/", "1")
	s.apply("NAME=site", "TAG=2").OK(t)
	load.AwaitServing("2")
	s.lost(load)

	answers := load.All()
	for i, answer := range answers {
		if answer != "1" && answer != "2" {
			answers[i] = "lost"
		}
	}
	if turns := slices.Compact(answers); !slices.Equal(turns, []string{"1", "lost", "2"}) {
		t.Errorf("the answers came from %q in turn", turns)
	}
}
