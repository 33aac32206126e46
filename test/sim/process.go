package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/test/model"
)

const (
	observeEvery = 2 * time.Second
	surveyEvery  = 10 * time.Second
	// callPatience is how long a manager waits for a leader that it has lost.
	callPatience = 20 * time.Second

	firstBackoff, longestBackoff = 50 * time.Millisecond, 5 * time.Second
)

// Controller is a replica, taken a step at a time.
type Controller interface {
	Beat(ctx context.Context) error
	Observe(ctx context.Context) ([]string, error)
	Sync(ctx context.Context) ([]string, error)
	Notice(ctx context.Context, event engine.Event) ([]string, error)
	Survey(ctx context.Context) ([]string, error)
	Reconcile(ctx context.Context, stack string) (again time.Duration, err error)
	Leave(ctx context.Context) error
}

// process is one life of a controller: its threads, its clock and its queue.
type process struct {
	world      *world
	id         string
	controller Controller

	// Its clock is off by offset, and runs at rate.
	offset time.Duration
	rate   float64

	// A stopping process finishes its steps, and leaves. The calls of a dead one go nowhere.
	stopping, dead bool
	busy           int
	thawsAt        time.Duration
	// past is all that it can read while its manager is cut off.
	past    *model.Swarm
	healsAt time.Duration

	events    []engine.Event
	needsSync bool
	synced    bool
	// work is what client-go's queue would hold.
	work             []job
	backoff          time.Duration
	listener, worker idler
}

type job struct {
	stack string
	due   time.Duration
}

// idler is a thread that waits for something to do.
type idler struct {
	*thread
	idle bool
}

func (i *idler) rouse() {
	if i.idle {
		i.idle = false
		i.wakeAfter(0)
	}
}

// caller tells a line which thread a call is made on, and how long that would wait for an answer.
type caller struct {
	*thread
	patience time.Duration
}

type callerKey struct{}

func callerOf(ctx context.Context) caller          { return ctx.Value(callerKey{}).(caller) }
func patienceOf(ctx context.Context) time.Duration { return callerOf(ctx).patience }

func (w *world) startProcess() {
	w.started++
	p := &process{world: w, id: fmt.Sprint("c", w.started), rate: 1, needsSync: true}
	if w.faults[skew] {
		p.offset, p.rate = w.mishaps.between(-2*time.Hour, 2*time.Hour), 0.95+w.mishaps.Float64()/10
	}
	p.controller = w.options.New(line{w.swarm, p}, p, p.id)
	w.processes = append(w.processes, p)
	w.logf(p.id, "starts")

	p.every(lease.BeatInterval, lease.BeatInterval, func(ctx context.Context) ([]string, error) { return nil, p.controller.Beat(ctx) })
	p.every(observeEvery, lease.BeatInterval, p.controller.Observe)
	p.every(surveyEvery, callPatience, p.controller.Survey)
	p.listener.thread = p.loop(callPatience, p.listen)
	p.worker.thread = p.loop(callPatience, p.reconcile)
}

// Now and Since are the process's own clock.
func (p *process) Now() time.Time {
	return model.Epoch.Add(p.offset + time.Duration(float64(p.world.now)*p.rate))
}

func (p *process) Since(t time.Time) time.Duration { return p.Now().Sub(t) }

func (p *process) running() bool { return !p.stopping && !p.dead }

func (p *process) loop(patience time.Duration, turn func(context.Context)) *thread {
	return p.world.spawn(func(t *thread) {
		ctx := context.WithValue(context.Background(), callerKey{}, caller{t, patience})
		for p.thaw(t); p.running(); p.thaw(t) {
			turn(ctx)
		}
	})
}

func (p *process) every(period, patience time.Duration, step func(context.Context) ([]string, error)) {
	p.loop(patience, func(ctx context.Context) {
		began := p.world.now
		p.step(ctx, step)
		callerOf(ctx).sleep(max(began+period-p.world.now, 0))
	})
}

// step runs one of the controller's steps, and queues the stacks that it names.
func (p *process) step(ctx context.Context, step func(context.Context) ([]string, error)) (ok bool) {
	p.busy++
	stacks, err := step(ctx)
	p.busy--
	for _, stack := range stacks {
		p.enqueue(stack, 0)
	}
	return err == nil
}

// wait lets a call take d, and longer if the process is frozen meanwhile.
func (p *process) wait(ctx context.Context, d time.Duration) {
	if t := callerOf(ctx).thread; !p.dead {
		t.sleep(d)
		p.thaw(t)
	}
}

func (p *process) thaw(t *thread) {
	for !p.dead && p.world.now < p.thawsAt {
		t.sleep(p.thawsAt - p.world.now)
	}
}

