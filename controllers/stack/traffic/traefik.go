package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	traefikEnable = "traefik.enable"

	// tolerance is how many points below its step a canary's share must stay within.
	tolerance = 5
)

// traefik is Traefik's Swarm provider. It merges two services that name the same Traefik
// service, but drops a route that they describe differently in anything except the weight.
type traefik struct{}

func (traefik) Owns(label string) bool { return under(label, "traefik.") }

func (traefik) Routes(stable swarm.ServiceSpec) bool { return traefikOf(stable).enabled() }

func (traefik) Validate(stable swarm.ServiceSpec) error {
	if t := traefikOf(stable); t.enabled() {
		return t.checkSharing()
	}
	return nil
}

func (traefik) ValidateShare(stable swarm.ServiceSpec, share Share) error {
	return traefikOf(stable).checkShare(share)
}

func (p traefik) Join(stable, canary swarm.ServiceSpec, share Share) map[string]string {
	switch t := traefikOf(stable); {
	case !t.enabled() || !t.reaches(canary, stable):
		return p.Leave()
	case share.Percent > 0:
		return t.weighted(share)
	default:
		return t
	}
}

// Leave has to say so, because Traefik exposes every service by default.
func (traefik) Leave() map[string]string { return map[string]string{traefikEnable: "false"} }

// reaches is false for a canary that has left the network on which Traefik
// finds the service. Traefik would pick another, and its requests would time out.
func (t traefikLabels) reaches(canary, stable swarm.ServiceSpec) bool {
	chosen := func(n swarm.NetworkAttachmentConfig) bool {
		return n.Target == t.get("traefik.swarm.network") || n.Target == t.get("traefik.docker.network")
	}
	return slices.ContainsFunc(spec.Networks(canary), chosen) || !slices.ContainsFunc(spec.Networks(stable), chosen)
}

// checkSharing looks for what Traefik fills in from the swarm service's name.
// That differs on the canary, and two versions of one router cancel each other.
func (t traefikLabels) checkSharing() error {
	for _, key := range []string{"traefik.swarm.lbswarm", "traefik.docker.lbswarm"} {
		if viaVIP, _ := strconv.ParseBool(t.get(key)); viaVIP {
			return fmt.Errorf("%s=true makes Traefik use a VIP, which a canary does not have; "+
				"first deploy without that label, or keep the canary out of Traefik", key)
		}
	}
	for _, protocol := range []string{"http", "tcp", "udp"} {
		routers, services := "traefik."+protocol+".routers.", "traefik."+protocol+".services."
		for _, router := range t.names(routers) {
			if t.get(routers+router+".service") == "" && len(t.names(services)) == 0 {
				return fmt.Errorf("the Traefik router %s has no explicit service, "+
					"so a second copy would drop its route; "+
					"first deploy the label %s%s.loadbalancer.server.port=PORT", router, services, router)
			}
			if protocol == "http" && t.get(routers+router+".rule") == "" {
				return fmt.Errorf("the Traefik router %s has no explicit rule, so a second copy would drop its route; "+
					"first deploy the label %s%s.rule", router, routers, router)
			}
		}
	}
	return nil
}

func (t traefikLabels) checkShare(s Share) error {
	services := t.balancers()
	if !t.enabled() || len(services) == 0 {
		return errors.New("weighted steps need Traefik, " +
			"and the running service has no Traefik service in deploy.labels; " +
			"first deploy the label traefik.http.services.NAME.loadbalancer.server.port=PORT, or remove the steps")
	}
	for _, service := range services {
		key := servicesPrefix + service + ".loadbalancer.strategy"
		if strategy := cmp.Or(t.get(key), "wrr"); strategy != "wrr" {
			return fmt.Errorf("%s=%s does not share requests by weight, as only wrr does; "+
				"first deploy without that label, or remove the steps", key, strategy)
		}
		stableWeight := t.weight(service)
		weight := s.canaryWeight(stableWeight)
		if weight < 1 || s.percentAt(weight, stableWeight) <= float64(s.Percent-tolerance) {
			needed := 100
			for needed <= stableWeight {
				needed *= 10
			}
			return fmt.Errorf("a step of %d%% is too small or too fine for a stable weight of %d; "+
				"first deploy the label %s=%d",
				s.Percent, stableWeight, weightKey(service), needed)
		}
	}
	return nil
}

// balancers lists the HTTP services whose servers are the swarm service's tasks.
func (t traefikLabels) balancers() []string {
	return slices.DeleteFunc(t.names(servicesPrefix), func(service string) bool {
		balancer := servicesPrefix + service + ".loadbalancer."
		return len(t.names(balancer)) == 0 || t.get(balancer+"server.url") != ""
	})
}

func weightKey(service string) string {
	return servicesPrefix + service + ".loadbalancer.server.weight"
}

func (t traefikLabels) weight(service string) int {
	weight, err := strconv.ParseInt(t.get(weightKey(service)), 10, 32)
	if err != nil {
		return 1
	}
	return int(weight)
}

// weighted returns the labels of a canary that takes its share and no more.
// TCP and UDP servers have no weight, so it stays out of those.
func (t traefikLabels) weighted(s Share) traefikLabels {
	labels := t.without("tcp", "udp")
	for _, service := range t.balancers() {
		labels.set(weightKey(service), strconv.Itoa(max(s.canaryWeight(t.weight(service)), 1)))
	}
	return labels
}

// canaryWeight is each canary task's weight, rounded down so as never to exceed
// the share. Beside 4 stable tasks of weight 100, one canary at 10% gets 44.
func (s Share) canaryWeight(stableWeight int) int {
	return s.Percent * max(s.StableTasks, 1) * stableWeight / (max(100-s.Percent, 1) * max(s.CanaryTasks, 1))
}

// percentAt is the percentage that the canary gets at these weights.
func (s Share) percentAt(canaryWeight, stableWeight int) float64 {
	canary := float64(canaryWeight * max(s.CanaryTasks, 1))
	return 100 * canary / (canary + float64(stableWeight*max(s.StableTasks, 1)))
}
