package docker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// test/contract covers a working engine. These tests cover the answers that are hard to get from one.

var kinds = []error{engine.ErrConflict, engine.ErrNotFound, engine.ErrRefused, engine.ErrUnknownOutcome}

func kindsOf(err error) []error {
	return slices.DeleteFunc(slices.Clone(kinds), func(kind error) bool { return !errors.Is(err, kind) })
}

func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	if got := kindsOf(err); !slices.Equal(got, []error{kind}) {
		t.Errorf("%q is of the kinds %q, want %q", err, got, kind)
	}
}

// serve returns the Engine of a server that speaks API 1.41 and otherwise answers with handle.
func serve(t *testing.T, handle http.HandlerFunc) *Engine {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.41")
		if r.URL.Path != "/_ping" {
			w.Header().Set("Content-Type", "application/json")
			handle(w, r)
		}
	}))
	t.Cleanup(server.Close)
	api, err := client.NewClientWithOpts(client.WithHost("tcp://"+server.Listener.Addr().String()), client.WithAPIVersionNegotiation())
	if err != nil {
		t.Fatal(err)
	}
	d := New(api, nil)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func answer(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]string{"message": message})
	}
}

// writes makes one write through the client library, and one that goes around it.
func writes(ctx context.Context, d *Engine) []error {
	return []error{
		d.LabelConfig(ctx, swarm.Config{ID: "id"}, nil),
		d.UpdateService(ctx, "id", swarm.Version{}, swarm.ServiceSpec{}, ""),
	}
}

func TestErrorsAreSorted(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, text string
		kind       error
	}{
		{500, "Unknown", "update out of sequence", engine.ErrConflict},
		{409, "AlreadyExists", "config a already exists", engine.ErrConflict},
		{404, "NotFound", "service a not found", engine.ErrNotFound},
		{400, "InvalidArgument", "secrets not found: a, b", engine.ErrNotFound},
		{400, "InvalidArgument", "config 'a' is in use by the following service: b", engine.ErrRefused},
		{400, "FailedPrecondition", "network a is in use by service b", engine.ErrRefused},
		{501, "Unimplemented", "service mode change is not allowed", engine.ErrRefused},
		{403, "PermissionDenied", "authorization denied by plugin", engine.ErrRefused},
		{500, "Unknown", "raft: raft message is too large and can't be sent", engine.ErrRefused},
		{500, "ResourceExhausted", "grpc: received message larger than max (5000058 vs. 4194304)", engine.ErrRefused},
		{500, "Unknown", "raft: failed to process the request: node lost leader status", engine.ErrUnknownOutcome},
		{500, "DeadlineExceeded", "context deadline exceeded", engine.ErrUnknownOutcome},
		{500, "Unknown", "The swarm does not have a leader.", engine.ErrUnknownOutcome},
		{503, "Unavailable", "This node is not a swarm manager.", engine.ErrUnknownOutcome},
		{502, "Unknown", "bad gateway", engine.ErrUnknownOutcome},
		// Users' words come back in errors, and must not be taken for the engine's.
		{400, "InvalidArgument", "invalid constraint: update out of sequence", engine.ErrRefused},
	} {
		t.Run(c.text, func(t *testing.T) {
			for _, err := range writes(t.Context(), serve(t, answer(c.status, "rpc error: code = "+c.code+" desc = "+c.text))) {
				if wantKind(t, err, c.kind); err.Error() != c.text {
					t.Errorf("the text is %q", err)
				}
			}
		})
	}
}

func TestEveryErrorHasOneKind(t *testing.T) {
	words := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"update out of sequence", "config not found: a", "message larger than max"}))
	rapid.Check(t, func(t *rapid.T) {
		cause := errors.New(words.Draw(t, "text"))
		err := classify(cause)
		if len(kindsOf(err)) != 1 || !errors.Is(err, cause) || !slices.Equal(kindsOf(classify(err)), kindsOf(err)) {
			t.Fatalf("%q is of the kinds %q", err, kindsOf(err))
		}
	})
}

func TestNoAnswerIsAnUnknownOutcome(t *testing.T) {
	t.Run("the connection drops", func(t *testing.T) {
		for _, err := range writes(t.Context(), serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })) {
			wantKind(t, err, engine.ErrUnknownOutcome)
		}
	})
	t.Run("the caller gives up", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		for _, err := range writes(ctx, serve(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			cancel()
			<-r.Context().Done()
		})) {
			wantKind(t, err, engine.ErrUnknownOutcome)
		}
	})
	t.Run("a list is cut short", func(t *testing.T) {
		_, err := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `[{"ID":"a"}`) }).ServiceCounts(t.Context())
		wantKind(t, err, engine.ErrUnknownOutcome)
	})
}

