package secrets

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"filippo.io/age"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

const (
	// CredentialsNamePrefix starts the name of every Credentials config.
	CredentialsNamePrefix = "stackop.credentials."
	// LabelRegistries lists the registries in a Credentials config, with commas between them.
	LabelRegistries = "stackop.registries"
)

// Credentials are logins by registry host. A key may also be spelt as
// `docker login` stores it, with a scheme and a path.
type Credentials map[string]registry.AuthConfig

// RegistryOf returns the host that serves image, "docker.io" for Docker Hub,
// or nothing if image is not a valid reference.
func RegistryOf(image string) string { return CanonicalHost(DomainOf(image)) }

// DomainOf is RegistryOf, but keeps the registry's name as the image spells it.
func DomainOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return reference.Domain(named)
}

// Publish seals c to the controllers' key and stores it for one stack. It
// stores nothing if c holds no login, and returns ErrNoKey if there is no key.
func Publish(ctx context.Context, e engine.Engine, stack string, c Credentials) error {
	c = c.canonical()
	if len(c) == 0 {
		return nil
	}
	recipient, err := findRecipient(ctx, e)
	if err != nil {
		return err
	}
	sealed, err := seal(c, recipient)
	if err != nil {
		return fmt.Errorf("cannot seal the registry credentials: %w", err)
	}
	if err := storeCredentials(ctx, e, stack, slices.Sorted(maps.Keys(c)), sealed); err != nil {
		return fmt.Errorf("cannot store the registry credentials: %w", err)
	}
	return nil
}

func storeCredentials(ctx context.Context, e engine.Engine, stack string, registries []string, data []byte) error {
	labels := store.Stamp(nil, v1alpha1.KindCredentials, stack)
	labels[LabelRegistries] = strings.Join(registries, ",")
	_, err := e.CreateConfig(ctx, swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: CredentialsNamePrefix + strings.ToLower(rand.Text()), Labels: labels},
		Data:        data,
	})
	return err
}

func seal(c Credentials, recipient age.Recipient) ([]byte, error) {
	var sealed bytes.Buffer
	plain, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return nil, err
	}
	if err := json.NewEncoder(plain).Encode(c); err != nil {
		return nil, err
	}
	if err := plain.Close(); err != nil {
		return nil, err
	}
	return sealed.Bytes(), nil
}

// Obsolete returns the Credentials configs whose every registry is also in a
// newer one of the same stack. It ignores other kinds and newer formats.
func Obsolete(configs []swarm.Config) []swarm.Config {
	newestFirst := slices.SortedFunc(slices.Values(configs), func(a, b swarm.Config) int {
		return cmp.Compare(b.Version.Index, a.Version.Index)
	})
	type login struct{ stack, host string }
	covered := map[login]bool{}
	var obsolete []swarm.Config
	for _, config := range newestFirst {
		labels := config.Spec.Labels
		format, err := strconv.Atoi(labels[v1alpha1.LabelFormat])
		if err != nil || format > v1alpha1.Format ||
			labels[v1alpha1.LabelKind] != string(v1alpha1.KindCredentials) || labels[LabelRegistries] == "" {
			continue
		}
		needed := false
		for host := range strings.SplitSeq(labels[LabelRegistries], ",") {
			key := login{labels[v1alpha1.LabelStack], host}
			needed = needed || !covered[key]
			covered[key] = true
		}
		if !needed {
			obsolete = append(obsolete, config)
		}
	}
	return obsolete
}
