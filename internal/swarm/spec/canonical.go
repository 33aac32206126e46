package spec

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
)

// What Swarm does where a spec is silent.
const (
	defaultStopGrace    = 10 * time.Second
	defaultRestartDelay = 5 * time.Second
)

// imageText is the digest, or else the reference in its short form with a tag.
func imageText(image string) string {
	if _, digest, pinned := strings.Cut(image, "@"); pinned || image == "" {
		return digest
	}
	for _, hub := range []string{"docker.io/", "index.docker.io/"} {
		image = strings.TrimPrefix(image, hub)
	}
	if name, official := strings.CutPrefix(image, "library/"); official && !strings.Contains(name, "/") {
		image = name
	}
	if !strings.Contains(path.Base(image), ":") {
		image += ":latest"
	}
	return image
}

// repository is an image's reference without its tag and digest.
func repository(image string) string {
	name, _, _ := strings.Cut(image, "@")
	tagged := imageText(name)
	return tagged[:max(strings.LastIndexByte(tagged, ':'), 0)]
}

// initText keeps false apart from unset, which leaves the choice to each engine.
func initText(init *bool) string {
	if init == nil {
		return ""
	}
	return strconv.FormatBool(*init)
}

func signalText(signal string) string {
	if signal == "" || ('0' <= signal[0] && signal[0] <= '9') {
		return optional(signal)
	}
	return word("SIG" + strings.TrimPrefix(strings.ToUpper(signal), "SIG"))
}

func capabilitiesText(capabilities []string) string {
	return set(capabilities, func(name string) string {
		return word(strings.TrimPrefix(strings.ToUpper(name), "CAP_"))
	})
}

// hostsText keeps the order of one name's addresses, since resolvers try the first.
func hostsText(hosts []string) string {
	names := func(line string) string {
		_, after, _ := strings.Cut(line, " ")
		return after
	}
	hosts = slices.Clone(hosts)
	slices.SortStableFunc(hosts, func(a, b string) int { return cmp.Compare(names(a), names(b)) })
	return sequence(hosts)
}

// healthcheckText fills no default, because zero inherits the image's value.
func healthcheckText(check *container.HealthConfig) string {
	if check == nil {
		return ""
	}
	return attributes(
		"test", sequence(check.Test),
		"interval", duration(&check.Interval, 0),
		"timeout", duration(&check.Timeout, 0),
		"retries", number(check.Retries),
		"start_period", duration(&check.StartPeriod, 0),
		"start_interval", duration(&check.StartInterval, 0),
	)
}

func ulimitsText(ulimits []*container.Ulimit) string {
	return set(ulimits, func(u *container.Ulimit) string {
		return word(u.Name) + "=" + strconv.FormatInt(u.Soft, 10) + ":" + strconv.FormatInt(u.Hard, 10)
	})
}

// mountsText has no order because the engine mounts by depth of target. It
// leaves out the options that the engine does not pass on to Swarm.
func mountsText(mounts []mount.Mount) string {
	return bag(mounts, func(m mount.Mount) string {
		bind, volume, tmpfs := valueOf(m.BindOptions), valueOf(m.VolumeOptions), valueOf(m.TmpfsOptions)
		driver := valueOf(volume.DriverConfig)
		if driver.Name == "local" {
			driver.Name = ""
		}
		return attributes(
			"type", word(string(mountType(m))),
			"source", optional(cleanPath(m.Source)),
			"target", optional(cleanPath(m.Target)),
			"read_only", flag(m.ReadOnly),
			"propagation", unless(bind.Propagation, mount.PropagationRPrivate),
			"non_recursive", flag(bind.NonRecursive),
			"nocopy", flag(volume.NoCopy),
			"subpath", optional(volume.Subpath),
			"labels", mapping(volume.Labels),
			"driver", optional(driver.Name),
			"driver_opts", mapping(driver.Options),
			"size", size(tmpfs.SizeBytes),
			"mode", octal(tmpfs.Mode),
			"options", bracket(each(tmpfs.Options, sequence)),
		)
	})
}

func mountType(m mount.Mount) mount.Type {
	return cmp.Or(mount.Type(strings.ToLower(string(m.Type))), mount.TypeBind)
}

func cleanPath(p string) string {
	if !path.IsAbs(p) {
		return p
	}
	return path.Clean(p)
}

func secretsText(secrets []*swarm.SecretReference) string {
	return bag(secrets, func(ref *swarm.SecretReference) string {
		return fileText(ref.SecretName, swarm.ConfigReferenceFileTarget(valueOf(ref.File)), "/run/secrets/")
	})
}

func configsText(configs []*swarm.ConfigReference) string {
	return bag(configs, func(ref *swarm.ConfigReference) string {
		if ref.Runtime != nil {
			return attributes("source", word(ref.ConfigName), "runtime", flag(true))
		}
		return fileText(ref.ConfigName, valueOf(ref.File), "/")
	})
}

// fileText describes a config or a secret, whose target is relative to home.
func fileText(source string, file swarm.ConfigReferenceFileTarget, home string) string {
	return attributes(
		"source", word(source),
		"target", optional(strings.TrimPrefix(cleanPath(file.Name), home)),
		"uid", unless(file.UID, "0"),
		"gid", unless(file.GID, "0"),
		"mode", octal(file.Mode),
	)
}

