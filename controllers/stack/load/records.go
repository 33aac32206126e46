package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// CompileFunc turns a manifest's config into specs for an engine API version.
// Its result is never changed, so it may be shared.
type CompileFunc func(data []byte, labels map[string]string, apiVersion string) (*spec.Stack, error)

// Compile is the real CompileFunc. Whatever a manifest holds, it only returns an error.
func Compile(data []byte, labels map[string]string, apiVersion string) (stack *spec.Stack, err error) {
	defer func() {
		if recover() != nil {
			stack, err = nil, errors.New("the manifest made the Compose loader crash; "+
				"`stackop validate` may show where")
		}
	}()
	document, err := manifest.ParseStack(data, labels)
	if err != nil {
		return nil, err
	}
	return compose.Convert(document, apiVersion)
}

// Drafts are compiled manifests, by their config's ID.
type Drafts map[string]plan.Draft

// PlanWith completes in, and calls decide until that needs no more records.
// known holds the Drafts of the last pass, and is left with those of this one.
// The error is a *Postponed while a registry is given time to answer.
func (l *Loader) PlanWith(
	ctx context.Context, in *plan.Input, known *Drafts, auth func(string) string, decide func() []record.Request,
) error {
	snap := in.Snapshot
	in.Drafts, in.Unbuildable = Drafts{}, map[v1alpha1.RecordKey]string{}
	var named []*spec.Stack
	for _, revision := range slices.Concat(snap.Unnumbered(), unbuiltTargetToScale(snap)) {
		draft, err := l.draft(ctx, snap, revision, *known)
		if err != nil {
			return err
		}
		in.Drafts[revision.ID] = draft
		if draft.Stack != nil {
			named = append(named, draft.Stack)
		}
	}
	*known = in.Drafts
	if err := l.Lookup(ctx, snap, named...); err != nil {
		return err
	}
	for needs := decide(); len(needs) > 0; needs = decide() {
		for _, request := range needs {
			if err := l.build(ctx, in, request, auth); err != nil {
				return err
			}
		}
	}
	return nil
}

// unbuiltTargetToScale finds a target that has no Record, while a scaling has to know its counts.
func unbuiltTargetToScale(snap *snapshot.Stack) []store.Revision {
	isOpenScale := func(a store.Action) bool { return a.Request.Verb == v1alpha1.VerbScale && a.Phase() == "" }
	if !slices.ContainsFunc(snap.Actions, isOpenScale) {
		return nil
	}
	if snap.State() == nil {
		// Which of them is the target is known only once the Status is rebuilt.
		return slices.DeleteFunc(slices.Clone(snap.Revisions), func(r store.Revision) bool {
			return r.Status().Number == 0 || snap.Records[r.Status().Record].Stack != nil
		})
	}
	target := cmp.Or(store.Target(snap.State()), &v1alpha1.RevisionStatus{})
	if manifest, found := snap.RevisionWithID(target.ID); found && snap.Records[target.Record].Stack == nil {
		return []store.Revision{manifest}
	}
	return nil
}

func (l *Loader) draft(
	ctx context.Context, snap *snapshot.Stack, revision store.Revision, known Drafts,
) (plan.Draft, error) {
	if draft, found := known[revision.ID]; found {
		return draft, nil
	}
	if l.apiVersion.Load() == nil {
		info, err := l.engine.Info(ctx)
		if err != nil {
			return plan.Draft{}, fmt.Errorf("cannot ask the engine its version: %w", err)
		}
		l.apiVersion.Store(&info.APIVersion)
	}
	stack, err := l.compile(revision.Spec.Data, revision.Spec.Labels, *l.apiVersion.Load())
	if err != nil {
		return plan.Draft{Invalid: err.Error()}, nil
	}
	return l.nameSealed(ctx, stack, snap)
}

// build adds the record to the snapshot, not yet stored, or says in the input why there can be none.
func (l *Loader) build(ctx context.Context, in *plan.Input, request record.Request, auth func(string) string) error {
	snap := in.Snapshot
	if source, found := snap.Records[request.Revision.Restores()]; found && !request.Revision.ImagesOnly() {
		answers, err := l.answers(ctx, in, request, record.RestoreLookups(source.Stack, snap), auth)
		if err != nil {
			return err
		}
		snap.Records[request.Key] = store.Record{Key: request.Key, Stack: record.Restore(source.Stack, snap, answers)}
		return nil
	}
	draft, err := l.draft(ctx, snap, request.Revision, in.Drafts)
	if err != nil {
		return err
	}
	if draft.Stack == nil {
		in.Unbuildable[request.Key] = draft.Invalid
		return nil
	}
	if _, lookedUp := in.Drafts[request.Revision.ID]; !lookedUp {
		if err := l.Lookup(ctx, snap, draft.Stack); err != nil {
			return err
		}
	}
	answers, err := l.answers(ctx, in, request, record.Lookups(request, draft.Stack, snap), auth)
	if err != nil {
		return err
	}
	snap.Records[request.Key] = store.Record{Key: request.Key, Stack: record.Build(request, draft.Stack, snap, answers)}
	return nil
}
