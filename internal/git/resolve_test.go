package git_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

func TestResolveFindsEachKindOfRef(t *testing.T) {
	onEachTransport(t, func(t *testing.T, _ transport, repo *gitserver.Repo, remote git.Remote) {
		first := repo.Commit("First", nil)
		repo.Tag("v1.0.0")
		second := repo.Commit("Second", nil)
		repo.AnnotatedTag("v1.1.0")
		third := repo.Commit("Third", nil)
		repo.Git("branch", "main-old", first)
		repo.Git("tag", "main", first)

		for ref, want := range map[git.Ref]git.Tip{
			{}:               {Name: "main", Hash: third},
			{Branch: "main"}: {Name: "main", Hash: third},
			{Tag: "main"}:    {Name: "main", Hash: first},
			{Semver: "1.x"}:  {Name: "v1.1.0", Hash: second},
		} {
			if got, err := (git.Client{}).Resolve(t.Context(), remote, ref); err != nil || got != want {
				t.Errorf("%+v is %+v, %v; want %+v", ref, got, err, want)
			}
		}
		// No branch points to this commit, so a version 0 server sends it only by way of its tag.
		repo.AllowFilter(false)
		if commit, _ := fetch(t, git.Client{}, remote, git.Ref{Tag: "v1.1.0"}); commit.Hash != second {
			t.Errorf("the annotated tag gave %s, want %s", commit.Hash, second)
		}
	})
}

func TestResolveSaysWhatIsMissing(t *testing.T) {
	onEachTransport(t, func(t *testing.T, _ transport, repo *gitserver.Repo, remote git.Remote) {
		_, err := git.Client{}.Resolve(t.Context(), remote, git.Ref{})
		wantError(t, err, "is empty")
		repo.Commit("First", nil)
		_, err = git.Client{}.Resolve(t.Context(), remote, git.Ref{Branch: "mai"})
		wantError(t, err, `no branch "mai"`, "git.branch")
		_, err = git.Client{}.Resolve(t.Context(), remote, git.Ref{Tag: "main"})
		wantError(t, err, `no tag "main"`, "git.tag")
		remote.URL += "-missing"
		wantError(t, failure(t, git.Client{}, remote), "repository was not found", "git.url")
	})
}

func TestSemverPicksTheHighestTagInRange(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	for _, tag := range strings.Fields("v1.4.2 1.4.10 v1.5.0 1.5.0 v1.6.0-rc.1 v1.9 20240101 v01.7.0 app/v3.0.0") {
		repo.Tag(tag)
	}
	repo.Git("branch", "v9.0.0")
	remote := transport{v0: true}.serve(repo)
	for versions, want := range map[string]string{
		"~1.4": "1.4.10", "*": "v1.5.0", ">=1.0.0": "v1.5.0", ">=1.0.0-0": "v1.6.0-rc.1", "<1.4.5": "v1.4.2",
	} {
		if tip, err := (git.Client{}).Resolve(t.Context(), remote, git.Ref{Semver: versions}); tip.Name != want {
			t.Errorf("%s gave %q, %v; want %s", versions, tip.Name, err, want)
		}
	}
	_, err := git.Client{}.Resolve(t.Context(), remote, git.Ref{Semver: ">=2"})
	wantError(t, err, `">=2"`, "git.semver")
}

func TestBadRefsAreRefused(t *testing.T) {
	for ref, want := range map[git.Ref]string{
		{Branch: "main", Tag: "v1"}:         "only one",
		{Branch: "main\nwant"}:              "git.branch",
		{Branch: strings.Repeat("a", 1000)}: "git.branch",
		{Tag: "v1..2"}:                      "git.tag",
		{Semver: "latest"}:                  "git.semver",
		{Commit: "abc1234"}:                 "full hash",
	} {
		wantError(t, ref.Validate(), want)
	}
}

func TestOnlyVersion0HasToListEveryRef(t *testing.T) {
	onEachTransport(t, func(t *testing.T, tr transport, repo *gitserver.Repo, remote git.Remote) {
		repo.Commit("First", nil)
		for i := range 5 {
			repo.Tag(fmt.Sprint(strings.Repeat("long", 50), i))
		}
		client := git.Client{Limits: git.Limits{Refs: 1 << 10}}
		_, err := client.Resolve(t.Context(), remote, git.Ref{Branch: "main"})
		if !tr.v0 {
			must(t, err)
			_, err = client.Resolve(t.Context(), remote, git.Ref{Semver: "*"})
		}
		wantError(t, err, "branches and tags", "limit of 1 KiB")
	})
}