func (p *process) latency() time.Duration {
	if p.world.strikes(slowCalls, 1) {
		return p.world.calls.between(50*time.Millisecond, 2*time.Second)
	}
	return p.world.calls.between(time.Millisecond, 9*time.Millisecond)
}

func (p *process) hear(event engine.Event) {
	if isHeartbeat(event.Name) && event.Action == engine.Updated {
		return // Nothing listens for these, and they are half of all events.
	}
	if p.world.strikes(lostEvents, 1) {
		p.world.logf(p.id, "misses the event %s %s %s", event.Action, event.Type, event.Name)
		p.world.missed = true
		return
	}
	p.events = append(p.events, event)
	p.listener.rouse()
}

func (p *process) listen(ctx context.Context) {
	switch {
	case p.needsSync:
		// A manager that is cut off has yet to send what it has missed, even to a new stream.
		if p.needsSync = false; p.past == nil {
			p.events = nil
		}
		if !p.step(ctx, p.controller.Sync) {
			p.needsSync = true
			p.wait(ctx, time.Second)
			return
		}
		p.synced = true
		p.enqueue(stackName, 0)
	case p.past != nil:
		p.wait(ctx, p.healsAt-p.world.now+time.Millisecond) // The stream is open, and silent.
	case len(p.events) > 0:
		event := p.events[0]
		p.events = p.events[1:]
		notice := func(ctx context.Context) ([]string, error) { return p.controller.Notice(ctx, event) }
		if isHeartbeat(event.Name) {
			notice = p.controller.Observe
		}
		if p.wait(ctx, p.latency()); !p.step(ctx, notice) {
			p.needsSync = true
		}
	default:
		p.listener.idle = true
		p.listener.park()
	}
}

func (p *process) resync() {
	p.needsSync = true
	p.listener.rouse()
}

func (p *process) enqueue(stack string, after time.Duration) {
	due := p.world.now + after
	if i := slices.IndexFunc(p.work, func(j job) bool { return j.stack == stack }); i >= 0 {
		due = min(due, p.work[i].due)
		p.work = slices.Delete(p.work, i, i+1)
	}
	p.work = append(p.work, job{stack, due})
	slices.SortStableFunc(p.work, func(a, b job) int { return int(a.due - b.due) })
	p.worker.rouse()
}

func (p *process) reconcile(ctx context.Context) {
	if !p.synced || len(p.work) == 0 || p.work[0].due > p.world.now {
		if p.synced && len(p.work) > 0 {
			p.worker.wakeAfter(p.work[0].due - p.world.now)
		}
		p.worker.idle = true
		p.worker.park()
		p.worker.idle = false
		return
	}
	stack := p.work[0].stack
	p.work = p.work[1:]
	p.world.report.Reconciles++
	p.busy++
	again, err := p.controller.Reconcile(ctx, stack)
	p.busy--
	if err == nil {
		p.backoff = 0
	} else if !p.dead {
		p.world.logf(p.id, "gives up for now: %v", err)
		p.backoff = min(max(2*p.backoff, firstBackoff), longestBackoff)
		again = p.backoff
	}
	if again > 0 {
		p.enqueue(stack, again)
	}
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
	w.processes = slices.DeleteFunc(slices.Clone(w.processes), func(other *process) bool { return other == p })
	w.later(w.mishaps.between(time.Second, 10*time.Second), w.startProcess)
}

// terminate is SIGTERM.
func (p *process) terminate() {
	if !p.running() {
		return
	}
	p.world.logf(p.id, "is told to stop")
	p.stopping = true
	p.world.spawn(func(t *thread) {
		ctx := context.WithValue(context.Background(), callerKey{}, caller{t, lease.BeatInterval})
		for p.busy > 0 && !p.dead {
			t.sleep(100 * time.Millisecond)
		}
		if _ = p.controller.Leave(ctx); !p.dead {
			p.end()
		}
	})
}

// freeze stops all threads, often for long enough to lose the leases.
func (p *process) freeze(when string) {
	d := p.world.mishaps.between(time.Second, 45*time.Second)
	p.world.logf(p.id, "freezes for %s %s", d, when)
	p.thawsAt = max(p.thawsAt, p.world.now+d)
	p.world.later(d, func() {})
}

// cutOff puts the process on a leader that has lost its quorum, and does not know yet.
func (p *process) cutOff() {
	if p.past != nil {
		return
	}
	d := p.world.mishaps.between(200*time.Millisecond, callPatience)
	p.world.logf(p.id, "reads a stale swarm for %s", d)
	p.past, p.healsAt = p.world.swarm.Snapshot(), p.world.now+d
	p.world.later(d, func() {
		p.world.logf(p.id, "reads the present again")
		p.past = nil
	})
}
