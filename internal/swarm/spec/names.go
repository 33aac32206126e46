package spec

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/docker/docker/api/types/swarm"
)

// Named returns s with its networks named. networkName returns "" or the ID
// for one that it does not know. The result shares all else with s.
func Named(s swarm.ServiceSpec, networkName func(id string) string) swarm.ServiceSpec {
	s.TaskTemplate = NamedTask(s.TaskTemplate, networkName)
	*legacyNetworks(&s) = retarget(*legacyNetworks(&s), networkName)
	return s
}

// NamedTask is Named for a task's spec.
func NamedTask(t swarm.TaskSpec, networkName func(id string) string) swarm.TaskSpec {
	t.Networks = retarget(t.Networks, networkName)
	return t
}

func retarget(networks []swarm.NetworkAttachmentConfig, lookup func(string) string) []swarm.NetworkAttachmentConfig {
	return each(networks, func(n swarm.NetworkAttachmentConfig) swarm.NetworkAttachmentConfig {
		n.Target = cmp.Or(lookup(n.Target), n.Target)
		return n
	})
}

// IDs maps the names of a swarm's objects to their IDs.
type IDs struct {
	Networks, Configs, Secrets map[string]string
}

// Bind undoes Named, and gives each config and secret the ID that its name has now. An
// earlier spec can have the ID of one that has since been removed and created again.
// A network that ids lacks keeps its name, for the engine to resolve.
func Bind(s swarm.ServiceSpec, ids IDs) (swarm.ServiceSpec, error) {
	s = Named(Clone(s), func(name string) string { return ids.Networks[name] })
	c := theContainer.read(&s)
	credentials := credentialConfig(c)
	for _, ref := range c.Configs {
		ref.ConfigID = cmp.Or(ids.Configs[ref.ConfigName], ref.ConfigID)
		if ref.ConfigID == "" {
			return swarm.ServiceSpec{}, fmt.Errorf("config %s does not exist", ref.ConfigName)
		}
	}
	for _, ref := range c.Secrets {
		ref.SecretID = cmp.Or(ids.Secrets[ref.SecretName], ref.SecretID)
		if ref.SecretID == "" {
			return swarm.ServiceSpec{}, fmt.Errorf("secret %s does not exist", ref.SecretName)
		}
	}
	if credentials != nil {
		c.Privileges.CredentialSpec.Config = credentials.ConfigID
	}
	return s, nil
}

// Mounts lists the configs and then the secrets that s uses, each once and by name.
func Mounts(s swarm.ServiceSpec) []Object {
	var objects []Object
	c := theContainer.read(&s)
	for _, ref := range c.Configs {
		objects = append(objects, Object{Kind: Config, Name: ref.ConfigName})
	}
	for _, ref := range c.Secrets {
		objects = append(objects, Object{Kind: Secret, Name: ref.SecretName})
	}
	slices.SortFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(objects)
}

// ConfigSwap is a file that two specs mount from different configs.
type ConfigSwap struct{ From, To string }

// SwappedConfigs pairs the configs that a and b mount at the same path, where those differ.
func SwappedConfigs(a, b swarm.ServiceSpec) (swaps []ConfigSwap) {
	target := func(ref *swarm.ConfigReference) string { return path.Join("/", valueOf(ref.File).Name) }
	for _, to := range theContainer.read(&b).Configs {
		for _, from := range theContainer.read(&a).Configs {
			if target(from) == target(to) && from.ConfigName != to.ConfigName {
				swaps = append(swaps, ConfigSwap{from.ConfigName, to.ConfigName})
			}
		}
	}
	return swaps
}

// RenameObject returns s using the config or secret called to wherever it used from.
func RenameObject(s swarm.ServiceSpec, kind ObjectKind, from, to string) swarm.ServiceSpec {
	s = Clone(s)
	if from == to {
		return s
	}
	c := theContainer.read(&s)
	if ref := credentialConfig(c); kind == Config && ref != nil && ref.ConfigName == from {
		c.Privileges.CredentialSpec.Config = to
	}
	for _, ref := range c.Configs {
		if kind == Config && ref.ConfigName == from {
			ref.ConfigName, ref.ConfigID = to, ""
		}
	}
	for _, ref := range c.Secrets {
		if kind == Secret && ref.SecretName == from {
			ref.SecretName, ref.SecretID = to, ""
		}
	}
	// `docker stack deploy` sorts them. Doing likewise lets it take a service back with no restart.
	slices.SortStableFunc(c.Configs, func(a, b *swarm.ConfigReference) int {
		return cmp.Compare(a.ConfigName, b.ConfigName)
	})
	slices.SortStableFunc(c.Secrets, func(a, b *swarm.SecretReference) int {
		return cmp.Compare(a.SecretName, b.SecretName)
	})
	return s
}

func dropObjectIDs(c *swarm.ContainerSpec) {
	if ref := credentialConfig(c); ref != nil {
		c.Privileges.CredentialSpec.Config = ref.ConfigName
	}
	for _, ref := range c.Configs {
		ref.ConfigID = ""
	}
	for _, ref := range c.Secrets {
		ref.SecretID = ""
	}
}

// credentialConfig finds the config that holds the credential spec, if one
// does. The spec names it by ID on the engine, and by name before Bind; either
// way Swarm requires it among the configs, with a runtime target.
func credentialConfig(c *swarm.ContainerSpec) *swarm.ConfigReference {
	credentials := valueOf(c.Privileges).CredentialSpec
	if credentials == nil || credentials.File != "" || credentials.Registry != "" {
		return nil
	}
	var found *swarm.ConfigReference
	for _, ref := range c.Configs {
		named := credentials.Config == ref.ConfigID || credentials.Config == ref.ConfigName
		if ref.Runtime != nil && (found == nil || named) {
			found = ref
		}
	}
	return found
}
