// Package controllers lists stackop's controllers, and runs them as one replica.
package controllers

import (
	"github.com/stackop/stackop/controllers/cluster"
	"github.com/stackop/stackop/controllers/image"
	"github.com/stackop/stackop/controllers/source"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/internal/manager"
)

// Options has the settings of the manager and of each controller.
type Options struct {
	Manager manager.Options
	Stack   stack.Options
	Source  source.Options
	Image   image.Options
}

// Replica is a manager with every controller registered.
type Replica struct {
	*manager.Manager
	// Sources also takes push webhooks.
	Sources *source.Controller
}

// New returns a replica that is ready to Run.
func New(o Options) Replica {
	m := manager.New(o.Manager)
	m.Register(stack.New(m, o.Stack))
	sources := source.New(m, o.Source)
	m.Register(sources)
	m.Register(image.New(m, o.Image))
	m.Register(cluster.New(m))
	return Replica{m, sources}
}
