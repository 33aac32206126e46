package git_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

func TestFetchReadsACommitWithAndWithoutFilters(t *testing.T) {
	onEachTransport(t, func(t *testing.T, tr transport, repo *gitserver.Repo, _ git.Remote) {
		// Files that are nearly the same arrive as deltas.
		files := gitserver.Files{"empty": "", "a/x.yml": noise(1, 5000), "b/x.yml": noise(1, 5000) + "more"}
		repo.Commit("First", gitserver.Files{"old": "gone"})
		repo.Remove("old")
		repo.Symlink("link", "a/x.yml")
		hash := repo.Commit("Add \x1b[31mtwo\nstacks\n\nThe body.", files)

		for _, filter := range []bool{true, false} {
			repo.AllowFilter(filter)
			commit, tree := fetch(t, git.Client{}, tr.serve(repo), git.Ref{})
			if commit.Hash != hash || commit.Author != gitserver.Author || commit.Subject != "Add  [31mtwo stacks" {
				t.Errorf("got %+v", commit)
			}
			if _, err := tree.Open("link"); errors.Is(err, git.ErrNotLoaded) != filter {
				t.Errorf("with filter=%t, Open before Load gave %v", filter, err)
			}
			if got, want := tree.ID("link"), repo.Git("rev-parse", "HEAD:a/x.yml"); got != want {
				t.Errorf("the ID is %q, want %s", got, want)
			}
			must(t, tree.Load(t.Context(), []string{"link", "b/x.yml", "old", "a", "../x", ""}))
			for path, content := range files {
				wantContent(t, tree, path, content)
			}
		}
	})
}

// kimdre/doco-cd#1621
func TestAForcePushIsLikeAnyOther(t *testing.T) {
	onEachTransport(t, func(t *testing.T, _ transport, repo *gitserver.Repo, remote git.Remote) {
		repo.Commit("First", gitserver.Files{"a.yml": "old", "b.yml": "unread"})
		_, before := fetch(t, git.Client{}, remote, git.Ref{})
		wantContent(t, before, "a.yml", "old")

		hash := repo.ForcePush("Rewritten", gitserver.Files{"a.yml": "new", "b.yml": "new"})
		tip, err := git.Client{}.Resolve(t.Context(), remote, git.Ref{})
		must(t, err)
		commit, after, err := git.Client{}.Fetch(t.Context(), remote, tip, before)
		must(t, err)
		if commit.Hash != hash {
			t.Errorf("got %s, want %s", commit.Hash, hash)
		}
		wantContent(t, after, "a.yml", "new")
		wantContent(t, before, "a.yml", "old")
		wantError(t, before.Load(t.Context(), []string{"b.yml"}), "force-push")
	})
}

// m-adawi/swarm-cd#33
func TestTwoBranchesAreReadAtOnce(t *testing.T) {
	onEachTransport(t, func(t *testing.T, _ transport, repo *gitserver.Repo, remote git.Remote) {
		repo.Commit("Production", gitserver.Files{"a.yml": "main"})
		repo.Switch("staging")
		repo.Commit("Staging", gitserver.Files{"a.yml": "staging"})
		for _, branch := range []string{"main", "staging"} {
			t.Run(branch, func(t *testing.T) {
				t.Parallel()
				_, tree := fetch(t, git.Client{}, remote, git.Ref{Branch: branch})
				wantContent(t, tree, "a.yml", branch)
			})
		}
	})
}

func TestAPinnedCommitNeedNotBeATip(t *testing.T) {
	onEachTransport(t, func(t *testing.T, tr transport, repo *gitserver.Repo, remote git.Remote) {
		repo.AllowFilter(false)
		pinned := git.Ref{Commit: strings.ToUpper(repo.Commit("First", gitserver.Files{"a.yml": "first"}))}
		repo.Commit("Second", gitserver.Files{"a.yml": "second"})
		if tr.ssh && tr.v0 {
			_, _, err := tryFetch(t, git.Client{}, remote, pinned)
			wantError(t, err, "uploadpack.allowReachableSHA1InWant")
			repo.Git("config", "--unset", "uploadpack.allowAnySHA1InWant")
			repo.Git("config", "uploadpack.allowReachableSHA1InWant", "true")
		}
		_, tree := fetch(t, git.Client{}, remote, pinned)
		wantContent(t, tree, "a.yml", "first")

		for _, length := range []int{40, 64} {
			_, _, err := tryFetch(t, git.Client{}, remote, git.Ref{Commit: strings.Repeat("1", length)})
			wantError(t, err, "does not send commit 1111111", "git.commit")
		}
	})
}