func credentialSpecText(c *swarm.ContainerSpec) string {
	credentials := valueOf(valueOf(c.Privileges).CredentialSpec)
	if ref := credentialConfig(c); ref != nil {
		credentials.Config = ref.ConfigName
	}
	return attributes(
		"config", optional(credentials.Config),
		"file", optional(credentials.File),
		"registry", optional(credentials.Registry),
	)
}

func securityText(privileges *swarm.Privileges) string {
	p := valueOf(privileges)
	selinux, seccomp := valueOf(p.SELinuxContext), valueOf(p.Seccomp)
	return attributes(
		"label.disable", flag(selinux.Disable),
		"label.user", optional(selinux.User),
		"label.role", optional(selinux.Role),
		"label.type", optional(selinux.Type),
		"label.level", optional(selinux.Level),
		"seccomp", unless(seccomp.Mode, swarm.SeccompModeDefault),
		"seccomp.profile", optional(string(seccomp.Profile)),
		"apparmor", unless(valueOf(p.AppArmor).Mode, swarm.AppArmorModeDefault),
		"no-new-privileges", flag(p.NoNewPrivileges),
	)
}

func loggingText(driver *swarm.Driver) string {
	d := valueOf(driver)
	return attributes("driver", optional(d.Name), "options", mapping(d.Options))
}

func networksText(networks []swarm.NetworkAttachmentConfig) string {
	return bag(networks, func(n swarm.NetworkAttachmentConfig) string {
		return attributes("name", word(n.Target), "aliases", set(n.Aliases, word), "driver_opts", mapping(n.DriverOpts))
	})
}

func portsText(ports []swarm.PortConfig) string {
	return bag(ports, func(p swarm.PortConfig) string {
		return attributes(
			"published", number(p.PublishedPort),
			"target", number(p.TargetPort),
			"protocol", unless(p.Protocol, swarm.PortConfigProtocolTCP),
			"mode", unless(p.PublishMode, swarm.PortConfigPublishModeIngress),
			"name", optional(p.Name),
		)
	})
}

func genericResourcesText(resources []swarm.GenericResource) string {
	return bag(resources, func(r swarm.GenericResource) string {
		discrete, named := valueOf(r.DiscreteResourceSpec), valueOf(r.NamedResourceSpec)
		return attributes(
			"kind", optional(cmp.Or(discrete.Kind, named.Kind)),
			"count", number(discrete.Value),
			"name", optional(named.Value),
		)
	})
}

func restartPolicyText(policy *swarm.RestartPolicy) string {
	p := valueOf(policy)
	return attributes(
		"condition", unless(p.Condition, swarm.RestartPolicyConditionAny),
		"delay", duration(p.Delay, defaultRestartDelay),
		"max_attempts", number(valueOf(p.MaxAttempts)),
		"window", duration(p.Window, 0),
	)
}

// constraintsText drops the spaces around an operator, as the scheduler does.
func constraintsText(constraints []string) string {
	return set(constraints, func(constraint string) string {
		for _, operator := range []string{"==", "!="} {
			if key, value, found := strings.Cut(constraint, operator); found {
				return word(strings.TrimSpace(key)) + operator + word(strings.TrimSpace(value))
			}
		}
		return word(constraint)
	})
}

// preferencesText keeps their order: each spreads within the groups of the one before.
func preferencesText(preferences []swarm.PlacementPreference) string {
	var spreads []string
	for _, preference := range preferences {
		if preference.Spread != nil {
			spreads = append(spreads, preference.Spread.SpreadDescriptor)
		}
	}
	return sequence(spreads)
}

func modeText(mode swarm.ServiceMode) string {
	switch {
	case mode.Global != nil:
		return "global"
	case mode.GlobalJob != nil:
		return "global-job"
	case mode.ReplicatedJob != nil:
		return "replicated-job"
	default:
		return "replicated"
	}
}

func replicasText(s *swarm.ServiceSpec) string {
	if IsGlobal(*s) {
		return ""
	}
	replicas := Replicas(*s)
	if job := s.Mode.ReplicatedJob; job != nil && concurrency(job) != uint64(replicas) {
		return strconv.Itoa(replicas) + ", " + strconv.FormatUint(concurrency(job), 10) + " at a time"
	}
	return strconv.Itoa(replicas)
}

// updateConfigText is never empty for a config that is there, even one of
// Swarm's defaults: where there is none, stackop chooses its own.
func updateConfigText(config *swarm.UpdateConfig) string {
	if config == nil {
		return ""
	}
	monitor := cmp.Or(config.Monitor, DefaultMonitor) &^ nudge
	ratio := ""
	if config.MaxFailureRatio != 0 {
		ratio = strconv.FormatFloat(float64(config.MaxFailureRatio), 'g', -1, 32)
	}
	return attributes(
		"parallelism", strconv.FormatUint(config.Parallelism, 10),
		"delay", duration(&config.Delay, 0),
		"failure_action", unless(config.FailureAction, swarm.UpdateFailureActionPause),
		"monitor", duration(&monitor, DefaultMonitor),
		"max_failure_ratio", ratio,
		"order", unless(config.Order, swarm.UpdateOrderStopFirst),
	)
}

func rollbackConfigText(config *swarm.UpdateConfig) string {
	if text := updateConfigText(config); text != "parallelism=1" {
		return text
	}
	return ""
}
