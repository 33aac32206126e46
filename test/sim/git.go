package sim

// This file has a repository's true history, and the git server as a controller reaches it.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/model"
)

// gitStall is how long a controller waits for a server that sends nothing.
const gitStall = 30 * time.Second

// commit is what one commit has for each stack, by name.
type commit struct {
	hash  string
	files map[string]*stackFile
}

// valid returns nil for a stack that the commit lacks, or whose file is broken.
func (c *commit) valid(stack string) *stackFile {
	if f := c.files[stack]; f != nil && !f.invalid {
		return f
	}
	return nil
}

// tip is one stay of a commit at the branch's tip. A force-push can bring it back for another.
type tip struct {
	*commit
	from time.Duration
}

// repository has one branch.
type repository struct {
	url    string
	server model.Git
	tips   []tip
}

func (r *repository) tip() *commit { return r.tips[len(r.tips)-1].commit }

// find returns nil if no commit has this hash.
func (r *repository) find(hash string) *commit {
	if i := r.nextStay(0, hash); i >= 0 {
		return r.tips[i].commit
	}
	return nil
}

// nextStay returns the first place in tips, from first on, that has a commit. It is -1 if there is none.
func (r *repository) nextStay(first int, hash string) int {
	if i := slices.IndexFunc(r.tips[first:], func(t tip) bool { return t.hash == hash }); i >= 0 {
		return first + i
	}
	return -1
}

func stackPath(stack string) string { return "stacks/" + stack + "/stack.yml" }

// push commits new files for some stacks, of which nil removes one. Every commit also changes a file that no stack reads.
func (s *source) push(subject string, changes map[string]*stackFile) {
	next := &commit{files: map[string]*stackFile{}}
	if len(s.tips) > 0 {
		maps.Copy(next.files, s.tip().files)
	}
	texts := map[string]string{"README": subject + s.now.String()}
	for name, f := range changes {
		next.files[name], texts[stackPath(name)] = f, ""
		if f != nil {
			texts[stackPath(name)] = string(f.text)
		}
	}
	next.hash = s.server.Push(s.url, subject, texts)
	s.tips = append(s.tips, tip{next, s.now})
	s.logf("user", "pushes %.7s to %s: %s", next.hash, s.name, subject)
}

func (s *source) forcePush(to *commit) {
	s.server.Reset(s.url, to.hash)
	s.tips = append(s.tips, tip{to, s.now})
	s.logf("user", "force-pushes %.7s to %s", to.hash, s.name)
}

var (
	errGitDown    = errors.New("the server refused the connection")
	errGitStalled = errors.New("the server sent nothing for 30s")
)

// beforeGitRequest is model.Git.Before.
func (s *source) beforeGitRequest(ctx context.Context, _, request string) error {
	p := processOf(ctx)
	p.wait(p.gitLatency())
	if s.injects(StalledGit, 5) {
		s.logf(p.id, "gets no answer from git to its %s", request)
		s.afterPending(gitStall, func() {})
		p.wait(gitStall)
		return errGitStalled
	}
	if p.dead || s.now < s.gitDownUntil {
		return errGitDown
	}
	if request != "resolve" {
		s.lastBusy = s.now
	}
	return nil
}

func (p *process) gitLatency() time.Duration {
	if !p.world.injects(SlowGit, 8) {
		return p.world.callRandom.between(10*time.Millisecond, 100*time.Millisecond)
	}
	d := p.world.callRandom.between(time.Second, 25*time.Second)
	p.world.logf(p.id, "waits %s for git", d)
	p.world.afterPending(d, func() {})
	return d
}

// gitClient finds the server of a remote.
type gitClient struct{ *process }

func (c gitClient) server(remote git.Remote) *model.Git {
	sources := c.world.sources
	return &sources[slices.IndexFunc(sources, func(s *source) bool { return s.url == remote.URL })].server
}

// Resolve holds the answer up after it was given, so that it can be out of date.
func (c gitClient) Resolve(ctx context.Context, remote git.Remote, ref git.Ref) (git.Tip, error) {
	tip, err := c.server(remote).Resolve(ctx, remote, ref)
	c.wait(c.gitLatency())
	return tip, err
}

func (c gitClient) Fetch(
	ctx context.Context, remote git.Remote, tip git.Tip, previous git.Tree,
) (git.Commit, git.Tree, error) {
	return c.server(remote).Fetch(ctx, remote, tip, previous)
}
