package sim

import (
	"context"
	"errors"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// connection is the engine as one controller sees it. Every call sleeps, which
// is where other goroutines run, and where faults are injected.
type connection struct {
	engine.Engine
	*process
}

var (
	errTimeout = engine.NewError(engine.ErrUnknownOutcome, "context deadline exceeded")
	errDead    = engine.NewError(engine.ErrUnknownOutcome, "the controller has crashed")
)

// write is a call that changes the swarm.
type write struct {
	action engine.EventAction
	kind   engine.ObjectType
	id     string
	name   string
	// service is the spec that is sent, and labels those of a config.
	service *swarm.ServiceSpec
	labels  map[string]string

	by     *process
	sentAt time.Duration
	// committedAt is when its sender had last stored the stack's Status.
	committedAt time.Duration
	// stack is the one that the object belongs to, or nil. pass names the one that was being reconciled, if any.
	stack *stack
	pass  string
}

func (w *write) String() string { return string(w.action) + " " + string(w.kind) + " " + w.name }

// isOwnRevision is true of the create of a Source's revision, or of a followed image's.
func (w *write) isOwnRevision() bool {
	return w.action == engine.Created && w.labels[v1alpha1.LabelAuthor] != ""
}

// provokeUsers is for a write that is held up. If it changes what a stack runs, its users may act before it lands.
func (w *write) provokeUsers() {
	if w.kind == engine.TypeService || w.isOwnRevision() {
		w.stack.users.actSoon()
	}
}

func read[T any](c connection, ask func(*model.Swarm) (T, error)) (T, error) {
	var none T
	c.wait(c.latency())
	if c.world.injects(Crash, 0.02) {
		c.crash("at a read")
	}
	switch {
	case c.dead:
		return none, errDead
	case c.staleSwarm != nil:
		return ask(c.staleSwarm)
	}
	result, err := ask(c.world.swarm)
	if c.world.injects(Freeze, 0.05) {
		c.freeze("with an answer in hand")
		c.wait(0)
	}
	return result, err
}

func (c connection) send(ctx context.Context, w *write, apply func() error) error {
	if c.dead {
		return errDead
	}
	world := c.world
	w.by, w.sentAt = c.process, world.now
	w.stack, w.pass = world.stackOf(w.name, w.labels), passOf(ctx)
	if w.stack != nil {
		w.stack.judge.sending(w)
	}
	odds := faultPercent(w)
	if world.injects(Freeze, odds) {
		c.freeze("before it can " + w.String())
		w.provokeUsers()
	}
	c.wait(c.latency())
	if world.injects(Crash, odds/2) {
		c.crash("before it can " + w.String())
	}
	switch {
	case c.dead:
		return errDead
	case c.staleSwarm != nil:
		c.wait(min(c.staleUntil-world.now, c.timeout(ctx)))
		return errTimeout
	case world.injects(LateWrite, odds):
		return c.loseAnswer(ctx, w, apply)
	case w.action == engine.Updated && w.stack != nil && world.injects(Conflict, 2*odds):
		w.stack.users.causeConflict(w)
	}
	err := world.commit(w, apply)
	if world.injects(Crash, odds/2) {
		c.crash("just after")
		return errDead
	}
	if c.staleSwarm == nil && world.injects(StaleReads, odds/2) {
		c.cutOff()
	}
	return err
}

// loseAnswer gives no answer. The write commits at once, some time after the timeout, or never.
func (c connection) loseAnswer(ctx context.Context, w *write, apply func() error) error {
	world := c.world
	wait := world.callRandom.between(100*time.Millisecond, c.timeout(ctx))
	soon, late := world.callRandom.between(0, time.Second), world.callRandom.between(0, 20*time.Second)
	const never = -1
	lands := pick(world.callRandom, 0, wait+soon, wait+late, never)
	if lands != never {
		world.logf(c.id, "will get no answer to %s, which lands in %s", w, lands)
		world.afterPending(lands, func() { _ = world.commit(w, apply) })
		w.provokeUsers()
	} else {
		world.logf(c.id, "will get no answer to %s, which is lost", w)
	}
	c.unansweredUntil = max(c.unansweredUntil, world.now+wait)
	c.wait(wait)
	return errTimeout
}

func (c connection) create(ctx context.Context, w *write, apply func() (string, error)) (string, error) {
	w.action = engine.Created
	err := c.send(ctx, w, func() (err error) {
		w.id, err = apply()
		return err
	})
	if err != nil {
		return "", err
	}
	return w.id, nil
}

func (c connection) remove(
	ctx context.Context, kind engine.ObjectType, id string, apply func(context.Context, string) error,
) error {
	w := &write{action: engine.Removed, kind: kind, id: id, name: c.world.names[id]}
	return c.send(ctx, w, func() error { return apply(ctx, id) })
}

func (c connection) Configs(ctx context.Context, filter engine.Filter) ([]swarm.Config, error) {
	return read(c, func(s *model.Swarm) ([]swarm.Config, error) { return s.Configs(ctx, filter) })
}

func (c connection) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	return read(c, func(s *model.Swarm) (swarm.Config, error) { return s.Config(ctx, idOrName) })
}