func TestATagOfAFileIsRefused(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	repo.Git("tag", "file", "HEAD:a.yml")
	_, _, err := tryFetch(t, git.Client{}, transport{}.serve(repo), git.Ref{Tag: "file"})
	wantError(t, err, "is not a commit")
}

func TestVersion0FiltersOnlyIfFilesCanBeAskedForLater(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	remote := transport{ssh: true, v0: true}.serve(repo)
	repo.Git("config", "--unset", "uploadpack.allowAnySHA1InWant")
	_, tree := fetch(t, git.Client{}, remote, git.Ref{})
	_, err := fs.ReadFile(tree, "a.yml")
	must(t, err)

	repo.Git("config", "uploadpack.allowReachableSHA1InWant", "true")
	_, tree = fetch(t, git.Client{}, remote, git.Ref{})
	if _, err := tree.Open("a.yml"); !errors.Is(err, git.ErrNotLoaded) {
		t.Errorf("the file was not left out: %v", err)
	}
	wantContent(t, tree, "a.yml", "a")
}

func TestASHA256RepositoryWorks(t *testing.T) {
	t.Parallel()
	key := gitserver.NewKey(t)
	repo := gitserver.NewRepo(t, "--object-format=sha256")
	hash := repo.CommitSigned(key, "First", gitserver.Files{"a/a.yml": "a"})
	for _, tr := range transports {
		commit, tree := fetch(t, git.Client{}, tr.serve(repo), git.Ref{})
		if commit.Hash != hash {
			t.Errorf("%s gave %s, want %s", tr.name, commit.Hash, hash)
		}
		must(t, commit.Verify([]string{key.Public}))
		wantContent(t, tree, "a/a.yml", "a")
	}
}

func TestEachStepIsOneRequestOnOneConnection(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	repo.Symlink("link", "a.yml")
	repo.Commit("First", gitserver.Files{"a.yml": "a", "b.yml": "b", "c.yml": "c"})
	server := repo.StartHTTP(gitserver.HTTPOptions{})
	remote, paths := overHTTP(server), []string{"a.yml", "b.yml", "c.yml"}
	var requests, fetches int
	wantMore := func(step string, moreRequests, moreFetches int) {
		t.Helper()
		got := fmt.Sprint(server.Requests()-requests, server.Fetches()-fetches, server.Connections())
		if want := fmt.Sprint(moreRequests, moreFetches, 1); got != want {
			t.Errorf("%s: requests, fetches and connections are %s, want %s", step, got, want)
		}
		requests, fetches = server.Requests(), server.Fetches()
	}

	_, first := fetch(t, git.Client{}, remote, git.Ref{})
	wantMore("the advertisement, the ref, the commit and its links", 4, 2)
	must(t, first.Load(t.Context(), paths))
	wantMore("a load", 1, 1)
	must(t, first.Load(t.Context(), paths))
	wantMore("the same load", 0, 0)

	repo.Commit("Second", gitserver.Files{"b.yml": "changed"})
	tip, err := git.Client{}.Resolve(t.Context(), remote, git.Ref{})
	must(t, err)
	wantMore("a poll", 1, 0)
	_, second, err := git.Client{}.Fetch(t.Context(), remote, tip, first)
	must(t, err)
	wantContent(t, second, "link", "a")
	wantMore("the next commit, and a file that it kept", 1, 1)
	wantContent(t, second, "b.yml", "changed")
	wantMore("a file that it changed", 1, 1)
}

func TestAServerMayStopFilteringBetweenCalls(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	remote := transport{}.serve(repo)
	fetch(t, git.Client{}, remote, git.Ref{})
	repo.AllowFilter(false)
	_, tree := fetch(t, git.Client{}, remote, git.Ref{})
	wantContent(t, tree, "a.yml", "a")
}
