package spec

import (
	"maps"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
)

// Clone returns a deep copy of a container service's spec.
func Clone(s swarm.ServiceSpec) swarm.ServiceSpec {
	s.Labels = maps.Clone(s.Labels)
	detachTask(&s.TaskTemplate)
	detach(&s.Mode.Replicated, func(r *swarm.ReplicatedService) { detach(&r.Replicas) })
	detach(&s.Mode.ReplicatedJob, func(j *swarm.ReplicatedJob) {
		detach(&j.MaxConcurrent)
		detach(&j.TotalCompletions)
	})
	detach(&s.UpdateConfig)
	detach(&s.RollbackConfig)
	detachEach(legacyNetworks(&s), detachNetwork)
	detach(&s.EndpointSpec, func(e *swarm.EndpointSpec) { detachEach(&e.Ports) })
	return s
}

// detach points p at a copy of its value, and lets inner do the same within that copy.
func detach[T any](p **T, inner ...func(*T)) {
	if *p == nil {
		return
	}
	*p = new(**p)
	for _, f := range inner {
		f(*p)
	}
}

// detachEach is detach for a slice.
func detachEach[T any](items *[]T, inner ...func(*T)) {
	*items = slices.Clone(*items)
	for _, f := range inner {
		for i := range *items {
			f(&(*items)[i])
		}
	}
}

func detachTask(t *swarm.TaskSpec) {
	detach(&t.ContainerSpec, detachContainer)
	detach(&t.Resources, func(r *swarm.ResourceRequirements) {
		detach(&r.Limits)
		detach(&r.Reservations, func(r *swarm.Resources) {
			detachEach(&r.GenericResources, func(g *swarm.GenericResource) {
				detach(&g.NamedResourceSpec)
				detach(&g.DiscreteResourceSpec)
			})
		})
	})
	detach(&t.RestartPolicy, func(r *swarm.RestartPolicy) {
		detach(&r.Delay)
		detach(&r.MaxAttempts)
		detach(&r.Window)
	})
	detach(&t.Placement, func(p *swarm.Placement) {
		detachEach(&p.Constraints)
		detachEach(&p.Preferences, func(p *swarm.PlacementPreference) { detach(&p.Spread) })
		detachEach(&p.Platforms)
	})
	detachEach(&t.Networks, detachNetwork)
	detach(&t.LogDriver, func(d *swarm.Driver) { d.Options = maps.Clone(d.Options) })
}

func detachNetwork(n *swarm.NetworkAttachmentConfig) {
	detachEach(&n.Aliases)
	n.DriverOpts = maps.Clone(n.DriverOpts)
}

func detachContainer(c *swarm.ContainerSpec) {
	c.Labels, c.Sysctls = maps.Clone(c.Labels), maps.Clone(c.Sysctls)
	for _, list := range []*[]string{
		&c.Command, &c.Args, &c.Env, &c.Groups, &c.Hosts, &c.CapabilityAdd, &c.CapabilityDrop,
	} {
		detachEach(list)
	}
	detach(&c.Privileges, func(p *swarm.Privileges) {
		detach(&p.CredentialSpec)
		detach(&p.SELinuxContext)
		detach(&p.Seccomp, func(s *swarm.SeccompOpts) { detachEach(&s.Profile) })
		detach(&p.AppArmor)
	})
	detach(&c.Init)
	detach(&c.StopGracePeriod)
	detach(&c.Healthcheck, func(h *container.HealthConfig) { detachEach(&h.Test) })
	detach(&c.DNSConfig, func(d *swarm.DNSConfig) {
		detachEach(&d.Nameservers)
		detachEach(&d.Search)
		detachEach(&d.Options)
	})
	detachEach(&c.Mounts, detachMount)
	detachEach(&c.Secrets, func(ref **swarm.SecretReference) {
		detach(ref, func(r *swarm.SecretReference) { detach(&r.File) })
	})
	detachEach(&c.Configs, func(ref **swarm.ConfigReference) {
		detach(ref, func(r *swarm.ConfigReference) { detach(&r.File) })
	})
	detachEach(&c.Ulimits, func(u **container.Ulimit) { detach(u) })
}

func detachMount(m *mount.Mount) {
	detach(&m.BindOptions)
	detach(&m.ImageOptions)
	detach(&m.VolumeOptions, func(v *mount.VolumeOptions) {
		v.Labels = maps.Clone(v.Labels)
		detach(&v.DriverConfig, func(d *mount.Driver) { d.Options = maps.Clone(d.Options) })
	})
	detach(&m.TmpfsOptions, func(t *mount.TmpfsOptions) {
		detachEach(&t.Options, func(option *[]string) { detachEach(option) })
	})
}
