package traffic

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// A preview has a copy of every router of the stable service, in the same order, with the same middlewares
// and TLS. So a request meets the login that it would have met on its way to the stable service.
const (
	previewSuffix = "-stackop-preview"
	hostSuffix    = "-host" + previewSuffix
)

// ValidatePreview says why Traefik could not give a canary the routes that p asks for.
func ValidatePreview(stable swarm.ServiceSpec, p v1alpha1.Preview) error {
	t := traefikOf(stable)
	if err := t.checkCopying("a preview by header or host", "the running service"); err != nil || p.Host == "" {
		return err
	}
	routers := t.routers()
	for _, r := range routers {
		if hostMatcher.MatchString(r.rule()) && strings.Contains(r.rule(), "!") {
			return fmt.Errorf("preview.host cannot replace the hosts of the Traefik router %s, whose rule has a !; "+
				"use preview.header", r.name)
		}
		for _, other := range routers {
			// Under one host the two would match the same requests, and either could win.
			if !r.mayOverlap(other) && r.mayOverlapUnder(p.Host, other) &&
				!slices.Equal(r.options.list("middlewares"), other.options.list("middlewares")) {
				return fmt.Errorf("the Traefik routers %s and %s are for different hosts and have different "+
					"middlewares, so one preview.host could bypass a login; use preview.header", r.name, other.name)
			}
		}
	}
	return nil
}

func (r router) mayOverlapUnder(host string, other router) bool {
	return r.forHost(host).mayOverlap(other.forHost(host))
}

// WithPreview adds the routes of a preview to the proxy labels that a canary of next has otherwise.
func WithPreview(labels map[string]string, stable, next swarm.ServiceSpec, p v1alpha1.Preview) map[string]string {
	t, with := traefikOf(stable), traefikLabels(maps.Clone(labels))
	if !t.enabled() || !t.reaches(next, stable) {
		return labels
	}
	// A router gets a service by default only while there is just one.
	for _, r := range with.routers() {
		with.set(routersPrefix+r.name+".service", r.options.get("service"))
	}
	with.remove(traefikEnable)
	maps.Copy(with, t.settings())

	services, own := t.names(servicesPrefix), t.withServicesOf(traefikOf(next))
	for _, name := range services {
		with.define(servicesPrefix, name+previewSuffix, own.balancer(name))
	}
	for _, r := range t.routers() {
		r.options.rename("service", services, previewSuffix)
		if p.Header != "" {
			with.define(routersPrefix, r.name+previewSuffix, r.forHeader(p.Header).options)
		}
		if p.Host != "" {
			with.define(routersPrefix, r.name+hostSuffix, r.forHost(p.Host).options)
		}
	}
	return with
}

// HasPreview reports whether a canary has the routes of WithPreview.
func HasPreview(canary swarm.ServiceSpec) bool { return hasRouter(canary, previewSuffix) }

func (r router) forHeader(header string) router {
	matcher := "HeaderRegexp"
	if r.options.get("rulesyntax") == "v2" {
		matcher = "HeadersRegexp"
	}
	narrowed := r.outranking(previewSuffix)
	narrowed.options.set("rule", fmt.Sprintf("(%s) && %s(`%s`, `.*`)", r.rule(), matcher, header))
	return narrowed
}

func (r router) forHost(host string) router {
	matcher := "Host(`" + host + "`)"
	moved := r.outranking(hostSuffix)
	// A rule may also match with no host, as after a ||.
	moved.options.set("rule", "("+hostMatcher.ReplaceAllLiteralString(r.rule(), matcher)+") && "+matcher)
	return moved
}
