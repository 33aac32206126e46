package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// The fields that have rules of their own.
const (
	fieldImage         = "image"
	fieldEnvironment   = "environment"
	fieldLabels        = "labels"
	fieldServiceLabels = "deploy.labels"
	fieldMode          = "deploy.mode"
	fieldUpdateConfig  = "deploy.update_config"
)

// field is the unit in which specs are hashed, compared and merged. It is
// either one value, with text and take, or a mapping, with entries and put.
type field struct {
	// name is the Compose file's word for it.
	name string
	// keepsTasks is set where Swarm can change it without replacing tasks.
	keepsTasks bool

	// text is the canonical form.
	text func(s *swarm.ServiceSpec) string
	// take gives dst the value of src, which the two then share.
	take func(dst, src *swarm.ServiceSpec)

	// entries must not be modified.
	entries func(s *swarm.ServiceSpec) map[string]string
	// put sets one entry, or removes it if value is nil.
	put func(dst *swarm.ServiceSpec, key string, value *string)
}

// counts reports whether an entry is part of what the spec means.
func (f *field) counts(key string) bool {
	return f.name != fieldServiceLabels || (key != v1alpha1.LabelImage && !isOurLabel(key))
}

func isOurLabel(key string) bool {
	return strings.HasPrefix(key, "stackop.")
}

type (
	containerSpec = swarm.ContainerSpec
	serviceSpec   = swarm.ServiceSpec
)

// fields is the canonical form. Its names, order and texts are what Hashes
// sums up. A field at its default adds nothing, so adding one moves no hash.
var fields = []field{
	within(theContainer, fieldImage, func(c *containerSpec) *string { return &c.Image }, imageText),
	within(theContainer, "entrypoint", func(c *containerSpec) *[]string { return &c.Command }, sequence),
	within(theContainer, "command", func(c *containerSpec) *[]string { return &c.Args }, sequence),
	{name: fieldEnvironment, entries: environment, put: putVariable},
	mapWithin(theContainer, fieldLabels, func(c *containerSpec) *map[string]string { return &c.Labels }),
	within(theContainer, "hostname", func(c *containerSpec) *string { return &c.Hostname }, optional),
	within(theContainer, "working_dir", func(c *containerSpec) *string { return &c.Dir }, optional),
	within(theContainer, "user", func(c *containerSpec) *string { return &c.User }, optional),
	within(theContainer, "group_add", func(c *containerSpec) *[]string { return &c.Groups },
		func(groups []string) string { return set(groups, word) }),
	within(theContainer, "init", func(c *containerSpec) **bool { return &c.Init }, initText),
	within(theContainer, "tty", func(c *containerSpec) *bool { return &c.TTY }, flag),
	within(theContainer, "stdin_open", func(c *containerSpec) *bool { return &c.OpenStdin }, flag),
	within(theContainer, "read_only", func(c *containerSpec) *bool { return &c.ReadOnly }, flag),
	within(theContainer, "stop_signal", func(c *containerSpec) *string { return &c.StopSignal }, signalText),
	within(theContainer, "stop_grace_period", func(c *containerSpec) **time.Duration { return &c.StopGracePeriod },
		func(grace *time.Duration) string { return duration(grace, defaultStopGrace) }),
	within(theContainer, "healthcheck", func(c *containerSpec) **container.HealthConfig { return &c.Healthcheck },
		healthcheckText),
	within(theContainer, "volumes", func(c *containerSpec) *[]mount.Mount { return &c.Mounts }, mountsText),
	within(theContainer, "configs", func(c *containerSpec) *[]*swarm.ConfigReference { return &c.Configs },
		configsText),
	within(theContainer, "secrets", func(c *containerSpec) *[]*swarm.SecretReference { return &c.Secrets },
		secretsText),
	within(theContainer, "extra_hosts", func(c *containerSpec) *[]string { return &c.Hosts }, hostsText),
	within(theDNS, "dns", func(d *swarm.DNSConfig) *[]string { return &d.Nameservers }, sequence),
	within(theDNS, "dns_search", func(d *swarm.DNSConfig) *[]string { return &d.Search }, sequence),
	within(theDNS, "dns_opt", func(d *swarm.DNSConfig) *[]string { return &d.Options }, sequence),
	within(theContainer, "isolation", func(c *containerSpec) *container.Isolation { return &c.Isolation },
		func(isolation container.Isolation) string { return unless(isolation, container.IsolationDefault) }),
	mapWithin(theContainer, "sysctls", func(c *containerSpec) *map[string]string { return &c.Sysctls }),
	within(theContainer, "cap_add", func(c *containerSpec) *[]string { return &c.CapabilityAdd }, capabilitiesText),
	within(theContainer, "cap_drop", func(c *containerSpec) *[]string { return &c.CapabilityDrop }, capabilitiesText),
	within(theContainer, "ulimits", func(c *containerSpec) *[]*container.Ulimit { return &c.Ulimits }, ulimitsText),
	within(theContainer, "oom_score_adj", func(c *containerSpec) *int64 { return &c.OomScoreAdj }, number),
	{
		name: "credential_spec",
		text: func(s *serviceSpec) string { return credentialSpecText(theContainer.read(s)) },
		take: func(dst, src *serviceSpec) {
			thePrivileges.write(dst).CredentialSpec = thePrivileges.read(src).CredentialSpec
		},
	},
	{
		name: "security_opt",
		text: func(s *serviceSpec) string { return securityText(thePrivileges.read(s)) },
		take: func(dst, src *serviceSpec) {
			privileges := *thePrivileges.read(src)
			privileges.CredentialSpec = thePrivileges.read(dst).CredentialSpec
			*thePrivileges.write(dst) = privileges
		},
	},
	within(theService, "logging", func(s *serviceSpec) **swarm.Driver { return &s.TaskTemplate.LogDriver },
		loggingText),
	{
		name: "networks",
		text: func(s *serviceSpec) string { return networksText(Networks(*s)) },
		take: func(dst, src *serviceSpec) { dst.TaskTemplate.Networks, *legacyNetworks(dst) = Networks(*src), nil },
	},
	within(theEndpoint, "ports", func(e *swarm.EndpointSpec) *[]swarm.PortConfig { return &e.Ports }, portsText),
	within(theEndpoint, "deploy.endpoint_mode", func(e *swarm.EndpointSpec) *swarm.ResolutionMode { return &e.Mode },
		func(mode swarm.ResolutionMode) string { return unless(mode, swarm.ResolutionModeVIP) }),

	within(theLimits, "deploy.resources.limits.cpus", func(l *swarm.Limit) *int64 { return &l.NanoCPUs }, cpus),
	within(theLimits, "deploy.resources.limits.memory", func(l *swarm.Limit) *int64 { return &l.MemoryBytes }, size),
	within(theLimits, "deploy.resources.limits.pids", func(l *swarm.Limit) *int64 { return &l.Pids }, number),
	within(theReservations, "deploy.resources.reservations.cpus",
		func(r *swarm.Resources) *int64 { return &r.NanoCPUs }, cpus),
	within(theReservations, "deploy.resources.reservations.memory",
		func(r *swarm.Resources) *int64 { return &r.MemoryBytes }, size),
	within(theReservations, "deploy.resources.reservations.generic_resources",
		func(r *swarm.Resources) *[]swarm.GenericResource { return &r.GenericResources }, genericResourcesText),
	within(theService, "deploy.restart_policy",
		func(s *serviceSpec) **swarm.RestartPolicy { return &s.TaskTemplate.RestartPolicy }, restartPolicyText),
	within(thePlacement, "deploy.placement.constraints",
		func(p *swarm.Placement) *[]string { return &p.Constraints }, constraintsText),
	within(thePlacement, "deploy.placement.preferences",
		func(p *swarm.Placement) *[]swarm.PlacementPreference { return &p.Preferences }, preferencesText),
	within(thePlacement, "deploy.placement.max_replicas_per_node",
		func(p *swarm.Placement) *uint64 { return &p.MaxReplicas }, number),

	keepingTasks(within(theService, fieldMode, func(s *serviceSpec) *swarm.ServiceMode { return &s.Mode }, modeText)),
	{
		name: FieldReplicas, keepsTasks: true, text: replicasText,
		take: func(dst, src *serviceSpec) { dst.Mode = src.Mode },
	},
	keepingTasks(mapWithin(theService, fieldServiceLabels,
		func(s *serviceSpec) *map[string]string { return &s.Labels })),
	keepingTasks(within(theService, fieldUpdateConfig,
		func(s *serviceSpec) **swarm.UpdateConfig { return &s.UpdateConfig }, updateConfigText)),
	keepingTasks(within(theService, "deploy.rollback_config",
		func(s *serviceSpec) **swarm.UpdateConfig { return &s.RollbackConfig }, rollbackConfigText)),
}

