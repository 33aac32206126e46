// Package image is the controller that follows images. It makes a revision when a registry has a newer one.
package image

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/cache"
)

// Options are the controller's own settings.
type Options struct {
	// Keyring opens registry credentials. It may be nil.
	Keyring *secrets.Keyring
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Controller implements manager.Controller. A key is a stack's name.
type Controller struct{}

// New returns the controller.
func New(*manager.Manager, Options) *Controller { return &Controller{} }

// Name implements manager.Controller.
func (*Controller) Name() string { return "image" }

// Keys implements manager.Controller.
func (*Controller) Keys(cache.Event) []string { return nil }

// Reconcile implements manager.Controller.
func (*Controller) Reconcile(context.Context, manager.Request) (manager.Result, error) {
	return manager.Result{}, nil
}
