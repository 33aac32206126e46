// Package monitoring tests the metrics, the alert rules and the webhook, with a real Prometheus.
package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

const web = `
	x-stackop:
	  rollout: {soak: 1s, retries: 0, promote: ${PROMOTE:-Auto}}
	services:
	  web:
	    image: ${PROBE}:${TAG:-1}
	    x-stackop: {follow: {}}
	    environment: {MODE: ${MODE:-serve}}
	    deploy: {update_config: {monitor: 1s}}`

var rules = filepath.Join(lab.Root(), "config", "prometheus", "alerts.yaml")

func TestRulesPassPromtool(t *testing.T) {
	if testing.Short() {
		t.Skip("needs promtool")
	}
	for _, args := range [][]string{
		{"check", "config", filepath.Join(filepath.Dir(rules), "prometheus.yaml")},
		{"test", "rules", "testdata/alerts_test.yaml"},
	} {
		if output, err := exec.Command(lab.Program(t, "promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}

// receiver is a webhook that hangs until it is opened.
type receiver struct {
	opened chan struct{}
	mu     sync.Mutex
	events []string
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	var n v1alpha1.Notification
	err := json.NewDecoder(request.Body).Decode(&n)
	select {
	case <-request.Context().Done():
	case <-r.opened:
		r.mu.Lock()
		defer r.mu.Unlock()
		if event := fmt.Sprint(n.Event, " ", n.Revision); err == nil && !slices.Contains(r.events, event) {
			r.events = append(r.events, event)
		}
	}
}

func (r *receiver) got(want ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.events, want) {
		return fmt.Errorf("got %q, want %q", r.events, want)
	}
	return nil
}

func TestMonitoring(t *testing.T) {
	l := lab.Start(t, lab.Options{})
	l.PushProbe(t, "1", "2")
	node := l.Nodes[0]

	hook, listener, secrets := &receiver{opened: make(chan struct{})}, l.Listen(t), t.TempDir()
	go func() { _ = http.Serve(listener, hook) }()
	write(t, filepath.Join(secrets, "webhook"), "http://"+listener.Addr().String()+"/s3cret\n")
	first := node.RunController(t, "--secrets-dir", secrets, "--listen", ":8081")

	// The receiver is dead throughout two rollouts, and then so is the controller that owes it their news.
	s := l.NewStack(t)
	s.Deploy(web)
	revision := s.Store(web, "TAG=2", "PROMOTE=Manual")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	first.Signal(t, syscall.SIGTERM)
	if log := first.Wait().Output(); strings.Contains(log, "s3cret") {
		t.Errorf("the log gives the webhook's URL away:\n%s", log)
	}
	close(hook.opened)
	node.RunController(t, "--secrets-dir", secrets)
	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.Store(web, "MODE=crash").Await(v1alpha1.PhaseFailed)
	s.Edit(t, "service", "update", "-d", "--replicas", "1", "--update-monitor", "2s", s.Full("web"))

	lab.Eventually(t, "every notification arrives, in order", func() error {
		return hook.got("Ready 1", "AwaitingPromotion 2", "Ready 2", "Failed 3", "Drift 3")
	})
	s.AwaitStatus("the outbox is empty", func(status v1alpha1.StackStatus) bool { return len(status.Outbox) == 0 })

	// Nothing listens at its URL.
	s.Create("apiVersion: source.stackop.swarm/v1alpha1\nkind: Source\nmetadata: {name: infra}\n" +
		"spec: {discover: '*/compose.yml', git: {url: 'https://" + l.FreeAddress(t) + "/ops/infra.git', interval: 1s}}\n").
		Await(v1alpha1.PhaseFailed)
	lab.Eventually(t, "the Source's fault is notified", func() error {
		return hook.got("Ready 1", "AwaitingPromotion 2", "Ready 2", "Failed 3", "Drift 3", "SourceFailed 0")
	})

	controller := node.Address + ":8080"
	for _, path := range []string{"/healthz", "/readyz"} {
		response, err := l.HTTP().Get("http://" + controller + path)
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s: %v, %v", path, response, err)
		}
	}
	holds := startPrometheus(t, l, controller)
	for _, query := range append(metricsOfRules(t),
		`stackop_stack_phase{stack="`+s.Name+`", phase="Failed"} == 1`,
		`stackop_rollouts_total{result="Ready"} == 1`,
		`stackop_rollouts_total{result="Failed"} == 1`,
		`stackop_drift_corrections_total == 1`,
		`stackop_leases == 1`,
		`stackop_stack_writes_total{stack="`+s.Name+`"} > 10`,
		`stackop_stack_blocked{stack="`+s.Name+`"} == 0`,
		`stackop_conflicts_total`,
		`stackop_source_polls_total{result="error"} >= 3`,
		`stackop_source_unreachable{source="infra"} == 1`,
		`ALERTS{alertname="StackopSourceFailed", source="infra"}`,
		`stackop_engine_calls_total{call="UpdateService", outcome="ok"} >= 2`,
		`ALERTS{alertname="StackopRevisionFailed", stack="`+s.Name+`"}`,
	) {
		lab.Eventually(t, query, func() error { return holds(query) })
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// metricsOfRules finds the metrics that the alerts rely on. A misspelt one would never fire.
func metricsOfRules(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile(rules)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`stackop_\w+`).FindAllString(string(text), -1)
}

// startPrometheus scrapes target, and returns a test of whether a query has a result.
func startPrometheus(t *testing.T, l *lab.Lab, target string) (holds func(query string) error) {
	t.Helper()
	dir, address := t.TempDir(), l.FreeAddress(t)
	write(t, filepath.Join(dir, "config"), fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: stackop, static_configs: [{targets: [%q]}]}]}`, rules, target))
	l.Spawn(t, lab.Program(t, "prometheus"), "--config.file", filepath.Join(dir, "config"),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address)
	return func(query string) error {
		response, err := l.HTTP().Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		var answer struct {
			Data struct{ Result []json.RawMessage }
		}
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || len(answer.Data.Result) > 0 {
			return err
		}
		return errors.New("no result")
	}
}
