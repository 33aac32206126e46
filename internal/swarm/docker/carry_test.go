package docker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client"
	gocmp "github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// oneService is an engine with one service, at version 7.
type oneService struct {
	apiVersion     string
	spec, previous string
	refusal        string

	requests []string
	written  string
}

func (s *oneService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Api-Version", s.apiVersion)
	if r.URL.Path == "/_ping" {
		return
	}
	s.requests = append(s.requests, r.Method+" "+r.URL.String())
	switch {
	case r.URL.Query().Has("status"):
		_, _ = io.WriteString(w, "[]")
	case r.Method == http.MethodGet:
		fmt.Fprintf(w, `{"Version": {"Index": 7}, "Spec": %s, "PreviousSpec": %s}`, cmp.Or(s.spec, "{}"), cmp.Or(s.previous, "null"))
	case s.refusal != "":
		answer(http.StatusBadRequest, s.refusal)(w, r)
	default:
		body, _ := io.ReadAll(r.Body)
		s.written = string(body)
		_, _ = io.WriteString(w, "{}")
	}
}

func (s *oneService) connect(t *testing.T, pinned string) *Engine {
	t.Helper()
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	t.Setenv(client.EnvOverrideHost, "tcp://"+server.Listener.Addr().String())
	t.Setenv(client.EnvOverrideCertPath, "")
	t.Setenv(client.EnvOverrideAPIVersion, pinned)
	d, err := FromEnv(nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func (s *oneService) wrote(t *testing.T, want string) {
	t.Helper()
	got, _ := decodeObject([]byte(s.written))
	expected, err := decodeObject([]byte(want))
	if err != nil {
		t.Fatal(err)
	}
	// Our types always send these.
	for name, empty := range (object{"Labels": nil, "Mode": object{}}) {
		if _, given := expected[name]; !given {
			expected[name] = empty
		}
	}
	delete(got["TaskTemplate"].(object), "ForceUpdate")
	if diff := gocmp.Diff(expected, got); diff != "" {
		t.Errorf("the spec that was written (-want +got):\n%s", diff)
	}
}

func specOf(t *testing.T, text string) (spec swarm.ServiceSpec) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func inTask(fields string) string      { return `{"TaskTemplate": {` + fields + `}}` }
func inContainer(fields string) string { return inTask(`"ContainerSpec": {` + fields + `}`) }
func inPorts(ports string) string {
	return `{"TaskTemplate": {}, "EndpointSpec": {"Ports": [` + ports + `]}}`
}

var atSeven = swarm.Version{Index: 7}

func TestAnUpdateCarriesUnknownFields(t *testing.T) {
	// The update is want, less what our types lack, unless next says otherwise.
	for name, c := range map[string]struct{ previous, live, next, want string }{
		"beside known ones": {
			live: `{"New": 9007199254740993, "Labels": {"a": "1", "b": "1"}, "TaskTemplate": {"Resources": {"SwapBytes": -1, "MemorySwappiness": 0}}}`,
			want: `{"New": 9007199254740993, "Labels": {"a": "2"}, "TaskTemplate": {"Resources": {"SwapBytes": -1, "MemorySwappiness": 0}}}`,
		},
		"but no known one that we clear": {
			live: inContainer(`"User": "a", "TTY": true, "Env": ["A"], "Init": false, "New": {"A": [1]}`),
			want: inContainer(`"New": {"A": [1]}`),
		},
		"nor a known one in another case": {live: inContainer(`"USER": "a"`), want: inContainer(``)},
		"with mounts that move, change and go": {
			live: inContainer(`"Mounts": [{"Type": "bind", "Target": "/a", "New": 1}, {"Type": "bind", "Target": "/b", "New": 2},
				{"Type": "bind", "Target": "/c", "New": 3}, {"Type": "bind", "Target": "/d", "New": 4}]`),
			want: inContainer(`"Mounts": [{"Target": "/new"}, {"Target": "/c", "ReadOnly": true, "New": 3},
				{"Type": "bind", "Target": "/a", "New": 1}, {"Type": "tmpfs", "Target": "/d"}]`),
		},
		"with ports that share a target": {
			live: inPorts(`{"Protocol": "tcp", "TargetPort": 1, "PublishedPort": 10, "New": 1},
				{"Protocol": "udp", "TargetPort": 1, "PublishedPort": 10, "New": 2}, {"Protocol": "tcp", "TargetPort": 1, "PublishedPort": 20, "New": 3}`),
			want: inPorts(`{"TargetPort": 1, "PublishedPort": 30, "New": 3}, {"TargetPort": 1, "PublishedPort": 10, "New": 1},
				{"TargetPort": 1, "PublishedPort": 40}`),
		},
		"with a network that gets an alias": {
			live: inTask(`"Networks": [{"Target": "a", "New": 1}, {"Target": "b", "New": 2}]`),
			want: inTask(`"Networks": [{"Target": "b", "Aliases": ["x"], "New": 2}, {"Target": "c"}]`),
		},
		"with a secret that is rotated": {
			live: inContainer(`"Secrets": [{"SecretID": "1", "SecretName": "a-1", "File": {"Name": "a", "UID": "", "GID": "", "Mode": 0, "New": 1}}]`),
			want: inContainer(`"Secrets": [{"SecretID": "2", "SecretName": "a-2", "File": {"Name": "a", "UID": "", "GID": "", "Mode": 0, "New": 1}}]`),
		},
		"in an element that we know nothing of": {
			live: inTask(`"Placement": {"Preferences": [{"Pack": "a"}, {"Pack": "b"}]}`),
			want: inTask(`"Placement": {"Preferences": [{"Spread": null, "Pack": "a"}, {"Spread": null, "Pack": "b"}]}`),
		},
		"in structs that we leave out": {
			live: inTask(`"Resources": {"Limits": {"Pids": 1, "New": 1}, "Reservations": {"NanoCPUs": 1}},
				"ContainerSpec": {"DNSConfig": {"Search": ["a"], "New": true}}`),
			next: inContainer(``),
			want: inTask(`"Resources": {"Limits": {"New": 1}}, "ContainerSpec": {"DNSConfig": {"New": true}}`),
		},
		"and a rollback stays one at a time": {
			live: `{"RollbackConfig": {"Parallelism": 3, "New": 1}}`, next: `{}`,
			want: `{"RollbackConfig": {"Parallelism": 1, "New": 1}, "TaskTemplate": {}}`,
		},
		"but not for a field that is not set": {
			live: inContainer(`"Healthcheck": {"Retries": 1, "A": false, "B": 0, "C": null, "D": {"E": ""}}`), want: inContainer(``),
		},
		"nor for part of a setting that goes": {live: inTask(`"LogDriver": {"Name": "a", "New": 1}`), want: inTask(``)},
		"back with what the last write removed": {
			previous: inContainer(`"Mounts": [{"Target": "/a", "New": 1}, {"Target": "/b", "New": 2}], "Healthcheck": {"Retries": 1, "New": 3}`),
			live:     inContainer(`"Mounts": [{"Target": "/b", "New": 4}]`),
			want:     inContainer(`"Mounts": [{"Target": "/a", "New": 1}, {"Target": "/b", "New": 4}], "Healthcheck": {"Retries": 1, "New": 3}`),
		},
		"but not if a person removed it": {
			previous: inTask(`"Resources": {"SwapBytes": 1}`), live: inTask(`"Resources": {}`), want: inTask(`"Resources": {}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &oneService{apiVersion: "1.55", spec: c.live, previous: c.previous}
			if err := s.connect(t, "").UpdateService(t.Context(), "id", atSeven, specOf(t, cmp.Or(c.next, c.want)), ""); err != nil {
				t.Fatal(err)
			}
			s.wrote(t, c.want)
		})
	}
}

func TestACanaryCopiesOnlyTheTasksUnknownFields(t *testing.T) {
	s := &oneService{apiVersion: "1.55", spec: `{"New": 1, "RollbackConfig": {"New": 1}, "TaskTemplate": {"Resources": {"SwapBytes": 1}}}`}
	if _, err := s.connect(t, "").CreateServiceLike(t.Context(), "id", swarm.ServiceSpec{}, ""); err != nil {
		t.Fatal(err)
	}
	s.wrote(t, inTask(`"Resources": {"SwapBytes": 1}`))
}

func TestOnlyANewerEngineIsReadBeforeAWrite(t *testing.T) {
	for _, c := range []struct {
		engine, pinned, used string
		reads                bool
	}{
		{engine: "1.41", used: "1.41"},
		{engine: "1.51", used: "1.51"},
		{engine: "1.52", used: "1.52", reads: true},
		{engine: "1.100", used: "1.100", reads: true},
		{engine: "1.51", pinned: "1.44", used: "1.44"},
		{engine: "1.55", pinned: "1.51", used: "1.51"},
		{engine: "1.55", pinned: "1.53", used: "1.53", reads: true},
	} {
		t.Run(c.engine+" "+c.pinned, func(t *testing.T) {
			s := &oneService{apiVersion: c.engine}
			d := s.connect(t, c.pinned)
			errUpdate := d.UpdateService(t.Context(), "id", atSeven, swarm.ServiceSpec{}, "")
			_, errCreate := d.CreateServiceLike(t.Context(), "id", swarm.ServiceSpec{}, "")

			root := " /v" + c.used + "/services/"
			want := []string{"POST" + root + "id/update?version=7", "POST" + root + "create"}
			if read := "GET" + root + "id"; c.reads {
				want = []string{read, want[0], read, want[1]}
			}
			if !slices.Equal(s.requests, want) || errUpdate != nil || errCreate != nil {
				t.Errorf("sent %q, with the errors %v and %v; want %q", s.requests, errUpdate, errCreate, want)
			}
		})
	}
}

func TestAnUpgradeOfTheEngineIsNoticed(t *testing.T) {
	s := &oneService{apiVersion: "1.51", spec: inTask(`"New": 1`)}
	d := s.connect(t, "")
	for _, s.apiVersion = range []string{"1.51", "1.55"} {
		if _, err := d.ServiceCounts(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if err := d.UpdateService(t.Context(), "id", atSeven, swarm.ServiceSpec{}, ""); err != nil {
		t.Fatal(err)
	}
	s.wrote(t, s.spec)
}

func TestWritesThatANewerEngineDoesNotGet(t *testing.T) {
	for name, c := range map[string]struct {
		service oneService
		version uint64
		kind    error
		words   string
	}{
		"the read is newer than the plan": {version: 6, kind: engine.ErrConflict},
		"the read is stale":               {version: 8, kind: engine.ErrConflict},
		"a known field has another type": {
			service: oneService{spec: inContainer(`"Env": {"A": "1"}`)}, version: 7, kind: engine.ErrRefused, words: "upgrade stackop",
		},
		"the engine refuses a field that was kept": {
			service: oneService{spec: inTask(`"Resources": {"SwapBytes": 1, "MemorySwappiness": null}`), refusal: "no memory limit"},
			version: 7, kind: engine.ErrRefused, words: "no memory limit (stackop keeps the service's SwapBytes, which",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.service.apiVersion = "1.55"
			err := c.service.connect(t, "").UpdateService(t.Context(), "id", swarm.Version{Index: c.version}, swarm.ServiceSpec{}, "")
			if wantKind(t, err, c.kind); c.service.written != "" || !strings.Contains(fmt.Sprint(err), c.words) {
				t.Errorf("wrote %q, with the error %v", c.service.written, err)
			}
		})
	}
}
