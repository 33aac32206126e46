//go:build !race

package sim_test

import (
	"github.com/go-logr/logr"

	"github.com/stackop/stackop/controllers"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/sim"
)

func newController(e engine.Engine, s manager.Scheduler, id string, log logr.Logger) sim.Controller {
	return controllers.New(controllers.Options{
		Manager: manager.Options{
			Engine: e, Scheduler: s, Log: log, Replica: lease.Controller{ID: id, Version: "sim"}, Workers: 3,
		},
		// The writes of one pass would go side by side on real goroutines, in no fixed order.
		Stack: stack.Options{Image: sim.Image, Parallelism: 1, Compile: compile},
	})
}

// compiled holds the manifests of recent stories. Compiling one costs as much as many passes.
var compiled = map[string]*spec.Stack{}

func compile(data []byte, labels map[string]string, apiVersion string) (*spec.Stack, error) {
	if stack := compiled[string(data)]; stack != nil {
		return stack, nil
	}
	if len(compiled) > 500 {
		clear(compiled)
	}
	stack, err := load.Compile(data, labels, apiVersion)
	compiled[string(data)] = stack
	return stack, err
}
