package client

import (
	"fmt"

	"github.com/docker/docker/api/types/registry"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Logins are registry credentials, by host. A nil Logins holds none.
type Logins secrets.Credentials

// LoginsFor collects the logins that a stack needs. authFor returns the encoded login for an image's registry. It is
// called once for each registry that the stack pulls from and for no other, because it may start a credential helper.
func LoginsFor(stack *spec.Stack, authFor func(image string) (string, error)) (Logins, error) {
	found := Logins{}
	for _, image := range imagesOf(stack) {
		host := secrets.RegistryOf(image)
		if _, asked := found[host]; asked || host == "" {
			continue
		}
		encoded, err := authFor(image)
		if err != nil {
			return nil, fmt.Errorf("cannot read the login for %s: %w", host, err)
		}
		login, err := registry.DecodeAuthConfig(encoded)
		if err != nil {
			return nil, fmt.Errorf("cannot read the login for %s: %w", host, err)
		}
		found[host] = *login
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
