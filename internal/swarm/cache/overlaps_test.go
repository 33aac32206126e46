package cache

import (
	"context"
	"testing"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// oneTask is a swarm with one node, and one task of a removed service.
type oneTask struct {
	engine.Engine
	task  swarm.Task
	node  swarm.Node
	lists int
}

func (e *oneTask) Tasks(context.Context, engine.Filter) ([]swarm.Task, error) {
	e.lists++
	return []swarm.Task{e.task}, nil
}

func (e *oneTask) Nodes(context.Context) ([]swarm.Node, error) { return []swarm.Node{e.node}, nil }

func TestOverlaps(t *testing.T) {
	type scene struct {
		*oneTask
		cache *Cache
		fresh *engine.Network
	}
	unallocate := func(s scene) { s.fresh.Driver, s.fresh.IPAM = "", network.IPAM{} }
	for name, c := range map[string]struct {
		edit func(scene)
		want string
	}{
		"the same subnet":      {func(scene) {}, "old"},
		"part of it":           {func(s scene) { s.fresh.IPAM.Config[0].Subnet = "10.0.1.128/25" }, "old"},
		"no subnet yet":        {unallocate, "old"},
		"another subnet":       {func(s scene) { s.fresh.IPAM.Config[0].Subnet = "10.0.2.0/24" }, ""},
		"the same name":        {func(s scene) { s.fresh.Name = "old" }, ""},
		"the task has exited":  {func(s scene) { s.task.Status.State = swarm.TaskStateShutdown }, ""},
		"its node is down":     {func(s scene) { s.node.Status.State = swarm.NodeStateDown }, ""},
		"its node has left":    {func(s scene) { s.node.ID = "n2" }, ""},
		"its network is there": {func(s scene) { unallocate(s); s.cache.NetworkCreated(engine.Network{ID: "1", Name: "old"}) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			old := swarm.Network{ID: "1", IPAMOptions: &swarm.IPAMOptions{Configs: []swarm.IPAMConfig{{Subnet: "10.0.1.0/24"}}}}
			old.Spec.Name = "old"
			e := &oneTask{
				node: swarm.Node{ID: "n1", Status: swarm.NodeStatus{State: swarm.NodeStateReady}},
				task: swarm.Task{
					NodeID: "n1", DesiredState: swarm.TaskStateRemove, Status: swarm.TaskStatus{State: swarm.TaskStateRunning},
					NetworksAttachments: []swarm.NetworkAttachment{{Network: old}},
				},
			}
			s := scene{e, New(e, clock.RealClock{}, logr.Discard()), &engine.Network{
				ID: "2", Name: "new", Driver: "overlay", IPAM: network.IPAM{Config: []network.IPAMConfig{{Subnet: "10.0.1.0/24"}}},
			}}
			c.edit(s)

			for range 2 {
				if got, err := s.cache.Overlaps(t.Context(), []engine.Network{*s.fresh}); got[s.fresh.Name] != c.want || err != nil {
					t.Errorf("got %v, %v; want %q", got, err, c.want)
				}
			}
			if c.want == "" && e.lists != 1 {
				t.Errorf("the tasks were listed %d times for a network that is free", e.lists)
			}
		})
	}
}
