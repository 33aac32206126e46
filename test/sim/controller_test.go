//go:build !race

package sim_test

import (
	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/controllers"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/sim"
)

func newController(e engine.Engine, c clock.PassiveClock, id string) sim.Controller {
	return controllers.New(controllers.Options{
		Engine: e, Clock: c, ID: id, Version: "sim", Image: sim.Image, Log: logr.Discard(), Parallelism: 1, Compile: compile,
	})
}

// compiled holds the manifests of the last few stories. Compiling one costs as much as many passes.
var compiled = map[string]*spec.Stack{}

func compile(data []byte, labels map[string]string, apiVersion string) (*spec.Stack, error) {
	if stack := compiled[string(data)]; stack != nil {
		return stack, nil
	}
	if len(compiled) > 100 {
		clear(compiled)
	}
	stack, err := load.Compile(data, labels, apiVersion)
	compiled[string(data)] = stack
	return stack, err
}
