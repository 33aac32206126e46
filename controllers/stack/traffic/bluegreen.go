package traffic

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
)

// A BlueGreen canary has Traefik routers, services and middlewares of its own. Nothing of the stable service's
// can be shared: Traefik forgets it while that has no task, and drops what two services describe differently.
const (
	greenSuffix = "-stackop-green"
	// formerSuffix is for the routes that the stable service has, and that the new version drops or changes.
	formerSuffix = "-former" + greenSuffix
)

// ValidateSwitch says why Traefik could not move all of a service's requests to a canary of next.
func ValidateSwitch(stable, next swarm.ServiceSpec) error {
	if err := traefikOf(stable).checkCopying("BlueGreen", "the running service"); err != nil {
		return err
	}
	return traefikOf(next).checkCopying("BlueGreen", "the new version")
}

// Switch returns the labels by which a canary of next takes all requests, before promotion and after it.
func Switch(stable, next swarm.ServiceSpec) map[string]string {
	was, will := traefikOf(stable), traefikOf(next)
	labels, routers := will.settings(), will.routers()
	labels.copyFrom(will, routers, greenSuffix)

	former := slices.DeleteFunc(was.routers(), func(old router) bool {
		return slices.ContainsFunc(routers, func(r router) bool {
			return r.rule() == old.rule() && r.priority() == old.priority() &&
				r.options.get("entrypoints") == old.options.get("entrypoints")
		})
	})
	if len(former) > 0 {
		labels.copyFrom(was.withServicesOf(will), former, formerSuffix)
	}
	return labels
}

// Switched reports whether a canary has the labels of Switch.
func Switched(canary swarm.ServiceSpec) bool { return hasRouter(canary, greenSuffix) }

// checkCopying says why a canary could not be given routers of its own that match these.
func (t traefikLabels) checkCopying(feature, whose string) error {
	if !t.enabled() || len(t.routers()) == 0 {
		return fmt.Errorf("%s needs Traefik, and %s has no HTTP router in deploy.labels; "+
			"first deploy the label %sNAME.rule, or do without %[1]s", feature, whose, routersPrefix)
	}
	for _, r := range t.routers() {
		if r.options.get("parentrefs") != "" {
			return fmt.Errorf("%s cannot copy the Traefik router %s, which has parentRefs; do without %[1]s",
				feature, r.name)
		}
	}
	return t.without("tcp", "udp").checkSharing()
}

// withServicesOf returns t with next's version of each service that both define, as next may listen elsewhere.
func (t traefikLabels) withServicesOf(next traefikLabels) traefikLabels {
	merged := maps.Clone(t)
	own, theirs := t.names(servicesPrefix), next.names(servicesPrefix)
	for _, name := range own {
		successor := name
		if len(own) == 1 && len(theirs) == 1 {
			successor = theirs[0]
		}
		if options := next.options(servicesPrefix, successor); len(options) > 0 {
			maps.DeleteFunc(merged, func(key, _ string) bool { return under(key, servicesPrefix+name+".") })
			merged.define(servicesPrefix, name, options)
		}
	}
	return merged
}

// copyFrom defines routers that outrank the given ones, and all of from's services and middlewares, under new names.
func (t traefikLabels) copyFrom(from traefikLabels, routers []router, suffix string) {
	services, middlewares := from.names(servicesPrefix), from.names(middlewaresPrefix)
	define := func(prefix, name string, options traefikLabels) {
		options.rename("service", services, suffix)
		options.rename("errors.service", services, suffix)
		options.rename("middlewares", middlewares, suffix)
		options.rename("chain.middlewares", middlewares, suffix)
		t.define(prefix, name, options)
	}
	for _, r := range routers {
		above := r.outranking(suffix)
		define(routersPrefix, above.name, above.options)
	}
	for _, name := range services {
		define(servicesPrefix, name+suffix, from.balancer(name))
	}
	for _, name := range middlewares {
		define(middlewaresPrefix, name+suffix, from.options(middlewaresPrefix, name))
	}
}

// balancer returns a service's options for a copy that shares its requests with no other.
func (t traefikLabels) balancer(service string) traefikLabels {
	options := t.options(servicesPrefix, service)
	options.remove("loadbalancer.server.weight")
	return options
}

// rename has an option refer to the copies of those of its values that were copied.
func (t traefikLabels) rename(option string, copied []string, suffix string) {
	values := t.list(option)
	for i, value := range values {
		name, provider, _ := strings.Cut(value, "@")
		if slices.Contains(copied, name) && (provider == "" || provider == "swarm" || provider == "docker") {
			values[i] = name + suffix
		}
	}
	if len(values) > 0 {
		t.set(option, strings.Join(values, ","))
	}
}
