package e2e

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// proxiedStack puts web behind a real Traefik, which exposes whatever does not
// opt out. To lose no request behind a proxy that polls, a task needs a health
// check, and must outlive a poll after its stop signal. On a busy lab one poll takes seconds.
const proxiedStack = `
	x-stackop:
	  rollout: {retries: 0, proxyDelay: 10s, ${ROLLOUT:-}}
	services:
	  web:
	    image: ${PROBE}:${TAG:-1}
	    hostname: api
	    environment: {MODE: ${MODE:-serve}, DRAIN: 15s}
	    stop_grace_period: 20s
	    healthcheck: {test: [CMD, /probe, get, "http://localhost:8080/healthz"], interval: 4s, retries: 10}
	    networks: {default: {aliases: [shop]}}
	    deploy:
	      replicas: 2
	      endpoint_mode: dnsrr
	      ` + fastUpdate + `
	      labels:
	        traefik.http.routers.web.rule: PathPrefix("/")
	        traefik.http.routers.web.priority: 1
	        traefik.http.services.web.loadbalancer.server.port: 8080
	        traefik.http.services.web.loadbalancer.server.weight: 100
	        ${LABEL:-}
	  ` + lab.Anchors + `
	  proxy:
	    image: ${PROBE}:1
	    entrypoint:
	      - /traefik
	      - --global.checkNewVersion=false
	      - --entryPoints.web.address=:80
	      - --providers.providersThrottleDuration=10ms
	      - --providers.swarm.refreshSeconds=1s
	      - --providers.swarm.constraints=Label("com.docker.stack.namespace", "${STACK}")
	    ports: [{target: 80, mode: host}]
	    volumes: [/var/run/docker.sock:/var/run/docker.sock, ${TRAEFIK}]
	    deploy:
	      labels: {traefik.enable: "false"}
	      placement: {constraints: [node.role==manager]}`

const twoSteps = "ROLLOUT=steps: [{weight: 10, soak: 1s, pause: true}, {weight: 50, soak: 1s, pause: true}]"

// site is a deployed proxiedStack under steady requests.
type site struct {
	*lab.Stack
	t       *testing.T
	traefik string

	mu sync.Mutex
	// answers are in order. Each is the version that served it, or what went wrong.
	answers []string
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{Stack: sideBySide(t), t: t, traefik: traefikMounts(t)}
	s.store().Await(v1alpha1.PhaseReady)
	s.AwaitGossip()
	proxy := s.AwaitRunning("proxy", 1)[0]
	url := fmt.Sprintf("http://%s:%d/", s.Lab.Node(t, proxy.NodeID).Address, proxy.Status.PortStatus.Ports[0].PublishedPort)
	client := s.Lab.HTTP()
	lab.Eventually(t, "Traefik serves", func() error {
		if got := fetch(client, url); got != "1" {
			return fmt.Errorf("it answers %s", got)
		}
		return nil
	})

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			answer := fetch(client, url)
			s.mu.Lock()
			s.answers = append(s.answers, answer)
			s.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	return s
}

// traefikMounts binds the program and its loader into a container, which is quicker than an image of its size.
func traefikMounts(t *testing.T) string {
	t.Helper()
	path := lab.Program(t, "traefik")
	program, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	mounts := fmt.Sprintf(`TRAEFIK="%s:/traefik:ro"`, path)
	if section := program.Section(".interp"); section != nil {
		loader, err := section.Data()
		if err != nil {
			t.Fatal(err)
		}
		mounts += fmt.Sprintf(`, "%s:%[1]s:ro"`, strings.TrimRight(string(loader), "\x00"))
	}
	return mounts
}

func fetch(client *http.Client, url string) string {
	response, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(body))
}

func (s *site) store(vars ...string) lab.Object {
	s.t.Helper()
	return s.Store(proxiedStack, append(vars, s.traefik)...)
}

// all returns the answers so far, and next waits for n more.
func (s *site) all() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.answers)
}

func (s *site) next(n int) []string {
	s.t.Helper()
	from := len(s.all())
	lab.Eventually(s.t, "the requests are answered", func() error {
		if got := len(s.all()) - from; got < n {
			return fmt.Errorf("%d of %d are", got, n)
		}
		return nil
	})
	return s.all()[from : from+n]
}

// share is the percentage of answers that version 2 gave.
func share(answers []string) float64 {
	return 100 * float64(tally(answers)["2"]) / float64(len(answers))
}

func tally(answers []string) map[string]int {
	counts := map[string]int{}
	for _, answer := range answers {
		counts[answer]++
	}
	return counts
}

