package git_test

import (
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

const token = "t0ken-that-must-stay-secret"

// transport is one way to serve a repository.
type transport struct {
	name    string
	ssh, v0 bool
}

var transports = []transport{
	{name: "https v2"}, {name: "https v0", v0: true}, {name: "ssh v2", ssh: true}, {name: "ssh v0", ssh: true, v0: true},
}

func (tr transport) serve(repo *gitserver.Repo) git.Remote {
	if tr.ssh {
		return overSSH(repo.StartSSH(gitserver.SSHOptions{V0: tr.v0}))
	}
	return overHTTP(repo.StartHTTP(gitserver.HTTPOptions{TLS: true, Token: token, V0: tr.v0}))
}

func overHTTP(server *gitserver.HTTPServer) git.Remote {
	return git.Remote{URL: server.URL, CA: server.CA, Token: token}
}

func overSSH(server *gitserver.SSHServer) git.Remote {
	return git.Remote{URL: server.URL, SSHKey: server.Key.Private, KnownHosts: server.KnownHosts()}
}

// onEachTransport runs test with an empty repository that is already served.
func onEachTransport(t *testing.T, test func(*testing.T, transport, *gitserver.Repo, git.Remote)) {
	t.Parallel()
	for _, tr := range transports {
		t.Run(tr.name, func(t *testing.T) {
			t.Parallel()
			repo := gitserver.NewRepo(t)
			test(t, tr, repo, tr.serve(repo))
		})
	}
}

func oneFileRepo(t *testing.T) *gitserver.Repo {
	repo := gitserver.NewRepo(t)
	repo.Commit("First", gitserver.Files{"a.yml": "a"})
	return repo
}

func tryFetch(t *testing.T, client git.Client, remote git.Remote, ref git.Ref) (git.Commit, git.Tree, error) {
	tip, err := client.Resolve(t.Context(), remote, ref)
	if err != nil {
		return git.Commit{}, nil, err
	}
	return client.Fetch(t.Context(), remote, tip, nil)
}

func fetch(t *testing.T, client git.Client, remote git.Remote, ref git.Ref) (git.Commit, git.Tree) {
	t.Helper()
	commit, tree, err := tryFetch(t, client, remote, ref)
	must(t, err)
	return commit, tree
}

// failure returns the error of reading HEAD, after checking that a second try gives the same text.
func failure(t *testing.T, client git.Client, remote git.Remote) error {
	t.Helper()
	_, _, first := tryFetch(t, client, remote, git.Ref{})
	_, _, second := tryFetch(t, client, remote, git.Ref{})
	if first == nil || second == nil || first.Error() != second.Error() {
		t.Fatalf("want the same error twice, got:\n%v\n%v", first, second)
	}
	return first
}

func wantContent(t *testing.T, tree git.Tree, path, want string) {
	t.Helper()
	must(t, tree.Load(t.Context(), []string{path}))
	got, err := fs.ReadFile(tree, path)
	must(t, err)
	if string(got) != want {
		t.Errorf("%s holds %.80q, want %.80q", path, got, want)
	}
}

// wantError also checks that the error is fit for a label.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	message := err.Error()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("the error lacks %q: %s", part, message)
		}
	}
	if strings.Contains(message, token) || strings.Contains(message, "\n") || len(message) > 600 {
		t.Errorf("the error is not fit for a label: %q", message)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noise does not compress, and is the same for the same seed.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}
