package stack_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// beforeSurvey is an engine on which something happens once, just before all of the swarm's services are listed.
type beforeSurvey struct {
	engine.Engine
	first func()
}

func (e *beforeSurvey) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	if first := e.first; first != nil && reflect.ValueOf(filter).IsZero() {
		e.first = nil
		first()
	}
	return e.Engine.Services(ctx, filter)
}

func TestCreateThatLandsInAPassIsNoRivalForItsOwnPort(t *testing.T) {
	const file = `services: {web: {image: "app:1", ports: [80:8080]}}`
	w := newWorld(t)
	surveyed := &beforeSurvey{Engine: w.engine}
	w.engine = surveyed
	w.restart()
	w.deploy(file)
	late, _ := w.Service("shop_web")
	late.Spec.TaskTemplate.Networks = nil
	w.do(v1alpha1.VerbDelete)
	surveyed.first = func() {
		_, err := w.CreateService(t.Context(), late.Spec, "")
		w.must(err)
	}
	w.deploy(file)
	w.runs("web", 1, "app:1")
}
