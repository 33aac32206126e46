package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

var errNotOurs = errors.New("not stackop's")

// Mend makes the configs of the salt and the public key agree with their secrets, and gives a salt its secret.
// It makes no new salt or key, and does not try again after a conflict.
func Mend(ctx context.Context, e engine.Engine) error {
	salt, saltErr := findSalt(ctx, e)
	if saltErr == nil {
		_, saltErr = mendSalt(ctx, e, salt)
	}
	key, keyErr := findKey(ctx, e)
	if keyErr == nil {
		keyErr = publish(ctx, e, KeyName, []byte(key.Public))
	}
	for _, err := range []error{saltErr, keyErr} {
		if err != nil && !errors.Is(err, engine.ErrNotFound) && !errors.Is(err, errNotOurs) {
			return err
		}
	}
	return nil
}

// publish makes the Cluster config of this name hold data.
func publish(ctx context.Context, e engine.Engine, name string, data []byte) error {
	config, err := e.Config(ctx, name)
	switch {
	case errors.Is(err, engine.ErrNotFound):
	case err != nil:
		return err
	case bytes.Equal(config.Spec.Data, data):
		return nil
	case config.Spec.Labels[v1alpha1.LabelKind] != string(v1alpha1.KindCluster):
		return fmt.Errorf("the config %s is %w: remove it with `docker config rm %[1]s`", name, errNotOurs)
	default: // It is another swarm's, or its secret has been replaced.
		if err := e.RemoveConfig(ctx, config.ID); err != nil && !errors.Is(err, engine.ErrNotFound) {
			return err
		}
	}
	return createClusterConfig(ctx, e, name, data)
}

func createClusterConfig(ctx context.Context, e engine.Engine, name string, data []byte) error {
	_, err := e.CreateConfig(ctx, swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: name, Labels: store.Stamp(nil, v1alpha1.KindCluster, "")}, Data: data,
	})
	return err
}

func findSecret(ctx context.Context, e engine.Engine, name string) (swarm.Secret, error) {
	secrets, err := e.Secrets(ctx, engine.Filter{NamePrefixes: []string{name}})
	if err != nil {
		return swarm.Secret{}, err
	}
	for _, secret := range secrets {
		if secret.Spec.Name == name {
			return secret, nil
		}
	}
	return swarm.Secret{}, engine.NewError(engine.ErrNotFound, "secret "+name+" not found")
}
