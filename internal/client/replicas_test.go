package client

import (
	"errors"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/lease"
)

func TestRunningControllerIsGivenTimeToReplaceItsHeartbeat(t *testing.T) {
	for beats, want := range map[bool]error{true: nil, false: ErrNoController} {
		s := newScriptedSwarm(t)
		s.Push("stackop:1")
		if _, err := s.CreateService(t.Context(), swarm.ServiceSpec{
			Annotations:  swarm.Annotations{Name: v1alpha1.ControllerService},
			TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: "stackop:1"}},
		}, ""); err != nil {
			t.Fatal(err)
		}
		s.Advance(time.Minute)
		s.clock.woke = func(elapsed time.Duration) {
			if beats && elapsed == lease.BeatInterval {
				_ = lease.NewMembers(s, s.clock, lease.Controller{ID: "c1"}).Beat(t.Context())
			}
		}
		if err := (Client{Engine: s, Clock: s.clock}).RequireController(t.Context(), ""); !errors.Is(err, want) {
			t.Errorf("with beats %t: got %v", beats, err)
		}
	}
}
