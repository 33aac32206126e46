package cli

import (
	"fmt"

	"github.com/docker/docker/api/types/registry"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// logins are the user's registry credentials, by host. Nil holds none.
type logins secrets.Credentials

// loginsFor asks once for each registry that a stack pulls from, and for no other: a credential helper is a program to start.
func (d dockerSettings) loginsFor(stack *spec.Stack) (logins, error) {
	found := logins{}
	for _, image := range imagesOf(stack) {
		host := secrets.RegistryOf(image)
		if _, asked := found[host]; asked || host == "" {
			continue
		}
		encoded, err := d.authFor(image)
		if err != nil {
			return nil, fmt.Errorf("read the login for %s: %w", host, err)
		}
		login, err := registry.DecodeAuthConfig(encoded)
		if err != nil {
			return nil, fmt.Errorf("read the login for %s: %w", host, err)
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

// authFor returns the encoded login for an image's registry, or nothing.
func (l logins) authFor(image string) string {
	login, found := l[secrets.RegistryOf(image)]
	if !found {
		return ""
	}
	// A struct of strings always encodes.
	encoded, _ := registry.EncodeAuthConfig(login)
	return encoded
}
