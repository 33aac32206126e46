package placement

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/observed"
)

func node() observed.Node {
	return observed.Node{Details: &swarm.Node{
		ID:     "id1",
		Spec:   swarm.NodeSpec{Role: swarm.NodeRoleWorker, Annotations: swarm.Annotations{Labels: map[string]string{"Zone": "east"}}},
		Status: swarm.NodeStatus{Addr: "10.0.0.7"},
		Description: swarm.NodeDescription{
			Hostname: "n1", Platform: swarm.Platform{OS: "linux", Architecture: "x86_64"},
			Engine: swarm.EngineDescription{
				Labels: map[string]string{"disk": "ssd"}, Plugins: []swarm.PluginDescription{{Type: "Volume", Name: "ceph:latest"}},
			},
			Resources: swarm.Resources{NanoCPUs: 4e9, MemoryBytes: 100, GenericResources: []swarm.GenericResource{
				{NamedResourceSpec: &swarm.NamedGenericResource{Kind: "gpu", Value: "a"}},
				{NamedResourceSpec: &swarm.NamedGenericResource{Kind: "gpu", Value: "b"}},
			}},
		},
	}}
}

func TestConstraints(t *testing.T) {
	for constraint, want := range map[string]bool{
		"node.id==id1": true, "Node.Hostname == N1": true, "node.hostname!=n1": false, "node.role==manager": false,
		"node.platform.os==linux": true, "node.platform.arch==amd64": false, "node.platform.arch==x86_64": true,
		"node.labels.Zone==EAST": true, "node.labels.zone==east": false, "node.labels.absent!=x": true,
		"engine.labels.disk==ssd": true, "node.ip==10.0.0.7": true, "node.ip!=10.0.0.0/24": false, "node.ip!=nonsense": false,
		"node.colour!=red": false, "the engine refuses this": true,
	} {
		if got := Admits(node(), swarm.TaskSpec{Placement: &swarm.Placement{Constraints: []string{constraint}}}); got != want {
			t.Errorf("%s: %t", constraint, got)
		}
	}
}

func TestRoom(t *testing.T) {
	reserves := func(r swarm.Resources) swarm.TaskSpec {
		return swarm.TaskSpec{Resources: &swarm.ResourceRequirements{Reservations: &r}}
	}
	on := func(p swarm.Platform) swarm.TaskSpec {
		return swarm.TaskSpec{Placement: &swarm.Placement{Platforms: []swarm.Platform{p}, MaxReplicas: 3}}
	}
	driver := func(name string) swarm.TaskSpec {
		return swarm.TaskSpec{Placement: &swarm.Placement{MaxReplicas: 3}, ContainerSpec: &swarm.ContainerSpec{
			Mounts: []mount.Mount{{VolumeOptions: &mount.VolumeOptions{DriverConfig: &mount.Driver{Name: name}}}},
		}}
	}
	hostPort := func(n uint32) *swarm.EndpointSpec {
		return &swarm.EndpointSpec{Ports: []swarm.PortConfig{{PublishedPort: n, PublishMode: "host"}}}
	}
	gpu := []swarm.GenericResource{{DiscreteResourceSpec: &swarm.DiscreteGenericResource{Kind: "gpu", Value: 1}}}
	occupants := []Occupant{
		{"other", "id1", DemandOf(reserves(swarm.Resources{MemoryBytes: 30, GenericResources: gpu}), hostPort(80))},
		{"web", "id1", Demand{}},
	}
	for name, c := range map[string]struct {
		task     swarm.TaskSpec
		endpoint *swarm.EndpointSpec
		want     int
		why      string
	}{
		"memory":            {reserves(swarm.Resources{MemoryBytes: 35}), nil, 2, "insufficient resources"},
		"the scarcer":       {reserves(swarm.Resources{MemoryBytes: 1, NanoCPUs: 3e9}), nil, 1, "insufficient resources"},
		"a device":          {reserves(swarm.Resources{GenericResources: gpu}), nil, 1, "insufficient resources"},
		"a free host port":  {swarm.TaskSpec{}, hostPort(81), 1, "host-mode port"},
		"a taken host port": {swarm.TaskSpec{}, hostPort(80), 0, "host-mode port"},
		"its platform":      {on(swarm.Platform{OS: "linux", Architecture: "amd64"}), nil, 2, "max_replicas_per_node"},
		"another platform":  {on(swarm.Platform{OS: "linux", Architecture: "arm64"}), nil, 0, "unsupported platform"},
		"its plugin":        {driver("ceph"), nil, 2, "max_replicas_per_node"},
		"another plugin":    {driver("gluster"), nil, 0, "missing plugin"},
	} {
		paused := node()
		paused.Paused = true
		s := swarm.ServiceSpec{Annotations: swarm.Annotations{Name: "web"}, TaskTemplate: c.task, EndpointSpec: c.endpoint}
		if room := (Nodes{"id1": node(), "id2": paused}).Room(s, occupants); room.Total != c.want || !strings.Contains(room.Explain(), c.why) {
			t.Errorf("%s: room for %d: %s", name, room.Total, room.Explain())
		}
	}
}
