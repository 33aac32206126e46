package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-logr/logr"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/controllers/source/plan"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// Reconcile implements manager.Controller.
func (c *Controller) Reconcile(ctx context.Context, request manager.Request) (manager.Result, error) {
	result, err := c.pass(ctx, request)
	if errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrNotFound) {
		return manager.Result{Requeue: true, Conflict: true}, nil
	}
	return result, err
}

func (c *Controller) pass(ctx context.Context, request manager.Request) (manager.Result, error) {
	found, err := c.read(ctx, request.Key)
	if err != nil || found.newer {
		return manager.Result{}, err
	}
	w := writer{c, request}
	var result manager.Result
	if config, exists := found.inForce(); exists && request.Key != "" {
		// This also fences a replica that is still at work on an older config.
		if superseded, err := w.supersede(ctx, found.sources, config.Source); err != nil || superseded {
			return manager.Result{Requeue: true}, err
		}
		result, err = c.advance(ctx, w, found, config)
	} else {
		c.Forget(request.Key)
		err = w.answerWithoutSource(ctx, found)
	}
	if err != nil {
		return result, err
	}
	expiry, err := w.collect(ctx, found)
	result.RequeueAfter = assess.Sooner(result.RequeueAfter, expiry)
	return result, err
}

// read lists every config before a Sync is rejected for want of a Source. The cache may lack that Source,
// while another replica that has it is carrying the Sync out.
func (c *Controller) read(ctx context.Context, name string) (configs, error) {
	found, err := readConfigs(ctx, c.cache, name)
	if _, exists := found.inForce(); err != nil || exists || name == "" || len(found.unanswered()) == 0 {
		return found, err
	}
	fresh, err := c.cache.Afresh(ctx)
	if err != nil {
		return found, err
	}
	listed, err := readConfigs(ctx, fresh, name)
	if err != nil {
		return found, err
	}
	for _, config := range listed.sources {
		c.cache.ConfigChanged(config.ID, config.Spec.Name, groupOf(name))
	}
	return readConfigs(ctx, c.cache, name)
}

// advance makes one move for the config in force.
func (c *Controller) advance(ctx context.Context, w writer, found configs, config parsed) (manager.Result, error) {
	m := c.memoryOf(w.request.Key, w.request.Term, config)
	c.collectJobs(ctx, w.request, m)
	in, err := c.input(ctx, w.request.Key, m, found, config)
	if err != nil {
		return manager.Result{}, err
	}
	p, err := c.decide(ctx, &in)
	if err != nil {
		return manager.Result{}, err
	}
	if p.Outdated {
		m.poller.discard()
	}
	result := manager.Result{Requeue: p.Requeue, RequeueAfter: c.poll(w.request, m, in)}

	if len(p.Submit) > 0 {
		for _, due := range p.Submit {
			m.sent[due.Stack] = m.poller.commit.stack(due.Stack)
		}
		in.SubmitErrors = w.submit(ctx, config.Config, m.poller.commit, p.Submit)
		if in.Stacks, err = readStacks(ctx, c.cache, stackNames(in)); err != nil {
			return result, err
		}
		if p = plan.Make(in); len(p.Submit) > 0 || p.Outdated {
			result.Requeue, result.Setback = true, "a revision has not been stored"
		}
	}
	if err := w.supply(ctx, m, p.Supply); err != nil {
		result.Requeue, result.Setback = true, err.Error()
	}
	if err := w.storeStatus(ctx, config.Source, p.Status); err != nil {
		return result, err
	}
	c.metrics.observe(in.Name, p.Status)
	result.RequeueAfter = assess.Sooner(result.RequeueAfter, c.deliver(w.request, m, p.Status))
	return result, w.answer(ctx, p.Answers)
}

// collectJobs takes in the results of the jobs that have ended.
func (c *Controller) collectJobs(ctx context.Context, request manager.Request, m *memory) {
	log, now := logr.FromContextOrDiscard(ctx), c.clock.Now()
	if result := m.poller.collect(request, now); result != "" {
		c.metrics.polls.WithLabelValues(result).Inc()
	}
	if result := m.reports.collect(request, now); result != "" {
		c.metrics.reports.WithLabelValues(result).Inc()
	}
	if result := m.notifications.collect(request, now); result != "" && *m.notifications.failure != "" {
		log.Info("a notification was not delivered", "reason", *m.notifications.failure, "result", result)
	}
}

func (c *Controller) input(
	ctx context.Context, name string, m *memory, found configs, config parsed,
) (in plan.Input, err error) {
	in = plan.Input{
		Name: name, Config: config.Source, Stored: found.sources.State(), Syncs: found.unanswered(),
		Spec: m.spec, Invalid: m.invalid, Warnings: source.Warnings(m.spec), Poll: m.poller.last,
		Reported: m.reports.settled, ForgeError: m.reports.failure,
		Notified: m.notifications.settled, Notify: c.options.Notify != nil, Now: c.clock.Now(),
	}
	names := stackNames(in)
	c.watch(name, names)
	maps.DeleteFunc(m.sent, func(stack string, _ source.Stack) bool { return !slices.Contains(names, stack) })
	err = readSwarm(ctx, c.cache, &in)
	return in, err
}

// decide plans again from a list of every config before a Source's first revision of a stack. The cache may lack
// the events that show another Source's claim, and no version fences that.
func (c *Controller) decide(ctx context.Context, in *plan.Input) (plan.Plan, error) {
	p := plan.Make(*in)
	if !slices.ContainsFunc(p.Submit, func(s plan.Submit) bool { return s.First }) {
		return p, nil
	}
	fresh, err := c.cache.Afresh(ctx)
	if err == nil {
		err = readSwarm(ctx, fresh, in)
	}
	return plan.Make(*in), err
}

// stackNames lists the stacks that the commit has, and those that the status has.
func stackNames(in plan.Input) []string {
	var names []string
	for _, stack := range cmp.Or(in.Stored, &sourceapi.SourceStatus{}).Stacks {
		names = append(names, stack.Name)
	}
	if in.Poll != nil && in.Poll.Fetched != nil {
		for _, stack := range in.Poll.Fetched.Stacks {
			names = append(names, stack.Name)
		}
	}
	return text.Distinct(names)
}
