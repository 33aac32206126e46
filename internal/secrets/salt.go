package secrets

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// SaltName names the config that holds the salt, and the secret that holds a copy. Both outlive
// an uninstall, because a new salt would rename every secret and restart its consumers.
const SaltName = "stackop.salt"

// labelSalt is on the secret, whose data cannot be read back. Where the two
// differ the secret counts: `docker config rm` and a restore of configs do not reach it.
const labelSalt = "stackop.salt"

// Salt returns the swarm's salt, and creates it if there is none. Callers that race get the same one.
func Salt(ctx context.Context, e engine.Engine) ([]byte, error) {
	kept, err := ensureSalt(ctx, e)
	return kept.salt, err
}

// SaltSecret is Salt, but returns the ID of the secret. Swarm lets nobody remove it while a service mounts it.
func SaltSecret(ctx context.Context, e engine.Engine) (id string, err error) {
	kept, err := ensureSalt(ctx, e)
	return kept.secretID, err
}

// FindSalt only reads. Its error matches engine.ErrNotFound if the swarm has no salt yet.
func FindSalt(ctx context.Context, e engine.Engine) ([]byte, error) {
	found, err := findSalt(ctx, e)
	return found.salt, err
}

// storedSalt has no secretID if only the config holds the salt, as the first release left it.
type storedSalt struct {
	salt     []byte
	secretID string
}

func findSalt(ctx context.Context, e engine.Engine) (storedSalt, error) {
	secret, err := findSecret(ctx, e, SaltName)
	if errors.Is(err, engine.ErrNotFound) {
		config, err := e.Config(ctx, SaltName)
		if err != nil {
			return storedSalt{}, fmt.Errorf("cannot read %s: %w", SaltName, err)
		}
		return storedSalt{salt: config.Spec.Data}, nil
	}
	if err != nil {
		return storedSalt{}, fmt.Errorf("cannot read %s: %w", SaltName, err)
	}
	salt, err := hex.DecodeString(secret.Spec.Labels[labelSalt])
	if err != nil || len(salt) == 0 {
		return storedSalt{}, fmt.Errorf("the secret %s is %w: remove it with `docker secret rm %[1]s`",
			SaltName, errNotOurs)
	}
	return storedSalt{salt, secret.ID}, nil
}

func ensureSalt(ctx context.Context, e engine.Engine) (storedSalt, error) {
	return retryOnConflict(ctx, func() (storedSalt, error) {
		found, err := findSalt(ctx, e)
		if errors.Is(err, engine.ErrNotFound) {
			// The config comes first, because a client of the first release would race for that.
			found.salt = []byte(rand.Text())
			if err = createClusterConfig(ctx, e, SaltName, found.salt); err != nil {
				err = fmt.Errorf("cannot create %s: %w", SaltName, err)
			}
		}
		if err != nil {
			return storedSalt{}, err
		}
		return mendSalt(ctx, e, found)
	})
}

// mendSalt creates whichever of the secret and the config is missing.
func mendSalt(ctx context.Context, e engine.Engine, found storedSalt) (_ storedSalt, err error) {
	if found.secretID == "" {
		labels := store.Stamp(map[string]string{labelSalt: hex.EncodeToString(found.salt)}, v1alpha1.KindCluster, "")
		found.secretID, err = e.CreateSecret(ctx, swarm.SecretSpec{
			Annotations: swarm.Annotations{Name: SaltName, Labels: labels}, Data: found.salt,
		})
	} else if err = publish(ctx, e, SaltName, found.salt); errors.Is(err, errNotOurs) {
		err = nil
	}
	if err != nil {
		return storedSalt{}, fmt.Errorf("cannot store %s: %w", SaltName, err)
	}
	return found, nil
}
