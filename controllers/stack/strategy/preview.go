package strategy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func validatePreview(c Candidate) error {
	if p := c.Want.Rollout.Preview; p.HasRoutes() {
		return traffic.ValidatePreview(c.Stable.Spec, *p)
	}
	return nil
}

func previewPorts(p *v1alpha1.Preview) []v1alpha1.Port { return cmp.Or(p, &v1alpha1.Preview{}).Ports }

// CheckRoutes looks at what the swarm's other services show of Traefik. What a Shared canary may miss is only a
// note, as that costs no request.
func CheckRoutes(
	name v1alpha1.Strategy, want *spec.Service, stable, next swarm.ServiceSpec, proxies traffic.Survey,
) (refusal, note string) {
	r := want.Rollout
	if !Named(name).UsesCanary() || !traffic.Wanted(r) {
		return "", ""
	}
	unseen := proxies.WhyUnseen(stable, r.CopyLabels)
	if name != v1alpha1.StrategyBlueGreen && !r.Preview.HasRoutes() {
		return "", unseen
	}
	own := map[string]string{}
	if name == v1alpha1.StrategyBlueGreen {
		own = traffic.Switch(stable, next)
	}
	if r.Preview.HasRoutes() {
		own = traffic.WithPreview(own, stable, next, *r.Preview)
	}
	return cmp.Or(unseen, proxies.WhyTied(stable, own)), ""
}

func previewNotes(want *spec.Service) (notes []string) {
	p := want.Rollout.Preview
	if ways := previewWays(p); len(ways) > 0 {
		notes = append(notes, "the canary can be reached by "+strings.Join(ways, ", "))
	}
	endpoint := sibling.Endpoint(previewPorts(p))
	if len(endpoint.Ports) > 0 && traffic.Routed(want.Spec) {
		notes = append(notes, "a preview port is public, and passes no proxy and none of its logins")
	}
	if endpoint.Mode == swarm.ResolutionModeVIP && want.Rollout.Traffic == v1alpha1.TrafficShared {
		notes = append(notes, "its preview port gives the canary a virtual IP, which stays under the service's name "+
			"while the canary stops, and refuses requests; publish that port with mode: host")
	}
	return notes
}

// previewWays describes a preview before there is a canary.
func previewWays(p *v1alpha1.Preview) (ways []string) {
	for _, port := range sibling.Endpoint(previewPorts(p)).Ports {
		if port.PublishedPort == 0 {
			ways = append(ways, "a port that Swarm picks")
		} else {
			ways = append(ways, claim.OfPort(port).String())
		}
	}
	return append(ways, previewRoutes(p)...)
}

func previewRoutes(p *v1alpha1.Preview) (routes []string) {
	if p != nil && p.Header != "" {
		routes = append(routes, "header "+p.Header+": 1")
	}
	if p != nil && p.Host != "" {
		routes = append(routes, store.PreviewByHost(p.Host))
	}
	return routes
}

// waysToReach describes the preview that a canary has now, with the ports that Swarm has picked.
func waysToReach(canary *observed.Service, p *v1alpha1.Preview) (ways []string) {
	for _, port := range slices.Concat(sibling.Endpoint(previewPorts(p)).Ports, canary.Endpoint.Ports) {
		if port.PublishedPort != 0 && !placement.IsHostMode(port) {
			ways = append(ways, store.PreviewByPort(claim.OfPort(port).String(), ""))
		}
	}
	for _, task := range canary.Tasks.Where(observed.Task.Up) {
		for _, port := range task.Status.PortStatus.Ports {
			ways = append(ways, store.PreviewByPort(claim.OfPort(port).String(), task.Node.Name))
		}
	}
	ways = text.Distinct(ways)
	ways = ways[:min(len(ways), v1alpha1.MaxPreviewPorts)]
	if traffic.HasPreview(canary.Spec) {
		ways = append(ways, previewRoutes(p)...)
	}
	return ways
}