// measureStep waits until Traefik has noticed a step, and then measures its share afresh.
func (s *site) measureStep(weight int) {
	s.t.Helper()
	s.AwaitStatus(fmt.Sprintf("the step of %d%% waits", weight), func(status v1alpha1.StackStatus) bool {
		return status.Phase == v1alpha1.PhaseAwaitingPromotion && trialOf(status).Weight == weight
	})
	lab.Eventually(s.t, "Traefik follows the step", func() error {
		if got := share(s.next(50)); got < float64(weight)/2 {
			return fmt.Errorf("the canary has %.1f%%", got)
		}
		return nil
	})
	got := share(s.next(200))
	s.t.Logf("at a weight of %d%% the canary served %.1f%% of 200 requests", weight, got)
	if math.Abs(got-float64(weight)) > 5 {
		s.t.Error("that is more than 5 points off")
	}
}

// servedBy fails the test unless every request so far was served, and by these versions.
func (s *site) servedBy(versions ...string) {
	s.t.Helper()
	counts := tally(s.all())
	s.t.Logf("answers by version: %v", counts)
	if !slices.Equal(slices.Sorted(maps.Keys(counts)), versions) {
		s.t.Errorf("want answers from %v alone", versions)
	}
}

// versionsAt asks for a name from inside the network, and counts the answers.
func (s *site) versionsAt(name string) map[string]int {
	s.t.Helper()
	proxy := s.AwaitRunning("proxy", 1)[0]
	get := []string{"exec", proxy.Status.ContainerStatus.ContainerID, "/probe", "get"}
	return tally(strings.Fields(s.Lab.Node(s.t, proxy.NodeID).Docker(append(get, slices.Repeat([]string{"http://" + name + ":8080/"}, 60)...)...).OK(s.t)))
}

func TestStepsThroughTraefik(t *testing.T) {
	s := newSite(t)

	revision := s.store("TAG=2", twoSteps)
	for _, weight := range []int{10, 50} {
		s.measureStep(weight)
		s.Do(v1alpha1.VerbPromote)
	}
	revision.Await(v1alpha1.PhaseReady)

	s.AwaitGone("web-canary")
	if got := share(s.next(300)); got != 100 {
		t.Errorf("after the rollout version 2 serves %.1f%%", got)
	}
	s.servedBy("1", "2")
}

func TestBadVersionGetsItsFirstStepAtMost(t *testing.T) {
	s := newSite(t)
	stable := s.Mark()

	// A check catches this one.
	s.store("TAG=3", "MODE=errors", twoSteps+", checks: ["+httpCheck+"]").Await(v1alpha1.PhaseFailed, "status 500")
	if counts := tally(s.all()); counts["3"]*10 > len(s.all()) {
		t.Errorf("answers by version: %v", counts)
	}

	// No check catches this one, so a person aborts it.
	revision := s.store("TAG=2", "MODE=errors", twoSteps)
	s.measureStep(10)
	s.Do(v1alpha1.VerbAbort)
	revision.Await(v1alpha1.PhaseFailed)
	if counts := tally(s.next(400)); counts["1"] != 400 {
		t.Errorf("answers after it had failed: %v", counts)
	}
	stable.Untouched()
}

func TestIsolatedCanaryGetsNoRequest(t *testing.T) {
	s := newSite(t)
	names := []string{"web", "shop", "api", s.Full("web"), "tasks." + s.Full("web")}

	s.store("TAG=2", "ROLLOUT=promote: Manual").Await(v1alpha1.PhaseAwaitingPromotion)
	for _, name := range names {
		if counts := s.versionsAt(name); counts["1"] != 60 {
			t.Errorf("%s was answered by %v", name, counts)
		}
	}
	s.next(200)
	s.servedBy("1")

	// The same requests do reach a Shared canary. With a new load-balancer label, this is traefik/traefik#7817.
	revision := s.store("TAG=3", "ROLLOUT=promote: Manual, traffic: Shared", "LABEL=traefik.http.services.web.loadbalancer.passHostHeader: 'false'")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	for _, name := range names[:3] {
		if counts := s.versionsAt(name); counts["3"] == 0 {
			t.Errorf("%s was answered by %v", name, counts)
		}
	}
	s.AwaitStatus("the proxy sends requests to the canary", func(v1alpha1.StackStatus) bool { return tally(s.all())["3"] > 0 })
	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.next(300)
	s.servedBy("1", "3")
}

func TestStepTooSmallForTheStableWeight(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {steps: [{weight: 10}]}}
		services:
		  web:
		    image: ${PROBE}:${TAG}
		    deploy: {labels: {traefik.http.services.web.loadbalancer.server.port: 8080}}`
	s.Deploy(compose, "TAG=1")
	stable := s.Mark()

	s.Apply(compose, "TAG=2").Exits(t, 3, "loadbalancer.server.weight=100")

	awaitServices(t, s, "web")
	stable.Untouched()
}
