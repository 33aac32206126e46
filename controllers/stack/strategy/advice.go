package strategy

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Advice gives the line to add for a service whose new versions nothing checks but their exit. It is empty otherwise.
func Advice(want *spec.Service, usesCanary bool) string {
	r := want.Rollout
	checked := (usesCanary && len(r.Checks) > 0) || (Bakes(want) && slices.ContainsFunc(r.Checks, runsInBake))
	if checked || spec.HasHealthcheck(want.Spec) || want.DeclaredOneShot() || want.Cron() {
		return ""
	}
	const problem = "unless its image has a HEALTHCHECK, nothing checks a new version but its exit, " +
		"so one that runs and answers with errors is Ready; add "
	bake := ""
	if !usesCanary {
		bake = ", bake: 1m"
	}
	if port := httpPort(want.Spec); port != "" && sibling.CanBeReached(want.Spec) && !spec.Stateful(want.Spec) {
		return problem + "`x-stackop: {rollout: {checks: [{http: {port: " + port + ", path: /}}]" + bake + "}}`"
	}
	return problem + "`healthcheck: {test: [CMD, PROGRAM, ARGUMENT]}`, with a program that the image has"
}

// httpPort is a port on which the service may well speak HTTP, or empty.
func httpPort(s swarm.ServiceSpec) string {
	if port := traffic.Port(s); port != "" {
		return port
	}
	for _, port := range cmp.Or(s.EndpointSpec, &swarm.EndpointSpec{}).Ports {
		if cmp.Or(port.Protocol, swarm.PortConfigProtocolTCP) == swarm.PortConfigProtocolTCP {
			return strconv.Itoa(int(port.TargetPort))
		}
	}
	return ""
}
