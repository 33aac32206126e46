// Package cluster is the controller of the Cluster kind. It puts back the configs of the swarm's salt and
// public key when someone has removed or replaced them.
package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// key is the only one: a swarm has one salt and one key.
const key = "cluster"

// Controller implements manager.Controller.
type Controller struct{ engine engine.Engine }

var _ interface {
	manager.Controller
	manager.Poller
} = Controller{}

// New returns the controller.
func New(m *manager.Manager) Controller { return Controller{m.Engine()} }

// Name implements manager.Controller.
func (Controller) Name() string { return "cluster" }

// Keys implements manager.Controller.
func (Controller) Keys(event cache.Event) []string {
	if event.Name == secrets.SaltName || event.Name == secrets.KeyName {
		return []string{key}
	}
	return nil
}

// Reconcile implements manager.Controller.
func (c Controller) Reconcile(ctx context.Context, _ manager.Request) (manager.Result, error) {
	err := secrets.Mend(ctx, c.engine)
	if errors.Is(err, engine.ErrConflict) {
		return manager.Result{Requeue: true, Conflict: true}, nil
	}
	return manager.Result{}, err
}

// PollInterval implements manager.Poller.
func (Controller) PollInterval() time.Duration { return time.Minute }

// Poll implements manager.Poller. It covers what happened while no controller followed the events.
func (Controller) Poll(context.Context) ([]string, error) { return []string{key}, nil }
