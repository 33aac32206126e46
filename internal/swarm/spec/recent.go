package spec

import (
	"slices"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
)

// asStored is want as the engine that holds live may have stored it.
//
// An engine accepts fields newer than itself and drops them in silence, as
// 20.10 does with start_interval. No write could correct that, so a live spec
// that has none of the recent fields is compared without them.
func asStored(want, live *swarm.ServiceSpec) *swarm.ServiceSpec {
	if !usesRecentFields(want) || usesRecentFields(live) {
		return want
	}
	stored := Clone(*want)
	c := stored.TaskTemplate.ContainerSpec
	c.OomScoreAdj = 0
	if c.Healthcheck != nil {
		c.Healthcheck.StartInterval = 0
	}
	if p := c.Privileges; p != nil {
		p.Seccomp, p.AppArmor, p.NoNewPrivileges = nil, nil, false
	}
	for _, m := range c.Mounts {
		if m.VolumeOptions != nil {
			m.VolumeOptions.Subpath = ""
		}
		if m.TmpfsOptions != nil {
			m.TmpfsOptions.Options = nil
		}
	}
	return &stored
}

// usesRecentFields reports whether s sets anything that API 1.41 lacks.
func usesRecentFields(s *swarm.ServiceSpec) bool {
	c, p := theContainer.read(s), thePrivileges.read(s)
	return c.OomScoreAdj != 0 || valueOf(c.Healthcheck).StartInterval != 0 ||
		p.Seccomp != nil || p.AppArmor != nil || p.NoNewPrivileges ||
		slices.ContainsFunc(c.Mounts, func(m mount.Mount) bool {
			return valueOf(m.VolumeOptions).Subpath != "" || len(valueOf(m.TmpfsOptions).Options) > 0
		})
}
