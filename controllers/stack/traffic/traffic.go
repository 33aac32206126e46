// Package traffic knows the proxies that find services by their labels, and
// which labels put a canary into a service's routes or keep it out. It is pure.
package traffic

import (
	"cmp"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Provider is one kind of proxy.
type Provider interface {
	// Owns reports whether a service label is one of this proxy's.
	Owns(label string) bool
	// Routes reports whether a service's labels put it behind this proxy.
	Routes(stable swarm.ServiceSpec) bool
	// Validate says why a canary could not join the stable service's routes without breaking them.
	Validate(stable swarm.ServiceSpec) error
	// Join returns this proxy's labels for a canary that takes a share. If the
	// proxy could not hold the canary to that share, they keep it out.
	Join(stable, canary swarm.ServiceSpec, share Share) map[string]string
	// Leave returns the labels that keep a service out of this proxy.
	Leave() map[string]string
}

// Weighted is a Provider that can give a canary a set percentage of the requests.
type Weighted interface {
	// ValidateShare says why it cannot for this service and this share.
	ValidateShare(stable swarm.ServiceSpec, share Share) error
}

var providers = []Provider{traefik{}, caddy{}}

// Share is a canary's part of the requests, and the tasks on either side of it.
type Share struct {
	// Percent is 0 for an equal share for each task.
	Percent                  int
	CanaryTasks, StableTasks int
}

// Validate says why a canary could not share the stable service's traffic in the way that r asks.
func Validate(r v1alpha1.Rollout, stable swarm.ServiceSpec, stableTasks int) error {
	if r.Traffic != v1alpha1.TrafficShared && len(r.Steps) == 0 {
		return nil
	}
	for _, provider := range providers {
		if err := provider.Validate(stable); err != nil {
			return err
		}
	}
	canaries := *r.WithDefaults().Canaries
	for _, step := range r.Steps {
		if step.Weight == 0 {
			continue
		}
		if err := validateShare(stable, Share{step.Weight, canaries, stableTasks}); err != nil {
			return err
		}
	}
	return nil
}

// validateShare needs one proxy that can give the share. Any other keeps the canary out.
func validateShare(stable swarm.ServiceSpec, share Share) error {
	var first error
	for _, provider := range providers {
		if weighted, ok := provider.(Weighted); ok {
			err := weighted.ValidateShare(stable, share)
			if err == nil {
				return nil
			}
			first = cmp.Or(first, err)
		}
	}
	return first
}

// Join returns the labels by which a canary joins the stable service's routes in every proxy.
func Join(stable, canary swarm.ServiceSpec, share Share) map[string]string {
	labels := map[string]string{}
	for _, provider := range providers {
		maps.Copy(labels, provider.Join(stable, canary, share))
	}
	return labels
}

// Leave returns the labels that keep a service out of every proxy.
func Leave() map[string]string {
	labels := map[string]string{}
	for _, provider := range providers {
		maps.Copy(labels, provider.Leave())
	}
	return labels
}

// Joined reports whether a canary has other proxy labels than those of Leave.
func Joined(canary swarm.ServiceSpec) bool { return !maps.Equal(Labels(canary), Leave()) }

// Routed reports whether a service's labels put it behind any proxy.
func Routed(stable swarm.ServiceSpec) bool {
	return slices.ContainsFunc(providers, func(provider Provider) bool { return provider.Routes(stable) })
}

// Port is one on which a proxy is told to reach the service, or empty.
func Port(s swarm.ServiceSpec) string {
	t := traefikOf(s)
	for _, service := range t.balancers() {
		if port := t.options(servicesPrefix, service).get("loadbalancer.server.port"); port != "" {
			return port
		}
	}
	return ""
}

// Wanted reports whether a rollout puts a canary into a proxy, if the service is behind one.
func Wanted(r v1alpha1.Rollout) bool {
	return r.Traffic == v1alpha1.TrafficShared || r.Strategy == v1alpha1.StrategyBlueGreen || r.Preview.HasRoutes()
}

// RoutesChange reports whether promoting next changes a proxy label. Traefik drops a route
// that two services describe differently, so the canary, which has the old labels, must leave first.
func RoutesChange(stable, next swarm.ServiceSpec) bool {
	return !maps.Equal(Labels(stable), Labels(next))
}

// Labels returns those of a service's labels that some proxy owns.
func Labels(s swarm.ServiceSpec) map[string]string { return labelsWhere(s, IsProxyLabel) }

// IsProxyLabel reports whether some proxy owns a service label.
func IsProxyLabel(label string) bool {
	return slices.ContainsFunc(providers, func(provider Provider) bool { return provider.Owns(label) })
}

func labelsWhere(s swarm.ServiceSpec, keep func(label string) bool) map[string]string {
	found := map[string]string{}
	for label, value := range s.Labels {
		if keep(label) {
			found[label] = value
		}
	}
	return found
}
