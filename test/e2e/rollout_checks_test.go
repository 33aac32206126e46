package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

// jobCheck asks the canary for a page, by the name that CANARY_HOST has.
func jobCheck(s *lab.Stack) string {
	return s.Expand(`{job: {image: "${PROBE}:1", command: [get, "http://${STACK}_web-canary:8080/"]}}`)
}

func TestChecksPassAndLeaveNothing(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	stable := s.Mark()

	revision := s.Store(canaryStack, "TAG=2", manual, "CHECKS="+httpCheck+", "+jobCheck(s))
	revision.Await(v1alpha1.PhaseAwaitingPromotion)

	checks := trialOf(s.Status()).Checks
	if len(checks) != 2 || checks[0].State != v1alpha1.ResultPassed || checks[1].State != v1alpha1.ResultPassed {
		t.Errorf("the checks are %+v", checks)
	}
	if job, canary := s.Tasks("web-check-2")[0], s.Running("web-canary")[0]; job.NodeID != canary.NodeID {
		t.Errorf("the job ran on %s, and the canary on %s", job.NodeID, canary.NodeID)
	}
	stable.Untouched()
	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	awaitServices(t, s, "web")
}

func TestJobCheckFailsACanary(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(canaryStack)
	stable := s.Mark()

	s.Apply(canaryStack, "TAG=2", "MODE=errors", "CHECKS="+jobCheck(s)).Exits(t, 3, "job", "non-zero exit (1)")
	awaitServices(t, s, "web", "web-canary")

	// A check that cannot run has not passed.
	s.Apply(canaryStack, "TAG=2", `CHECKS={job: {image: "`+lab.Probe("absent")+`"}}`).Exits(t, 3, "probe:absent")
	stable.Untouched()
}

// serve starts a server that the lab's engines and tasks can reach.
func serve(t *testing.T, s *lab.Stack, handler http.HandlerFunc) (address string) {
	t.Helper()
	listener := s.Lab.Listen(t)
	go func() { _ = http.Serve(listener, handler) }()
	return listener.Addr().String()
}

// exporter serves the lines that metrics returns.
func exporter(t *testing.T, s *lab.Stack, metrics func() string) (address string) {
	t.Helper()
	return serve(t, s, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, metrics())
	})
}

// prometheus starts a real server, which scrapes one target.
func prometheus(t *testing.T, s *lab.Stack, target string) (url string) {
	t.Helper()
	config := s.Write("prometheus.yml", fmt.Sprintf(
		"scrape_configs: [{job_name: web, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target))
	address := s.Lab.FreeAddress(t)
	s.Lab.Spawn(t, lab.Program(t, "prometheus"),
		"--config.file="+config, "--web.listen-address="+address, "--storage.tsdb.path="+filepath.Join(s.Dir, "data"))
	return "http://" + address
}

func TestPrometheusCheck(t *testing.T) {
	s := sideBySide(t)
	var errors atomic.Int64
	url := prometheus(t, s, exporter(t, s, func() string { return fmt.Sprintln("errors", errors.Load()) }))
	check := func(query string) string {
		return fmt.Sprintf("CHECKS={prometheus: {url: %q, query: %q, max: 5}}", url, query)
	}
	s.Deploy(canaryStack)
	stable := s.Mark()

	// The query is repeated for as long as the canary runs, even while it awaits promotion.
	revision := s.Store(canaryStack, "TAG=2", manual, "SOAK=10s", check("errors"))
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	errors.Store(9)
	revision.Await(v1alpha1.PhaseFailed, "is 9, above the max of 5")

	errors.Store(0)
	s.Apply(canaryStack, "TAG=2", check("misspelt")).Exits(t, 3, "no data")
	stable.Untouched()

	s.Apply(canaryStack, "TAG=2", check("errors")).OK(t)
	s.Runs("web", 1, "2")
	awaitServices(t, s, "web")
}

func TestQueryComparesTheCanaryWithTheStableTasksBehindAToken(t *testing.T) {
	s := sideBySide(t)
	// Each task's latency is its version, as an exporter such as cAdvisor would label it.
	api := s.Lab.Engine(t)
	server, err := url.Parse(prometheus(t, s, exporter(t, s, func() (lines string) {
		tasks, _ := api.Tasks(t.Context(), engine.Filter{NamePrefixes: []string{s.Full("web."), s.Full("web-canary.")}})
		for _, task := range slices.DeleteFunc(tasks, func(task swarm.Task) bool { return !lab.IsRunning(task) }) {
			ip, _, _ := strings.Cut(task.NetworksAttachments[0].Addresses[0], "/")
			lines += fmt.Sprintf("latency{task=%q, address=\"%s:8080\"} %s\n", task.ID, ip, lab.Tag(task.Spec))
		}
		return lines
	})))
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport = s.Lab.HTTP().Transport
	gate := serve(t, s, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" || r.Header.Get("X-Scope-OrgID") != "shop" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	})

	const compose = canaryStack + `
	secrets: {token: {file: ./token}}`
	const ratio = `max by (job) (latency{address=~"{{canary.addresses}}"}) / on (job) max by (job) (max_over_time(latency{task=~"{{stable.tasks}}"}[1m]))`
	vars := []string{"SOAK=10s", "RETRIES=1", fmt.Sprintf(
		"CHECKS={prometheus: {url: 'http://%s', query: %q, max: 2.5, tokenSecret: token, headers: {X-Scope-OrgID: shop}}}", gate, ratio)}
	s.Write("token", "expired\n")
	s.Apply(compose, vars...).OK(t)
	stable := s.Mark()
	if out := s.Apply(compose, append(vars, "TAG=2")...).Exits(t, 3, "who are you? (status 401").Output(); strings.Contains(out, "trying again") {
		t.Errorf("another canary was tried:\n%s", out)
	}

	s.Write("token", "s3cret\n")
	s.Apply(compose, append(vars, "TAG=3", "RETRIES=0")...).Exits(t, 3, "is 3, above the max of 2.5")
	stable.Untouched()
	s.Apply(compose, append(vars, "TAG=2")...).OK(t)
}

func TestHTTPCheckExpectsABody(t *testing.T) {
	s := sideBySide(t)
	const check = `CHECKS={http: {port: 8080, status: 200, body: "2", maxLatency: 5s, maxFailures: 1}}`
	s.Deploy(canaryStack)
	s.Apply(canaryStack, "TAG=3", check).Exits(t, 3, `the body lacks "2"`)
	s.Apply(canaryStack, "TAG=2", check).OK(t)
}
