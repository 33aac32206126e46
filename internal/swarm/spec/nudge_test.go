package spec

import (
	"reflect"
	"testing"

	"github.com/docker/docker/api/types/swarm"
)

func TestNudgedDiffersInBytesAndIsNoDrift(t *testing.T) {
	for _, config := range []*swarm.UpdateConfig{nil, {}, {Parallelism: 2, Order: swarm.UpdateOrderStartFirst}} {
		s := swarm.ServiceSpec{UpdateConfig: config, TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{}}}
		want := &Service{Spec: s}
		for range 2 {
			nudged := Nudged(s)
			if reflect.DeepEqual(s, nudged) || len(Drifted(nudged, want)) > 0 {
				t.Errorf("%+v became %+v", s.UpdateConfig, nudged.UpdateConfig)
			}
			s = nudged
		}
	}
}
