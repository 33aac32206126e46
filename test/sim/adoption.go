package sim

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// deployByHand does what `docker stack deploy` would, before any controller has started.
func (w *world) deployByHand(d *stackFile) {
	ctx := context.Background()
	w.logf("user", "runs docker stack deploy: %s", d)
	w.push(d)
	stack := must(load.Compile(d.text, nil, ""))
	ids := spec.IDs{Networks: map[string]string{}, Configs: map[string]string{}}
	for _, network := range stack.Networks {
		ids.Networks[network.Name] = must(w.swarm.CreateNetwork(ctx, network.Name, network.Options))
	}
	site := stack.Objects[0]
	ids.Configs[site.Stock] = must(w.swarm.CreateConfig(ctx, swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: site.Stock, Labels: map[string]string{v1alpha1.LabelNamespace: stackName}},
		Data:        site.Inline.Data,
	}))
	for _, service := range stack.Services {
		r := releaseOf(&service.Spec.TaskTemplate)
		container := service.Spec.TaskTemplate.ContainerSpec
		container.Image += "@" + must(w.swarm.ResolveImage(ctx, container.Image, "")).Digest
		for _, config := range container.Configs {
			config.ConfigName = site.Stock
		}
		id := must(w.swarm.CreateService(ctx, must(spec.Bind(service.Spec, ids)), ""))
		w.judge.unadopted[id], w.judge.revertible[r] = true, true
	}
	w.run(5*time.Second, w.failed)
}
