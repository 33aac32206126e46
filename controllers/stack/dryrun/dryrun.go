// Package dryrun runs the planner on a manifest that has not been stored, for `stackop plan`.
package dryrun

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Proposal is a revision that has not been stored.
type Proposal struct {
	Stack    string
	Manifest []byte
	// Configs would be stored with it. Their content is compared with that of adopted configs.
	Configs []swarm.ConfigSpec
	// Rollback, if set, is the action that would make the revision. Manifest is then not used.
	Rollback *v1alpha1.ActionSpec
	// Auth returns the encoded registry credential for an image. It may be nil.
	Auth func(image string) string
}

// Result is a preview, and the stack as it was read for it, with the proposal as its newest revision.
type Result struct {
	plan.Preview
	Snapshot *snapshot.Stack
}

// Run runs the controllers' planner on a proposal. It writes nothing, and needs no controller.
func Run(ctx context.Context, e engine.Engine, proposal Proposal) (Result, error) {
	loader, err := load.ForStack(ctx, e, proposal.Stack)
	if err != nil {
		return Result{}, err
	}
	snap, err := loader.Snapshot(ctx, proposal.Stack)
	if err != nil {
		return Result{}, err
	}
	config, restores := swarm.ConfigSpec{Data: proposal.Manifest}, 0
	config.Labels = map[string]string{v1alpha1.LabelStack: proposal.Stack}
	if proposal.Rollback != nil {
		if config, restores, err = plan.RollbackRevision(snap, *proposal.Rollback); err != nil {
			return Result{}, fmt.Errorf("the rollback would be Rejected: %w", err)
		}
	}
	preview, err := previewOf(ctx, loader, snap, config, proposal)
	preview.Restores = restores
	return Result{preview, snap}, err
}

func previewOf(
	ctx context.Context, loader *load.Loader, snap *snapshot.Stack, config swarm.ConfigSpec, proposal Proposal,
) (_ plan.Preview, err error) {
	retry := repeatsFailure(snap, proposal.Manifest)
	revision := store.Revision{Index: math.MaxInt64, Config: swarm.Config{ID: "proposal", Spec: config}}
	snap.Revisions = append(snap.Revisions, revision)
	auth := proposal.Auth
	if auth == nil {
		auth = func(string) string { return "" }
	}

	var preview plan.Preview
	var proposed []snapshot.ObjectName
	in := plan.Input{Snapshot: snap, Held: lease.Of(snap.Leases).Held(), Now: time.Now()}
	if in.Nodes, err = loader.Nodes(ctx); err != nil {
		return plan.Preview{}, err
	}
	decide := func() (needs []record.Request) {
		// The proposed configs exist while records are built, and not while what is missing is listed.
		for _, name := range proposed {
			delete(snap.Objects, name)
		}
		preview, needs = plan.MakePreview(in, revision, retry)
		proposed = propose(snap, proposal.Configs)
		return needs
	}
	err = loader.PlanWith(ctx, &in, &load.Drafts{}, auth, decide)
	if err == nil && preview.Asks != placement.AskNothing {
		in.Survey, err = loader.Survey(ctx, preview.Asks)
		decide()
	}
	return preview, err
}

// propose adds the configs that the snapshot lacks, and returns their names.
func propose(snap *snapshot.Stack, configs []swarm.ConfigSpec) []snapshot.ObjectName {
	var added []snapshot.ObjectName
	for _, config := range configs {
		name := snapshot.ObjectName{Kind: spec.Config, Name: config.Name}
		if _, exists := snap.Objects[name]; !exists {
			snap.Objects[name] = snapshot.Object{
				Labels: config.Labels, Digest: sha256.Sum256(config.Data), Templating: config.Templating,
			}
			added = append(added, name)
		}
	}
	return added
}

// repeatsFailure reports whether `apply` would retry the newest revision instead of making one.
func repeatsFailure(snap *snapshot.Stack, manifest []byte) bool {
	state := snap.State()
	if state == nil || len(state.Revisions) == 0 {
		return false
	}
	newest := state.Revisions[len(state.Revisions)-1]
	stored, found := snap.Revision(newest.Index)
	return found && newest.Phase == v1alpha1.PhaseFailed && stored.Follows() == "" &&
		bytes.Equal(stored.Spec.Data, manifest)
}
