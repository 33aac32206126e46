package check

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/check/protocol"
)

// outcome is all that the controllers can see of a check.
type outcome struct {
	passed    bool
	exitCode  int
	lastWords string
}

// expect runs a check with no pause between its requests. Its last words need only contain want's.
func expect(ctx context.Context, t *testing.T, want outcome, args []string, flags ...string) {
	t.Helper()
	marker := filepath.Join(t.TempDir(), "passed")
	var log strings.Builder
	got := outcome{exitCode: Main(ctx, slices.Concat(args[:1], []string{"--marker=" + marker, "--interval=1ms"}, flags, args[1:]), &log)}
	_, err := os.Stat(marker)
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	got.passed, got.lastWords = err == nil, lines[len(lines)-1]
	if got.passed != want.passed || got.exitCode != want.exitCode || !strings.Contains(got.lastWords, want.lastWords) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// inTurn serves each handler once, and the last one from then on.
func inTurn(t *testing.T, handlers ...http.HandlerFunc) string {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(served.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func saysNothing(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestHTTP(t *testing.T) {
	ok, moved, broken := reply(http.StatusOK, ""), reply(http.StatusFound, ""), reply(http.StatusInternalServerError, "")
	for _, test := range []struct {
		name     string
		answers  []http.HandlerFunc
		patience time.Duration
		flag     string
		want     outcome
	}{
		{"one bad answer among good ones", []http.HandlerFunc{ok, moved, broken, ok}, time.Minute, "--warm-up=1m", outcome{true, protocol.ExitFailed, "status 500"}},
		{"slow to start", []http.HandlerFunc{hangUp, broken, ok, hangUp}, time.Minute, "--warm-up=1m", outcome{true, protocol.ExitFailed, "EOF"}},
		{"bad from the start", []http.HandlerFunc{broken}, time.Minute, "--warm-up=5ms", outcome{false, protocol.ExitFailed, "status 500"}},
		{"never answers", []http.HandlerFunc{hangUp}, 5 * time.Millisecond, "--warm-up=1m", outcome{false, protocol.ExitFailed, "no good answer in 5ms"}},
		{"falls silent", []http.HandlerFunc{ok, saysNothing}, time.Minute, "--timeout=300ms", outcome{true, protocol.ExitUnreachable, "no longer reachable"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			expect(t.Context(), t, test.want, protocol.HTTPArgs(v1alpha1.HTTPCheck{}, []string{inTurn(t, test.answers...)}, test.patience), test.flag)
		})
	}

	t.Run("one good task does not cover for another", func(t *testing.T) {
		urls := []string{inTurn(t, ok), inTurn(t, broken)}
		expect(t.Context(), t, outcome{false, protocol.ExitFailed, urls[1]}, protocol.HTTPArgs(v1alpha1.HTTPCheck{}, urls, time.Minute), "--warm-up=50ms")
	})

	t.Run("being stopped is no verdict", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		url := inTurn(t, ok, func(http.ResponseWriter, *http.Request) { stop() })
		expect(ctx, t, outcome{true, protocol.ExitStopped, "stopped"}, protocol.HTTPArgs(v1alpha1.HTTPCheck{}, []string{url}, time.Minute))
	})
}

func TestPrometheus(t *testing.T) {
	result := func(kind, value string) http.HandlerFunc {
		return reply(http.StatusOK, `{"status": "success", "data": {"resultType": "`+kind+`", "result": `+value+`}}`)
	}
	vector := func(values ...string) http.HandlerFunc {
		for i, value := range values {
			values[i] = fmt.Sprintf(`{"metric": {"task": "%d"}, "value": [1, %q]}`, i, value)
		}
		return result("vector", "["+strings.Join(values, ",")+"]")
	}
	warns := func(warning string) http.HandlerFunc {
		return result("scalar", `[1, "1"]}, "warnings": ["`+warning+`"], "x": {"y": 0`)
	}
	busy := reply(http.StatusServiceUnavailable, "starting up")
	for _, test := range []struct {
		name     string
		answers  []http.HandlerFunc
		patience time.Duration
		want     outcome
	}{
		{"late data, then too high", []http.HandlerFunc{hangUp, vector(), vector("NaN"), vector("0", "1"), vector("1", "2")}, time.Minute,
			outcome{true, protocol.ExitFailed, `{task="1"} is 2, above the max of 1`}},
		{"too low at once", []http.HandlerFunc{result("scalar", `[1, "-1"]`)}, time.Minute, outcome{false, protocol.ExitFailed, "below the min of 0"}},
		{"no data ever", []http.HandlerFunc{vector()}, 5 * time.Millisecond, outcome{false, protocol.ExitFailed, "still no data"}},
		{"the data ends", []http.HandlerFunc{vector("1"), vector()}, time.Minute, outcome{true, protocol.ExitFailed, "matches no series"}},
		{"a range", []http.HandlerFunc{result("matrix", "[]")}, time.Minute, outcome{false, protocol.ExitRefused, "instant vector"}},
		{"a bad query", []http.HandlerFunc{reply(http.StatusBadRequest, `{"status": "error", "errorType": "bad_data", "error": "parse\n\u001berror"}`)},
			time.Minute, outcome{false, protocol.ExitRefused, "refused the query: parse error"}},
		{"warnings", []http.HandlerFunc{warns("a store is down")}, 5 * time.Millisecond, outcome{false, protocol.ExitFailed, "warns: a store is down"}},
		{"a remark on style", []http.HandlerFunc{warns("PromQL info: not a counter"), vector("2")}, time.Minute, outcome{true, protocol.ExitFailed, "above the max"}},
		{"one 503", []http.HandlerFunc{vector("1"), busy, hangUp, warns("partial"), vector("1"), vector("2")}, time.Minute,
			outcome{true, protocol.ExitFailed, "above the max"}},
		{"a long outage", []http.HandlerFunc{vector("1"), busy}, 5 * time.Millisecond, outcome{true, protocol.ExitFailed, "starting up (status 503"}},
		{"a 401", []http.HandlerFunc{reply(http.StatusUnauthorized, "no org id\n")}, time.Minute, outcome{false, protocol.ExitRefused, "no org id (status 401"}},
		{"a 422", []http.HandlerFunc{vector("1"), reply(http.StatusUnprocessableEntity, `{"status": "error", "errorType": "execution", "error": "many-to-many"}`)},
			time.Minute, outcome{true, protocol.ExitRefused, "many-to-many (status 422"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := v1alpha1.PrometheusCheck{URL: inTurn(t, test.answers...), Query: "q", Min: new(0.0), Max: new(1.0)}
			expect(t.Context(), t, test.want, protocol.PrometheusArgs(c, test.patience, test.patience))
		})
	}
}

func TestHTTPExpectations(t *testing.T) {
	ok, broken := reply(http.StatusOK, "db: up"), reply(http.StatusInternalServerError, "")
	for name, test := range map[string]struct {
		check   v1alpha1.HTTPCheck
		answers []http.HandlerFunc
		want    outcome
	}{
		"a status": {v1alpha1.HTTPCheck{Status: 401}, []http.HandlerFunc{reply(http.StatusUnauthorized, ""), ok}, outcome{true, protocol.ExitFailed, "status 200 OK, and not 401"}},
		"a body":   {v1alpha1.HTTPCheck{Body: "db: up"}, []http.HandlerFunc{ok, reply(http.StatusOK, "db: down")}, outcome{true, protocol.ExitFailed, `lacks "db: up"`}},
		"a latency": {v1alpha1.HTTPCheck{MaxLatency: &metav1.Duration{Duration: time.Nanosecond}}, []http.HandlerFunc{ok},
			outcome{false, protocol.ExitFailed, "maxLatency is 1ns"}},
		"tolerated failures": {v1alpha1.HTTPCheck{MaxFailures: 2}, []http.HandlerFunc{ok, broken, ok, hangUp, ok, reply(http.StatusTeapot, "")},
			outcome{true, protocol.ExitFailed, "3 failures, and maxFailures is 2; the last: GET"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t.Context(), t, test.want, protocol.HTTPArgs(test.check, []string{inTurn(t, test.answers...)}, time.Minute), "--warm-up=5ms")
		})
	}
}

func TestHeadersComeFromTheManifestAndFromSecrets(t *testing.T) {
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	var got atomic.Value
	url := inTurn(t, func(w http.ResponseWriter, r *http.Request) {
		got.Store([3]string{r.Host, r.Header.Get("Authorization"), r.Header.Get("X-Scope-OrgID")})
		reply(http.StatusForbidden, "s3cret is not for tenant-7")(w, r)
	})
	request := v1alpha1.CheckRequest{Headers: map[string]string{"Host": "shop.example"}}
	secrets := []string{"--token-file=" + file("s3cret\n"), "--headers-file=" + file("\r\nX-Scope-OrgID: tenant-7\r\n")}
	query := protocol.PrometheusArgs(v1alpha1.PrometheusCheck{URL: url, Query: "q", CheckRequest: request}, time.Minute, time.Minute)
	page := protocol.HTTPArgs(v1alpha1.HTTPCheck{CheckRequest: request}, []string{url}, 0)

	for want, args := range map[outcome][]string{
		{false, protocol.ExitRefused, "(hidden) is not for (hidden) (status 403"}: query, {false, protocol.ExitFailed, "status 403"}: page,
	} {
		got.Store([3]string{})
		if expect(t.Context(), t, want, args, secrets...); got.Load() != [3]string{"shop.example", "Bearer s3cret", "tenant-7"} {
			t.Errorf("the %s check sent %q", args[0], got.Load())
		}
	}
	expect(t.Context(), t, outcome{false, protocol.ExitRefused, "line 1 of the headersSecret is not"}, query, "--headers-file="+file("s3cret"))
	expect(t.Context(), t, outcome{false, protocol.ExitRefused, "does not hold a token"}, query, "--token-file="+file("two\nlines"))
}

func TestAMinWaitsForAShortenedRangeToFill(t *testing.T) {
	count := func(n string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if query := r.FormValue("query"); !strings.HasSuffix(query, "ms])") {
				t.Errorf("the query is %s", query)
			}
			reply(http.StatusOK, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "`+n+`"]}}`)(w, r)
		}
	}
	c := v1alpha1.PrometheusCheck{URL: inTurn(t, count("40"), count("100"), count("99")), Query: "increase(requests[1h])", Min: new(100.0)}
	expect(t.Context(), t, outcome{true, protocol.ExitFailed, "is 99, below"}, protocol.PrometheusArgs(c, time.Minute, time.Minute))
}

func TestProbeFollowsTheMarker(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "passed")
	args := append(protocol.ProbeArgs(), "--patience=1ms", "--marker="+marker)
	if code := Main(t.Context(), args, t.Output()); code != protocol.ExitFailed {
		t.Errorf("before the first pass it exits %d", code)
	}
	if err := os.WriteFile(marker, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if code := Main(t.Context(), args, t.Output()); code != 0 {
		t.Errorf("after it, %d", code)
	}
}

func TestBadArguments(t *testing.T) {
	for _, args := range [][]string{nil, {"tcp"}, {"http"}, {"http", "no url"}, {"http", "--what"}, {"prometheus", "--query=up"}} {
		if code := Main(t.Context(), args, t.Output()); code != protocol.ExitUsage {
			t.Errorf("%q exits %d", args, code)
		}
	}
}
