package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Fault is a kind of thing that goes wrong. Each run allows only a few kinds,
// because one fault can hide the harm of another.
type Fault string

// The faults. docs/testing.md says what each does.
const (
	Conflict      Fault = "conflict"
	SlowCall      Fault = "slow call"
	StaleReads    Fault = "stale reads"
	LostEvent     Fault = "lost event"
	LateWrite     Fault = "late write"
	Crash         Fault = "crash"
	Freeze        Fault = "freeze"
	SkewedClock   Fault = "skewed clock"
	Sigterm       Fault = "SIGTERM"
	LostNode      Fault = "lost node"
	PausedNode    Fault = "paused node"
	TaskKill      Fault = "killed task"
	NewLeader     Fault = "new leader"
	RegistryDown  Fault = "registry down"
	RemovedObject Fault = "removed object"
	RemovedAll    Fault = "removed all"

	GitDown       Fault = "git down"
	SlowGit       Fault = "slow git"
	StalledGit    Fault = "stalled git"
	SlowForge     Fault = "slow forge"
	DeadForge     Fault = "dead forge"
	RefusingForge Fault = "refusing forge"

	EarlyTag     Fault = "early tag"
	MissingLayer Fault = "missing layer"
	StaleTags    Fault = "stale tags"
	FailedLookup Fault = "failed lookup"
)

var (
	swarmFaults = []Fault{
		Conflict, SlowCall, StaleReads, LostEvent, LateWrite, Crash, Freeze, SkewedClock,
		Sigterm, LostNode, PausedNode, TaskKill, NewLeader, RegistryDown, RemovedObject, RemovedAll,
	}
	gitFaults      = []Fault{GitDown, SlowGit, StalledGit, SlowForge, DeadForge, RefusingForge}
	registryFaults = []Fault{EarlyTag, MissingLayer, StaleTags, FailedLookup}

	// Faults lists every fault.
	Faults = slices.Concat(swarmFaults, gitFaults, registryFaults)
)

func (w *world) allowSome(rng random, faults []Fault) {
	for _, f := range faults {
		w.faults[f] = rng.percent(30)
	}
}

// maxFaultsOfAKind leaves the controllers room to get somewhere.
const maxFaultsOfAKind = 4

// injects decides whether a fault happens at this call.
func (w *world) injects(f Fault, percent float64) bool {
	if !w.faults[f] || !w.callRandom.percent(percent) || w.report.Faults[string(f)] >= maxFaultsOfAKind {
		return false
	}
	w.report.Faults[string(f)]++
	return true
}

// faultPercent is the chance of a fault at a write. It favours the writes that can do harm.
func faultPercent(w *write) float64 {
	switch {
	case isHeartbeat(w.name):
		return 0.5
	case w.kind == engine.TypeService && w.action != engine.Created && !isSibling(w.name):
		return 25
	case w.kind == engine.TypeService:
		return 8
	case w.isOwnRevision():
		return 25
	default:
		return 2
	}
}

func isHeartbeat(name string) bool { return strings.HasPrefix(name, v1alpha1.ControllerNamePrefix) }

// injectPeriodically tries one of the faults that do not wait for a call, every few seconds.
func (w *world) injectPeriodically() {
	if w.faultsStopped {
		return
	}
	w.after(w.faultRandom.between(0, 4*time.Second), w.injectPeriodically)
	f := pick(w.faultRandom, swarmFaults...)
	if w.faults[f] && len(w.processes) > 0 && w.inject(f, pick(w.faultRandom, w.processes...)) {
		w.report.Faults[string(f)]++
	}
}

func (w *world) inject(f Fault, p *process) (happened bool) {
	switch f {
	case StaleReads:
		p.cutOff()
	case LostEvent:
		w.logf(p.id, "loses its event stream")
		p.resync()
	case Crash:
		p.crash("between calls")
	case Sigterm:
		p.terminate()
	case LostNode:
		return w.loseNode(pick(w.faultRandom, w.nodes...))
	case PausedNode:
		return w.pauseNode(pick(w.faultRandom, w.nodes...))
	case TaskKill:
		return w.killTask()
	case NewLeader:
		w.logf("swarm", "has a new leader")
		w.swarm.ChangeLeader()
	case RegistryDown:
		// A service would be left unpinned, and nothing would show which build of its tag a task runs.
		if slices.ContainsFunc(w.stacks, func(s *stack) bool { return s.story.mode == byDigest }) {
			return false
		}
		w.logf("swarm", "loses its registry")
		w.swarm.SetRegistryDown(true)
		w.afterPending(w.faultRandom.between(time.Second, 20*time.Second), func() { w.swarm.SetRegistryDown(false) })
	case RemovedObject:
		return w.removeAnyConfig()
	case RemovedAll:
		return w.removeEveryConfig()
	default:
		return false
	}
	return true
}

// canaryStarted may take its node away while it soaks, which a node picked at random would seldom do.
func (w *world) canaryStarted(nodeID string) {
	if !w.faults[LostNode] || !w.faultRandom.percent(70) {
		return
	}
	node := w.nodes[slices.IndexFunc(w.nodes, func(n swarm.Node) bool { return n.ID == nodeID })]
	w.after(w.faultRandom.between(0, soak/2), func() {
		if w.faults[LostNode] && w.loseNode(node) {
			w.report.Faults[string(LostNode)]++
		}
	})
}

func (w *world) loseNode(node swarm.Node) bool {
	if w.lostNode != "" {
		return false
	}
	dies := w.faultRandom.percent(50)
	for _, s := range w.stacks {
		s.judge.nodeLost(node.ID, dies)
	}
	w.lostNode = node.ID
	if dies {
		w.logf("swarm", "loses %s", node.Description.Hostname)
		w.deadNode = node.ID
		w.swarm.KillNode(node.ID)
	} else {
		w.logf("swarm", "drains %s", node.Description.Hostname)
		w.swarm.SetAvailability(node.ID, swarm.NodeAvailabilityDrain)
	}
	w.afterPending(w.faultRandom.between(5*time.Second, 40*time.Second), func() {
		w.logf("swarm", "has %s back", node.Description.Hostname)
		w.lostNode, w.deadNode = "", ""
		w.swarm.StartNode(node.ID)
		w.swarm.SetAvailability(node.ID, swarm.NodeAvailabilityActive)
		for _, s := range w.stacks {
			s.judge.nodeBack()
		}
	})
	return true
}

// pauseNode waits its turn with loseNode, so that two nodes always take tasks.
func (w *world) pauseNode(node swarm.Node) bool {
	if w.lostNode != "" {
		return false
	}
	w.logf("swarm", "pauses %s", node.Description.Hostname)
	w.lostNode, w.pausedNode = node.ID, node.ID
	for _, s := range w.stacks {
		s.judge.nodePaused(node.ID)
	}
	w.swarm.SetAvailability(node.ID, swarm.NodeAvailabilityPause)
	w.afterPending(w.faultRandom.between(5*time.Second, 2*deadline), func() {
		w.logf("swarm", "activates %s", node.Description.Hostname)
		w.lostNode, w.pausedNode = "", ""
		w.swarm.SetAvailability(node.ID, swarm.NodeAvailabilityActive)
	})
	return true
}

func (w *world) killTask() bool {
	tasks := pick(w.faultRandom, w.stacks...).judge.tasksWhere((*task).active)
	if len(tasks) == 0 {
		return false
	}
	victim := pick(w.faultRandom, tasks...)
	w.logf("swarm", "kills a task of %s", w.names[victim.ServiceID])
	w.swarm.KillTask(victim.ID)
	return true
}
