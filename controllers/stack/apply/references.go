package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// referencesExist reads again all that an operation refers to, after the engine has said that something is not
// found. It is false if one has gone or cannot be read, and the next plan then sees that, even if the event was lost.
func (r *run) referencesExist(ctx context.Context, o op.Operation) bool {
	networks, configs := r.networksExist(ctx, o.Spec), r.configsExist(ctx, o.Spec)
	return networks && configs && r.secretsExist(ctx, o.Spec) && (o.Verb != op.Update || r.serviceExists(ctx, o))
}

func (r *run) networksExist(ctx context.Context, s swarm.ServiceSpec) bool {
	exist := true
	for _, network := range spec.Networks(s) {
		if err := r.cache.FetchNetwork(ctx, network.Target); err != nil {
			r.log.V(1).Info("a network could not be read again", "reason", err.Error())
			exist = false
		}
		_, byID := r.cache.NetworkByID(network.Target)
		_, byName := r.cache.NetworkByName(network.Target)
		exist = exist && (byID || byName)
	}
	return exist
}

func (r *run) configsExist(ctx context.Context, s swarm.ServiceSpec) bool {
	exist := true
	if container := s.TaskTemplate.ContainerSpec; container != nil {
		for _, config := range container.Configs {
			if _, err := r.engine.Config(ctx, config.ConfigID); err != nil {
				r.cache.ConfigRemoved(config.ConfigID)
				exist = false
			}
		}
	}
	return exist
}

func (r *run) secretsExist(ctx context.Context, s swarm.ServiceSpec) bool {
	container := s.TaskTemplate.ContainerSpec
	return container == nil || !slices.ContainsFunc(container.Secrets, func(ref *swarm.SecretReference) bool {
		secrets, _ := r.engine.Secrets(ctx, engine.Filter{NamePrefixes: []string{ref.SecretName}})
		return !slices.ContainsFunc(secrets, func(secret swarm.Secret) bool { return secret.ID == ref.SecretID })
	})
}

func (r *run) serviceExists(ctx context.Context, o op.Operation) bool {
	services, _ := r.engine.Services(ctx, engine.Filter{NamePrefixes: []string{o.Name}})
	return slices.ContainsFunc(services, func(s swarm.Service) bool { return s.ID == o.ID })
}

// refuseAsNotFound turns the engine's "not found" into a refusal, with a network's name in place of its ID.
func (r *run) refuseAsNotFound(notFound error) error {
	reason := notFound.Error()
	for name, network := range r.snap.Networks {
		reason = strings.ReplaceAll(reason, "network "+network.ID, "network "+name)
	}
	return engine.WrapError(engine.ErrRefused,
		reason+", although this manager still lists it; if it has been removed, create it again", notFound)
}
