package sim

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// line is one controller's connection to the swarm. Every call sleeps, which
// is where other threads run, and where faults strike.
type line struct {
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
}

func (w *write) String() string { return string(w.action) + " " + string(w.kind) + " " + w.name }

func read[T any](ctx context.Context, l line, ask func(*model.Swarm) (T, error)) (T, error) {
	var none T
	if l.wait(l.latency()); l.world.strikes(crash, 0.02) {
		l.crash("at a read")
	}
	switch {
	case l.dead:
		return none, errDead
	case l.past != nil:
		return ask(l.past)
	}
	result, err := ask(l.world.swarm)
	if l.world.strikes(freeze, 0.05) {
		l.freeze("with an answer in hand")
		l.wait(0)
	}
	return result, err
}

func (l line) send(ctx context.Context, w *write, apply func() error) error {
	if l.dead {
		return errDead
	}
	world := l.world
	w.by, w.sentAt = l.process, world.now
	world.judge.sending(w)
	odds := oddsOf(w)
	if world.strikes(freeze, odds) {
		l.freeze("before it can " + w.String())
		world.users.seize(w)
	}
	if l.wait(l.latency()); world.strikes(crash, odds/2) {
		l.crash("before it can " + w.String())
	}
	switch {
	case l.dead:
		return errDead
	case l.past != nil:
		l.wait(min(l.healsAt-world.now, l.patience(ctx)))
		return errTimeout
	case world.strikes(lateWrite, odds):
		return l.timeOut(ctx, w, apply)
	case w.action == engine.Updated && world.strikes(conflict, 2*odds):
		world.users.interfere(w)
	}
	err := world.commit(w, apply)
	if world.strikes(crash, odds/2) {
		l.crash("just after")
		return errDead
	}
	if l.past == nil && world.strikes(staleReads, odds/2) {
		l.cutOff()
	}
	return err
}

// timeOut gives no answer. The write commits at once, some time after the timeout, or never.
func (l line) timeOut(ctx context.Context, w *write, apply func() error) error {
	world := l.world
	wait := world.calls.between(100*time.Millisecond, l.patience(ctx))
	lands := pick(world.calls, 0, wait+world.calls.between(0, time.Second), wait+world.calls.between(0, 20*time.Second), -1)
	if lands >= 0 {
		world.logf(l.id, "will get no answer to %s, which lands in %s", w, lands)
		world.later(lands, func() { _ = world.commit(w, apply) })
		world.users.seize(w)
	} else {
		world.logf(l.id, "will get no answer to %s, which is lost", w)
	}
	l.wait(wait)
	return errTimeout
}

func (l line) create(ctx context.Context, w *write, apply func() (string, error)) (string, error) {
	w.action = engine.Created
	err := l.send(ctx, w, func() (err error) {
		w.id, err = apply()
		return err
	})
	if err != nil {
		return "", err
	}
	return w.id, nil
}

func (l line) remove(ctx context.Context, kind engine.ObjectType, id string, apply func(context.Context, string) error) error {
	w := &write{action: engine.Removed, kind: kind, id: id, name: l.world.names[id]}
	return l.send(ctx, w, func() error { return apply(ctx, id) })
}

func (l line) Configs(ctx context.Context, filter engine.Filter) ([]swarm.Config, error) {
	return read(ctx, l, func(s *model.Swarm) ([]swarm.Config, error) { return s.Configs(ctx, filter) })
}

func (l line) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	return read(ctx, l, func(s *model.Swarm) (swarm.Config, error) { return s.Config(ctx, idOrName) })
}

func (l line) Secrets(ctx context.Context, filter engine.Filter) ([]swarm.Secret, error) {
	return read(ctx, l, func(s *model.Swarm) ([]swarm.Secret, error) { return s.Secrets(ctx, filter) })
}

func (l line) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	return read(ctx, l, func(s *model.Swarm) ([]swarm.Service, error) { return s.Services(ctx, filter) })
}

func (l line) ServiceCounts(ctx context.Context) ([]engine.ServiceCount, error) {
	return read(ctx, l, func(s *model.Swarm) ([]engine.ServiceCount, error) { return s.ServiceCounts(ctx) })
}

func (l line) ServiceLogs(ctx context.Context, id string, n int) ([]string, error) {
	return read(ctx, l, func(s *model.Swarm) ([]string, error) { return s.ServiceLogs(ctx, id, n) })
}

func (l line) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	return read(ctx, l, func(s *model.Swarm) ([]swarm.Task, error) { return s.Tasks(ctx, filter) })
}

func (l line) Nodes(ctx context.Context) ([]swarm.Node, error) {
	return read(ctx, l, func(s *model.Swarm) ([]swarm.Node, error) { return s.Nodes(ctx) })
}

func (l line) Networks(ctx context.Context, filter engine.Filter) ([]engine.Network, error) {
	return read(ctx, l, func(s *model.Swarm) ([]engine.Network, error) { return s.Networks(ctx, filter) })
}

func (l line) Network(ctx context.Context, idOrName string) (engine.Network, error) {
	return read(ctx, l, func(s *model.Swarm) (engine.Network, error) { return s.Network(ctx, idOrName) })
}

func (l line) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	return read(ctx, l, func(*model.Swarm) (engine.Image, error) { return l.Engine.ResolveImage(ctx, reference, auth) })
}

func (l line) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	w := &write{kind: engine.TypeConfig, name: spec.Name, labels: spec.Labels}
	return l.create(ctx, w, func() (string, error) { return l.Engine.CreateConfig(ctx, spec) })
}

func (l line) CreateSecret(ctx context.Context, spec swarm.SecretSpec) (string, error) {
	w := &write{kind: engine.TypeSecret, name: spec.Name}
	return l.create(ctx, w, func() (string, error) { return l.Engine.CreateSecret(ctx, spec) })
}

func (l line) CreateNetwork(ctx context.Context, name string, options network.CreateOptions) (string, error) {
	w := &write{kind: engine.TypeNetwork, name: name}
	return l.create(ctx, w, func() (string, error) { return l.Engine.CreateNetwork(ctx, name, options) })
}

func (l line) CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (string, error) {
	w := &write{kind: engine.TypeService, name: spec.Name, service: &spec}
	return l.create(ctx, w, func() (string, error) { return l.Engine.CreateService(ctx, spec, auth) })
}

func (l line) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	w := &write{action: engine.Updated, kind: engine.TypeConfig, id: config.ID, name: config.Spec.Name, labels: labels}
	return l.send(ctx, w, func() error { return l.Engine.LabelConfig(ctx, config, labels) })
}

func (l line) UpdateService(ctx context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string) error {
	w := &write{action: engine.Updated, kind: engine.TypeService, id: id, name: spec.Name, service: &spec}
	return l.send(ctx, w, func() error { return l.Engine.UpdateService(ctx, id, version, spec, auth) })
}

func (l line) RemoveConfig(ctx context.Context, id string) error {
	return l.remove(ctx, engine.TypeConfig, id, l.Engine.RemoveConfig)
}

func (l line) RemoveSecret(ctx context.Context, id string) error {
	return l.remove(ctx, engine.TypeSecret, id, l.Engine.RemoveSecret)
}

func (l line) RemoveNetwork(ctx context.Context, id string) error {
	return l.remove(ctx, engine.TypeNetwork, id, l.Engine.RemoveNetwork)
}

func (l line) RemoveService(ctx context.Context, id string) error {
	return l.remove(ctx, engine.TypeService, id, l.Engine.RemoveService)
}
