package sibling

import (
	"maps"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/spec"
)

// Proxied reports whether the service's labels put it behind Traefik or caddy-docker-proxy.
func Proxied(stable swarm.ServiceSpec) bool {
	return traefikOf(stable).enabled() || len(matching(stable.Labels, isCaddyLabel)) > 0
}

// ProxyChanges reports whether promoting next changes a proxy label. Traefik
// drops a route that two services describe differently, so the canary, which
// has the old labels, must leave first.
func ProxyChanges(stable, next swarm.ServiceSpec) bool {
	return !maps.Equal(matching(stable.Labels, isProxyLabel), matching(next.Labels, isProxyLabel))
}

// joining returns the labels by which a canary joins the stable service's routes.
func joining(canary, stable swarm.ServiceSpec, e Exposure) map[string]string {
	labels := map[string]string{traefikEnable: "false"}
	if t := traefikOf(stable); t.enabled() && t.reaches(canary, stable) {
		labels = t
		if e.Weight > 0 {
			labels = t.weighted(split{percent: e.Weight, canaries: spec.Replicas(canary), stableTasks: e.StableTasks})
		}
	}
	// Caddy has no weights in its labels, and would send more than the step allows.
	if e.Weight == 0 {
		maps.Copy(labels, matching(stable.Labels, isCaddyLabel))
	}
	return labels
}

func isProxyLabel(key string) bool {
	return isTraefikLabel(key) || isCaddyLabel(key)
}

// isCaddyLabel matches caddy and caddy_N, and all that is under either.
func isCaddyLabel(key string) bool {
	root, _, _ := strings.Cut(key, ".")
	return root == "caddy" || (strings.HasPrefix(root, "caddy_") && strings.TrimRight(root, "0123456789") == "caddy_")
}

func matching(labels map[string]string, match func(key string) bool) map[string]string {
	found := map[string]string{}
	for key, value := range labels {
		if match(key) {
			found[key] = value
		}
	}
	return found
}
