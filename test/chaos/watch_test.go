//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

const (
	lookInterval = 500 * time.Millisecond
	lookLimit    = 2 * time.Second
)

// watcher looks through every manager throughout a round, for what would not show at its end.
type watcher struct {
	good, bad *lab.Stack
	cancel    context.CancelFunc
	running   sync.WaitGroup

	mu   sync.Mutex
	seen sightings
	// fewest is the least number of tasks that the good service was seen to run.
	fewest int
}

type sightings struct {
	// lost names the nodes that a fault took, or that Swarm gave up on because of one.
	lost   map[string]bool
	broken []string
}

func watch(t *testing.T, l *lab.Lab, good, bad *lab.Stack) *watcher {
	ctx, cancel := context.WithCancel(t.Context())
	w := &watcher{good: good, bad: bad, cancel: cancel, fewest: replicas, seen: sightings{lost: map[string]bool{}}}
	for _, manager := range l.Managers() {
		e := manager.Engine(t)
		w.running.Go(func() {
			for tick := time.Tick(lookInterval); ctx.Err() == nil; <-tick {
				w.look(ctx, e)
			}
		})
	}
	return w
}

// look learns nothing from a manager that does not answer.
func (w *watcher) look(ctx context.Context, e engine.Engine) {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	nodes, err := e.Nodes(ctx)
	if err != nil {
		return
	}
	tasks, err := e.Tasks(ctx, engine.Filter{NamePrefixes: []string{w.bad.Full("web.")}})
	if err != nil {
		return
	}
	serving, err := e.Tasks(ctx, engine.Filter{NamePrefixes: []string{w.good.Full("web.")}})
	if err != nil {
		return
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, node := range nodes {
		if node.Status.State == swarm.NodeStateDown {
			w.seen.lost[node.Description.Hostname] = true
		}
	}
	for _, task := range tasks {
		if tag := lab.Tag(task.Spec); strings.HasPrefix(tag, badTag) {
			w.note(fmt.Sprintf("a failing canary was promoted: the stable service has the task %s of %s", task.ID, tag))
		}
	}
	w.fewest = min(w.fewest, len(slices.DeleteFunc(serving, func(task swarm.Task) bool { return !lab.IsRunning(task) })))
}

func (w *watcher) note(broken string) {
	if !slices.Contains(w.seen.broken, broken) {
		w.seen.broken = append(w.seen.broken, broken)
	}
}

func (w *watcher) lose(node *lab.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen.lost[node.Name] = true
}

func (w *watcher) stop() sightings {
	w.cancel()
	w.running.Wait()
	if len(w.seen.lost) == 0 && w.fewest < replicas {
		w.note(fmt.Sprintf("the good service was down to %d of %d tasks, though no node was lost", w.fewest, replicas))
	}
	return w.seen
}

// memory is a stable service that the round must leave alone.
type memory struct {
	stack   *lab.Stack
	service swarm.Service
	tasks   []swarm.Task
}

func remember(s *lab.Stack) memory {
	return memory{stack: s, service: s.Service("web"), tasks: s.AwaitRunning("web", replicas)}
}

// verify does not compare versions, which a new leader may move. Any write
// leaves a PreviousSpec, and these services have had none since their creation.
func (m memory) verify(t *testing.T, lost map[string]bool) {
	t.Helper()
	if now := m.stack.Service("web"); now.ID != m.service.ID || now.PreviousSpec != nil {
		t.Errorf("%s was written (-before +now):\n%s", now.Spec.Name, cmp.Diff(m.service.Spec, now.Spec))
	}
	running := lab.IDs(m.stack.Running("web"))
	for _, task := range m.tasks {
		if slices.Contains(running, task.ID) {
			continue
		}
		if node := m.stack.Lab.Node(t, task.NodeID); !lost[node.Name] {
			t.Errorf("%s lost its task %s on %s, a node that stayed up", m.service.Spec.Name, task.ID, node.Name)
		}
	}
}
