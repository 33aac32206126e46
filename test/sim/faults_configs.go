package sim

// This file has the faults in which someone removes our configs.

import (
	"context"
	"errors"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// removeAnyConfig favours the kinds that the controllers rebuild. Users remove manifests even with no faults.
func (w *world) removeAnyConfig() bool {
	kind := pick(w.faultRandom,
		v1alpha1.KindStatus, v1alpha1.KindStatus, v1alpha1.KindLeases, v1alpha1.KindRecord, v1alpha1.KindRecord,
		v1alpha1.KindStack, v1alpha1.KindAction, v1alpha1.KindContent, v1alpha1.KindController)
	if kind != v1alpha1.KindController {
		return pick(w.faultRandom, w.stacks...).users.removeOne(w.faultRandom, kind)
	}
	heartbeats := must(w.swarm.Configs(context.Background(), engine.Filter{Labels: []string{ofKind(kind)}}))
	return len(heartbeats) > 0 && w.removeConfig(pick(w.faultRandom, heartbeats...))
}

// removeEveryConfig is `docker config rm $(docker config ls -q)`. It happens once at most, as it ends most stories.
func (w *world) removeEveryConfig() bool {
	if w.report.Faults[string(RemovedAll)] > 0 || !w.faultRandom.percent(50) {
		return false
	}
	for _, config := range must(w.swarm.Configs(context.Background(), engine.Filter{})) {
		w.removeConfig(config)
	}
	for _, s := range w.sources {
		w.gitUsers.mayResume(s, w.gitUsers.random.between(0, 20*time.Second))
	}
	return true
}

func (u *users) removeOne(rng random, kind v1alpha1.Kind) bool {
	configs := u.configs(ofKind(kind))
	return len(configs) > 0 && u.removeConfig(pick(rng, configs...))
}

// removeConfig fails for one that a service mounts.
func (w *world) removeConfig(config swarm.Config) bool {
	err := w.swarm.RemoveConfig(context.Background(), config.ID)
	if errors.Is(err, engine.ErrRefused) {
		return false
	}
	must(0, err)
	w.logf("user", "removes %s", config.Spec.Name)
	if s := w.stackOf(config.Spec.Name, config.Spec.Labels); s != nil {
		s.judge.configRemoved(config)
	}
	if s := w.sourceOf[config.Spec.Name]; s != nil {
		s.configRemoved(config)
	}
	return true
}
