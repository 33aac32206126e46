package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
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

// prometheus starts a real server, which scrapes the gauge "errors" from the test.
func prometheus(t *testing.T, s *lab.Stack, errors *atomic.Int64) (url string) {
	t.Helper()
	target := s.Lab.Listen(t)
	go func() {
		_ = http.Serve(target, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; version=0.0.4")
			fmt.Fprintln(w, "errors", errors.Load())
		}))
	}()
	config := s.Write("prometheus.yml", fmt.Sprintf(
		"scrape_configs: [{job_name: web, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target.Addr()))
	address := s.Lab.FreeAddress(t)
	s.Lab.Spawn(t, lab.Program(t, "prometheus"),
		"--config.file="+config, "--web.listen-address="+address, "--storage.tsdb.path="+filepath.Join(s.Dir, "data"))
	return "http://" + address
}

func TestPrometheusCheck(t *testing.T) {
	s := sideBySide(t)
	var errors atomic.Int64
	url := prometheus(t, s, &errors)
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
