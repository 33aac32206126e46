// Package reconcile takes one stack one step towards its manifest: it reads a
// snapshot, has it planned, and has the plan applied. A pass is short and
// level-triggered. It never waits for a rollout; it says when to come back.
package reconcile

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/apply"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// AtOnce is the Again of a pass that has changed something.
const AtOnce = time.Millisecond

const (
	freeClashes  = 10
	clashStep    = 50 * time.Millisecond
	slowestClash = 2 * time.Second
)

// Options are what a Reconciler works with.
type Options struct {
	Engine  engine.Engine
	Clock   clock.PassiveClock
	Cache   *cache.Cache
	Members *lease.Members
	Keyring *secrets.Keyring
	// ID, Image and Node are those of this controller.
	ID, Image, Node string
	// Parallelism bounds the calls that one pass makes at once.
	Parallelism int
	// Compile is the package's own if nil.
	Compile load.CompileFunc
	// Notify has notifications queued in each stack's status.
	Notify bool
}

// Reconciler is safe for concurrent use on different stacks.
type Reconciler struct {
	Options
	reader  *load.Loader
	applier *apply.Applier
	started time.Time

	mu     sync.Mutex
	stacks map[string]*memory
	term   string
}

// memory is what one pass leaves for the next, to save it work. Losing it changes no result.
type memory struct {
	outcomes plan.Outcomes
	drafts   load.Drafts
	logins   logins
	// clashes counts the passes in a row that met a conflict. The next waits until calm.
	clashes int
	calm    time.Time
}

// New returns a Reconciler.
func New(o Options) *Reconciler {
	return &Reconciler{
		Options: o,
		reader:  load.New(load.Options{Engine: o.Engine, Cache: o.Cache, Clock: o.Clock, Compile: o.Compile, Parallelism: o.Parallelism}),
		applier: apply.New(o.Engine, o.Cache, o.Members, o.ID, o.Parallelism),
		started: o.Clock.Now(),
		stacks:  map[string]*memory{},
	}
}

// Result is what a pass found and did.
type Result struct {
	// Again is when the stack needs another pass even if no event comes, or 0 for never.
	Again time.Duration
	// Released is set when the stack is gone, or is another replica's.
	Released bool
	// Before and After are the stored status. After is nil if it is not known.
	Before, After *v1alpha1.StackStatus
	Outcomes      plan.Outcomes
	Conflicts     int
}

// Reconcile makes one pass over a stack, if it is this replica's to work on.
// delivered lists the notifications that have reached the webhook.
func (r *Reconciler) Reconcile(ctx context.Context, stack string, delivered []string) (Result, error) {
	term, began := r.Members.Term(), r.now()
	if term == "" {
		return Result{Again: time.Second}, nil
	}
	r.enter(term)
	leases, err := r.reader.Leases(ctx, stack)
	if err != nil {
		return Result{}, err
	}
	if ours, err := r.owns(ctx, stack, lease.Of(leases)); err != nil || !ours {
		return Result{Released: err == nil}, err
	}
	if wait := r.memory(stack).calm.Sub(began); wait > 0 {
		return Result{Again: wait}, nil
	}
	snap, err := r.reader.Snapshot(ctx, stack)
	if err != nil {
		return Result{}, err
	}
	// The claim is made on the snapshot's Leases, which may be newer.
	table := lease.Of(snap.Leases)
	if ours, err := r.owns(ctx, stack, table); err != nil || !ours {
		return Result{Released: err == nil}, err
	}

	m := r.memory(stack)
	opened, warnings := m.logins.open(r.Keyring, snap.Credentials)
	auth := func(image string) string { encoded, _ := opened.For(image); return encoded }
	in := plan.Input{
		Snapshot: snap, Outcomes: m.outcomes, Held: table.Held(), Controller: term, Began: began, Image: r.Image, Node: r.Node,
		Credential: func(image string) string { _, fingerprint := opened.For(image); return fingerprint },
		Warnings:   warnings, Notify: r.Notify, Delivered: delivered,
	}
	var p plan.Plan
	err = r.reader.PlanWith(ctx, &in, &m.drafts, auth, func() []record.Request {
		in.Now = r.now()
		p = plan.Make(in)
		return p.Needs
	})
	if err != nil {
		return Result{}, err
	}
	if len(snap.Unreadable) > 0 {
		logr.FromContextOrDiscard(ctx).Info("leaving the stack alone", "reason", snap.Unreadable[0])
	}

	report, err := r.applier.Apply(ctx, snap, p, auth)
	return r.conclude(snap, p, m, report), err
}

func (r *Reconciler) conclude(snap *snapshot.Stack, p plan.Plan, m *memory, report apply.Report) Result {
	result := Result{Again: p.Again, Before: snap.State(), Outcomes: report.Outcomes, Conflicts: report.Conflicts}
	if report.Moved {
		result.Again = AtOnce
	}
	if m.clashes++; report.Conflicts == 0 {
		m.clashes = 0
	}
	// A conflict that reading cannot clear must not spin: each pass writes the Status, whose event starts the next.
	if m.clashes > freeClashes {
		m.calm = r.now().Add(min(time.Duration(m.clashes-freeClashes)*clashStep, slowestClash))
	}
	// An outcome counts as read only once the status that was planned from it is stored.
	if report.Stored || p.Status == nil {
		result.After, m.outcomes = p.Status, nil
	}
	m.outcomes = m.outcomes.With(report.Outcomes)
	if p.Status == nil && !report.Moved {
		result.Released = true
		r.forget(snap.Name)
	}
	return result
}

// enter distrusts the mirror after a lapse of the heartbeat. Others may have
// done anything meanwhile, even deleted a stack, and those events may still be on their way.
func (r *Reconciler) enter(term string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term != "" && r.term != term {
		r.Cache.Invalidate()
	}
	r.term = term
}

func (r *Reconciler) owns(ctx context.Context, stack string, table lease.Table) (bool, error) {
	owner, err := r.Members.Owner(ctx, stack, table)
	if err != nil {
		return false, fmt.Errorf("finding who holds %s: %w", stack, err)
	}
	if owner != r.ID {
		r.forget(stack)
	}
	return owner == r.ID, nil
}

// Release hands back this replica's leases of a stack.
func (r *Reconciler) Release(ctx context.Context, stack string) error {
	return r.applier.Release(ctx, stack)
}

// now moves as the monotonic clock does, so that setting the host's time ends no soak.
func (r *Reconciler) now() time.Time {
	return r.started.Round(0).Add(r.Clock.Since(r.started))
}

func (r *Reconciler) memory(stack string) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stacks[stack] == nil {
		r.stacks[stack] = &memory{}
	}
	return r.stacks[stack]
}

func (r *Reconciler) forget(stack string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.stacks, stack)
}
