package client

import (
	"bytes"
	"context"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// requests are the revisions and actions of one stack, whether or not a controller has answered them.
type requests struct {
	stack string
	// status is nil if the stack has none.
	status    *v1alpha1.StackStatus
	revisions []store.Revision
	actions   []store.Action
}

// requestsBefore reads what decides whether manifest makes a new revision.
//
// Storing nothing is right only if no delete or newer manifest is waiting for an answer, and those may have no label.
// So unchanged input needs the list of every config. Changed input is stored whatever else is waiting, and is spared
// that list, which grows with the swarm.
func (c Client) requestsBefore(ctx context.Context, stack string, manifest []byte) (requests, error) {
	status, err := c.Status(ctx, stack)
	if err != nil {
		return requests{}, err
	}
	if c.targetHas(ctx, status, manifest) {
		return c.allRequests(ctx, stack, status)
	}
	found, err := c.labelledRequests(ctx, stack, status)
	if _, unchanged := found.unchanged(manifest); err != nil || !unchanged {
		return found, err
	}
	// The input equals a revision that was stored a moment ago, and that the status does not list yet.
	return c.allRequests(ctx, stack, status)
}

// targetHas reports whether the target revision is known to have exactly this manifest. It only chooses how the
// requests are listed, so a failed read counts as no.
func (c Client) targetHas(ctx context.Context, status *v1alpha1.StackStatus, manifest []byte) bool {
	target := store.Target(status)
	if target == nil {
		return false
	}
	config, err := c.Engine.Config(ctx, target.ID)
	return err == nil && bytes.Equal(config.Spec.Data, manifest)
}

// labelledRequests is cheap, but misses a request that was stored with no label and has not been answered yet.
func (c Client) labelledRequests(ctx context.Context, stack string, status *v1alpha1.StackStatus) (requests, error) {
	found := requests{stack: stack, status: status}
	var revisions, actions []swarm.Config
	list := func(kind v1alpha1.Kind, into *[]swarm.Config) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			*into, err = c.Engine.Configs(ctx, labelled(kind, stack))
			return err
		}
	}
	err := parallel.All(ctx, parallelCalls, list(v1alpha1.KindStack, &revisions), list(v1alpha1.KindAction, &actions))
	for _, config := range revisions {
		found.revisions = append(found.revisions, store.RevisionOf(config))
	}
	for _, config := range actions {
		found.actions = append(found.actions, store.ActionOf(config))
	}
	return found, err
}

// allRequests also finds the requests that have no label. No filter matches those, so it lists every config.
func (c Client) allRequests(ctx context.Context, stack string, status *v1alpha1.StackStatus) (requests, error) {
	found := requests{stack: stack, status: status}
	configs, err := c.Engine.Configs(ctx, engine.Filter{})
	for _, config := range configs {
		switch class := store.Classify(config); {
		case class.Stack != stack:
		case class.Kind == v1alpha1.KindStack:
			found.revisions = append(found.revisions, store.RevisionOf(config))
		case class.Kind == v1alpha1.KindAction:
			found.actions = append(found.actions, store.ActionOf(config))
		}
	}
	return found, err
}

// unchanged returns the newest revision, and whether it has exactly this manifest and is still to be rolled out.
func (r requests) unchanged(manifest []byte) (v1alpha1.RevisionStatus, bool) {
	newest := r.newest()
	status := r.statusOf(newest)
	switch status.Phase {
	case v1alpha1.PhaseInvalid, v1alpha1.PhaseSuperseded, v1alpha1.PhaseOrphaned:
		return status, false
	default:
		// A copy that has no number yet may be part of a restored history, and never be deployed.
		counts := newest.ID != "" && (status.Number > 0 || !store.IsCopy(newest.Config))
		same := counts && bytes.Equal(newest.Spec.Data, manifest) && !r.undoneAfter(newest.Index)
		if same && newest.Follows() != "" && status.Phase != v1alpha1.PhaseReady {
			return r.unchangedBesideFollow(status)
		}
		return status, same
	}
}

// newest is the revision that was stored last. Its ID is empty if there is none. A follow revision
// counts only once it has a number, since the controllers may remove it unread.
func (r requests) newest() (newest store.Revision) {
	for _, revision := range r.revisions {
		if revision.Index > newest.Index && (revision.Follows() == "" || r.statusOf(revision).Number > 0) {
			newest = revision
		}
	}
	return newest
}

// statusOf prefers the stack's status, because the revision's own labels are written later.
func (r requests) statusOf(revision store.Revision) v1alpha1.RevisionStatus {
	if listed := store.RevisionByID(r.status, revision.ID); listed != nil {
		return *listed
	}
	return revision.Status()
}

// undoneAfter reports whether a request that came after the revision at index has undone it, or is about to.
func (r requests) undoneAfter(index uint64) bool {
	if s := r.status; s != nil && (s.Marks.TargetIndex > index || (s.Deletion != nil && s.Deletion.Index > index)) {
		return true
	}
	undoing := []v1alpha1.Verb{v1alpha1.VerbDelete, v1alpha1.VerbRollback, v1alpha1.VerbAbort}
	return slices.ContainsFunc(r.actions, func(action store.Action) bool {
		return slices.Contains(undoing, action.Request.Verb) && action.Index > index && !action.Finished()
	})
}

// lastIndex is the Raft index of the newest request of any kind.
func (r requests) lastIndex() uint64 {
	index := r.newest().Index
	for _, action := range r.actions {
		index = max(index, action.Index)
	}
	return index
}
