package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// ErrNoController means that nobody is there to answer.
var ErrNoController = errors.New("no live controller")

const seeControllers = "see `docker service ps --no-trunc " + v1alpha1.ControllerService + "` and `stackop doctor`"

// RequireController fails if the swarm has no Controller object. Call it before
// storing a request, which would otherwise take effect at some later install.
func RequireController(ctx context.Context, e engine.Engine) error {
	replicas, err := lease.Controllers(ctx, e)
	if err != nil || len(replicas) > 0 {
		return err
	}
	services, err := e.Services(ctx, engine.Filter{Labels: []string{v1alpha1.LabelRole + "=" + string(v1alpha1.RoleController)}})
	if err == nil && len(services) > 0 {
		return fmt.Errorf("%w: the controllers are installed, but none runs; %s", ErrNoController, seeControllers)
	}
	return fmt.Errorf("%w in this swarm: run `stackop install`", ErrNoController)
}

// pulse tells whether any controller beats, by the observer's own clock.
type pulse struct {
	beat uint64
	// since is when beat was first seen. It is zero until the first look, and after one that failed.
	since time.Time
}

// observe reports whether every heartbeat has stood still for too long. A
// replica that is being replaced has no object for a moment, so none counts as still.
func (p *pulse) observe(replicas []lease.Replica, now time.Time) (dead bool) {
	if p.since.IsZero() {
		p.since = now
	}
	for _, replica := range replicas {
		if replica.Beat > p.beat {
			p.beat, p.since = replica.Beat, now
		}
	}
	return now.Sub(p.since) >= lease.DeadAfter
}

// blind notes that the swarm did not answer. No controller could beat then either.
func (p *pulse) blind() { p.since = time.Time{} }
