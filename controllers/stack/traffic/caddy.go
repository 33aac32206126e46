package traffic

import (
	"strings"

	"github.com/docker/docker/api/types/swarm"
)

// caddy is caddy-docker-proxy. It joins the upstreams of services that describe the same site.
type caddy struct{}

// Owns includes the label that chooses the network on which Caddy finds a service's tasks.
func (caddy) Owns(label string) bool { return describesSite(label) || label == "caddy_ingress_network" }

// describesSite matches caddy and caddy_N, and all that is under either.
func describesSite(label string) bool {
	root, _, _ := strings.Cut(label, ".")
	return root == "caddy" || (strings.HasPrefix(root, "caddy_") && strings.TrimRight(root, "0123456789") == "caddy_")
}

func (caddy) Routes(stable swarm.ServiceSpec) bool {
	return len(labelsWhere(stable, describesSite)) > 0
}

func (caddy) Validate(swarm.ServiceSpec) error { return nil }

// Join keeps a weighted canary out. Caddy has no weights in its labels, and would send more than the step allows.
func (c caddy) Join(stable, _ swarm.ServiceSpec, share Share) map[string]string {
	if share.Percent > 0 {
		return c.Leave()
	}
	return labelsWhere(stable, c.Owns)
}

func (caddy) Leave() map[string]string { return nil }
