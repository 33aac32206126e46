package export

import (
	"maps"
	"strconv"
	"strings"

	"github.com/docker/cli/cli/compose/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// service undoes the stock CLI's conversion, and declares what the service refers to.
func (f *file) service(name string, s swarm.ServiceSpec) types.ServiceConfig {
	c := s.TaskTemplate.ContainerSpec
	dns := ptr.Deref(c.DNSConfig, swarm.DNSConfig{})
	service := types.ServiceConfig{
		Image:           c.Image,
		Entrypoint:      c.Command,
		Command:         c.Args,
		Environment:     environment(c.Env),
		Labels:          usersLabels(c.Labels),
		Hostname:        c.Hostname,
		ExtraHosts:      extraHosts(c.Hosts),
		DNS:             dns.Nameservers,
		DNSSearch:       dns.Search,
		WorkingDir:      c.Dir,
		User:            c.User,
		Init:            c.Init,
		Tty:             c.TTY,
		StdinOpen:       c.OpenStdin,
		ReadOnly:        c.ReadOnly,
		StopSignal:      c.StopSignal,
		StopGracePeriod: (*types.Duration)(c.StopGracePeriod),
		Isolation:       unless(c.Isolation, container.IsolationDefault),
		Sysctls:         c.Sysctls,
		CapAdd:          c.CapabilityAdd,
		CapDrop:         c.CapabilityDrop,
		Ulimits:         ulimits(c.Ulimits),
		HealthCheck:     healthcheck(c.Healthcheck),
		Ports:           ports(s.EndpointSpec),
		Deploy:          deploy(s),
		Networks:        f.attachments(name, spec.Networks(s)),
		Volumes:         f.mounts(c.Mounts),
	}
	f.attachObjects(&service, c)
	if driver := s.TaskTemplate.LogDriver; driver != nil {
		service.Logging = &types.LoggingConfig{Driver: driver.Name, Options: driver.Options}
	}
	// Neither of these touches a task, and the live update config may be one that we chose.
	if baseline := f.snap.Baseline(name); baseline != nil {
		service.DependsOn = baseline.DependsOn
		if !spec.IsJob(s) {
			service.Deploy.UpdateConfig = updateConfig(baseline.Spec.UpdateConfig)
		}
	}
	return service
}

// unless returns s, or nothing if s is what the engine fills in.
func unless[S ~string](s, filledIn S) string {
	if s == filledIn {
		return ""
	}
	return string(s)
}

// unlessZero is for the optional fields that read back as zero when they were not set.
func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// usersLabels leaves out ours, and those that the stock CLI adds by itself.
func usersLabels(labels map[string]string) types.Labels {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return key == v1alpha1.LabelNamespace || key == v1alpha1.LabelImage || key == v1alpha1.LabelSpecHash ||
			key == v1alpha1.LabelTaskHash
	})
	return labels
}

func environment(lines []string) types.MappingWithEquals {
	variables := types.MappingWithEquals{}
	for _, line := range lines {
		name, value, set := strings.Cut(line, "=")
		variables[name] = nil
		if set {
			variables[name] = &value
		}
	}
	return variables
}

func extraHosts(lines []string) (hosts types.HostsList) {
	for _, line := range lines {
		address, names, _ := strings.Cut(line, " ")
		hosts = append(hosts, names+":"+address)
	}
	return hosts
}

func ulimits(limits []*container.Ulimit) map[string]*types.UlimitsConfig {
	byName := map[string]*types.UlimitsConfig{}
	for _, limit := range limits {
		byName[limit.Name] = &types.UlimitsConfig{Soft: int(limit.Soft), Hard: int(limit.Hard)}
	}
	return byName
}

func healthcheck(check *container.HealthConfig) *types.HealthCheckConfig {
	if check == nil {
		return nil
	}
	return &types.HealthCheckConfig{
		Test:          check.Test,
		Interval:      unlessZero(types.Duration(check.Interval)),
		Timeout:       unlessZero(types.Duration(check.Timeout)),
		StartPeriod:   unlessZero(types.Duration(check.StartPeriod)),
		StartInterval: unlessZero(types.Duration(check.StartInterval)),
		Retries:       unlessZero(uint64(check.Retries)),
	}
}

