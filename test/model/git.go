package model

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync"
	"testing/fstest"

	"github.com/stackop/stackop/internal/git"
)

// Git is some repositories in memory, each with one branch. It stands in for git.Client.
type Git struct {
	// Before, if set, is called at the start of each request: "resolve", "fetch" or "load". It may block, or fail it.
	Before func(ctx context.Context, url, request string) error

	mu      sync.Mutex
	tips    map[string]string
	commits map[string]gitCommit
}

type gitCommit struct {
	git.Commit
	files fstest.MapFS
}

// GitAuthor is the author of every commit.
const GitAuthor = "ops"

// Push commits some changes to the repository at url, and returns the hash. A file with no content is removed.
func (g *Git) Push(url, subject string, changes map[string]string) (hash string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tips == nil {
		g.tips, g.commits = map[string]string{}, map[string]gitCommit{}
	}
	files := fstest.MapFS{}
	maps.Copy(files, g.commits[g.tips[url]].files)
	for name, content := range changes {
		if files[name] = (&fstest.MapFile{Data: []byte(content)}); content == "" {
			delete(files, name)
		}
	}
	hash = fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, url, len(g.commits))))
	g.tips[url], g.commits[hash] = hash, gitCommit{git.Commit{Hash: hash, Author: GitAuthor, Subject: subject}, files}
	return hash
}

// Reset moves the branch to an earlier commit, as a force-push can.
func (g *Git) Reset(url, hash string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tips[url] = hash
}

func (g *Git) before(ctx context.Context, url, request string) error {
	if g.Before == nil {
		return nil
	}
	return g.Before(ctx, url, request)
}

// Resolve gives the branch's tip, whatever the ref.
func (g *Git) Resolve(ctx context.Context, remote git.Remote, _ git.Ref) (git.Tip, error) {
	if err := g.before(ctx, remote.URL, "resolve"); err != nil {
		return git.Tip{}, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tips[remote.URL] == "" {
		return git.Tip{}, errors.New("the server has no such repository")
	}
	return git.Tip{Name: "main", Hash: g.tips[remote.URL]}, nil
}

// Fetch gives a tree with no file loaded, as a server with filters does.
func (g *Git) Fetch(ctx context.Context, remote git.Remote, tip git.Tip, _ git.Tree) (git.Commit, git.Tree, error) {
	if err := g.before(ctx, remote.URL, "fetch"); err != nil {
		return git.Commit{}, nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	commit := g.commits[tip.Hash]
	return commit.Commit, gitTree{commit.files, g, remote.URL, map[string]bool{}}, nil
}

type gitTree struct {
	files  fstest.MapFS
	git    *Git
	url    string
	loaded map[string]bool
}

func (t gitTree) Open(name string) (fs.File, error) {
	if t.files[name] != nil && !t.loaded[name] {
		return nil, &fs.PathError{Op: "open", Path: name, Err: git.ErrNotLoaded}
	}
	return t.files.Open(name)
}

func (t gitTree) Stat(name string) (fs.FileInfo, error)      { return t.files.Stat(name) }
func (t gitTree) ReadDir(name string) ([]fs.DirEntry, error) { return t.files.ReadDir(name) }

func (t gitTree) ID(name string) string {
	if t.files[name] == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha1.Sum(t.files[name].Data))
}

func (t gitTree) Load(ctx context.Context, names []string) error {
	if err := t.git.before(ctx, t.url, "load"); err != nil {
		return err
	}
	for _, name := range names {
		t.loaded[name] = true
	}
	return nil
}
