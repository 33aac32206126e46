package forge

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"
)

const (
	token  = "t0ken-of-the-test"
	commit = "0123456789abcdef0123456789abcdef01234567"
)

var pending = Status{Commit: commit, State: Pending, Context: "stackop/infra", Description: "Deploying"}

func newServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

// mock returns a repository whose API is handler.
func mock(t *testing.T, kind Kind, handler http.HandlerFunc) Repository {
	server := newServer(t, handler)
	server.Start()
	return Repository{Kind: kind, API: server.URL + "/api", Path: "ops/infra", Token: token}
}

// sent returns the request that a forge of this kind gets for s.
func sent(t *testing.T, kind Kind, path string, s Status) (request *http.Request, body map[string]string) {
	t.Helper()
	r := mock(t, kind, func(w http.ResponseWriter, r *http.Request) {
		request = r
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		w.WriteHeader(http.StatusCreated)
	})
	r.Path, r.Token = path, token+"\n"
	if err := r.Post(t.Context(), s); err != nil {
		t.Fatal(err)
	}
	return request, body
}

func classOf(err error) string {
	_, refusal := errors.AsType[*Refusal](err)
	_, busy := errors.AsType[*Busy](err)
	switch {
	case err == nil:
		return "delivered"
	case refusal:
		return "refusal"
	case busy:
		return "busy"
	default:
		return "retry"
	}
}

func checkError(t *testing.T, err error, class, words string) {
	t.Helper()
	if classOf(err) != class {
		t.Fatalf("got %s (%v), want %s", classOf(err), err, class)
	}
	if err != nil && (!strings.Contains(err.Error(), words) || strings.Contains(err.Error(), token)) {
		t.Errorf("got %q, want %q and no token", err, words)
	}
}

func TestEachForgeGetsItsOwnPathAndStates(t *testing.T) {
	for kind, c := range map[Kind]struct{ path, want, states string }{
		GitHub: {"ops/infra", "/api/repos/ops/infra/statuses/", "pending success failure error"},
		GitLab: {"ops/eu/infra.v2", "/api/projects/ops%2Feu%2Finfra.v2/statuses/", "pending success failed canceled"},
		Gitea:  {"ops/a?b", "/api/repos/ops/a%3Fb/statuses/", "pending success failure error"},
	} {
		var states []string
		for _, state := range []State{Pending, Success, Failure, Superseded} {
			s := pending
			s.State = state
			request, body := sent(t, kind, c.path, s)
			states = append(states, body["state"])
			if request.Method != http.MethodPost || request.RequestURI != c.want+commit || !request.Close ||
				request.Header.Get("Authorization") != "Bearer "+token ||
				body["context"] != s.Context || body["description"] != s.Description {
				t.Errorf("%s got %+v with %v", kind, request, body)
			}
		}
		if !slices.Equal(states, strings.Fields(c.states)) {
			t.Errorf("%s got %v, want %s", kind, states, c.states)
		}
	}
}

func TestDescriptionsFit(t *testing.T) {
	describe := func(kind Kind, description string) string {
		_, body := sent(t, kind, "ops/infra", Status{Commit: commit, State: Failure, Description: description})
		return body["description"]
	}
	for kind, limit := range map[Kind]int{GitHub: 140, GitLab: 255, Gitea: 255} {
		if whole := strings.Repeat("é", limit); describe(kind, whole) != whole {
			t.Errorf("%s: a description of %d characters was changed", kind, limit)
		}
		got := describe(kind, "shop: web failed: "+strings.Repeat("é", 5000)+" Revert the commit.")
		if utf8.RuneCountInString(got) != limit || !strings.HasPrefix(got, "shop: web failed: é") ||
			!strings.HasSuffix(got, "é Revert the commit.") {
			t.Errorf("%s got %q", kind, got)
		}
	}
	for kind, want := range map[Kind]string{GitHub: "a b ✓ ?", GitLab: "a 🚀 b ✓ ?"} {
		if got := describe(kind, "a 🚀\r\nb\x00✓ \xff\n"); got != want {
			t.Errorf("%s got %q, want %q", kind, got, want)
		}
	}
}

// answered posts to a forge that gives this answer, and echoes the token in it. headers has names and values in turn.
func answered(t *testing.T, kind Kind, code int, body string, headers ...string) error {
	return mock(t, kind, func(w http.ResponseWriter, r *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body+" "+r.Header.Get("Authorization"))
	}).Post(t.Context(), pending)
}

func TestAnswers(t *testing.T) {
	const transition = `{"message":"Cannot transition status via :enqueue from `
	for name, c := range map[string]struct {
		kind               Kind
		code               int
		body, class, words string
	}{
		"a login page":       {GitHub, 200, "<html>", "refusal", "commitStatus.api"},
		"a wrong token":      {GitHub, 401, "", "refusal", "set commitStatus.token"},
		"a weak token":       {GitLab, 403, "", "refusal", "the scope api"},
		"no repository":      {Gitea, 404, "", "refusal", "ops/infra is not there"},
		"no commit":          {GitHub, 422, "No commit found for SHA", "refusal", "does not have the commit"},
		"too many statuses":  {GitHub, 422, "reached the maximum number of statuses", "refusal", "push a new commit"},
		"something invalid":  {GitHub, 422, strings.Repeat("x", 1<<20), "refusal", "does not take this status"},
		"only a tag":         {GitLab, 404, "404 References for commit Not Found", "refusal", "push it to a branch"},
		"a repeat":           {GitLab, 400, transition + ":pending", "delivered", ""},
		"already running":    {GitLab, 400, transition + ":running", "delivered", ""},
		"another transition": {GitLab, 400, transition + ":failed", "refusal", "400 Bad Request"},
		"another writer":     {GitLab, 409, "", "retry", "409 Conflict"},
		"a broken forge":     {Gitea, 502, "", "retry", "502 Bad Gateway"},
		"down, with no time": {Gitea, 503, "", "retry", "503 Service Unavailable"},
	} {
		t.Run(name, func(t *testing.T) { checkError(t, answered(t, c.kind, c.code, c.body), c.class, c.words) })
	}
	checkError(t, answered(t, GitLab, 200, "{}", "Content-Type", "application/json"), "delivered", "")
}

