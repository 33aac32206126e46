package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// ErrNoController means that no controller is there to answer a request.
var ErrNoController = errors.New("no controller is running")

const (
	runInstall     = "Run `stackop install`."
	seeControllers = "See `docker service ps --no-trunc " + v1alpha1.ControllerService + "` and `stackop doctor`."
	seeLogs        = "See `docker service logs " + v1alpha1.ControllerService + "` and `stackop doctor`."
)

// RequireController fails with ErrNoController if the swarm has no Controller object. Call it before storing a
// request, which would otherwise take effect at some later install. consequence completes the error's sentence,
// "no controller is running, so ...".
func (c Client) RequireController(ctx context.Context, consequence string) error {
	_, err := c.requireReplicas(ctx, consequence)
	return err
}

// requireReplicas returns at least one, or an error.
func (c Client) requireReplicas(ctx context.Context, consequence string) ([]lease.Replica, error) {
	replicas, err := c.awaitReplicas(ctx)
	if err != nil || len(replicas) > 0 {
		return replicas, err
	}
	role, advice := v1alpha1.LabelRole+"="+string(v1alpha1.RoleController), runInstall
	if services, err := c.Engine.Services(ctx, engine.Filter{Labels: []string{role}}); err == nil && len(services) > 0 {
		advice = "The controllers are installed. " + seeControllers
		if installed := services[0].Spec; !spec.IsGlobal(installed) && spec.Replicas(installed) == 0 {
			advice = "The controllers are installed, and scaled to 0. Run `docker service scale " + installed.Name +
				"=1`, and then `stackop doctor`."
		}
	}
	return nil, fmt.Errorf("%w, so %s. %s", ErrNoController, consequence, advice)
}

// heartbeatMonitor tells whether any controller has a heartbeat. It uses only the client's own clock.
type heartbeatMonitor struct {
	// newest is the highest heartbeat seen, and since is when it was first seen, or zero after a reset.
	newest uint64
	since  time.Time
}

// observe reports whether every heartbeat has stood still for too long. A replica that is being replaced has no
// Controller object for a moment, so an empty list is given as much time as a heartbeat that does not move.
func (m *heartbeatMonitor) observe(replicas []lease.Replica, now time.Time) (dead bool) {
	if m.since.IsZero() {
		m.since = now
	}
	for _, replica := range replicas {
		if replica.Beat > m.newest {
			m.newest, m.since = replica.Beat, now
		}
	}
	return now.Sub(m.since) >= lease.DeadAfter
}

// reset starts the count again. Call it when the swarm did not answer, because no heartbeat could be written then.
func (m *heartbeatMonitor) reset() { m.since = time.Time{} }
