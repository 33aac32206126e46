package stack_test

import (
	"context"
	"testing"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// leftoverNetwork is an engine that lists a network, and does not find it for a service.
type leftoverNetwork struct {
	engine.Engine
	id string
}

func (e leftoverNetwork) CreateService(ctx context.Context, s swarm.ServiceSpec, auth string) (string, error) {
	for _, joined := range spec.Networks(s) {
		if joined.Target == e.id {
			return "", engine.NewError(engine.ErrNotFound, "network "+e.id+" not found")
		}
	}
	return e.Engine.CreateService(ctx, s, auth)
}

func TestAWriteThatIsNeverFoundFailsAtOnce(t *testing.T) {
	const file = `
		networks:
		  shared: {external: true}
		services:
		  $1: {image: "app:1", networks: [$2]}`
	for name, service := range map[string]string{"a new service": "api", "a canary": "web"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			id, err := w.CreateNetwork(t.Context(), "shared", network.CreateOptions{Driver: "overlay"})
			w.must(err)
			w.engine = leftoverNetwork{w.engine, id}
			w.restart()
			w.deploy(file, "web", "default")

			revision := w.store(file, service, "shared")
			w.pass(10 * time.Second)

			w.says(revision.label(v1alpha1.LabelPhase), string(v1alpha1.PhaseFailed))
			w.says(revision.label(v1alpha1.LabelMessage), "network shared not found", "create it again")
			w.runs("web", 1, "app:1")
		})
	}
}

// The service's previous spec has the ID of the config that was removed.
func TestPuttingBackWithAConfigThatWasCreatedAgain(t *testing.T) {
	const file = `
		x-stackop:
		  rollout: {strategy: Rolling}
		configs:
		  site: {content: "$2"}
		services:
		  web:
		    image: app:$1
		    configs: [site]
		    deploy: {update_config: {monitor: 30s}}`
	w := newWorld(t)
	w.deploy(file, "1", "old")
	old := w.configs(v1alpha1.KindContent)[0]

	revision := w.store(file, "late", "new")
	w.until("the old config unused, and removed", func() bool { return w.RemoveConfig(t.Context(), old.ID) == nil })

	revision.await(v1alpha1.PhaseFailed)
	w.runs("web", 1, "app:1")
}
