package stack

import (
	"context"
	"errors"

	"github.com/go-logr/logr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/apply"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// memory is what one pass leaves for the next, to save it work or time. Losing it does no harm.
type memory struct {
	outcomes op.Outcomes
	drafts   load.Drafts
	logins   secrets.LoginCache
	setbacks setbacks
	stall    stall
	pidless  pidless
	reached  reached
	still    standstills
	// checkedAction is the Raft index of the last action ahead of which no request was missed.
	checkedAction uint64
}

// Reconcile implements manager.Controller.
func (c *Controller) Reconcile(ctx context.Context, request manager.Request) (manager.Result, error) {
	began := c.now()
	snap, err := c.loader.Snapshot(ctx, request.Key)
	if err != nil {
		return manager.Result{}, err
	}
	// The leases are claimed on the snapshot's version of them, which may be newer than the one that the manager read.
	leases := lease.Of(snap.Leases)
	owned, err := c.members.Owns(ctx, snap.Name, leases.Controllers())
	if err != nil {
		return manager.Result{}, err
	}
	if !owned {
		c.Forget(snap.Name)
		return manager.Result{}, nil
	}

	c.noteSeen(snap)
	m := c.memoryOf(snap.Name)
	m.pidless = m.pidless.mark(snap, began)
	m.still = m.still.mark(snap, began)
	if found, err := c.loader.FindMissedRequests(ctx, snap, &m.checkedAction); found || err != nil {
		return manager.Result{Requeue: found}, err
	}
	warnings := expiryWarnings(snap)
	opened, err := m.logins.Open(c.options.Keyring, snap.Credentials)
	if err != nil {
		warnings = append(warnings, err.Error())
	}
	keepUsableCredentials(c.options.Keyring, snap)
	auth := func(image string) string { encoded, _ := opened.For(image); return encoded }
	in := plan.Input{
		Snapshot: snap, Held: leases.Held(), Warnings: warnings,
		Outcomes:   m.setbacks.outcomes(m.outcomes, snap, began),
		Controller: request.Term, Image: c.options.Image, Node: c.members.Self().Node,
		Began:      began.Add(-m.stall.after(snap.State())),
		Credential: func(image string) string { _, fingerprint := opened.For(image); return fingerprint },
		Notify:     c.options.Notify != nil, Delivered: c.notifier.delivered(snap.Name),
	}
	if in.Nodes, err = c.loader.Nodes(ctx); err != nil {
		return manager.Result{}, err
	}
	if status := snap.State(); status != nil {
		m.reached = m.reached.mark(ctx, c.engine, snap, status.Clock.Read(in.Controller, in.Began))
	}
	var p plan.Plan
	err = c.loader.PlanWith(ctx, &in, &m.drafts, auth, func() []record.Request {
		in.Now = c.now()
		p = plan.Make(in)
		return p.Needs
	})
	if postponed, ok := errors.AsType[*load.Postponed](err); ok {
		logr.FromContextOrDiscard(ctx).Info("waiting for a registry", "image", postponed.Reference,
			"reason", postponed.Reason)
		return manager.Result{RequeueAfter: postponed.After}, nil
	}
	if err == nil && p.Asks != placement.AskNothing {
		if in.Survey, err = c.loader.Survey(ctx, p.Asks); err == nil {
			p = plan.Make(in)
		}
	}
	if err != nil {
		return manager.Result{}, err
	}
	logPlan(logr.FromContextOrDiscard(ctx), snap, p)

	report, err := c.applier.Apply(ctx, apply.Request{
		Snapshot: snap, Plan: p, Term: request.Term, Auth: auth, Unseal: c.options.Keyring.Unseal,
	})
	if report.TimedOut {
		m.stall.add(in.Now, c.now(), report.Stored && p.WriteStatus)
	}
	return c.conclude(ctx, snap, p, report, err)
}

var errIllegalMove = errors.New("illegal move: the state machine has no such transition")

// logPlan reports an illegal move as an error, which fails the scenario tests and the simulation.
func logPlan(log logr.Logger, snap *snapshot.Stack, p plan.Plan) {
	if len(snap.Unreadable) > 0 {
		log.Info("leaving the stack alone", "reason", snap.Unreadable[0])
	}
	for _, move := range p.Moves {
		log := log.WithValues("service", move.Service, "event", move.Event, "from", move.From, "to", move.To)
		if move.Legal() {
			log.V(1).Info("a service changes state")
		} else {
			log.Error(errIllegalMove, "this is a bug in stackop; please report it")
		}
	}
}

// remember keeps what the next pass, the metrics and the notifier need to know of this one.
func (c *Controller) remember(ctx context.Context, snap *snapshot.Stack, p plan.Plan, report apply.Report) {
	c.metrics.countWrites(report)
	m := c.memoryOf(snap.Name)
	// An outcome counts as read only once the status that was planned from it is stored.
	if report.Stored || p.Status == nil {
		m.outcomes = nil
	}
	m.outcomes = m.outcomes.With(report.Outcomes)

	switch {
	case p.Status == nil && !report.Moved:
		c.Forget(snap.Name)
	case p.Status != nil && report.Stored:
		c.statusStored(ctx, snap.Name, snap.State(), p.Status)
	}
}

func (c *Controller) statusStored(ctx context.Context, stack string, before, after *v1alpha1.StackStatus) {
	if before == nil || before.Phase != after.Phase || before.Revision != after.Revision {
		logr.FromContextOrDiscard(ctx).Info("the phase has changed",
			"phase", after.Phase, "revision", after.Revision, "message", after.Message)
	}
	c.metrics.countEndedRollouts(before, after)
	c.notifier.offer(stack, after.Outbox)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owned[stack] = gaugeValuesOf(after)
}

func (c *Controller) memoryOf(stack string) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.memories[stack] == nil {
		c.memories[stack] = &memory{}
	}
	return c.memories[stack]
}
