//go:build chaos

package chaos

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/lab"
)

const (
	// quorumOutage outlasts a soak, and a heartbeat's life.
	quorumOutage = 25 * time.Second
	// silence is longer than a node takes to find a new leader.
	silence = 45 * time.Second
)

type fault struct {
	name   string
	inject func(*world)
}

// blows are over at once.
var blows = []fault{
	{"Status removed", remove(v1alpha1.KindStatus)},
	{"controller killed", signal("KILL")},
	{"Record removed", remove(v1alpha1.KindRecord)},
	{"Leases removed", remove(v1alpha1.KindLeases)},
	{"controller stopped", signal("TERM")},
}

// outages last, and end with the swarm whole again.
var outages = []fault{
	{"controller paused", pause},
	{"leader killed", func(w *world) { w.without(w.lab.Leader(w.t), (*lab.Node).Kill, (*lab.Node).Start) }},
	{"holder's manager cut off", func(w *world) { w.without(w.holder().Node, (*lab.Node).Cut, (*lab.Node).Heal) }},
	{"quorum lost", loseQuorum},
	{"holder's manager killed", func(w *world) { w.without(w.holder().Node, (*lab.Node).Kill, (*lab.Node).Start) }},
	{"leader cut off", func(w *world) { w.without(w.lab.Leader(w.t), (*lab.Node).Cut, (*lab.Node).Heal) }},
	{"new cluster forced", forceNewCluster},
	{"backup restored", restoreBackup},
}

// remove takes every config of one kind from every stack.
func remove(kind v1alpha1.Kind) func(*world) {
	return func(w *world) {
		removed := 0
		for _, s := range w.stacks() {
			for _, config := range s.Configs(kind) {
				// A controller may have collected it since the list.
				if s.Docker("config", "rm", config.ID).Code == 0 {
					removed++
				}
			}
		}
		if removed == 0 {
			w.t.Fatalf("there was no %s to remove", kind)
		}
	}
}

func signal(name string) func(*world) {
	return func(w *world) {
		victim := w.holder()
		victim.Signal(w.t, name)
		victim.Node.Docker("wait", victim.Container)
	}
}

// holder returns a running controller: if possible, one that holds a rollout's lease.
func (w *world) holder() lab.Controller {
	ids := w.holders()
	w.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	others, err := lease.Controllers(w.t.Context(), w.lab.Engine(w.t))
	if err != nil {
		w.t.Fatal(err)
	}
	for _, replica := range others {
		ids = append(ids, replica.ID)
	}
	for _, id := range ids {
		if controller, runs := w.lab.FindController(w.t, id); runs {
			return controller
		}
	}
	w.t.Fatal("no controller runs")
	return lab.Controller{}
}

func (w *world) holders() (ids []string) {
	for _, r := range w.rollouts {
		leases := r.stack.Object(store.LeasesName(r.stack.Name))
		ids = append(ids, lease.Parse(leases.Labels()).Controllers()...)
	}
	return ids
}

// pause wakes the controller once it has lost its leases, with whatever it was about to write.
func pause(w *world) {
	victim := w.holder()
	victim.Signal(w.t, "STOP")
	heartbeat := w.good.Object(v1alpha1.ControllerNamePrefix + victim.ID)
	w.good.AwaitStatus("the paused controller is taken for dead", func(v1alpha1.StackStatus) bool {
		return heartbeat.Labels() == nil && !slices.Contains(w.holders(), victim.ID)
	})
	victim.Signal(w.t, "CONT")
}

// without keeps a manager away until all rollouts have ended, which shows that they do not need it.
func (w *world) without(victim *lab.Node, take, restore func(*lab.Node, testing.TB)) {
	w.watch.lose(victim)
	take(victim, w.t)
	defer restore(victim, w.t)
	via := w.managersBut(victim)[0]
	e := via.Engine(w.t)
	for _, r := range w.rollouts {
		lab.Eventually(w.t, "the "+r.name+" rollout has ended", func() error {
			if w.hasSilentNode(e, victim) {
				w.t.Logf("a node reports no task, so the %s rollout is not waited for until %s is back", r.name, victim.Name)
				return nil
			}
			return r.inFlight(via)
		})
	}
}

// hasSilentNode reports whether a task has long been assigned to a node that stayed up. A report that was
// on its way to a leader as that was cut off has no deadline in Swarm, and holds up all later ones of its node.
func (w *world) hasSilentNode(e engine.Engine, victim *lab.Node) bool {
	ctx, cancel := context.WithTimeout(w.t.Context(), lookLimit)
	defer cancel()
	nodes, _ := e.Nodes(ctx)
	tasks, _ := e.Tasks(ctx, engine.Filter{})
	return slices.ContainsFunc(tasks, func(task swarm.Task) bool {
		return task.DesiredState == swarm.TaskStateRunning && task.Status.State == swarm.TaskStateAssigned &&
			time.Since(task.UpdatedAt) > silence && slices.ContainsFunc(nodes, func(node swarm.Node) bool {
			return node.ID == task.NodeID && node.Status.State == swarm.NodeStateReady && node.Description.Hostname != victim.Name
		})
	})
}

func (w *world) kill(victims ...*lab.Node) {
	for _, victim := range victims {
		w.watch.lose(victim)
		victim.Kill(w.t)
	}
}

func loseQuorum(w *world) {
	victims := w.managersBut(pick(w, w.lab.Managers()))
	w.kill(victims...)
	time.Sleep(quorumOutage)
	for _, victim := range victims {
		victim.Start(w.t)
	}
}

// forceNewCluster loses two managers for good. Swarm then restarts the third one's tasks too.
func forceNewCluster(w *world) {
	survivor := pick(w, w.lab.Managers())
	w.kill(w.managersBut(survivor)...)
	w.watch.lose(survivor)
	survivor.ForceNewCluster(w.t)
}

// restoreBackup lets the rollouts end, and then takes the swarm back to the middle of them.
// The worker still runs what they had led to, so Swarm replaces its tasks too.
func restoreBackup(w *world) {
	manager := pick(w, w.lab.Managers())
	w.watch.lose(manager)
	backup := manager.Backup(w.t)
	w.awaitEnds(w.managersBut(manager)[0])
	w.watch.lose(w.lab.Nodes[len(w.lab.Nodes)-1])
	w.kill(w.lab.Managers()...)
	manager.Restore(w.t, backup)
	manager.ForceNewCluster(w.t)
}

func (w *world) managersBut(one *lab.Node) []*lab.Node {
	return slices.DeleteFunc(w.lab.Managers(), func(n *lab.Node) bool { return n == one })
}
