package secrets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// dropWord starts a Credentials config that holds no login. The registries whose older logins it drops follow.
const dropWord = "drop "

// noLogin is the encoded empty credential. Swarm keeps a service's login until it is sent another.
var noLogin = login{auth: "e30=", fingerprint: "none"}

// Drop ends a stack's own logins for some registries. It adds a config and removes none, because one config can hold
// the logins of other registries too, and because a config that is merely lost must take no login from a service.
func Drop(ctx context.Context, e engine.Engine, stack string, registries []string) error {
	if err := storeCredentials(ctx, e, stack, registries, []byte(dropWord+strings.Join(registries, " "))); err != nil {
		return fmt.Errorf("cannot drop the registry credentials: %w", err)
	}
	return nil
}

func droppedBy(data []byte) (registries []string, isDrop bool) {
	if !strings.HasPrefix(string(data), dropWord) {
		return nil, false
	}
	return strings.Fields(string(data[len(dropWord):])), true
}

// Sealed maps each registry for which a stack has a login of its own to the names of the configs that hold one.
// configs are the stack's Credentials, oldest first.
func Sealed(configs []swarm.Config) map[string][]string {
	holders := map[string][]string{}
	for _, config := range configs {
		if registries, isDrop := droppedBy(config.Spec.Data); isDrop {
			for _, host := range registries {
				delete(holders, CanonicalHost(host))
			}
			continue
		}
		for _, host := range text.Distinct(strings.Split(config.Spec.Labels[LabelRegistries], ",")) {
			holders[host] = append(holders[host], config.Spec.Name)
		}
	}
	return holders
}

// ExpiryAdvice says how to renew or drop the stack's own login for an image's registry. It is empty if there is none.
func ExpiryAdvice(stack string, configs []swarm.Config, image string) string {
	host := RegistryOf(image)
	names := Sealed(configs)[host]
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("if the stack's own login for %[1]s has expired, apply again with --with-registry-auth, "+
		"or drop it in favour of the controllers' with `stackop logout %[2]s %[1]s` or `docker config rm %[3]s`",
		host, stack, strings.Join(slices.Sorted(slices.Values(names)), " "))
}
