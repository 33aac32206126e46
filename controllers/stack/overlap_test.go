package stack_test

import (
	"context"
	"testing"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// heldSubnet is a swarm that gives every network the subnet of a removed one, on which some tasks still drain.
type heldSubnet struct {
	engine.Engine
	draining []swarm.Task
	lists    int
}

const theSubnet = "10.0.1.0/24"

func (e *heldSubnet) Network(ctx context.Context, idOrName string) (engine.Network, error) {
	found, err := e.Engine.Network(ctx, idOrName)
	found.IPAM.Config = []network.IPAMConfig{{Subnet: theSubnet}}
	return found, err
}

func (e *heldSubnet) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	if filter.DesiredState != swarm.TaskStateRemove {
		return e.Engine.Tasks(ctx, filter)
	}
	e.lists++
	return e.draining, nil
}

func TestAnotherNetworksDrainOutlastsTheDeadline(t *testing.T) {
	const file = `
		x-stackop:
		  rollout: {deadline: 30s}
		services:
		  web: {image: "app:$1"}`
	w := newWorld(t)
	nodes, err := w.Nodes(t.Context())
	w.must(err)
	old := swarm.Network{ID: "old", IPAMOptions: &swarm.IPAMOptions{Configs: []swarm.IPAMConfig{{Subnet: theSubnet}}}}
	old.Spec.Name = "blog_default"
	held := &heldSubnet{Engine: w.engine, draining: []swarm.Task{{
		NodeID: nodes[0].ID, DesiredState: swarm.TaskStateRemove, Status: swarm.TaskStatus{State: swarm.TaskStateRunning},
		NetworksAttachments: []swarm.NetworkAttachment{{Network: old}},
	}}}
	w.engine = held
	w.restart()

	revision := w.store(file, "1")
	w.pass(2 * time.Minute)
	revision.await(v1alpha1.PhaseProgressing, "removed network blog_default")
	w.wrote()

	held.draining = nil
	revision.await(v1alpha1.PhaseReady)
	held.lists = 0
	w.deploy(file, "2")
	if held.lists > 0 {
		t.Errorf("draining tasks were listed %d times for a network that is in use", held.lists)
	}
}
