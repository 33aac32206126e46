package stack_test

import (
	"context"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

func TestDeleteOfAGoneStackIsSoonCollected(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.do(v1alpha1.VerbDelete)
	for _, want := range []int{1, 0} {
		if w.pass(11 * time.Minute); len(w.configs(v1alpha1.KindAction)) != want {
			t.Errorf("want %d actions", want)
		}
	}
}

func TestDeleteRemovesAConfigThatALateServiceHadInUse(t *testing.T) {
	w := newWorld(t)
	w.deploy(adoptable, "1")
	web, _ := w.Service("shop_web")
	w.engine = &lateCreate{Engine: w.engine, spec: &web.Spec}
	w.faulty = true
	w.restart()
	w.do(v1alpha1.VerbDelete)
	if left := w.configs(v1alpha1.KindContent); len(left) > 0 || w.has("web") {
		t.Errorf("%d configs outlived their stack", len(left))
	}
}

// lateCreate has a service's create land just before the first removal of a config.
type lateCreate struct {
	engine.Engine
	spec *swarm.ServiceSpec
}

func (l *lateCreate) RemoveConfig(ctx context.Context, id string) error {
	if spec := l.spec; spec != nil {
		l.spec = nil
		if _, err := l.CreateService(ctx, *spec, ""); err != nil {
			return err
		}
	}
	return l.Engine.RemoveConfig(ctx, id)
}

func TestDeleteFindsANetworkWhoseEventWasLost(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	w.stop()
	w.engine = blindToNetworks{w.engine}
	action := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.must(w.RemoveService(t.Context(), stack+"_web"))
	w.restart()
	action.await(v1alpha1.PhaseDone)
	if _, err := w.Network(t.Context(), stack+"_default"); err == nil {
		t.Error("the network outlived its stack")
	}
}

func TestDeleteFindsItsNetworkAfterALongDrainWithNoRecord(t *testing.T) {
	w := newWorld(t)
	w.deploy(`services: {web: {image: "app:1", stop_grace_period: 2m, environment: {DRAIN: 1m}}}`)
	action := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.awaitGone("web")
	for _, kind := range []v1alpha1.Kind{v1alpha1.KindStatus, v1alpha1.KindRecord} {
		w.removeAll(kind)
		w.pass(10 * time.Second)
	}
	action.await(v1alpha1.PhaseDone)
	if _, err := w.Network(t.Context(), stack+"_default"); err == nil {
		t.Error("the network outlived its stack")
	}
}

type blindToNetworks struct{ engine.Engine }

func (blindToNetworks) Networks(context.Context, engine.Filter) ([]engine.Network, error) {
	return nil, nil
}
