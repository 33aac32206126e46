package secrets

import (
	"context"
	"errors"
	"fmt"

	"filippo.io/age"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// KeyName names both halves of the controllers' key: the secret that holds
// the private one, and the config that holds the public one.
const KeyName = "stackop.key"

// labelPublicKey is on the secret, which cannot be read back, so that the
// config can always be made from it and the two need no transaction.
const labelPublicKey = "stackop.public-key"

// ErrNoKey means that the swarm has no key to seal anything to.
var ErrNoKey = errors.New("the controllers have no key to seal to: run `stackop install`")

// Key is the controllers' key pair, as far as others may know it.
type Key struct {
	// SecretID is the secret to mount at KeyTarget.
	SecretID string
	// Public is an age recipient.
	Public string
}

// EnsureKey creates whichever half of the key is missing. Callers that race get the same key.
func EnsureKey(ctx context.Context, e engine.Engine) (Key, error) {
	key, err := retryOnConflict(ctx, func() (Key, error) {
		key, err := ensurePrivateHalf(ctx, e)
		if err != nil {
			return Key{}, err
		}
		return key, publish(ctx, e, KeyName, []byte(key.Public))
	})
	if err != nil {
		return Key{}, fmt.Errorf("cannot set up %s: %w", KeyName, err)
	}
	return key, nil
}

// findKey reads the public key from the secret. Its error matches engine.ErrNotFound if there is none.
func findKey(ctx context.Context, e engine.Engine) (Key, error) {
	secret, err := findSecret(ctx, e, KeyName)
	if err != nil {
		return Key{}, err
	}
	public := secret.Spec.Labels[labelPublicKey]
	if _, err := age.ParseX25519Recipient(public); err != nil {
		return Key{}, fmt.Errorf("the secret %s is %w: remove it with `docker secret rm %[1]s`", KeyName, errNotOurs)
	}
	return Key{SecretID: secret.ID, Public: public}, nil
}

func ensurePrivateHalf(ctx context.Context, e engine.Engine) (Key, error) {
	if key, err := findKey(ctx, e); !errors.Is(err, engine.ErrNotFound) {
		return key, err
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Key{}, err
	}
	key := Key{Public: identity.Recipient().String()}
	labels := store.Stamp(nil, v1alpha1.KindCluster, "")
	labels[labelPublicKey] = key.Public
	key.SecretID, err = e.CreateSecret(ctx, swarm.SecretSpec{
		Annotations: swarm.Annotations{Name: KeyName, Labels: labels},
		Data:        []byte(identity.String()),
	})
	return key, err
}

// findRecipient prefers the secret, because the config may have been removed, or copied from another swarm.
func findRecipient(ctx context.Context, e engine.Engine) (age.Recipient, error) {
	if key, err := findKey(ctx, e); err == nil {
		return age.ParseX25519Recipient(key.Public)
	} else if !errors.Is(err, engine.ErrNotFound) && !errors.Is(err, errNotOurs) {
		return nil, fmt.Errorf("cannot read %s: %w", KeyName, err)
	}
	config, err := e.Config(ctx, KeyName)
	if errors.Is(err, engine.ErrNotFound) {
		return nil, ErrNoKey
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", KeyName, err)
	}
	recipient, err := age.ParseX25519Recipient(string(config.Spec.Data))
	if err != nil {
		return nil, fmt.Errorf("config %s holds no public key: %w", KeyName, ErrNoKey)
	}
	return recipient, nil
}
