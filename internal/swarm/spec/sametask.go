package spec

import (
	"bytes"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
)

// SameTask reports whether a task was made from a template. Both must be as
// the engine returned them. Like Swarm it compares bytes and not meaning, and
// it leaves out placement, because a task that still fits outlives a change to that.
func SameTask(task, template swarm.TaskSpec) bool {
	return task.ForceUpdate == template.ForceUpdate &&
		both(task.ContainerSpec, template.ContainerSpec, sameContainer) &&
		both(task.Resources, template.Resources, sameResources) &&
		both(task.RestartPolicy, template.RestartPolicy, func(a, b *swarm.RestartPolicy) bool {
			return a.Condition == b.Condition && same(a.Delay, b.Delay) && same(a.Window, b.Window) &&
				valueOf(a.MaxAttempts) == valueOf(b.MaxAttempts)
		}) &&
		both(task.LogDriver, template.LogDriver, func(a, b *swarm.Driver) bool {
			return a.Name == b.Name && maps.Equal(a.Options, b.Options)
		}) &&
		slices.EqualFunc(task.Networks, template.Networks, func(a, b swarm.NetworkAttachmentConfig) bool {
			return a.Target == b.Target && slices.Equal(a.Aliases, b.Aliases) && maps.Equal(a.DriverOpts, b.DriverOpts)
		})
}

// both reports whether a and b are both nil, or both set and equal.
func both[T any](a, b *T, equal func(a, b *T) bool) bool {
	return a == b || (a != nil && b != nil && equal(a, b))
}

func same[T comparable](a, b *T) bool {
	return a == b || (a != nil && b != nil && *a == *b)
}

func sameContainer(a, b *swarm.ContainerSpec) bool {
	return a.Image == b.Image && a.Hostname == b.Hostname && a.Dir == b.Dir && a.User == b.User &&
		a.StopSignal == b.StopSignal && a.TTY == b.TTY && a.OpenStdin == b.OpenStdin && a.ReadOnly == b.ReadOnly &&
		a.Isolation == b.Isolation && a.OomScoreAdj == b.OomScoreAdj &&
		same(a.Init, b.Init) && same(a.StopGracePeriod, b.StopGracePeriod) &&
		slices.Equal(a.Command, b.Command) && slices.Equal(a.Args, b.Args) && slices.Equal(a.Env, b.Env) &&
		slices.Equal(a.Groups, b.Groups) && slices.Equal(a.Hosts, b.Hosts) &&
		slices.Equal(a.CapabilityAdd, b.CapabilityAdd) && slices.Equal(a.CapabilityDrop, b.CapabilityDrop) &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Sysctls, b.Sysctls) &&
		both(a.Privileges, b.Privileges, samePrivileges) &&
		both(a.Healthcheck, b.Healthcheck, sameHealthcheck) &&
		both(a.DNSConfig, b.DNSConfig, sameDNS) &&
		slices.EqualFunc(a.Mounts, b.Mounts, sameMount) &&
		slices.EqualFunc(a.Secrets, b.Secrets, sameSecret) &&
		slices.EqualFunc(a.Configs, b.Configs, sameConfig) &&
		slices.EqualFunc(a.Ulimits, b.Ulimits, same)
}

func samePrivileges(a, b *swarm.Privileges) bool {
	return a.NoNewPrivileges == b.NoNewPrivileges && same(a.CredentialSpec, b.CredentialSpec) &&
		same(a.SELinuxContext, b.SELinuxContext) && same(a.AppArmor, b.AppArmor) &&
		both(a.Seccomp, b.Seccomp, func(a, b *swarm.SeccompOpts) bool {
			return a.Mode == b.Mode && bytes.Equal(a.Profile, b.Profile)
		})
}

func sameHealthcheck(a, b *container.HealthConfig) bool {
	return slices.Equal(a.Test, b.Test) && a.Interval == b.Interval && a.Timeout == b.Timeout &&
		a.Retries == b.Retries && a.StartPeriod == b.StartPeriod && a.StartInterval == b.StartInterval
}

func sameDNS(a, b *swarm.DNSConfig) bool {
	return slices.Equal(a.Nameservers, b.Nameservers) && slices.Equal(a.Search, b.Search) &&
		slices.Equal(a.Options, b.Options)
}

func sameMount(a, b mount.Mount) bool {
	return a.Type == b.Type && a.Source == b.Source && a.Target == b.Target && a.ReadOnly == b.ReadOnly &&
		same(a.BindOptions, b.BindOptions) &&
		both(a.VolumeOptions, b.VolumeOptions, func(a, b *mount.VolumeOptions) bool {
			return a.NoCopy == b.NoCopy && a.Subpath == b.Subpath && maps.Equal(a.Labels, b.Labels) &&
				both(a.DriverConfig, b.DriverConfig, func(a, b *mount.Driver) bool {
					return a.Name == b.Name && maps.Equal(a.Options, b.Options)
				})
		}) &&
		both(a.TmpfsOptions, b.TmpfsOptions, func(a, b *mount.TmpfsOptions) bool {
			return a.SizeBytes == b.SizeBytes && a.Mode == b.Mode &&
				slices.EqualFunc(a.Options, b.Options, slices.Equal)
		})
}

func sameSecret(a, b *swarm.SecretReference) bool {
	return a.SecretID == b.SecretID && a.SecretName == b.SecretName && same(a.File, b.File)
}

func sameConfig(a, b *swarm.ConfigReference) bool {
	return a.ConfigID == b.ConfigID && a.ConfigName == b.ConfigName && same(a.File, b.File) &&
		same(a.Runtime, b.Runtime)
}

func sameResources(a, b *swarm.ResourceRequirements) bool {
	return same(a.Limits, b.Limits) && both(a.Reservations, b.Reservations, func(a, b *swarm.Resources) bool {
		return a.NanoCPUs == b.NanoCPUs && a.MemoryBytes == b.MemoryBytes &&
			slices.EqualFunc(a.GenericResources, b.GenericResources, func(a, b swarm.GenericResource) bool {
				return same(a.NamedResourceSpec, b.NamedResourceSpec) &&
					same(a.DiscreteResourceSpec, b.DiscreteResourceSpec)
			})
	})
}