// With no leader, the network API answers as if the swarm had no networks.
func TestNoLeaderIsNotAMissingNetwork(t *testing.T) {
	d := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/networks"):
			_, _ = io.WriteString(w, "[]")
		case strings.Contains(r.URL.Path, "/networks/"):
			answer(http.StatusNotFound, "network a not found")(w, r)
		default:
			answer(http.StatusInternalServerError, "The swarm does not have a leader.")(w, r)
		}
	})
	_, err := d.Networks(t.Context(), engine.Filter{})
	wantKind(t, err, engine.ErrUnknownOutcome)
	_, err = d.Network(t.Context(), "a")
	wantKind(t, err, engine.ErrUnknownOutcome)
	wantKind(t, d.RemoveNetwork(t.Context(), "a"), engine.ErrUnknownOutcome)
}

func TestRegistryAnswers(t *testing.T) {
	for text, kind := range map[string]error{
		"manifest unknown: manifest unknown":                                         engine.ErrNotFound,
		"errors:\ndenied: requested access is denied\nunauthorized: log in required": engine.ErrRefused,
		`Head "http://registry/v2/app/manifests/1": no basic auth credentials`:       engine.ErrRefused,
		`Get "http://registry/v2/": dial tcp: connect: connection refused`:           engine.ErrUnknownOutcome,
		"toomanyrequests: You have reached your pull rate limit":                     engine.ErrUnknownOutcome,
	} {
		_, err := serve(t, answer(http.StatusInternalServerError, text)).ResolveImage(t.Context(), "app:1", "")
		if wantKind(t, err, kind); strings.Contains(err.Error(), "\n") {
			t.Errorf("%q is more than a line", err)
		}
	}
}

func TestUpdateCarriesItsVersionAndCredential(t *testing.T) {
	var got string
	d := serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = r.URL.String() + " " + r.Header.Get("X-Registry-Auth")
		_, _ = io.WriteString(w, "{}")
	})
	var observed []string
	d.observe = func(call string, _ time.Duration, _ error) { observed = append(observed, call) }
	err := d.UpdateService(t.Context(), "id", swarm.Version{Index: 7}, swarm.ServiceSpec{}, "token")
	if want := "/v1.41/services/id/update?version=7 token"; got != want || err != nil || !slices.Equal(observed, []string{"UpdateService"}) {
		t.Errorf("sent %q, got %v and observed %v, want %q", got, err, observed, want)
	}
}

func TestLogsAreMergedByTime(t *testing.T) {
	const lines = "2030-01-01T00:00:03Z third\r\n2030-01-01T00:00:01Z first\n2030-01-01T00:00:02.5Z second\n"
	for name, write := range map[string]func(io.Writer){
		"a terminal": func(w io.Writer) { _, _ = io.WriteString(w, lines) },
		"frames, and then a lost node": func(w io.Writer) {
			_, _ = io.WriteString(stdcopy.NewStdWriter(w, stdcopy.Stderr), lines)
			_, _ = io.WriteString(stdcopy.NewStdWriter(w, stdcopy.Systemerr), "node is not available")
		},
	} {
		got, err := serve(t, func(w http.ResponseWriter, _ *http.Request) { write(w) }).ServiceLogs(t.Context(), "id", 2)
		if !slices.Equal(got, []string{"second", "third"}) || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestEachLogLineHasItsTask(t *testing.T) {
	const details = " com.docker.swarm.node.id=n,com.docker.swarm.service.id=s,com.docker.swarm.task.id="
	d := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		frames := stdcopy.NewStdWriter(w, stdcopy.Stdout)
		_, _ = io.WriteString(frames, "2030-01-01T00:00:01Z"+details+"a first\n\tgoes on\n")
		_, _ = io.WriteString(frames, "2030-01-01T00:00:02Z"+details+"b com.docker.swarm.task.id=a forged\n")
		_, _ = io.WriteString(frames, "2030-01-01T00:00:03Z"+details+"b \n")
		_, _ = io.WriteString(stdcopy.NewStdWriter(w, stdcopy.Systemerr), "node is not available")
	})
	var got []string
	err := d.ReadLogs(t.Context(), "id", engine.LogOptions{}, func(line engine.LogLine) { got = append(got, line.TaskID+"|"+line.Text) })
	if want := []string{"a|first", "a|\tgoes on", "b|com.docker.swarm.task.id=a forged", "b|"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if err == nil || !strings.Contains(err.Error(), "some lines may be missing") {
		t.Errorf("a lost node gives %v", err)
	}
}