func TestWaits(t *testing.T) {
	const epoch, later = "Thu, 01 Jan 1970 00:00:00 GMT", "Thu, 01 Jan 1970 00:02:00 GMT"
	const remaining, reset = "X-Ratelimit-Remaining", "X-Ratelimit-Reset"
	for name, c := range map[string]struct {
		code    int
		body    string
		headers []string
		want    time.Duration
	}{
		"seconds":           {429, "", []string{"Retry-After", "7"}, 7 * time.Second},
		"a date":            {503, "", []string{"Date", epoch, "Retry-After", later}, 2 * time.Minute},
		"a spent quota":     {403, "", []string{"Date", epoch, remaining, "0", reset, "300"}, 5 * time.Minute},
		"a secondary limit": {403, "a secondary rate limit", []string{remaining, "9", reset, "300"}, time.Minute},
		"no number":         {429, "", []string{"Retry-After", "soon"}, time.Minute},
		"a time gone by":    {429, "", []string{"Retry-After", epoch}, time.Second},
		"years":             {429, "", []string{"Retry-After", "999999999"}, time.Hour},
	} {
		err := answered(t, GitHub, c.code, c.body, c.headers...)
		if busy, ok := errors.AsType[*Busy](err); !ok || busy.Wait != c.want {
			t.Errorf("%s: got %#v, want a wait of %s", name, err, c.want)
		}
	}
	checkError(t, answered(t, GitHub, 403, "", remaining, "9", reset, "300"), "refusal", "may not post")
}

func TestRedirectsKeepThePostOrAreRefused(t *testing.T) {
	for code, class := range map[int]string{
		301: "delivered", 307: "delivered", 308: "delivered", 302: "refusal", 303: "refusal",
	} {
		var got string
		err := mock(t, GitHub, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/renamed" {
				http.Redirect(w, r, "/renamed", code)
				return
			}
			var body statusBody
			_ = json.NewDecoder(r.Body).Decode(&body)
			got = strings.Join([]string{r.Method, r.Header.Get("Authorization"), body.State}, " ")
			w.WriteHeader(http.StatusCreated)
		}).Post(t.Context(), pending)
		checkError(t, err, class, "commitStatus.api")
		if want := map[string]string{"delivered": "POST Bearer " + token + " pending"}[class]; got != want {
			t.Errorf("after a %d the new path got %q, want %q", code, got, want)
		}
	}
}

func TestTheTokenStaysAtItsOrigin(t *testing.T) {
	other := mock(t, GitHub, func(http.ResponseWriter, *http.Request) { t.Error("the other server was called") })
	for name, c := range map[string]struct {
		location func(host string) string
		requests int32
	}{
		"another port":   {func(string) string { return other.API + "?" + token }, 1},
		"another scheme": {func(host string) string { return "https://" + host }, 1},
		"another name":   {func(host string) string { return "//localhost" + host[strings.LastIndex(host, ":"):] }, 1},
		"nowhere":        {func(string) string { return "" }, 1},
		"a circle":       {func(string) string { return "/again" }, 1 + mostRedirects},
	} {
		var requests atomic.Int32
		err := mock(t, GitHub, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", c.location(r.Host))
			w.WriteHeader(http.StatusTemporaryRedirect)
		}).Post(t.Context(), pending)
		checkError(t, err, "refusal", "it redirects")
		if requests.Load() != c.requests {
			t.Errorf("%s: %d requests, want %d", name, requests.Load(), c.requests)
		}
	}
}

func TestBadInputIsRefusedWithNoRequest(t *testing.T) {
	good := mock(t, Gitea, func(http.ResponseWriter, *http.Request) { t.Error("the forge was called") })
	for words, spoil := range map[string]func(*Repository, *Status){
		"commitStatus.forge": func(r *Repository, _ *Status) { r.Kind = "" },
		"commitStatus.api":   func(r *Repository, _ *Status) { r.API += "?" + token },
		"there is no token":  func(r *Repository, _ *Status) { r.Token = "\n" },
		"seal it again":      func(r *Repository, _ *Status) { r.Token += "\nmore" },
		"git.ca":             func(r *Repository, _ *Status) { r.CA = []byte("no PEM") },
		"not a state":        func(_ *Repository, s *Status) { s.State = "" },
		"full hash":          func(_ *Repository, s *Status) { s.Commit = "../main" },
	} {
		r, s := good, pending
		spoil(&r, &s)
		checkError(t, r.Post(t.Context(), s), "refusal", words)
	}
}
