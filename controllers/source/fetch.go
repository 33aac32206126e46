package source

import (
	"context"
	"fmt"
	"slices"
	"sync"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/controllers/source/plan"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// commit is one commit, rendered. It is never changed.
type commit struct {
	sourceapi.Commit
	// refused says why it may not be deployed. Its stacks are then an earlier commit's, kept only to be used again.
	refused string
	stacks  []source.Stack
}

// reading is the result of one poll.
type reading struct {
	commit *commit
	// unread is set, beside an error, to the hash of a commit that was found and could not be read.
	unread string
}

type unread struct {
	hash string
	err  error
}

// fetch is one poll. It runs as a job, and shares nothing that a pass changes.
type fetch struct {
	git      Git
	engine   engine.Engine
	remote   git.Remote
	renderer source.Renderer
	// previous may be nil.
	previous *commit
	unread   unread
}

func (c *Controller) newFetch(m *memory, previous *commit) fetch {
	return fetch{
		git: c.options.Git, engine: c.engine, remote: m.access.Remote, previous: previous,
		renderer: source.Renderer{Spec: m.spec, Keys: slices.Concat(c.options.Keyring.Identities(), m.access.SOPSKeys)},
	}
}

func (f fetch) run(ctx context.Context) (reading, error) {
	tip, err := f.git.Resolve(ctx, f.remote, source.RefOf(f.renderer.Spec.Git))
	switch {
	case err != nil:
		return reading{}, err
	case f.previous != nil && f.previous.Hash == tip.Hash:
		same := *f.previous
		same.Ref = text.Within(tip.Name, maxClaim)
		return reading{commit: &same}, nil
	case f.unread.hash == tip.Hash:
		return reading{}, f.unread.err
	}
	read, err := f.read(ctx, tip)
	if err != nil {
		return reading{unread: tip.Hash}, fmt.Errorf("the commit %s cannot be read: %w", text.Commit(tip.Hash), err)
	}
	return reading{commit: read}, nil
}

// maxClaim bounds what a commit says of itself, which goes into labels.
const maxClaim = 200

func (f fetch) read(ctx context.Context, tip git.Tip) (*commit, error) {
	found, tree, err := f.git.Fetch(ctx, f.remote, tip, nil)
	if err != nil {
		return nil, err
	}
	read := &commit{Commit: sourceapi.Commit{
		Hash: tip.Hash, Ref: text.Within(tip.Name, maxClaim),
		Author: text.Within(found.Author, maxClaim), Subject: text.Within(found.Subject, maxClaim),
	}}
	if f.previous != nil {
		read.stacks = f.previous.stacks
	}
	if verify := f.renderer.Spec.Verify; verify != nil {
		if err := found.Verify(verify.AllowedSigners); err != nil {
			read.refused = err.Error()
			return read, nil
		}
	}
	f.renderer.Salt = sync.OnceValues(func() ([]byte, error) { return secrets.Salt(ctx, f.engine) })
	read.stacks, err = f.renderer.Render(ctx, tree, read.stacks)
	return read, err
}

// fetched is the commit as the planner takes it, with what was known when its poll began.
func (c *commit) fetched(known start) *plan.Fetched {
	fetched := &plan.Fetched{Commit: c.Commit, Refused: c.refused, After: known.after, Before: known.before}
	if c.refused != "" {
		return fetched
	}
	for _, stack := range c.stacks {
		want := plan.Wanted{
			Name: stack.Name, After: stack.After, Manifest: stack.Digest, Inputs: stack.Inputs,
			Warnings: stack.Warnings,
		}
		if stack.Err != nil {
			want.Invalid = stack.Err.Error()
		}
		fetched.Stacks = append(fetched.Stacks, want)
	}
	return fetched
}

func (c *commit) stack(name string) source.Stack {
	return c.stacks[slices.IndexFunc(c.stacks, func(s source.Stack) bool { return s.Name == name })]
}
