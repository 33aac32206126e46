// Package sim runs several real controllers against test/model, from a seed.
//
// First, users store manifests and actions and edit services while faults are
// injected. Then the faults stop, and the swarm must settle.
// The promises are checked at every write and at every change to a task.
//
// Nothing runs in parallel and nothing reads a real clock, so a seed always gives the same run.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// Image is the controllers' own image, which every node has.
const Image = "stackop:sim"

const nodeCount = 3

// SeedsPerStory is how many seeds in a row share their manifests, so that these need compiling only once.
const SeedsPerStory = 8

// Options say what to run.
type Options struct {
	Seed uint64
	// New makes a replica.
	New func(Replica) Controller
	// Token is any value, sealed to the replicas' key. A Source needs one to report to a forge.
	Token string
	// With, if not nil, replaces the features that the seed picks.
	With *Features
	// Faults, if not nil, holds the kinds of fault to allow, in place of those that the seed picks.
	Faults map[Fault]bool
	// Trace, if set, gets a line for everything that happens.
	Trace io.Writer
}

// Features are the parts of the product that only some seeds use.
type Features struct {
	// Source has the stacks deployed from git, and Follow has some services follow their images.
	Source, Follow bool
	// BlueGreen is then web's strategy, and with Bake it bakes.
	BlueGreen, Bake bool
	// Incident has someone on call, who scales, restarts, hurries rollouts and rolls images back.
	Incident bool
}

func featuresOf(seed uint64) Features {
	const share = 100.0 / 3
	strategy := newRandom(seed/SeedsPerStory, strategyStream)
	return Features{
		BlueGreen: strategy.percent(25), Bake: strategy.percent(share),
		Source:   newRandom(seed, sourceStream).percent(share),
		Incident: newRandom(seed, incidentStream).percent(40),
		Follow:   newRandom(seed/SeedsPerStory, followChoiceStream).percent(share),
	}
}

// Report is how a run went.
type Report struct {
	// Violation is nil if every promise was kept.
	Violation *Violation
	// Live holds the rules that could have failed: they applied at a moment that no excuse covered.
	Live map[Rule]bool
	// Excused holds the excuses without which a rule would have failed.
	Excused map[Excuse]bool
	// Faults counts those that were injected by kind, and Phases the stack's moves into each phase.
	Faults, Phases map[string]int
	Simulated      time.Duration
}

// world is one run.
type world struct {
	*scheduler
	options Options
	report  Report
	stacks  []*stack

	faults                  map[Fault]bool
	faultRandom, callRandom random
	// pending counts the faults that have yet to end, and eventLost is set once an event was lost in silence.
	pending                  int
	faultsStopped, eventLost bool

	processes []*process
	started   int
	nodes     []swarm.Node
	// lostNode is the ID of the node that is drained, dead or paused, if any. The others are set to it if it is so.
	lostNode, deadNode, pausedNode string
	// names holds the name of every object that there has been, by ID.
	names map[string]string
	// owners holds the stack of every object that there has been, by name.
	owners map[string]*stack

	// gitUsers is nil in a run with no Source. sourceOf holds the Source of each config that is one or asks one, by name.
	gitUsers *gitUsers
	sources  []*source
	sourceOf map[string]*source
	// The git server and the forge give no answer until these times.
	gitDownUntil, forgeDeadUntil time.Duration
}

// Run runs one seed.
func Run(options Options) Report {
	setup := newRandom(options.Seed, setupStream)
	w := newWorld(options)
	defer w.close()
	with := *cmp.Or(options.With, new(featuresOf(options.Seed)))
	for range pick(setup, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3) {
		w.addStack(with)
	}
	for _, s := range w.stacks {
		if s.story.adopts {
			s.deployByHand(s.story.files[0])
			w.run(5*time.Second, w.failed)
		}
	}
	w.allowSome(setup, swarmFaults)
	if with.Source {
		w.addSources()
	}
	if with.Follow {
		w.addBuilders()
	}
	if options.Faults != nil {
		w.faults = maps.Clone(options.Faults)
	}
	for range 2 + setup.IntN(2) {
		w.after(setup.between(0, time.Second), w.startProcess)
	}
	for position, s := range w.stacks {
		w.after(time.Second, s.users.act)
		if with.Incident {
			s.users.onCall = &onCall{s.users, newRandom(options.Seed, onCallStream.of(position)), with.Follow}
			w.after(5*time.Second, s.users.onCall.act)
		}
	}
	w.after(time.Second, w.injectPeriodically)

	w.run(time.Hour, func() bool { return w.failed() || (w.faultsStopped && w.pending == 0) })
	w.settle()
	if setup.percent(25) && !w.failed() {
		if with.Source {
			w.gitUsers.restore()
		}
		for _, s := range w.stacks {
			s.users.deploy(s.story.final)
		}
		w.settle()
		for _, s := range w.stacks {
			s.judge.checkFinal()
		}
	}
	w.report.Simulated = w.now
	return w.report
}

