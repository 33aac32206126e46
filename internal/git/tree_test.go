package git_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

const lfsPointer = "version https://git-lfs.github.com/spec/v1\n" +
	"oid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 12345\n"

func treeOf(t *testing.T, repo *gitserver.Repo, files gitserver.Files) git.Tree {
	t.Helper()
	repo.Commit("First", files)
	_, tree := fetch(t, git.Client{}, transport{}.serve(repo), git.Ref{})
	return tree
}

func TestATreeIsAFileSystem(t *testing.T) {
	t.Parallel()
	paths := []string{"a.b", "a/b", "a/c/d é", "a0"}
	tree := treeOf(t, gitserver.NewRepo(t), gitserver.Files{"a.b": "1", "a/b": "22", "a/c/d é": "", "a0": "1"})
	must(t, tree.Load(t.Context(), paths))
	must(t, fstest.TestFS(tree, paths...))
}

func TestLinksAreFollowedWithNoLoad(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	repo.Symlink("apps/linked", "../shared/deep/")
	repo.Symlink("shared/deep/compose.yml", "../base.yml")
	repo.Symlink("through", "apps/linked/../base.yml")
	tree := treeOf(t, repo, gitserver.Files{"apps/shop/compose.yml": "shop", "apps/README": "", "shared/base.yml": "base"})

	matches, err := fs.Glob(tree, "apps/*/compose.yml")
	if want := []string{"apps/linked/compose.yml", "apps/shop/compose.yml"}; !slices.Equal(matches, want) {
		t.Errorf("Glob gave %q, %v; want %q", matches, err, want)
	}
	if info, err := tree.Stat("apps/linked"); err != nil || !info.IsDir() || info.Name() != "linked" {
		t.Errorf("Stat gave %v, %v", info, err)
	}
	if tree.ID("apps") != "" || tree.ID("missing") != "" {
		t.Error("something other than a file has an ID")
	}
	wantContent(t, tree, "apps/linked/compose.yml", "base")
	wantContent(t, tree, "through", "base")
}

func TestBadPathsSayWhy(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	for path, target := range map[string]string{
		"absolute": "/a.yml", "dir/out": "../../a.yml", "up": "..", "ping": "pong", "pong": "ping", "dangling": "gone",
	} {
		repo.Symlink(path, target)
	}
	tree := treeOf(t, repo, gitserver.Files{"a.yml": "a"})
	for path, want := range map[string]string{
		"absolute": "is absolute", "dir/out": "leaves the repository", "up/a.yml": "leaves the repository",
		"ping": "loop", "dangling": "does not exist", "a.yml/x": "does not exist", "../a.yml": "invalid",
	} {
		must(t, tree.Load(t.Context(), []string{path}))
		_, err := tree.Open(path)
		wantError(t, err, want)
		if failure, ok := errors.AsType[*fs.PathError](err); !ok || failure.Path != path {
			t.Errorf("%s gave %#v", path, err)
		}
		if errors.Is(err, fs.ErrNotExist) != (want == "does not exist") {
			t.Errorf("%s gave %v, which is wrongly taken or not taken for a missing file", path, err)
		}
	}
}

// portainer/portainer#5911
func TestSubmodulesAndLFSAreErrors(t *testing.T) {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	repo.Submodule("vendor")
	repo.Symlink("link.yml", "vendor/compose.yml")
	tree := treeOf(t, repo, gitserver.Files{"model.bin": lfsPointer})
	for path, want := range map[string]error{
		"vendor": git.ErrSubmodule, "vendor/compose.yml": git.ErrSubmodule, "link.yml": git.ErrSubmodule,
		"model.bin": git.ErrLFS,
	} {
		must(t, tree.Load(t.Context(), []string{path}))
		if data, err := fs.ReadFile(tree, path); data != nil || !errors.Is(err, want) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s gave %q, %v; want %v", path, data, err, want)
		}
	}
}

func TestIsLFSPointer(t *testing.T) {
	for content, want := range map[string]bool{
		lfsPointer: true, strings.ReplaceAll(lfsPointer, "\n", "\r\n"): true,
		"": false, "version: '3.8'\n": false, "# " + lfsPointer: false, lfsPointer + strings.Repeat("x", 1024): false,
	} {
		if got := git.IsLFSPointer([]byte(content)); got != want {
			t.Errorf("%.60q gave %t", content, got)
		}
	}
}

func TestConcurrentLoadsFetchAFileOnce(t *testing.T) {
	t.Parallel()
	server := oneFileRepo(t).StartHTTP(gitserver.HTTPOptions{})
	_, tree := fetch(t, git.Client{}, overHTTP(server), git.Ref{})
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			loadErr := tree.Load(t.Context(), []string{"a.yml"})
			data, err := fs.ReadFile(tree, "a.yml")
			if got := fmt.Sprintf("%s %v %v", data, loadErr, err); got != "a <nil> <nil>" {
				t.Error(got)
			}
		})
	}
	readers.Wait()
	if got := server.Fetches(); got != 2 {
		t.Errorf("%d fetches, want one for the commit and one for the file", got)
	}
}
