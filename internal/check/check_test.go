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
			expect(t.Context(), t, test.want, protocol.HTTPArgs([]string{inTurn(t, test.answers...)}, test.patience), test.flag)
		})
	}

	t.Run("one good task does not cover for another", func(t *testing.T) {
		urls := []string{inTurn(t, ok), inTurn(t, broken)}
		expect(t.Context(), t, outcome{false, protocol.ExitFailed, urls[1]}, protocol.HTTPArgs(urls, time.Minute), "--warm-up=50ms")
	})

	t.Run("being stopped is no verdict", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		url := inTurn(t, ok, func(http.ResponseWriter, *http.Request) { stop() })
		expect(ctx, t, outcome{true, protocol.ExitStopped, "stopped"}, protocol.HTTPArgs([]string{url}, time.Minute))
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
		{"a range", []http.HandlerFunc{result("matrix", "[]")}, time.Minute, outcome{false, protocol.ExitFailed, "instant vector"}},
		{"a bad query", []http.HandlerFunc{reply(http.StatusBadRequest, `{"status": "error", "errorType": "bad_data", "error": "parse\n\u001berror"}`)},
			time.Minute, outcome{false, protocol.ExitFailed, "refused the query: parse error"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := v1alpha1.PrometheusCheck{URL: inTurn(t, test.answers...), Query: "q", Min: new(0.0), Max: new(1.0)}
			expect(t.Context(), t, test.want, protocol.PrometheusArgs(c, test.patience))
		})
	}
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
