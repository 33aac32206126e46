package source_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/hostfs"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/test/gitserver"
)

const web = "services:\n  web: {image: 'app:1'}\n"

// served is a repository behind the real git.
type served struct {
	*gitserver.Repo
	t      *testing.T
	server *gitserver.HTTPServer
}

func serve(t *testing.T, files map[string]string) *served {
	t.Parallel()
	repo := gitserver.NewRepo(t)
	repo.AllowFilter(true)
	repo.Commit("First", files)
	return &served{Repo: repo, t: t, server: repo.StartHTTP(gitserver.HTTPOptions{})}
}

func (s *served) salt() ([]byte, error) { return []byte("salt"), nil }

func (s *served) render(previous []source.Stack, spec ...string) []source.Stack {
	s.t.Helper()
	remote := git.Remote{URL: s.server.URL}
	tip, err := git.Client{}.Resolve(s.t.Context(), remote, git.Ref{})
	if err != nil {
		s.t.Fatal(err)
	}
	_, tree, err := git.Client{}.Fetch(s.t.Context(), remote, tip, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	return render(s.t, tree, previous, s.salt, spec...)
}

func render(t *testing.T, tree git.Tree, previous []source.Stack, salt func() ([]byte, error), spec ...string) []source.Stack {
	t.Helper()
	parsed, err := source.Parse("", manifestOf(append(spec, https)...))
	if err != nil {
		t.Fatal(err)
	}
	stacks, err := source.Renderer{Spec: parsed.Spec, Salt: salt}.Render(t.Context(), tree, previous)
	if err != nil {
		t.Fatal(err)
	}
	return stacks
}

// portainer/portainer#6524 is the env_file beside a Compose file in a subdirectory.
func TestSourceGivesTheBytesThatApplyDoes(t *testing.T) {
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	s := serve(t, map[string]string{
		"shop/compose.yml": windows(`include: [../shared/cache.yml]
services:
  web: {image: 'app:${TAG}', env_file: [web.env], secrets: [db], configs: [site], environment: {REGION: '${REGION}'}}
  debug: {image: 'app:1', profiles: [debug]}
  tools: {image: 'app:1', profiles: [tools]}
secrets: {db: {file: db.txt}}
configs: {site: {file: conf/site.conf}}
`),
		"shop/prod.yml":       "services: {web: {extends: {file: ../shared/base.yml, service: base}, deploy: {replicas: 3}}}\n",
		"shop/prod.env":       windows("TAG=2\nREGION=north\n"),
		"shop/web.env":        windows("MODE=fast\n"),
		"shop/db.txt":         windows("a value\n"),
		"shop/conf/site.conf": "listen 80\n",
		"shared/cache.yml":    "services: {cache: {image: 'app:1', env_file: [cache.env]}}\n",
		"shared/cache.env":    "SIZE=1\n",
		"shared/base.yml":     "services: {base: {init: true}}\n",
	})
	stack := s.render(nil, `stacks: [{name: shop, files: [shop/compose.yml, ./shop/prod.yml], envFiles: [shop/prod.env],
      variables: {REGION: south}, profiles: [tools], prune: true}]`)[0]
	if stack.Err != nil {
		t.Fatal(stack.Err)
	}

	in := func(name string) string { return filepath.Join(s.Dir, name) }
	applied, err := bundle.Load(bundle.Options{
		FS: hostfs.FS{}, Stack: "shop", Files: []string{in("shop/compose.yml"), in("shop/prod.yml")},
		EnvFiles: []string{in("shop/prod.env")}, Environ: []string{"REGION=south"}, Profiles: []string{"tools"},
		Prune: new(true), Salt: s.salt,
	})
	if err != nil || !bytes.Equal(stack.Packed, applied.Manifest) {
		t.Errorf("the Source gives\n%s\nand apply gives\n%s\n%v", stack.Packed, applied.Manifest, err)
	}
	for _, want := range []string{"MODE: fast", "REGION: south", "app:2", "SIZE:", "tools:", "init: true"} {
		if !bytes.Contains(stack.Packed, []byte(want)) {
			t.Errorf("the manifest lacks %q", want)
		}
	}
}

// go-git/go-git#1673
func TestFilesAreFetchedInAFewRequestsAndOnlyWhereAStackHasChanged(t *testing.T) {
	files := map[string]string{"other/large.bin": strings.Repeat("x", 5<<20)}
	for i := range 20 {
		dir := fmt.Sprintf("apps/s%02d/", i)
		files[dir+"compose.yml"] = "services: {web: {image: 'app:1', env_file: [a.env, b.env, {path: c.env, required: false}]}}\n"
		files[dir+"a.env"], files[dir+"b.env"] = fmt.Sprint("A=", i), fmt.Sprint("B=", i)
	}
	s := serve(t, files)
	first := s.render(nil, pattern)
	if got := s.server.Fetches(); got > 3 || len(first) != 20 {
		t.Errorf("%d stacks took %d fetches, want 20 and 3: directories, Compose files, env files", len(first), got)
	}

	s.Commit("Change two", map[string]string{"apps/s03/b.env": "B=new", "apps/s04/c.env": "C=new"})
	before := s.server.Fetches()
	for i, stack := range s.render(first, pattern) {
		changed := i == 3 || i == 4
		if stack.Err != nil || (stack.Bundle != first[i].Bundle) != changed || (stack.Digest != first[i].Digest) != changed {
			t.Errorf("%s: %v; changed in git: %t", stack.Name, stack.Err, changed)
		}
	}
	if got := s.server.Fetches() - before; got > 2 {
		t.Errorf("the change took %d fetches, want 2", got)
	}
}

// portainer/portainer#5911 is the submodule and the LFS pointer.
func TestWhatACommitCannotGiveIsThatStacksError(t *testing.T) {
	uses := func(file string) string {
		return "services: {web: {image: 'app:1', configs: [c]}}\nconfigs: {c: {file: " + file + "}}\n"
	}
	s := serve(t, map[string]string{
		"apps/fine/compose.yml":      uses("link"),
		"apps/fine/target":           "content",
		"apps/missing/compose.yml":   uses("gone"),
		"apps/absolute/compose.yml":  uses("/run/secrets/key"),
		"apps/parent/compose.yml":    uses("../../../key"),
		"apps/link/compose.yml":      uses("link"),
		"apps/bind/compose.yml":      "services: {web: {image: 'app:1', volumes: ['./data:/data']}}\n",
		"apps/huge/compose.yml":      uses("file"),
		"apps/huge/file":             strings.Repeat("x", 5<<20),
		"apps/lfs/compose.yml":       uses("file"),
		"apps/lfs/file":              "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 12\n",
		"apps/inside/compose.yml":    uses("../module/file"),
		"apps/bad.name/compose.yml":  web,
		"apps/.hidden/compose.yml":   web,
		"apps/variable/compose.yml":  "services: {web: {image: 'app:${TAG:?}'}}\n",
		"apps/dependent/compose.yml": web,
	})
	s.Symlink("apps/fine/link", "target")
	s.Symlink("apps/link/link", "/run/secrets/key")
	s.Submodule("apps/module")
	s.Commit("Links", nil)
	want := map[string]string{
		"fine": "", "missing": "apps/missing/gone cannot be read", "absolute": "outside", "parent": "outside",
		"link": "link", "bind": "is relative", "huge": "4 MiB", "lfs": "LFS", "inside": "submodule", "module": "submodule",
		"bad.name": "not a legal stack name", "variable": "variables or envFiles", "dependent": "comes after gone",
	}
	stacks := s.render(nil, pattern, "stacks: [{name: dependent, after: [gone]}, {name: gone}]")
	for _, stack := range stacks {
		if words, known := want[stack.Name]; !known || (words == "" && stack.Err != nil) {
			t.Errorf("%s: %v", stack.Name, stack.Err)
		} else if words != "" {
			says(t, stack.Err, words)
		}
	}
	if len(stacks) != len(want) {
		t.Errorf("found %d stacks, want %d", len(stacks), len(want))
	}
}

func checkout(files ...string) source.WorkTree {
	disk := fstest.MapFS{}
	for pair := range slices.Chunk(files, 2) {
		disk[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return source.WorkTree{FS: disk}
}

func TestListedAndDiscoveredStacks(t *testing.T) {
	tree := checkout("a/one/compose.yml", web, "a/two/compose.yml", web, "b/two/compose.yml", web, "b/three/compose.yml", web)
	var got []string
	for _, stack := range render(t, tree, nil, nil, "discover: '*/*/compose.yml'", "defaults: {prune: true, after: [one]}",
		"stacks: [{name: one, prune: false}, {name: renamed, files: [b/three/compose.yml]}]") {
		got = append(got, fmt.Sprint(stack.Name, " ", *stack.Prune, " ", stack.After, " ", stack.Err != nil))
	}
	if want := []string{"one false [] false", "renamed true [one] false", "two true [one] true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADirectoryCannotPutControlCharactersInAStacksName(t *testing.T) {
	tree := checkout("apps/web/compose.yml", web, "apps/web\u202e/compose.yml", web, "apps/web\x1b[2J/compose.yml", web)
	var got []string
	for _, stack := range render(t, tree, nil, nil, pattern) {
		got = append(got, fmt.Sprint(stack.Name, " ", stack.Err != nil))
	}
	if want := []string{`"web\u202e" true`, `"web\x1b[2J" true`, "web false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestManyStacksCannotMultiplyOneLargeFile(t *testing.T) {
	files := []string{"large", strings.Repeat("x", 1_000_000)}
	for i := range 60 {
		files = append(files, fmt.Sprintf("apps/s%02d/compose.yml", i),
			"services: {web: {image: 'app:1', configs: [c]}}\nconfigs: {c: {file: ../../large}}\n")
	}
	stacks := render(t, checkout(files...), nil, nil, pattern)
	if says(t, stacks[59].Err, "48 MiB"); stacks[0].Err != nil {
		t.Error(stacks[0].Err)
	}
}

func TestWorkTreeRefusesWhatACommitWould(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"apps/module/compose.yml": web, "apps/module/.git": "gitdir: elsewhere",
		"apps/lfs/compose.yml":  "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 12\n",
		"apps/link/compose.yml": "services: {web: {image: 'app:1', env_file: [link]}}\n", "../outside": "A=1\n",
	} {
		name = filepath.Join(dir, "checkout", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.OpenRoot(filepath.Join(dir, "checkout"))
	if err := errors.Join(err, os.Symlink("../../../outside", filepath.Join(dir, "checkout/apps/link/link"))); err != nil {
		t.Fatal(err)
	}
	stacks := render(t, source.WorkTree{FS: root.FS()}, nil, nil, pattern)
	for i, words := range []string{"LFS", "escapes", "submodule"} {
		says(t, stacks[i].Err, words)
	}
}

func TestGuess(t *testing.T) {
	for want, tree := range map[string]source.WorkTree{
		"[stack.yml]":                   checkout("compose.yml", web, "stack.yml", web, "a/compose.yml", web),
		"*/compose.yaml":                checkout("a/compose.yaml", web, "b/compose.yaml", web),
		"stacks/*/docker-compose.yml":   checkout("dev/compose.yml", web, "stacks/a/docker-compose.yml", web, "stacks/b/docker-compose.yml", web),
		"the repository has no Compose": checkout("README.md", "words", ".hidden/a/compose.yml", web),
	} {
		stacks, got, err := source.Guess(tree, "infra")
		if len(stacks) > 0 {
			got = fmt.Sprint(stacks[0].Files)
		} else if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
