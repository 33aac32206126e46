package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Logins are registry credentials, by host. A nil Logins holds none.
type Logins secrets.Credentials

// LoginsFor collects the logins that a stack needs. authFor returns the encoded login for an image's registry. It is
// called once for each registry that the stack pulls from and for no other, because it may start a credential helper.
func LoginsFor(stack *spec.Stack, authFor func(image string) (string, error)) (Logins, error) {
	found, asked := Logins{}, map[string]bool{}
	for _, image := range imagesOf(stack) {
		// Docker Hub has several names, and `docker` finds its login under only some of them.
		host, name := secrets.RegistryOf(image), secrets.DomainOf(image)
		if _, has := found[host]; has || asked[name] || host == "" {
			continue
		}
		asked[name] = true
		encoded, err := authFor(image)
		if err != nil {
			return nil, fmt.Errorf("cannot read the login for %s: %w", host, err)
		}
		login, err := registry.DecodeAuthConfig(encoded)
		if err != nil {
			return nil, fmt.Errorf("cannot read the login for %s: %w", host, err)
		}
		if secrets.IsLogin(*login) {
			found[host] = *login
		}
	}
	return found, nil
}

func imagesOf(stack *spec.Stack) (images []string) {
	for i := range stack.Services {
		service := &stack.Services[i]
		images = append(images, service.Reference())
		for _, check := range service.Rollout.Checks {
			if check.Job != nil {
				images = append(images, check.Job.Image)
			}
		}
	}
	return images
}

// AuthFor returns the encoded login for an image's registry, or nothing.
func (l Logins) AuthFor(image string) string {
	login, found := l[secrets.RegistryOf(image)]
	if !found {
		return ""
	}
	// A struct of strings always encodes.
	encoded, _ := registry.EncodeAuthConfig(login)
	return encoded
}

// SealedLogins lists the registries for which a stack has a login of its own.
func (c Client) SealedLogins(ctx context.Context, stack string) ([]string, error) {
	configs, err := c.Engine.Configs(ctx, labelled(v1alpha1.KindCredentials, stack))
	slices.SortFunc(configs, func(a, b swarm.Config) int { return cmp.Compare(a.Version.Index, b.Version.Index) })
	return slices.Sorted(maps.Keys(secrets.Sealed(configs))), err
}
