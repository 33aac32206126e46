package stack_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// rival writes a label to web in the middle of every pass.
type rival struct {
	engine.Engine
	w      *world
	writes *int
}

func (r rival) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	*r.writes++
	r.w.edit("web", func(s *swarm.ServiceSpec) { s.Labels["rival"] = fmt.Sprint(*r.writes) })
	return r.Engine.Tasks(ctx, filter)
}

func TestWriterFasterThanAPassDoesNotStarveARollout(t *testing.T) {
	const file = `services: {web: {image: "app:$1", deploy: {replicas: 0}}}`
	w, writes := newWorld(t), 0
	w.deploy(file, "1")
	w.engine = rival{w.engine, w, &writes}
	w.restart()

	w.store(file, "2").await(v1alpha1.PhaseReady)

	live, _ := w.Service("shop_web")
	w.says(live.Spec.TaskTemplate.ContainerSpec.Image, "app:2")
	if live.Spec.Labels["rival"] != fmt.Sprint(writes) {
		t.Errorf("the rival's label is %q after %d writes", live.Spec.Labels["rival"], writes)
	}
}
