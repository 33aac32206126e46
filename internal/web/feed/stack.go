package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// settled is how long a value is kept that only changes with its stack's Status.
const settled = 10 * time.Minute

// Provenance gives that of the revision with this config ID.
func (f *Feed) Provenance(ctx context.Context, id string) Reading[store.Provenance] {
	return get(ctx, f, query[store.Provenance]{
		key: "provenance " + id, maxAge: settled,
		read: func(ctx context.Context) (store.Provenance, error) {
			return unlessGone(report.ProvenanceOf(ctx, f.client.Engine, id))
		},
	})
}

// Action gives the action with this config ID. Its ID is empty if there is none.
func (f *Feed) Action(ctx context.Context, id string) Reading[store.Action] {
	return get(ctx, f, query[store.Action]{
		key: "action " + id, version: f.requests.Load(), maxAge: settled,
		read: func(ctx context.Context) (store.Action, error) {
			config, err := unlessGone(f.client.Engine.Config(ctx, id))
			if store.Classify(config).Kind != v1alpha1.KindAction {
				return store.Action{}, err
			}
			return store.ActionOf(config), nil
		},
	})
}

// unlessGone takes an object's absence for an answer, so that it is not asked for again and again.
func unlessGone[T any](value T, err error) (T, error) {
	if errors.Is(err, engine.ErrNotFound) {
		err = nil
	}
	return value, err
}

// Logs gives the last lines of what has failed in a stack, whose State must be set.
func (f *Feed) Logs(ctx context.Context, stack *Stack, services *snapshot.Index) Reading[[]report.Logs] {
	return get(ctx, f, query[[]report.Logs]{
		key: fmt.Sprint("logs ", stack.Stack, " ", stack.Revision), version: stack.serial, maxAge: recheck, slow: true,
		read: func(ctx context.Context) ([]report.Logs, error) {
			return report.TroubleLogs(ctx, f.client.Engine, services, stack.State), nil
		},
	})
}

// History gives a stack's revisions, oldest first.
func (f *Feed) History(ctx context.Context, stack *Stack) Reading[[]report.Revision] {
	return get(ctx, f, query[[]report.Revision]{
		key: "history " + stack.Stack, version: stack.serial, maxAge: settled,
		read: func(ctx context.Context) ([]report.Revision, error) {
			snap, err := load.Once(ctx, f.client.Engine, stack.Stack)
			if err != nil {
				return nil, err
			}
			return report.HistoryOf(snap, false), nil
		},
	})
}

// Comparison is a Diff, or why there is none.
type Comparison struct {
	report.Diff
	Refusal string
}

// Diff compares two revisions, and hides the values of environment variables.
func (f *Feed) Diff(ctx context.Context, stack *Stack, from, to int) Reading[Comparison] {
	return get(ctx, f, query[Comparison]{
		key: fmt.Sprint("diff ", stack.Stack, " ", from, " ", to), version: stack.serial, maxAge: settled,
		read: func(ctx context.Context) (Comparison, error) {
			snap, err := load.Once(ctx, f.client.Engine, stack.Stack)
			if err != nil {
				return Comparison{}, err
			}
			diff, err := report.RedactedDiffOf(ctx, f.client.Engine, snap, from, to)
			if err != nil {
				return Comparison{Refusal: err.Error()}, nil
			}
			return Comparison{Diff: diff}, nil
		},
	})
}
