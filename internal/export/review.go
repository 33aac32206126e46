package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/convert"
	"github.com/docker/cli/cli/compose/loader"
	"github.com/docker/cli/cli/compose/types"
	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// deployWarnings reads the file as `docker stack deploy` will, and says what that would disturb.
func (f *file) deployWarnings(text []byte) (warnings []string, err error) {
	parsed, err := loader.ParseYAML(text)
	if err != nil {
		return nil, err
	}
	config, err := loader.Load(types.ConfigDetails{WorkingDir: "/", ConfigFiles: []types.ConfigFile{{Config: parsed}}})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(config.Services, func(a, b types.ServiceConfig) int { return cmp.Compare(a.Name, b.Name) })
	for _, service := range config.Services {
		live := f.snap.Service(service.Name)
		deployed, err := f.deployed(service, config, live.Spec.TaskTemplate)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", service.Name, err)
		}
		if effect := deployEffect(live, deployed); effect != "" {
			warnings = append(warnings, service.Name+": "+effect)
		}
	}
	return append(warnings, f.stackWarnings()...), nil
}

// deployed is the spec that the engine would store for a service of the file.
func (f *file) deployed(
	service types.ServiceConfig, config *types.Config, live swarm.TaskSpec,
) (swarm.ServiceSpec, error) {
	// The stock CLI finds these on the engine, and sorts them.
	secrets := slices.SortedStableFunc(slices.Values(live.ContainerSpec.Secrets),
		func(a, b *swarm.SecretReference) int { return cmp.Compare(a.SecretName, b.SecretName) })
	configs := slices.SortedStableFunc(slices.Values(live.ContainerSpec.Configs),
		func(a, b *swarm.ConfigReference) int { return cmp.Compare(a.ConfigName, b.ConfigName) })
	s, err := convert.Service(api.DefaultVersion, convert.NewNamespace(f.snap.Name), service, config.Networks,
		config.Volumes, secrets, configs)
	if err != nil {
		return s, err
	}
	s.TaskTemplate.ForceUpdate = live.ForceUpdate
	s.TaskTemplate.ContainerSpec.Isolation = cmp.Or(s.TaskTemplate.ContainerSpec.Isolation, container.IsolationDefault)
	return s, nil
}

// deployEffect says what deploying would do to a service's tasks, if anything.
func deployEffect(live *observed.Service, deployed swarm.ServiceSpec) string {
	c, endpoint := live.Spec.TaskTemplate.ContainerSpec, live.Spec.EndpointSpec
	switch lost := spec.Fields(spec.Compare(live.Spec, deployed)); {
	case spec.Restarts(live.Spec, deployed):
		return "its tasks will restart, because `docker stack deploy` cannot give it its present " +
			strings.Join(lost, ", ")
	case !spec.SameTask(live.Spec.TaskTemplate, deployed.TaskTemplate) ||
		endpoint == nil || !slices.Equal(endpoint.Ports, deployed.EndpointSpec.Ports):
		return "its tasks will restart, " +
			"because `docker stack deploy` orders or spells out the same settings in another way"
	case len(spec.Mounts(live.Spec)) < len(c.Configs)+len(c.Secrets):
		return "its tasks may restart, because it mounts one config or secret twice, " +
			"which `docker stack deploy` orders at random"
	case live.Updating():
		return fmt.Sprintf("Swarm has not finished updating it (%s), and a deploy carries that update on",
			live.UpdateStatus.State)
	case !strings.Contains(c.Image, "@"):
		return "its image has no digest; " +
			"deploy with --resolve-image never, or its tasks restart if a registry gives it one"
	default:
		return ""
	}
}

func (f *file) stackWarnings() (warnings []string) {
	if len(f.Jobs) > 0 {
		warnings = append(warnings,
			fmt.Sprintf("jobs are under x-jobs, because every `docker stack deploy` would run them again: %s; "+
				"--prune removes them", strings.Join(slices.Sorted(maps.Keys(f.Jobs)), ", ")))
	}
	if len(f.snap.Credentials) > 0 {
		warnings = append(warnings, "the stack has registry credentials; deploy with --with-registry-auth")
	}
	if state := f.snap.State(); state != nil && state.Rollout != nil {
		warnings = append(warnings, fmt.Sprintf("revision %d is still rolling out, so the file may mix two revisions; "+
			"export again once the rollout has ended", state.Rollout.Revision))
	}
	return warnings
}