func ports(endpoint *swarm.EndpointSpec) (ports []types.ServicePortConfig) {
	for _, port := range ptr.Deref(endpoint, swarm.EndpointSpec{}).Ports {
		ports = append(ports, types.ServicePortConfig{
			Target: port.TargetPort, Published: port.PublishedPort, Protocol: string(port.Protocol),
			Mode: string(port.PublishMode),
		})
	}
	return ports
}

func deploy(s swarm.ServiceSpec) types.DeployConfig {
	placement := ptr.Deref(s.TaskTemplate.Placement, swarm.Placement{})
	config := types.DeployConfig{
		Labels:         usersLabels(s.Labels),
		UpdateConfig:   updateConfig(s.UpdateConfig),
		RollbackConfig: updateConfig(s.RollbackConfig),
		Resources:      resources(ptr.Deref(s.TaskTemplate.Resources, swarm.ResourceRequirements{})),
		Placement:      types.Placement{Constraints: placement.Constraints, MaxReplicas: placement.MaxReplicas},
		EndpointMode:   unless(ptr.Deref(s.EndpointSpec, swarm.EndpointSpec{}).Mode, swarm.ResolutionModeVIP),
	}
	switch {
	case s.Mode.Global != nil:
		config.Mode = "global"
	case s.Mode.GlobalJob != nil:
		config.Mode = "global-job"
	case s.Mode.ReplicatedJob != nil:
		config.Mode = "replicated-job"
	}
	if !spec.IsGlobal(s) {
		config.Replicas = new(uint64(spec.Replicas(s)))
	}
	for _, preference := range placement.Preferences {
		if preference.Spread != nil {
			config.Placement.Preferences = append(config.Placement.Preferences, types.PlacementPreferences{
				Spread: preference.Spread.SpreadDescriptor,
			})
		}
	}
	if policy := s.TaskTemplate.RestartPolicy; policy != nil {
		config.RestartPolicy = &types.RestartPolicy{
			Condition:   string(policy.Condition),
			Delay:       (*types.Duration)(policy.Delay),
			MaxAttempts: unlessZero(ptr.Deref(policy.MaxAttempts, 0)),
			Window:      (*types.Duration)(policy.Window),
		}
	}
	return config
}

func updateConfig(config *swarm.UpdateConfig) *types.UpdateConfig {
	if config == nil {
		return nil
	}
	return &types.UpdateConfig{
		Parallelism:     &config.Parallelism,
		Delay:           types.Duration(config.Delay),
		FailureAction:   config.FailureAction,
		Monitor:         types.Duration(config.Monitor),
		MaxFailureRatio: config.MaxFailureRatio,
		Order:           config.Order,
	}
}

func resources(r swarm.ResourceRequirements) (resources types.Resources) {
	if limits := r.Limits; limits != nil {
		resources.Limits = &types.ResourceLimit{
			NanoCPUs: cpus(limits.NanoCPUs), MemoryBytes: types.UnitBytes(limits.MemoryBytes), Pids: limits.Pids,
		}
	}
	if reserved := r.Reservations; reserved != nil {
		resources.Reservations = &types.Resource{
			NanoCPUs: cpus(reserved.NanoCPUs), MemoryBytes: types.UnitBytes(reserved.MemoryBytes),
		}
		for _, generic := range reserved.GenericResources {
			if discrete := generic.DiscreteResourceSpec; discrete != nil {
				resources.Reservations.GenericResources = append(resources.Reservations.GenericResources,
					types.GenericResource{DiscreteResourceSpec: (*types.DiscreteGenericResource)(discrete)})
			}
		}
	}
	return resources
}

func cpus(nano int64) string {
	return unless(strconv.FormatFloat(float64(nano)/1e9, 'f', -1, 64), "0")
}