func (c connection) Secrets(ctx context.Context, filter engine.Filter) ([]swarm.Secret, error) {
	return read(c, func(s *model.Swarm) ([]swarm.Secret, error) { return s.Secrets(ctx, filter) })
}

func (c connection) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	return read(c, func(s *model.Swarm) ([]swarm.Service, error) { return s.Services(ctx, filter) })
}

func (c connection) ServiceCounts(ctx context.Context) ([]engine.ServiceCount, error) {
	return read(c, func(s *model.Swarm) ([]engine.ServiceCount, error) { return s.ServiceCounts(ctx) })
}

func (c connection) ReachTasks(ctx context.Context, id string) error {
	_, err := read(c, func(s *model.Swarm) (struct{}, error) { return struct{}{}, s.ReachTasks(ctx, id) })
	return err
}

func (c connection) ServiceLogs(ctx context.Context, id string, n int) ([]string, error) {
	return read(c, func(s *model.Swarm) ([]string, error) { return s.ServiceLogs(ctx, id, n) })
}

func (c connection) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	return read(c, func(s *model.Swarm) ([]swarm.Task, error) { return s.Tasks(ctx, filter) })
}

func (c connection) Nodes(ctx context.Context) ([]swarm.Node, error) {
	return read(c, func(s *model.Swarm) ([]swarm.Node, error) { return s.Nodes(ctx) })
}

func (c connection) Networks(ctx context.Context, filter engine.Filter) ([]engine.Network, error) {
	return read(c, func(s *model.Swarm) ([]engine.Network, error) { return s.Networks(ctx, filter) })
}

func (c connection) Network(ctx context.Context, idOrName string) (engine.Network, error) {
	return read(c, func(s *model.Swarm) (engine.Network, error) { return s.Network(ctx, idOrName) })
}

func (c connection) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	return read(c, func(*model.Swarm) (engine.Image, error) {
		image, err := c.Engine.ResolveImage(ctx, reference, auth)
		if errors.Is(err, engine.ErrUnknownOutcome) {
			c.world.lookupFailed(reference)
		}
		return image, err
	})
}

func (c connection) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	w := &write{kind: engine.TypeConfig, name: spec.Name, labels: spec.Labels}
	return c.create(ctx, w, func() (string, error) { return c.Engine.CreateConfig(ctx, spec) })
}

func (c connection) CreateSecret(ctx context.Context, spec swarm.SecretSpec) (string, error) {
	w := &write{kind: engine.TypeSecret, name: spec.Name}
	return c.create(ctx, w, func() (string, error) { return c.Engine.CreateSecret(ctx, spec) })
}

func (c connection) CreateNetwork(ctx context.Context, name string, options network.CreateOptions) (string, error) {
	w := &write{kind: engine.TypeNetwork, name: name}
	return c.create(ctx, w, func() (string, error) { return c.Engine.CreateNetwork(ctx, name, options) })
}

func (c connection) CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (string, error) {
	w := &write{kind: engine.TypeService, name: spec.Name, service: &spec}
	return c.create(ctx, w, func() (string, error) { return c.Engine.CreateService(ctx, spec, auth) })
}

func (c connection) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	w := &write{action: engine.Updated, kind: engine.TypeConfig, id: config.ID, name: config.Spec.Name, labels: labels}
	return c.send(ctx, w, func() error { return c.Engine.LabelConfig(ctx, config, labels) })
}

func (c connection) UpdateService(
	ctx context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string,
) error {
	w := &write{action: engine.Updated, kind: engine.TypeService, id: id, name: spec.Name, service: &spec}
	return c.send(ctx, w, func() error { return c.Engine.UpdateService(ctx, id, version, spec, auth) })
}

func (c connection) RemoveConfig(ctx context.Context, id string) error {
	return c.remove(ctx, engine.TypeConfig, id, c.Engine.RemoveConfig)
}

func (c connection) RemoveSecret(ctx context.Context, id string) error {
	return c.remove(ctx, engine.TypeSecret, id, c.Engine.RemoveSecret)
}

func (c connection) RemoveNetwork(ctx context.Context, id string) error {
	return c.remove(ctx, engine.TypeNetwork, id, c.Engine.RemoveNetwork)
}

func (c connection) RemoveService(ctx context.Context, id string) error {
	return c.remove(ctx, engine.TypeService, id, c.Engine.RemoveService)
}
