package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

const (
	pollInterval = 250 * time.Millisecond
	// failuresEach is how often a replica may fail to start before waiting is pointless.
	failuresEach = 3
	seeLogs      = "see `docker service logs " + v1alpha1.ControllerService + "`"
)

// poll calls check until nothing is pending. An engine that does not answer is
// waited for too, since a manager may be electing a leader.
func (in *installer) poll(ctx context.Context, check func() (pending string, err error)) error {
	timeout := time.After(in.Timeout)
	for {
		pending, err := check()
		if errors.Is(err, engine.ErrUnknownOutcome) {
			pending = err.Error()
		} else if err != nil || pending == "" {
			return err
		}
		select {
		case <-ctx.Done():
			return stoppedWaiting{"stopped waiting: " + pending, ctx.Err()}
		case <-timeout:
			return stoppedWaiting{
				fmt.Sprintf("stopped waiting after %s: %s", in.Timeout, pending), context.DeadlineExceeded,
			}
		case <-time.After(pollInterval):
		}
	}
}

// stoppedWaiting matches a context's error, and leaves out its words, which mean nothing to a user.
type stoppedWaiting struct {
	message string
	cause   error
}

func (e stoppedWaiting) Error() string { return e.message }
func (e stoppedWaiting) Unwrap() error { return e.cause }

func (in *installer) awaitReplicas(ctx context.Context, before priorState) error {
	return in.poll(ctx, func() (string, error) {
		service, err := controllerService.find(ctx, in.engine)
		if err != nil {
			return "", err
		}
		if service == nil {
			return "the service " + v1alpha1.ControllerService + " does not exist", nil
		}
		tasks, err := controllerService.tasks(ctx, in.engine)
		if err != nil {
			return "", err
		}
		replicas, err := lease.Controllers(ctx, in.engine)
		if err != nil {
			return "", err
		}
		return before.pending(*service, tasks, replicas)
	})
}

// priorState is the heartbeats and tasks from before the write, so that an old failure or a dead replica's heartbeat is
// not attributed to the new controllers.
type priorState struct {
	beats map[string]uint64
	tasks map[string]bool
	wrote bool
}

func newPriorState(replicas []lease.Replica, tasks []swarm.Task, wrote bool) priorState {
	prior := priorState{beats: map[string]uint64{}, tasks: map[string]bool{}, wrote: wrote}
	for _, replica := range replicas {
		prior.beats[replica.ID] = replica.Beat
	}
	for _, task := range tasks {
		prior.tasks[task.ID] = true
	}
	return prior
}

// pending says what the install is still waiting for, or nothing if it is done. It fails if waiting would not help.
func (prior priorState) pending(
	service swarm.Service, tasks []swarm.Task, replicas []lease.Replica,
) (pending string, err error) {
	var wanted, running, failures int
	var failure, stuck string
	for _, task := range tasks {
		switch state := task.Status.State; {
		case task.ServiceID != service.ID:
		case state == swarm.TaskStateFailed || state == swarm.TaskStateRejected || state == swarm.TaskStateComplete:
			if !prior.tasks[task.ID] {
				failures++
				failure = cmp.Or(task.Status.Err, failure, "it exited")
			}
		case task.DesiredState == swarm.TaskStateRunning:
			wanted++
			stuck = cmp.Or(task.Status.Err, stuck)
			if state == swarm.TaskStateRunning &&
				sameJSON(task.Spec.ContainerSpec, service.Spec.TaskTemplate.ContainerSpec) {
				running++
			}
		}
	}
	if mode := service.Spec.Mode.Replicated; mode != nil && mode.Replicas != nil {
		wanted = int(*mode.Replicas)
	}
	wanted = max(wanted, 1)

	var update swarm.UpdateState
	if service.UpdateStatus != nil {
		update = service.UpdateStatus.State
	}
	beating := len(slices.DeleteFunc(slices.Clone(replicas), func(r lease.Replica) bool {
		return r.Beat <= prior.beats[r.ID]
	}))
	switch {
	case prior.wrote && strings.HasPrefix(string(update), "rollback"):
		return "", fmt.Errorf("the new controllers failed (%s), so Swarm is putting the old ones back; %s",
			cmp.Or(failure, service.UpdateStatus.Message), seeLogs)
	case running < wanted && failures >= failuresEach*wanted:
		return "", fmt.Errorf("the controllers do not start: %s; %s", failure, seeLogs)
	case running < wanted:
		progress := fmt.Sprintf("%d of %d controllers run: %s", running, wanted, cmp.Or(stuck, failure))
		return strings.TrimSuffix(progress, ": "), nil
	case update == swarm.UpdateStateUpdating:
		return "Swarm is still watching the new controllers for failures", nil
	case beating < wanted:
		return fmt.Sprintf("%d of %d controllers have a heartbeat; %s", beating, wanted, seeLogs), nil
	}
	return "", nil
}
