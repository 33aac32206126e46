package spec

import "github.com/docker/docker/api/types/swarm"

// section is a struct inside a spec, behind pointers that may be nil. To Swarm
// a nil struct and an empty one are different templates, so only write adds one.
type section[T any] struct {
	// read's result must not be modified.
	read  func(*swarm.ServiceSpec) *T
	write func(*swarm.ServiceSpec) *T
}

var (
	theService = section[serviceSpec]{
		read:  func(s *serviceSpec) *serviceSpec { return s },
		write: func(s *serviceSpec) *serviceSpec { return s },
	}
	theContainer  = inside(theService, func(s *serviceSpec) **containerSpec { return &s.TaskTemplate.ContainerSpec })
	theDNS        = inside(theContainer, func(c *containerSpec) **swarm.DNSConfig { return &c.DNSConfig })
	thePrivileges = inside(theContainer, func(c *containerSpec) **swarm.Privileges { return &c.Privileges })
	theEndpoint   = inside(theService, func(s *serviceSpec) **swarm.EndpointSpec { return &s.EndpointSpec })
	thePlacement  = inside(theService, func(s *serviceSpec) **swarm.Placement { return &s.TaskTemplate.Placement })
	theResources  = inside(theService, func(s *serviceSpec) **swarm.ResourceRequirements {
		return &s.TaskTemplate.Resources
	})
	theLimits       = inside(theResources, func(r *swarm.ResourceRequirements) **swarm.Limit { return &r.Limits })
	theReservations = inside(theResources, func(r *swarm.ResourceRequirements) **swarm.Resources {
		return &r.Reservations
	})
)

func inside[P, T any](parent section[P], at func(*P) **T) section[T] {
	empty := new(T)
	return section[T]{
		read: func(s *serviceSpec) *T {
			if found := *at(parent.read(s)); found != nil {
				return found
			}
			return empty
		},
		write: func(s *serviceSpec) *T {
			slot := at(parent.write(s))
			if *slot == nil {
				*slot = new(T)
			}
			return *slot
		},
	}
}

// valueOf is *p, or the zero value for nil.
func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// legacyNetworks is where clients before API 1.29 put a service's networks.
func legacyNetworks(s *swarm.ServiceSpec) *[]swarm.NetworkAttachmentConfig {
	return &s.Networks //nolint:staticcheck // Long-lived services still have it set.
}
