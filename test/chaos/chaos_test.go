//go:build chaos

// Package chaos injects faults into rollouts on a real swarm. `make chaos` runs it.
//
// Each round starts a good rollout and a bad one, beside a stack that never
// changes. At a random moment it injects two faults, one straight after the
// other. Then both rollouts must end as they would have without them.
package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

var (
	faults = flag.Int("faults", 50, "how many faults to inject, two in each round")
	seed   = flag.Uint64("seed", 1, "chooses the moments and the victims")
)

const (
	controllers = 3
	replicas    = 4
	// rolloutTime is about how long the good rollout takes when nothing goes wrong.
	rolloutTime = 18 * time.Second

	goodTag = "good-"
	badTag  = "bad-"
)

const compose = `
	x-stackop:
	  rollout: {soak: 8s, checks: [${CHECK:-}]}
	services:
	  web:
	    image: ${PROBE}:${TAG}
	    environment: {MODE: ${MODE:-serve}, AFTER: 4s}
	    deploy:
	      replicas: 4
	      update_config: {parallelism: 2, order: start-first, monitor: 2s}`

// badVersions are the ways in which the bad rollout is bad.
var badVersions = [][]string{
	{"MODE=crash-later"},
	{"MODE=errors", "CHECK={http: {port: 8080}}"},
	{"MODE=crash"},
}

// world is the swarm under test, for one round.
type world struct {
	t                 *testing.T
	lab               *lab.Lab
	random            *rand.Rand
	steady, good, bad *lab.Stack
	// goodRevision and badRevision are the names of the round's manifests.
	goodRevision, badRevision string
	watch                     *watcher
}

func TestChaos(t *testing.T) {
	l := lab.Start(t, lab.Options{Managers: 3, Workers: 1})
	l.PushProbe(t, goodTag+"0")
	l.Install(t, controllers)
	w := world{lab: l, steady: l.NewStack(t), good: l.NewStack(t), bad: l.NewStack(t)}
	var first []lab.Object
	for _, s := range []*lab.Stack{w.steady, w.good, w.bad} {
		first = append(first, s.Store(compose, "TAG="+goodTag+"0"))
	}
	for _, revision := range first {
		revision.Await(v1alpha1.PhaseReady)
	}

	rounds := (*faults + 1) / 2
	for n := range rounds {
		// The lists' lengths share no factor, so every pair comes up.
		blow, outage := blows[n%len(blows)], outages[n%len(outages)]
		passed := t.Run(fmt.Sprintf("%d %s and %s", n+1, blow.name, outage.name), func(t *testing.T) {
			w.t, w.random = t, rand.New(rand.NewPCG(*seed, uint64(n)))
			w.steady, w.good, w.bad = w.steady.For(t), w.good.For(t), w.bad.For(t)
			w.round(n+1, blow, outage)
		})
		if !passed {
			t.Fatalf("stopped after %d faults, with -seed %d", 2*(n+1), *seed)
		}
	}
	t.Logf("%d faults in %d rounds", 2*rounds, rounds)
}

func (w *world) round(n int, blow, outage fault) {
	good, bad := goodTag+strconv.Itoa(n), badTag+strconv.Itoa(n)
	w.lab.PushProbe(w.t, good, bad)
	previous := lab.Tag(w.good.Service("web").Spec.TaskTemplate)
	steadyBefore, badBefore := remember(w.steady), remember(w.bad)
	w.watch = watch(w.t, w.lab, w.good, w.bad)

	w.goodRevision = w.good.Store(compose, "TAG="+good).Name
	w.badRevision = w.bad.Store(compose, append([]string{"TAG=" + bad}, pick(w, badVersions)...)...).Name
	time.Sleep(time.Duration(w.random.Int64N(int64(rolloutTime))))
	w.t.Logf("the good rollout is %s and the bad one %s", w.good.Status().Phase, w.bad.Status().Phase)
	blow.inject(w)
	outage.inject(w)

	w.lab.AwaitNodes(w.t)
	w.awaitEnds(w.lab.Nodes[0])
	w.lab.AwaitControllers(w.t, controllers)
	for _, s := range []*lab.Stack{w.steady, w.good, w.bad} {
		s.AwaitRunning("web", replicas)
	}
	seen := w.watch.stop()

	for _, broken := range seen.broken {
		w.t.Error(broken)
	}
	steadyBefore.verify(w.t, seen.lost)
	badBefore.verify(w.t, seen.lost)
	w.bad.Object(w.badRevision).Await(v1alpha1.PhaseFailed)
	w.bad.AwaitRunning("web-canary", 0)
	w.steady.Await(v1alpha1.PhaseReady)

	// A node that dies can take a new task with it, which fails the rollout fairly.
	if revision := w.good.Object(w.goodRevision); revision.Phase() == v1alpha1.PhaseFailed && len(seen.lost) > 0 {
		w.t.Logf("the good rollout was put back: %s", revision.Await(v1alpha1.PhaseFailed))
		w.good.Runs("web", replicas, previous)
		return
	}
	w.good.Object(w.goodRevision).Await(v1alpha1.PhaseReady)
	w.good.Await(v1alpha1.PhaseReady)
	w.good.Runs("web", replicas, good)
	w.good.AwaitGone("web-canary")
}

// awaitEnds waits until neither rollout is in flight, as one manager sees it.
func (w *world) awaitEnds(via *lab.Node) {
	w.t.Helper()
	lab.Eventually(w.t, "both rollouts have ended", func() error { return w.inFlight(via) })
}

func (w *world) inFlight(via *lab.Node) error {
	for _, revision := range []lab.Object{w.good.Via(via).Object(w.goodRevision), w.bad.Via(via).Object(w.badRevision)} {
		labels := revision.Labels()
		if phase := v1alpha1.Phase(labels[v1alpha1.LabelPhase]); phase == "" || phase.InFlight() {
			return fmt.Errorf("%s is %q: %s", revision.Name, phase, labels[v1alpha1.LabelMessage])
		}
	}
	return nil
}

func pick[T any](w *world, from []T) T {
	return from[w.random.IntN(len(from))]
}
