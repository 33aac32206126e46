package compose

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/docker/cli/cli/compose/convert"
	"github.com/docker/cli/cli/compose/loader"
	"github.com/docker/cli/cli/compose/types"
	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client" //nolint:depguard // the converter needs the interface; no engine is called
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// load runs the loader on every core, since its reflection is most of what a conversion costs.
func load(nodes []*tree.Node) ([]*types.ServiceConfig, error) {
	loaded, errs := make([]*types.ServiceConfig, len(nodes)), make([]error, len(nodes))
	workers := min(runtime.GOMAXPROCS(0), 1+len(nodes)/16)
	parallel.Each(len(nodes), workers, func(i int) { loaded[i], errs[i] = loadService(nodes[i]) })
	return loaded, cmp.Or(errs...)
}

func loadService(n *tree.Node) (loaded *types.ServiceConfig, err error) {
	// The loader panics on a type that it does not expect, which is a fault in the input and not a bug.
	defer func() {
		if recover() != nil {
			err = dockerError(n, errors.New("a value has the wrong type"))
		}
	}()
	fields := n.Map()
	delete(fields, manifest.Extension)
	delete(fields, "depends_on")
	noVariables := func(string) (string, bool) { return "", false }
	if loaded, err = loader.LoadService(n.Key, fields, "/", noVariables); err != nil {
		return nil, dockerError(n, err)
	}
	return loaded, nil
}

func (c *converter) serviceSpec(loaded *types.ServiceConfig) (swarm.ServiceSpec, error) {
	// The converter loses a credential spec whose config has a name of its own, as all of ours have.
	credentials := c.declared.Configs[loaded.CredentialSpec.Config].Name
	loaded.CredentialSpec.Config = ""
	config := c.declared
	config.Services = types.Services{*loaded}
	specs, err := convert.Services(context.Background(), c.namespace, &config, namesAsIDs{})
	if err != nil {
		return swarm.ServiceSpec{}, err
	}
	// Services that share a volume share the map of its labels, so each needs its own copy.
	result := spec.Clone(specs[loaded.Name])
	container := result.TaskTemplate.ContainerSpec
	container.Image = c.images[loaded.Image]
	if credentials != "" {
		container.Privileges.CredentialSpec = &swarm.CredentialSpec{Config: credentials}
		container.Configs = append(container.Configs, &swarm.ConfigReference{
			ConfigName: credentials, Runtime: &swarm.ConfigReferenceRuntimeTarget{},
		})
	}
	makeDeterministic(&result)
	return result, nil
}

// makeDeterministic removes the placeholder IDs, and sorts the lists that the converter builds in a map's order.
func makeDeterministic(s *swarm.ServiceSpec) {
	container := s.TaskTemplate.ContainerSpec
	for _, ref := range container.Configs {
		ref.ConfigID = ""
	}
	for _, ref := range container.Secrets {
		ref.SecretID = ""
	}
	slices.SortFunc(container.Configs, func(a, b *swarm.ConfigReference) int {
		var none swarm.ConfigReferenceFileTarget
		return cmp.Or(cmp.Compare(a.ConfigName, b.ConfigName),
			cmp.Compare(ptr.Deref(a.File, none).Name, ptr.Deref(b.File, none).Name))
	})
	slices.SortFunc(container.Secrets, func(a, b *swarm.SecretReference) int {
		return cmp.Or(cmp.Compare(a.SecretName, b.SecretName), cmp.Compare(a.File.Name, b.File.Name))
	})
	slices.SortFunc(s.TaskTemplate.Networks, func(a, b swarm.NetworkAttachmentConfig) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), slices.Compare(a.Aliases, b.Aliases))
	})
}

// namesAsIDs tells the converter that every config and secret exists, with its name for an ID.
type namesAsIDs struct {
	client.APIClient
}

func (namesAsIDs) ClientVersion() string {
	return api.DefaultVersion
}

func (namesAsIDs) ConfigList(_ context.Context, options swarm.ConfigListOptions) ([]swarm.Config, error) {
	var configs []swarm.Config
	for _, name := range options.Filters.Get("name") {
		configs = append(configs, swarm.Config{
			ID: name, Spec: swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name}},
		})
	}
	return configs, nil
}

func (namesAsIDs) SecretList(_ context.Context, options swarm.SecretListOptions) ([]swarm.Secret, error) {
	var secrets []swarm.Secret
	for _, name := range options.Filters.Get("name") {
		secrets = append(secrets, swarm.Secret{
			ID: name, Spec: swarm.SecretSpec{Annotations: swarm.Annotations{Name: name}},
		})
	}
	return secrets, nil
}
