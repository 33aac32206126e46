// Package apply carries out a plan, under the stack's leases. It decides
// nothing: each write goes with the version that it was planned from, and
// whatever went wrong is reported for the next plan to deal with.
package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"

	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// BlockedError means that the Status or the Leases cannot be stored until a person acts. No plan can do without them.
type BlockedError struct {
	Config, Reason string
}

func (e *BlockedError) Error() string { return e.Config + " cannot be stored: " + e.Reason }

// Applier carries out plans for one controller. It is safe for concurrent use on different stacks.
type Applier struct {
	engine  engine.Engine
	cache   *cache.Cache
	members *lease.Members
	self    string

	// parallelism bounds one stack's writes, and writers those of all stacks
	// together: every write queues for the same lock as Swarm's scheduler.
	parallelism int
	writers     chan struct{}

	// claims has the stacks whose Leases this controller has ever tried to write, and the version that it
	// last tried to replace. Such a write can land late.
	claimsMu sync.Mutex
	claims   map[string]swarm.Version
}

// New returns an Applier. With a parallelism of 1 it starts no goroutine.
func New(e engine.Engine, c *cache.Cache, members *lease.Members, parallelism int) *Applier {
	return &Applier{
		engine: e, cache: c, members: members, self: members.Self().ID,
		parallelism: parallelism, writers: make(chan struct{}, 2*parallelism), claims: map[string]swarm.Version{},
	}
}

// Report is what came of a plan.
type Report struct {
	Outcomes op.Outcomes
	// Stored is set if the plan's status is now the stored one.
	Stored bool
	// Moved is set if the swarm is no longer as the plan saw it, by our writes or by another's.
	Moved     bool
	Conflicts int
	// Writes counts those that the engine took, to objects of any type.
	Writes int
	// TimedOut is set if the engine gave up on one.
	TimedOut bool
}

// run is one plan being carried out.
type run struct {
	*Applier
	snap   *snapshot.Stack
	plan   plan.Plan
	auth   func(image string) string
	unseal func(sealed string) ([]byte, error)
	log    logr.Logger
	term   string
	// state is the stored status that the operations rest on.
	state string
	// heldUp is set once the create of a prerequisite has timed out.
	heldUp atomic.Bool

	mu     sync.Mutex
	report Report
}

// errReplan ends a run whose plan is out of date.
var errReplan = errors.New("plan again")

var errConflict = fmt.Errorf("another writer came first: %w", errReplan)

// Request is a plan, and what it was made from.
type Request struct {
	Snapshot *snapshot.Stack
	Plan     plan.Plan
	// Term is the one in which the snapshot was read. In any other, nothing more is written.
	Term string
	// Auth returns the encoded registry credential for an image.
	Auth func(image string) string
	// Unseal opens a sealed secret.
	Unseal func(sealed string) ([]byte, error)
}

// Apply carries out a plan. A conflict is not an error: it is reported as Moved.
func (a *Applier) Apply(ctx context.Context, request Request) (Report, error) {
	r := &run{
		Applier: a, snap: request.Snapshot, plan: request.Plan, term: request.Term, auth: request.Auth,
		unseal: request.Unseal,
		log:    logr.FromContextOrDiscard(ctx), report: Report{Outcomes: op.Outcomes{}},
	}
	for _, stage := range []func(context.Context) error{
		r.holdLeases, r.storeRecords, r.createPrerequisites, r.storeStatus,
		r.writeServices, r.createRollback, r.label, r.collect,
	} {
		if r.lapsed() {
			return r.report, lease.ErrLapsed
		}
		err := stage(ctx)
		if errors.Is(err, errReplan) {
			r.report.Moved = true
			break
		}
		if err != nil {
			return r.report, err
		}
	}
	return r.report, nil
}

// lapsed reports whether the others may have taken over since the snapshot was read.
// No version fences a create or a removal, so it is asked again before each stage and each operation.
func (r *run) lapsed() bool {
	return r.members.RequireTerm(r.term) != nil
}

// recordOutcome records how a write went. It returns nil if the write was made,
// errReplan if the next plan has to deal with it, and otherwise what went wrong.
func (r *run) recordOutcome(ref op.Ref, outcome op.Outcome, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(err, engine.ErrConflict) {
		r.report.Conflicts++
		return errConflict
	}
	if err != nil {
		outcome.Error, outcome.Refused = err.Error(), errors.Is(err, engine.ErrRefused)
	}
	r.report.Outcomes[ref] = outcome
	r.report.TimedOut = r.report.TimedOut || timedOut(err)
	switch {
	case err == nil:
		r.report.Writes++
		return nil
	case outcome.Refused:
		r.log.Info("the engine refused a write", "kind", ref.Type, "name", ref.Name, "reason", outcome.Error)
		return errReplan
	default:
		return fmt.Errorf("cannot write %s %s: %w", ref.Type, ref.Name, err)
	}
}

// each does every job, several at a time, and returns the worst error.
func each[T any](ctx context.Context, r *run, jobs []T, do func(context.Context, T) error) error {
	errs := make([]error, len(jobs))
	parallel.Each(len(jobs), r.parallelism, func(i int) {
		// A pass on a virtual scheduler has a parallelism of 1, and must not block on a channel.
		if r.parallelism > 1 {
			r.writers <- struct{}{}
			defer func() { <-r.writers }()
		}
		errs[i] = do(ctx, jobs[i])
	})
	return worstError(errs)
}

func worstError(errs []error) error {
	var replan error
	for _, err := range errs {
		if errors.Is(err, errReplan) {
			replan = err
		} else if err != nil {
			return err
		}
	}
	return replan
}
