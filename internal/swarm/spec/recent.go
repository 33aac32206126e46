package spec

// WithoutRecentFields is want as Engine 20.10 stores it. That engine accepts
// fields newer than itself, such as start_interval, and drops them in silence.
//
// The Compose converter leaves out what the engine's API version lacks, so a Record
// has such a field only if the engine keeps it, or the managers' versions differ.
func WithoutRecentFields(want *Service) *Service {
	stored := *want
	stored.Spec = Clone(want.Spec)
	c := stored.Spec.TaskTemplate.ContainerSpec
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
