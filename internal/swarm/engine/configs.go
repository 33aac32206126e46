package engine

import (
	"context"

	"github.com/docker/docker/api/types/swarm"
)

// Configs implements Engine.
func (d *Docker) Configs(ctx context.Context, filter Filter) ([]swarm.Config, error) {
	return ask(ctx, d, "Configs", callTimeout, func(ctx context.Context) ([]swarm.Config, error) {
		return d.api.ConfigList(ctx, swarm.ConfigListOptions{Filters: filter.args()})
	})
}

// Config implements Engine.
func (d *Docker) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	return ask(ctx, d, "Config", callTimeout, func(ctx context.Context) (swarm.Config, error) {
		config, _, err := d.api.ConfigInspectWithRaw(ctx, idOrName)
		if err != nil {
			return swarm.Config{}, err
		}
		// The engine falls back on any config whose ID starts with the name.
		if config.ID != idOrName && config.Spec.Name != idOrName {
			return swarm.Config{}, NewError(ErrNotFound, "config "+idOrName+" not found")
		}
		return config, nil
	})
}

// CreateConfig implements Engine.
func (d *Docker) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	return ask(ctx, d, "CreateConfig", callTimeout, func(ctx context.Context) (string, error) {
		created, err := d.api.ConfigCreate(ctx, spec)
		return created.ID, err
	})
}

// LabelConfig implements Engine. It does not send the data, which Swarm keeps.
func (d *Docker) LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	return tell(ctx, d, "LabelConfig", func(ctx context.Context) error {
		spec := swarm.ConfigSpec{Annotations: swarm.Annotations{Name: config.Spec.Name, Labels: labels}}
		return d.api.ConfigUpdate(ctx, config.ID, config.Version, spec)
	})
}

// RemoveConfig implements Engine.
func (d *Docker) RemoveConfig(ctx context.Context, id string) error {
	return tell(ctx, d, "RemoveConfig", func(ctx context.Context) error {
		return d.api.ConfigRemove(ctx, id)
	})
}

// Secrets implements Engine.
func (d *Docker) Secrets(ctx context.Context, filter Filter) ([]swarm.Secret, error) {
	return ask(ctx, d, "Secrets", callTimeout, func(ctx context.Context) ([]swarm.Secret, error) {
		return d.api.SecretList(ctx, swarm.SecretListOptions{Filters: filter.args()})
	})
}

// CreateSecret implements Engine.
func (d *Docker) CreateSecret(ctx context.Context, spec swarm.SecretSpec) (string, error) {
	return ask(ctx, d, "CreateSecret", callTimeout, func(ctx context.Context) (string, error) {
		created, err := d.api.SecretCreate(ctx, spec)
		return created.ID, err
	})
}

// RemoveSecret implements Engine.
func (d *Docker) RemoveSecret(ctx context.Context, id string) error {
	return tell(ctx, d, "RemoveSecret", func(ctx context.Context) error {
		return d.api.SecretRemove(ctx, id)
	})
}
