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

// ErrNoKey means that the swarm has no key to seal credentials to.
var ErrNoKey = errors.New("the controllers have no key for registry credentials: run `stackop install`")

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
		return key, ensurePublicHalf(ctx, e, key.Public)
	})
	if err != nil {
		return Key{}, fmt.Errorf("cannot set up %s: %w", KeyName, err)
	}
	return key, nil
}

func ensurePrivateHalf(ctx context.Context, e engine.Engine) (Key, error) {
	secrets, err := e.Secrets(ctx, engine.Filter{NamePrefixes: []string{KeyName}})
	if err != nil {
		return Key{}, err
	}
	for _, secret := range secrets {
		if secret.Spec.Name != KeyName {
			continue
		}
		public := secret.Spec.Labels[labelPublicKey]
		if _, err := age.ParseX25519Recipient(public); err != nil {
			return Key{}, fmt.Errorf("a secret of that name is not stackop's: remove it with `docker secret rm %s`",
				KeyName)
		}
		return Key{SecretID: secret.ID, Public: public}, nil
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

func ensurePublicHalf(ctx context.Context, e engine.Engine, public string) error {
	config, err := e.Config(ctx, KeyName)
	switch {
	case errors.Is(err, engine.ErrNotFound):
	case err != nil:
		return err
	case string(config.Spec.Data) == public:
		return nil
	case config.Spec.Labels[v1alpha1.LabelKind] != string(v1alpha1.KindCluster):
		return fmt.Errorf("a config of that name is not stackop's: remove it with `docker config rm %s`", KeyName)
	default: // its private half is gone
		if err := e.RemoveConfig(ctx, config.ID); err != nil && !errors.Is(err, engine.ErrNotFound) {
			return err
		}
	}
	_, err = e.CreateConfig(ctx, swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: KeyName, Labels: store.Stamp(nil, v1alpha1.KindCluster, "")},
		Data:        []byte(public),
	})
	return err
}

func findRecipient(ctx context.Context, e engine.Engine) (age.Recipient, error) {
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
