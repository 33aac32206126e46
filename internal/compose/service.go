package compose

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/convert"
	"github.com/docker/cli/cli/compose/loader"
	"github.com/docker/cli/cli/compose/types"
	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client" //nolint:depguard // the converter asks for the interface; nothing is called on an engine
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/manifest"
	"github.com/stackop/stackop/internal/manifest/tree"
	"github.com/stackop/stackop/internal/spec"
)

func (c *converter) service(n *tree.Node, graph dependencyGraph) (spec.Service, error) {
	service := spec.Service{Name: n.Key, DependsOn: graph.edges[n.Key]}
	var err error
	if service.ServiceSettings, err = c.serviceSettings(n.Get(manifest.Extension)); err != nil {
		return service, err
	}
	if graph.awaited[n.Key] && service.OneShot == nil {
		service.OneShot = ptr.To(true)
		runOnce(n)
	}
	c.warnOfRestarts(n, ptr.Deref(service.OneShot, false))
	ResolveEnvironment(n, c.variables, &c.warnings)
	for _, variable := range n.Get("environment").Children() {
		if variable.Kind == tree.Null {
			c.warnings.Add(variable, "has no value and no variable gives it one, so it is unset; give it a value, or remove it")
		}
	}
	service.Spec, err = c.serviceSpec(n)
	return service, err
}

func (c *converter) serviceSettings(n *tree.Node) (v1alpha1.ServiceSettings, error) {
	settings, err := manifest.ServiceSettings(n)
	if err != nil {
		return settings, err
	}
	for i, entry := range settings.Ignore {
		if settings.Ignore[i], err = spec.ParseField(entry); err != nil {
			return settings, n.Get("ignore").Children()[i].Errorf("%v", err)
		}
	}
	slices.Sort(settings.Ignore)
	settings.Ignore = slices.Compact(settings.Ignore)
	settings.Images = cmp.Or(settings.Images, c.settings.Images)

	own := settings.Rollout
	if own.Strategy == v1alpha1.StrategyRolling {
		own.Steps = []v1alpha1.Step{} // the stack's steps need a canary
	}
	if len(own.Steps) > 0 && own.Strategy == "" && c.settings.Rollout.Strategy == v1alpha1.StrategyRolling {
		return settings, n.Get("rollout", "steps").Errorf("steps need a canary, and the stack's strategy is Rolling; set strategy: Canary here")
	}
	rollout := own.Over(c.settings.Rollout).WithDefaults()
	settings.Rollout = *rollout.DeepCopy()
	return settings, nil
}

// runOnce stops Swarm from restarting a service whose exit others wait for.
// In Docker Compose, where that condition comes from, no restart is the default.
func runOnce(n *tree.Node) {
	restart, policy := n.Get("restart").String(), n.Get("deploy", "restart_policy")
	if (restart == "" || restart == "no") && policy.Get("condition").String() == "" {
		n.Ensure("deploy", "restart_policy").Set("condition", n.NewText(string(swarm.RestartPolicyConditionNone)))
	}
}

// warnOfRestarts points out where Swarm will not restart tasks as the file seems to say.
func (c *converter) warnOfRestarts(n *tree.Node, oneShot bool) {
	restart, policy := n.Get("restart"), n.Get("deploy", "restart_policy")
	word, _, _ := strings.Cut(restart.String(), ":")
	meant := cmp.Or(map[string]string{"no": "none", "on-failure": "on-failure"}[word], "any")
	actual := cmp.Or(policy.Get("condition").String(), "any")
	if policy == nil && meant != "none" {
		actual = meant
	}
	isJob := strings.HasSuffix(n.Get("deploy", "mode").String(), "-job")
	switch {
	case word != "" && meant != actual && policy != nil:
		c.warnings.Add(restart, "is ignored, as deploy.restart_policy is given too; keep one of the two")
	case word != "" && meant != actual:
		c.warnings.Add(restart, "is ignored, so Swarm restarts the tasks; set deploy.restart_policy.condition to none")
	case oneShot && !isJob && actual == "any":
		c.warnings.Add(n, "is a one-shot, but Swarm restarts it after every exit; set deploy.restart_policy.condition to none or on-failure")
	}
}

// ResolveEnvironment fills the entries of a service's environment that have no
// value. Like `docker stack deploy`, it also fills those whose value is empty.
func ResolveEnvironment(service *tree.Node, variables manifest.Variables, warnings *tree.Warnings) {
	for _, entry := range service.Get("environment").Children() {
		value, set := variables.Lookup(entry.Key)
		if !set || entry.Tag != "" || (entry.Kind != tree.Null && entry.Text != "") {
			continue
		}
		if entry.Kind != tree.Null && value != "" {
			warnings.Add(entry, "is empty, so Docker fills it from the variable of the same name; unset that, or write the name alone if that is meant")
		}
		entry.SetText(value)
	}
}

func (c *converter) serviceSpec(n *tree.Node) (swarm.ServiceSpec, error) {
	fields := n.Map()
	delete(fields, manifest.Extension)
	delete(fields, "depends_on")
	loaded, err := loader.LoadService(n.Key, fields, "/", func(string) (string, bool) { return "", false })
	if err != nil {
		return swarm.ServiceSpec{}, refusal(n, err)
	}
	// The converter loses a credential spec whose config has a name of its own, as all of ours have.
	credentials := c.declared.Configs[loaded.CredentialSpec.Config].Name
	loaded.CredentialSpec.Config = ""
	config := c.declared
	config.Services = types.Services{*loaded}
	specs, err := convert.Services(context.Background(), c.namespace, &config, namesAsIDs{})
	if err != nil {
		return swarm.ServiceSpec{}, refusal(n, err)
	}
	// Services that share a volume share the map of its labels, and Clone parts them.
	result := spec.Clone(specs[n.Key])
	container := result.TaskTemplate.ContainerSpec
	container.Image = c.images[loaded.Image]
	if credentials != "" {
		container.Privileges.CredentialSpec = &swarm.CredentialSpec{Config: credentials}
		container.Configs = append(container.Configs, &swarm.ConfigReference{ConfigName: credentials, Runtime: &swarm.ConfigReferenceRuntimeTarget{}})
	}
	settle(&result)
	return result, nil
}

// settle drops the stand-in IDs, and orders what the converter leaves to a map's order.
func settle(s *swarm.ServiceSpec) {
	container := s.TaskTemplate.ContainerSpec
	for _, ref := range container.Configs {
		ref.ConfigID = ""
	}
	for _, ref := range container.Secrets {
		ref.SecretID = ""
	}
	slices.SortFunc(container.Configs, func(a, b *swarm.ConfigReference) int {
		var none swarm.ConfigReferenceFileTarget
		return cmp.Or(cmp.Compare(a.ConfigName, b.ConfigName), cmp.Compare(ptr.Deref(a.File, none).Name, ptr.Deref(b.File, none).Name))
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
		configs = append(configs, swarm.Config{ID: name, Spec: swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name}}})
	}
	return configs, nil
}

func (namesAsIDs) SecretList(_ context.Context, options swarm.SecretListOptions) ([]swarm.Secret, error) {
	var secrets []swarm.Secret
	for _, name := range options.Filters.Get("name") {
		secrets = append(secrets, swarm.Secret{ID: name, Spec: swarm.SecretSpec{Annotations: swarm.Annotations{Name: name}}})
	}
	return secrets, nil
}
