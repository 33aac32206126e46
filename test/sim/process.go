package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"

	sourcecontroller "github.com/stackop/stackop/controllers/source"
	"github.com/stackop/stackop/internal/forge"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

const (
	// pollInterval is how often the Stack controller polls the task counts.
	pollInterval = 10 * time.Second
	// callTimeout is how long a manager waits for a leader that it has lost.
	callTimeout = 20 * time.Second
)

// Controller is a replica.
type Controller interface {
	Run(ctx context.Context) error
}

// Replica is all that a controller has of the world.
type Replica struct {
	ID        string
	Log       logr.Logger
	Scheduler manager.Scheduler
	Engine    engine.Engine
	Registry  engine.RegistryReader
	Git       sourcecontroller.Git
	Post      func(forge.Status) error
}

// process is one run of a replica. It is that replica's manager.Scheduler, with a clock of its own.
type process struct {
	world *world
	id    string
	// cancel is SIGTERM.
	cancel context.CancelFunc

	// Its clock is off by offset, and runs at rate.
	offset time.Duration
	rate   float64

	// The calls of a dead process go nowhere.
	stopping, dead bool
	frozenUntil    time.Duration
	// staleSwarm is all that it can read while its manager is cut off.
	staleSwarm *model.Swarm
	staleUntil time.Duration
	// unansweredUntil is when it last gave up on a write.
	unansweredUntil time.Duration

	// events wait to be sent down its stream, which is to be closed if streamLost is set.
	events     []engine.Event
	streamLost bool
	streamNews manager.Signal
}

func (w *world) startProcess() {
	w.started++
	p := &process{world: w, id: fmt.Sprint("c", w.started), rate: 1}
	if w.faults[SkewedClock] {
		p.offset, p.rate = w.faultRandom.between(-2*time.Hour, 2*time.Hour), 0.95+w.faultRandom.Float64()/10
	}
	p.streamNews = p.NewSignal()
	w.processes = append(w.processes, p)
	w.logf(p.id, "starts")

	replica := w.options.New(Replica{
		ID: p.id, Log: logr.New(logSink{process: p}), Scheduler: p,
		Engine: connection{w.swarm, p}, Registry: registryClient{p}, Git: gitClient{p}, Post: p.post,
	})
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	p.Go(func() {
		_ = replica.Run(ctx) // A replica that cannot hand over is found dead by the others.
		if !p.dead {
			p.end()
		}
	})
}

func (p *process) Now() time.Time {
	return model.Epoch.Add(p.offset + time.Duration(float64(p.world.now)*p.rate))
}

func (p *process) Since(t time.Time) time.Duration { return p.Now().Sub(t) }

// trueTime is how long the process's clock takes to move by d, rounded up so that no timer fires early.
func (p *process) trueTime(d time.Duration) time.Duration {
	return (time.Duration(float64(d)/p.rate) + time.Millisecond).Truncate(time.Millisecond)
}

func (p *process) Go(f func()) {
	p.world.virtual.Go(func() {
		p.waitWhileFrozen()
		f()
	})
}

func (p *process) AfterFunc(d time.Duration, f func()) (stop func()) {
	return p.world.virtual.AfterFunc(p.trueTime(d), f)
}

func (p *process) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return p.world.virtual.WithTimeout(ctx, p.trueTime(d))
}

func (p *process) NewSignal() manager.Signal { return freezableSignal{p.world.virtual.NewSignal(), p} }

// freezableSignal lets no goroutine go on while its process is frozen.
type freezableSignal struct {
	manager.Signal
	process *process
}

func (s freezableSignal) Wait(ctx context.Context) {
	s.Signal.Wait(ctx)
	s.process.waitWhileFrozen()
}

// timeout is how long a call would wait for its answer.
func (p *process) timeout(ctx context.Context) time.Duration {
	return max(p.world.virtual.TimeLeft(ctx, callTimeout), 100*time.Millisecond)
}

// wait lets a call take d, and longer if the process is frozen meanwhile.
func (p *process) wait(d time.Duration) {
	if !p.dead {
		p.world.virtual.Sleep(d)
		p.waitWhileFrozen()
	}
}

func (p *process) waitWhileFrozen() {
	for !p.dead && p.world.now < p.frozenUntil {
		p.world.virtual.Sleep(p.frozenUntil - p.world.now)
	}
}

func (p *process) latency() time.Duration {
	if p.world.injects(SlowCall, 1) {
		return p.world.callRandom.between(50*time.Millisecond, 2*time.Second)
	}
	return p.world.callRandom.between(time.Millisecond, 9*time.Millisecond)
}

// heldUpUntil is the end of the last fault that kept it from hearing of a change, or from acting on what it had heard.
func (p *process) heldUpUntil() time.Duration {
	return max(p.frozenUntil, p.staleUntil, p.unansweredUntil)
}

// crash ends the process where it stands. Swarm starts another.
func (p *process) crash(when string) {
	if !p.dead {
		p.world.logf(p.id, "crashes %s", when)
		p.end()
	}
}

func (p *process) end() {
	w := p.world
	p.dead = true
	p.cancel()
	w.processes = slices.DeleteFunc(slices.Clone(w.processes), func(other *process) bool { return other == p })
	w.afterPending(w.faultRandom.between(time.Second, 10*time.Second), w.startProcess)
}

// terminate is SIGTERM.
func (p *process) terminate() {
	if !p.stopping && !p.dead {
		p.world.logf(p.id, "is told to stop")
		p.stopping = true
		p.cancel()
	}
}

// freeze stops all goroutines, often for long enough to lose the leases.
func (p *process) freeze(when string) {
	d := p.world.faultRandom.between(time.Second, 45*time.Second)
	p.world.logf(p.id, "freezes for %s %s", d, when)
	p.frozenUntil = max(p.frozenUntil, p.world.now+d)
	p.world.afterPending(d, func() {})
}

// cutOff puts the process on a leader that has lost its quorum, and does not know yet.
func (p *process) cutOff() {
	if p.staleSwarm != nil {
		return
	}
	d := p.world.faultRandom.between(200*time.Millisecond, callTimeout)
	p.world.logf(p.id, "reads a stale swarm for %s", d)
	p.staleSwarm, p.staleUntil = p.world.swarm.Snapshot(), p.world.now+d
	p.world.afterPending(d, func() {
		p.world.logf(p.id, "reads the present again")
		p.staleSwarm = nil
	})
}
