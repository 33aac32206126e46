package submit

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/docker/docker/api/types/swarm"
	"golang.org/x/sync/errgroup"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/follow"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Standing is what a stack has been asked for so far, answered or not.
type Standing struct {
	Stack string
	// State is nil if the stack has no status.
	State     *v1alpha1.StackStatus
	Revisions []store.Revision
	Actions   []store.Action
}

// ReadStanding makes three small reads side by side.
func ReadStanding(ctx context.Context, e engine.Engine, stack string) (Standing, error) {
	standing := Standing{Stack: stack}
	var revisions, actions []swarm.Config
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		standing.State, err = follow.State(ctx, e, stack)
		return err
	})
	group.Go(func() (err error) {
		revisions, err = e.Configs(ctx, follow.Labelled(v1alpha1.KindStack, stack))
		return err
	})
	group.Go(func() (err error) {
		actions, err = e.Configs(ctx, follow.Labelled(v1alpha1.KindAction, stack))
		return err
	})
	err := group.Wait()
	for _, config := range revisions {
		standing.Revisions = append(standing.Revisions, store.RevisionOf(config))
	}
	for _, config := range actions {
		standing.Actions = append(standing.Actions, store.ActionOf(config))
	}
	return standing, err
}

// Complete adds the requests that were stored with no label, and that no
// controller has answered yet. No filter finds those, so it lists every config.
func (s Standing) Complete(ctx context.Context, e engine.Engine) (Standing, error) {
	configs, err := e.Configs(ctx, engine.Filter{})
	s.Revisions, s.Actions = nil, nil
	for _, config := range configs {
		switch class := store.Classify(config); {
		case class.Stack != s.Stack:
		case class.Kind == v1alpha1.KindStack:
			s.Revisions = append(s.Revisions, store.RevisionOf(config))
		case class.Kind == v1alpha1.KindAction:
			s.Actions = append(s.Actions, store.ActionOf(config))
		}
	}
	return s, err
}

// Equal finds the newest revision, if it is this very manifest and is still the one to be rolled out.
func (s Standing) Equal(manifest []byte) (v1alpha1.RevisionStatus, bool) {
	newest := s.Newest()
	status := s.statusOf(newest)
	spent := slices.Contains([]v1alpha1.Phase{v1alpha1.PhaseInvalid, v1alpha1.PhaseSuperseded, v1alpha1.PhaseOrphaned}, status.Phase)
	return status, newest.ID != "" && bytes.Equal(newest.Spec.Data, manifest) && !spent && !s.overtaken(newest.Index)
}

// Newest is the revision that was stored last. Its ID is empty if there is none.
func (s Standing) Newest() (newest store.Revision) {
	for _, revision := range s.Revisions {
		if revision.Index > newest.Index {
			newest = revision
		}
	}
	return newest
}

// statusOf prefers the Status, since a manifest's own labels may lag.
func (s Standing) statusOf(revision store.Revision) v1alpha1.RevisionStatus {
	if s.State != nil {
		for _, status := range s.State.Revisions {
			if status.ID == revision.ID {
				return status
			}
		}
	}
	return revision.Status()
}

// overtaken reports whether something that came after the revision at index undoes it, or is about to.
func (s Standing) overtaken(index uint64) bool {
	if state := s.State; state != nil && (state.Marks.TargetIndex > index || (state.Deletion != nil && state.Deletion.Index > index)) {
		return true
	}
	return slices.ContainsFunc(s.Actions, func(action store.Action) bool {
		undoes := slices.Contains([]v1alpha1.Verb{v1alpha1.VerbDelete, v1alpha1.VerbRollback, v1alpha1.VerbAbort}, action.Request.Verb)
		return undoes && action.Index > index && !action.Finished()
	})
}

// lastIndex is the Raft index of the newest request of any kind.
func (s Standing) lastIndex() uint64 {
	index := s.Newest().Index
	for _, action := range s.Actions {
		index = max(index, action.Index)
	}
	return index
}

// ReadRecord returns nil if the record does not exist.
func ReadRecord(ctx context.Context, e engine.Engine, stack string, key v1alpha1.RecordKey) (*spec.Stack, error) {
	if key == "" {
		return nil, nil
	}
	config, err := e.Config(ctx, store.RecordName(stack, key))
	if errors.Is(err, engine.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	record, err := store.RecordOf(config)
	return record.Stack, err
}
