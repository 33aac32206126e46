package source

import (
	"context"
	"errors"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"

	"github.com/stackop/stackop/controllers/source/plan"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// submit stores revisions, and returns by stack why any were refused. One stack's trouble holds up no other.
func (w writer) submit(ctx context.Context, config swarm.Config, from *commit, due []plan.Submit) map[string]string {
	errs := make([]error, len(due))
	parallel.Each(len(due), w.options.Parallelism, func(i int) { errs[i] = w.submitOne(ctx, config, from, due[i]) })
	refusals := map[string]string{}
	for i, err := range errs {
		if err == nil {
			continue
		}
		logr.FromContextOrDiscard(ctx).Info("a revision was not stored, and will be tried again",
			"stack", due[i].Stack, "reason", err.Error())
		if errors.Is(err, engine.ErrRefused) {
			refusals[due[i].Stack] = err.Error()
		}
	}
	return refusals
}

func (w writer) submitOne(ctx context.Context, config swarm.Config, from *commit, submit plan.Submit) error {
	if err := w.checkTerm(); err != nil {
		return err
	}
	stack := from.stack(submit.Stack)
	if err := w.client.StoreContent(ctx, stack.Bundle); err != nil {
		return err
	}
	// Storing the content takes time, and no version fences a create.
	if err := w.checkUnchanged(ctx, config); err != nil {
		return err
	}
	if err := w.checkTerm(); err != nil {
		return err
	}
	by := store.Provenance{Source: w.request.Key, Commit: from.Hash, Author: from.Author, Note: from.Subject}
	revision := client.SourceRevision(client.Input{Bundle: stack.Bundle, By: by}, submit.Follows, stack.Packed)
	id, err := w.engine.CreateConfig(ctx, revision)
	switch {
	case errors.Is(err, engine.ErrConflict):
		return w.cache.FetchConfig(ctx, revision.Name) // Someone has gone on from there already.
	case err != nil:
		return err
	}
	w.cache.ConfigChanged(id, revision.Name, load.Group(stack.Name))
	w.metrics.revisions.Inc()
	logr.FromContextOrDiscard(ctx).Info("stored a revision", "stack", stack.Name, "commit", from.Hash)
	return nil
}

var errOvertaken = errors.New("the Source has changed since the revision was planned")

// checkUnchanged asks the engine. A Source can be removed, replaced or moved to another replica within one term.
func (w writer) checkUnchanged(ctx context.Context, config swarm.Config) error {
	current, err := w.engine.Config(ctx, config.ID)
	if errors.Is(err, engine.ErrNotFound) || (err == nil && current.Version != config.Version) {
		w.cache.ConfigChanged(config.ID, config.Spec.Name, groupOf(w.request.Key))
		return errOvertaken
	}
	return err
}

// supply stores a stack's content again, once for each wait. The stack's own garbage
// collection can remove an old config or secret just as a new revision comes to need it.
func (w writer) supply(ctx context.Context, m *memory, lacking []plan.Supply) error {
	for _, s := range lacking {
		stack, found := m.stackWith(s.Stack, s.Manifest)
		if !found || m.supplied[s.Stack] == s.Since {
			continue
		}
		if err := w.client.StoreContent(ctx, stack.Bundle); err != nil {
			return err
		}
		m.supplied[s.Stack] = s.Since
	}
	return nil
}
