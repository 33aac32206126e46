package git_test

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

// go-git/go-git#1673
func TestAVeryLargeRepository(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	files := gitserver.Files{"shop/compose.yml": "shop"}
	for i := range 20 {
		files[fmt.Sprint("assets/", i)] = noise(byte(i), 100<<10)
	}
	repo.Commit("First", files)
	client := git.Client{Limits: git.Limits{Commit: 1 << 20}}

	t.Run("with filters only what is needed is fetched", func(t *testing.T) {
		server := repo.StartHTTP(gitserver.HTTPOptions{})
		_, tree := fetch(t, client, overHTTP(server), git.Ref{})
		wantContent(t, tree, "shop/compose.yml", "shop")
		if sent := server.BytesSent(); sent > 10<<10 {
			t.Errorf("the server sent %d bytes", sent)
		}
		wantError(t, tree.Load(t.Context(), slices.Collect(maps.Keys(files))), "limit of 1 MiB")
		wantContent(t, tree, "assets/0", files["assets/0"])
	})
	for _, tr := range transports {
		t.Run("without filters it is refused until they are allowed, over "+tr.name, func(t *testing.T) {
			repo.AllowFilter(false)
			remote := tr.serve(repo)
			wantError(t, failure(t, client, remote), "25 objects", "limit of 1 MiB", "uploadpack.allowFilter")
			repo.AllowFilter(true)
			_, tree := fetch(t, client, remote, git.Ref{})
			wantContent(t, tree, "shop/compose.yml", "shop")
		})
	}
}

func TestAFileOverTheLimitFailsAlone(t *testing.T) {
	onEachTransport(t, func(t *testing.T, tr transport, repo *gitserver.Repo, _ git.Remote) {
		const limit = 64 << 10
		// Git sends the file that just fits as a delta against one that does not.
		small := gitserver.Files{"a.yml": "a", "fits": noise(1, limit)}
		repo.Write(gitserver.Files{"over": noise(1, limit+1), "far-over": noise(2, 300_000)})
		repo.Commit("First", small)
		repo.Git("gc", "--quiet")

		for _, filter := range []bool{true, false} {
			repo.AllowFilter(filter)
			_, tree := fetch(t, git.Client{Limits: git.Limits{File: limit}}, tr.serve(repo), git.Ref{})
			must(t, tree.Load(t.Context(), []string{"a.yml", "fits", "over", "far-over"}))
			for path, want := range small {
				if got, err := fs.ReadFile(tree, path); string(got) != want {
					t.Errorf("with filter=%t, %s has %d bytes: %v", filter, path, len(got), err)
				}
			}
			_, err := tree.Open("over")
			wantError(t, err, "65537 bytes", "limit of 64 KiB")
			_, err = tree.Open("far-over")
			wantError(t, err, "300000 bytes")
		}
	})
}

func TestFilesOfEarlierCommitsLeaveRoomForNewOnes(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	remote := transport{}.serve(repo)
	client := git.Client{Limits: git.Limits{Commit: 100 << 10}}
	var tree git.Tree
	for i := range byte(4) {
		path, content := fmt.Sprint("config-", i), noise(i, 40<<10)
		var err error
		_, tree, err = client.Fetch(t.Context(), remote, git.Tip{Hash: repo.Commit(path, gitserver.Files{path: content})}, tree)
		must(t, err)
		wantContent(t, tree, path, content)
	}
}

func TestDepthAndEntriesAreBounded(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	// These paths share their directories' objects, which must count at each path.
	repo.Commit("First", gitserver.Files{"a/x/f": "", "b/x/f": "", "c/a/x/f": ""})
	remote := transport{}.serve(repo)
	fetch(t, git.Client{Limits: git.Limits{Depth: 3, Entries: 10}}, remote, git.Ref{})
	wantError(t, failure(t, git.Client{Limits: git.Limits{Depth: 2}}, remote), "deeper than the limit of 2")
	wantError(t, failure(t, git.Client{Limits: git.Limits{Entries: 9}}, remote), "limit of 9")
}