// within is the field that at finds in a section.
func within[S, T any](in section[S], name string, at func(*S) *T, text func(T) string) field {
	return field{
		name: name,
		text: func(s *serviceSpec) string { return text(*at(in.read(s))) },
		take: func(dst, src *serviceSpec) { *at(in.write(dst)) = *at(in.read(src)) },
	}
}

// mapWithin is the mapping that at finds in a section.
func mapWithin[S any](in section[S], name string, at func(*S) *map[string]string) field {
	return field{
		name:    name,
		entries: func(s *serviceSpec) map[string]string { return *at(in.read(s)) },
		put:     func(dst *serviceSpec, key string, value *string) { putEntry(at(in.write(dst)), key, value) },
	}
}

func keepingTasks(f field) field {
	f.keepsTasks = true
	return f
}

func putEntry(m *map[string]string, key string, value *string) {
	switch {
	case value == nil:
		delete(*m, key)
	case *m == nil:
		*m = map[string]string{key: *value}
	default:
		(*m)[key] = *value
	}
}

// environment maps each variable to the rest of its line: "=value", or nothing
// for a bare name, which unsets it. Of two lines for one name the last counts.
func environment(s *serviceSpec) map[string]string {
	lines := theContainer.read(s).Env
	if len(lines) == 0 {
		return nil
	}
	variables := make(map[string]string, len(lines))
	for _, line := range lines {
		name := variableName(line)
		variables[name] = line[len(name):]
	}
	return variables
}

func putVariable(dst *serviceSpec, name string, rest *string) {
	c := theContainer.write(dst)
	c.Env = slices.DeleteFunc(c.Env, func(line string) bool { return variableName(line) == name })
	if rest == nil {
		return
	}
	// `docker stack deploy` sorts the lines. Doing likewise lets it take a service back with no restart.
	at, _ := slices.BinarySearch(c.Env, name+*rest)
	c.Env = slices.Insert(c.Env, at, name+*rest)
}

func variableName(line string) string {
	name, _, _ := strings.Cut(line, "=")
	return name
}
