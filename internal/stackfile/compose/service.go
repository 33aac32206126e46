package compose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func (c *converter) services(nodes []*tree.Node) ([]spec.Service, error) {
	graph := c.dependencies(nodes)
	services := make([]spec.Service, len(nodes))
	var err error
	for i, n := range nodes {
		if services[i], err = c.service(n, graph); err != nil {
			return nil, err
		}
	}
	loaded, err := load(nodes)
	if err != nil {
		return nil, err
	}
	for i, n := range nodes {
		if services[i].Spec, err = c.serviceSpec(loaded[i]); err != nil {
			return nil, dockerError(n, err)
		}
	}
	return services, checkPreviewPorts(nodes, services)
}

// service works out all but the spec, and leaves n ready for the loader.
func (c *converter) service(n *tree.Node, graph dependencyGraph) (spec.Service, error) {
	service := spec.Service{Name: n.Key, DependsOn: graph.edges[n.Key]}
	var err error
	if service.ServiceSettings, err = c.serviceSettings(n.Get(manifest.Extension)); err != nil {
		return service, err
	}
	if err := c.follow(n, &service.ServiceSettings); err != nil {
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
			c.warnings.Add(variable,
				"has no value and no variable gives it one, so it is unset; give it a value, or remove it")
		}
	}
	return service, nil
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

	settings.Rollout, err = c.rollout(settings.Rollout, n)
	return settings, err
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
		c.warnings.Add(n, "is a one-shot, but Swarm restarts it after every exit; "+
			"set deploy.restart_policy.condition to none or on-failure")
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
			warnings.Add(entry, "is empty, so Docker fills it from the variable of the same name; "+
				"unset that, or write the name alone if that is meant")
		}
		entry.SetText(value)
	}
}
