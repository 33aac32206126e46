package forge_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stackop/stackop/internal/forge"
	"github.com/stackop/stackop/test/lab"
)

// Gitea is the one forge that is tested for real. GitHub and GitLab are tested only against mocks.
func TestRealGitea(t *testing.T) {
	l := lab.Start(t, lab.Options{})
	gitea := l.StartGitea(t)
	for name, test := range map[string]func(*testing.T, *lab.Lab, *lab.Gitea){
		"statuses": testGiteaStatuses,
		"refusals": testGiteaRefusals,
		"webhooks": testGiteaWebhooks,
		"clones":   testGiteaClones,
	} {
		t.Run(name, func(t *testing.T) { test(t, l, gitea) })
	}
}

func locate(t *testing.T, gitea *lab.Gitea, remote *lab.GiteaRepository) forge.Repository {
	t.Helper()
	u, err := url.Parse(remote.HTTPS)
	if err != nil {
		t.Fatal(err)
	}
	r, err := forge.Locate(forge.Gitea, u.Scheme, u.Hostname(), u.Port(), u.Path, "")
	if err != nil || r.API != gitea.API || r.Path != remote.Path {
		t.Fatalf("located %+v, %v", r, err)
	}
	r.Token, r.CA = gitea.Token, gitea.CA
	return r
}

func testGiteaStatuses(t *testing.T, l *lab.Lab, gitea *lab.Gitea) {
	remote := gitea.NewRepository(t, "statuses")
	hash := remote.Push(t, "Start", map[string]string{"compose.yml": "services: {}\n"})
	r := locate(t, gitea, remote)
	words := map[forge.State]string{
		forge.Pending: "pending", forge.Success: "success", forge.Failure: "failure", forge.Superseded: "error",
	}
	// These are more than the 30 of one page of Gitea's list.
	states := slices.Repeat([]forge.State{forge.Pending, forge.Success, forge.Failure, forge.Superseded}, 8)
	var want []lab.CommitStatus
	for i, state := range states {
		status := forge.Status{Commit: hash, State: state, Context: "stackop", Description: fmt.Sprint("🚀 ", i)}
		if err := r.PostThrough(t.Context(), l.DialContext, status); err != nil {
			t.Fatalf("%s: %v", state, err)
		}
		want = append(want, lab.CommitStatus{
			State: words[state], Context: status.Context, Description: status.Description,
		})
	}
	if got := remote.Statuses(t, hash); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func testGiteaRefusals(t *testing.T, l *lab.Lab, gitea *lab.Gitea) {
	remote := gitea.NewRepository(t, "refusals")
	hash := remote.Push(t, "Start", nil)
	for name, c := range map[string]struct {
		change  func(*forge.Repository)
		refusal bool
		want    string
	}{
		"a wrong token": {func(r *forge.Repository) { r.Token = strings.Repeat("a", 40) }, true, "the token is wrong"},
		"a token that only reads": {
			func(r *forge.Repository) { r.Token = gitea.NewToken(t, "read:repository") }, true, "write:repository",
		},
		"another repository": {func(r *forge.Repository) { r.Path += "2" }, true, "refusals2 is not there"},
		"not the API":        {func(r *forge.Repository) { r.API = gitea.URL }, true, "commitStatus.api"},
		"another forge":      {func(r *forge.Repository) { r.Kind = forge.GitLab }, true, "commitStatus.forge"},
		"no authority":       {func(r *forge.Repository) { r.CA = nil }, false, "git.ca"},
	} {
		r := locate(t, gitea, remote)
		c.change(&r)
		err := r.PostThrough(t.Context(), l.DialContext, forge.Status{Commit: hash, State: forge.Success})
		if _, refusal := errors.AsType[*forge.Refusal](err); err == nil || refusal != c.refusal ||
			!strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %#v, want %q", name, err, c.want)
		}
	}
	if got := remote.Statuses(t, hash); len(got) > 0 {
		t.Errorf("the commit has %v", got)
	}
}

// deliveries has what became of each delivery, as "PATH EVENT REF: RESULT, N hints".
type deliveries struct {
	mu   sync.Mutex
	seen []string
}

// ServeHTTP reads the payload's ref, which Hooks never does, to tell the deliveries apart.
func (d *deliveries) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var payload struct{ Ref string }
	_ = json.Unmarshal(body, &payload)
	var result string
	var hints int
	forge.Hooks{
		Secret:  func(context.Context, string) ([]byte, bool) { return []byte("s3cret"), true },
		Hint:    func(string) { hints++ },
		Observe: func(observed string) { result = observed },
	}.ServeHTTP(w, r)

	d.mu.Lock()
	defer d.mu.Unlock()
	event := r.Header.Get("X-Gitea-Event")
	d.seen = append(d.seen, fmt.Sprintf("%s %s %s: %s, %d hints", r.URL.Path, event, payload.Ref, result, hints))
}

func (d *deliveries) await(t *testing.T, event string) {
	t.Helper()
	for _, want := range []string{
		"/hooks/right " + event + ": accepted, 1 hints",
		"/hooks/wrong " + event + ": refused, 0 hints",
		"/hooks/none " + event + ": refused, 0 hints",
	} {
		lab.Eventually(t, want, func() error {
			d.mu.Lock()
			defer d.mu.Unlock()
			if !slices.Contains(d.seen, want) {
				return fmt.Errorf("delivered: %q", d.seen)
			}
			return nil
		})
	}
}

func testGiteaWebhooks(t *testing.T, l *lab.Lab, gitea *lab.Gitea) {
	var delivered deliveries
	listener, server := l.Listen(t), forge.Hooks{}.Server()
	server.Handler = &delivered
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	remote := gitea.NewRepository(t, "webhooks")
	for name, secret := range map[string]string{"right": "s3cret", "wrong": "guess", "none": ""} {
		remote.AddWebhook(t, fmt.Sprintf("http://%s/hooks/%s", listener.Addr(), name), secret)
	}
	remote.Push(t, "Start", map[string]string{"compose.yml": "services: {}\n"})
	delivered.await(t, "push refs/heads/main")

	// kimdre/doco-cd#642
	remote.Git(t, "tag", "v1.0.0")
	remote.Git(t, "push", "origin", "v1.0.0")
	delivered.await(t, "push refs/tags/v1.0.0")

	// kimdre/doco-cd#975
	remote.Git(t, "push", "origin", "HEAD:refs/heads/topic")
	delivered.await(t, "push refs/heads/topic")
	remote.Git(t, "push", "origin", "--delete", "topic")
	delivered.await(t, "delete topic")
}

func testGiteaClones(t *testing.T, _ *lab.Lab, gitea *lab.Gitea) {
	remote := gitea.NewRepository(t, "clones")
	remote.Push(t, "Start", map[string]string{"shop/compose.yml": "services: {}\n", "old.yml": "services: {}\n"})
	hash := remote.Push(t, "Remove a file", map[string]string{"old.yml": ""})
	for _, from := range []string{remote.HTTPS, remote.SSH} {
		clone := t.TempDir()
		remote.Git(t, "clone", from, clone)
		head, files := remote.Git(t, "-C", clone, "rev-parse", "HEAD"), remote.Git(t, "-C", clone, "ls-files")
		if head != hash || files != "shop/compose.yml" {
			t.Errorf("%s gave %s with %q, want %s", from, head, files, hash)
		}
	}
}