func newWorld(options Options) *world {
	w := &world{
		scheduler: newScheduler(model.New(model.Options{Seed: options.Seed, Managers: nodeCount})),
		options:   options,
		report: Report{
			Live: map[Rule]bool{}, Excused: map[Excuse]bool{}, Faults: map[string]int{}, Phases: map[string]int{},
		},
		owners:      map[string]*stack{},
		sourceOf:    map[string]*source{},
		faults:      map[Fault]bool{},
		faultRandom: newRandom(options.Seed, faultStream),
		callRandom:  newRandom(options.Seed, callStream),
		names:       map[string]string{},
	}
	w.nodes = must(w.swarm.Nodes(context.Background()))
	for _, node := range w.nodes {
		w.names[node.ID] = node.Description.Hostname
	}
	w.swarm.Load(Image)
	w.swarm.OnTask(func(t swarm.Task) { w.stackOf(w.names[t.ServiceID], nil).judge.taskChanged(t) })
	w.swarm.Listen(func(event engine.Event) {
		w.names[event.ID] = event.Name
		for _, p := range w.processes {
			p.receive(event)
		}
	})
	return w
}

func (w *world) close() {
	for _, p := range w.processes {
		p.dead = true
		p.cancel()
	}
	w.virtual.Close()
}

func (w *world) failed() bool { return w.report.Violation != nil }

// afterPending is after, for what must be over before the swarm is expected to settle.
func (w *world) afterPending(d time.Duration, do func()) {
	w.pending++
	w.after(d, func() {
		w.pending--
		do()
	})
}

// stopFaults does so once the users of every stack have finished.
func (w *world) stopFaults() {
	if slices.ContainsFunc(w.stacks, func(s *stack) bool { return !s.users.finished }) {
		return
	}
	w.logf("story", "the faults stop")
	w.faultsStopped = true
	clear(w.faults)
}

const (
	settleWithin = 5 * time.Minute
	// quietPeriod spans a poll.
	quietPeriod = pollInterval + time.Second
)

// settle waits until the swarm is as it should be, and has been left alone for a while.
func (w *world) settle() {
	if w.eventLost {
		// Only the resync repairs this. Waiting ten minutes for it would show nothing more.
		for _, p := range w.processes {
			p.resync()
		}
	}
	var found verdicts
	for began := w.now; w.now < began+settleWithin && !w.failed(); {
		w.run(2*time.Second, w.failed)
		for _, s := range w.stacks {
			s.users.unblock()
		}
		if w.now-began < quietPeriod {
			continue
		}
		found = w.checkSettled()
		if !slices.ContainsFunc(found, verdict.broken) {
			break
		}
	}
	for _, v := range found {
		w.record(v)
	}
}

// commit lets a controller's write reach the swarm, and has it judged.
func (w *world) commit(write *write, apply func() error) error {
	var before swarm.Service
	if write.kind == engine.TypeService {
		before, _ = w.swarm.Service(write.id)
	}
	err := apply()
	if w.options.Trace != nil {
		w.logWrite(write, err)
	}
	if err == nil && write.stack != nil {
		write.stack.judge.committed(write, before)
	}
	if s := w.sourceOf[write.name]; err == nil && s != nil {
		s.committed(write)
	}
	return err
}

func (w *world) logf(who, format string, args ...any) {
	if w.options.Trace != nil && !w.failed() {
		fmt.Fprintf(w.options.Trace, "%8.3f %-6s %s\n", w.now.Seconds(), who, fmt.Sprintf(format, args...))
	}
}
