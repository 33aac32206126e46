// Package controllers lists stackop's controllers, and runs them as one replica.
package controllers

import (
	"github.com/stackop/stackop/controllers/cluster"
	"github.com/stackop/stackop/controllers/image"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/internal/manager"
)

// Options has the settings of the manager and of each controller.
type Options struct {
	Manager manager.Options
	Stack   stack.Options
	Image   image.Options
}

// New returns a manager with every controller registered.
func New(o Options) *manager.Manager {
	m := manager.New(o.Manager)
	m.Register(stack.New(m, o.Stack))
	m.Register(image.New(m, o.Image))
	m.Register(cluster.New(m))
	return m
}
