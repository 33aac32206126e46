package docker

import (
	"context"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// Configs implements engine.Engine.
func (d *Engine) Configs(ctx context.Context, filter engine.Filter) ([]swarm.Config, error) {
	return call(ctx, d, "Configs", callTimeout, func(ctx context.Context) ([]swarm.Config, error) {
		return d.api.ConfigList(ctx, swarm.ConfigListOptions{Filters: filterArgs(filter)})
	})
}

// Config implements engine.Engine.
func (d *Engine) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	return call(ctx, d, "Config", callTimeout, func(ctx context.Context) (swarm.Config, error) {
		config, _, err := d.api.ConfigInspectWithRaw(ctx, idOrName)
		if err != nil {
			return swarm.Config{}, err
		}
		// The engine falls back on any config whose ID starts with the name.
		if config.ID != idOrName && config.Spec.Name != idOrName {
			return swarm.Config{}, engine.NewError(engine.ErrNotFound, "config "+idOrName+" not found")
		}
		return config, nil
	})
}

// CreateConfig implements engine.Engine.
func (d *Engine) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	return call(ctx, d, "CreateConfig", callTimeout, func(ctx context.Context) (string, error) {
		created, err := d.api.ConfigCreate(ctx, spec)
		return created.ID, err
	})
}

// LabelConfig implements engine.Engine. Swarm takes only the labels from an update, so the data
// and every other field stay, known to us or not.
func (d *Engine) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	return callNoResult(ctx, d, "LabelConfig", func(ctx context.Context) error {
		spec := swarm.ConfigSpec{Annotations: swarm.Annotations{Name: config.Spec.Name, Labels: labels}}
		return d.api.ConfigUpdate(ctx, config.ID, config.Version, spec)
	})
}

// RemoveConfig implements engine.Engine.
func (d *Engine) RemoveConfig(ctx context.Context, id string) error {
	return callNoResult(ctx, d, "RemoveConfig", func(ctx context.Context) error {
		return d.api.ConfigRemove(ctx, id)
	})
}

// Secrets implements engine.Engine.
func (d *Engine) Secrets(ctx context.Context, filter engine.Filter) ([]swarm.Secret, error) {
	return call(ctx, d, "Secrets", callTimeout, func(ctx context.Context) ([]swarm.Secret, error) {
		return d.api.SecretList(ctx, swarm.SecretListOptions{Filters: filterArgs(filter)})
	})
}

// CreateSecret implements engine.Engine.
func (d *Engine) CreateSecret(ctx context.Context, spec swarm.SecretSpec) (string, error) {
	return call(ctx, d, "CreateSecret", callTimeout, func(ctx context.Context) (string, error) {
		created, err := d.api.SecretCreate(ctx, spec)
		return created.ID, err
	})
}

// RemoveSecret implements engine.Engine.
func (d *Engine) RemoveSecret(ctx context.Context, id string) error {
	return callNoResult(ctx, d, "RemoveSecret", func(ctx context.Context) error {
		return d.api.SecretRemove(ctx, id)
	})
}
