package secrets

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// SaltName is the config that holds the salt. It outlives an uninstall,
// because a new salt would rename every secret and restart its consumers.
const SaltName = "stackop.salt"

// Salt returns the swarm's salt, and creates it if there is none. Callers that race get the same one.
func Salt(ctx context.Context, e engine.Engine) ([]byte, error) {
	return retryOnConflict(ctx, func() ([]byte, error) {
		salt, err := FindSalt(ctx, e)
		if !errors.Is(err, engine.ErrNotFound) {
			return salt, err
		}
		salt = []byte(rand.Text())
		_, err = e.CreateConfig(ctx, swarm.ConfigSpec{
			Annotations: swarm.Annotations{Name: SaltName, Labels: store.Stamp(nil, v1alpha1.KindCluster, "")},
			Data:        salt,
		})
		if err != nil {
			return nil, fmt.Errorf("cannot create %s: %w", SaltName, err)
		}
		return salt, nil
	})
}

// FindSalt only reads. Its error matches engine.ErrNotFound if the swarm has no salt yet.
func FindSalt(ctx context.Context, e engine.Engine) ([]byte, error) {
	config, err := e.Config(ctx, SaltName)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", SaltName, err)
	}
	return config.Spec.Data, nil
}
