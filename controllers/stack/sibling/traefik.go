package sibling

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	traefikEnable = "traefik.enable"

	// tolerance is how many points below its step a canary's share must stay within.
	tolerance = 5
)

// CheckTraffic says why a canary could not share the stable service's traffic
// in the way that r asks, or why trying would break its routes.
func CheckTraffic(r v1alpha1.Rollout, stable swarm.ServiceSpec, stableTasks int) error {
	if r.Traffic != v1alpha1.TrafficShared && len(r.Steps) == 0 {
		return nil
	}
	t := traefikOf(stable)
	if t.enabled() {
		if err := t.checkSharing(); err != nil {
			return err
		}
	}
	canaries := v1alpha1.DefaultCanaries
	if r.Canaries != nil {
		canaries = *r.Canaries
	}
	for _, step := range r.Steps {
		if step.Weight == 0 {
			continue
		}
		if err := t.checkSplit(split{percent: step.Weight, canaries: canaries, stableTasks: stableTasks}); err != nil {
			return err
		}
	}
	return nil
}

// traefik is a service's Traefik labels. Their option names ignore case.
type traefik map[string]string

func traefikOf(s swarm.ServiceSpec) traefik {
	return matching(s.Labels, isTraefikLabel)
}

func isTraefikLabel(key string) bool {
	return under(key, "traefik.")
}

func under(key, prefix string) bool {
	return len(key) >= len(prefix) && strings.EqualFold(key[:len(prefix)], prefix)
}

func (t traefik) get(key string) string {
	if value, found := t[key]; found {
		return value
	}
	for candidate, value := range t {
		if strings.EqualFold(candidate, key) {
			return value
		}
	}
	return ""
}

func (t traefik) enabled() bool {
	enable, err := strconv.ParseBool(t.get(traefikEnable))
	return len(t) > 0 && (enable || err != nil)
}

// names lists what is defined under a prefix such as "traefik.http.routers.".
func (t traefik) names(prefix string) []string {
	var names []string
	for key := range t {
		if under(key, prefix) {
			name, _, _ := strings.Cut(key[len(prefix):], ".")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// reaches is false for a canary that has left the network on which Traefik
// finds the service. Traefik would pick another, and its requests would time out.
func (t traefik) reaches(canary, stable swarm.ServiceSpec) bool {
	chosen := func(n swarm.NetworkAttachmentConfig) bool {
		return n.Target == t.get("traefik.swarm.network") || n.Target == t.get("traefik.docker.network")
	}
	return slices.ContainsFunc(spec.Networks(canary), chosen) || !slices.ContainsFunc(spec.Networks(stable), chosen)
}

// checkSharing looks for what Traefik fills in from the swarm service's name.
// That differs on the canary, and two versions of one router cancel each other.
func (t traefik) checkSharing() error {
	for _, key := range []string{"traefik.swarm.lbswarm", "traefik.docker.lbswarm"} {
		if viaVIP, _ := strconv.ParseBool(t.get(key)); viaVIP {
			return fmt.Errorf("%s=true makes Traefik use a VIP, which a canary does not have; "+
				"first deploy without that label, or use traffic: Isolated", key)
		}
	}
	for _, protocol := range []string{"http", "tcp", "udp"} {
		routers, services := "traefik."+protocol+".routers.", "traefik."+protocol+".services."
		for _, router := range t.names(routers) {
			if t.get(routers+router+".service") == "" && len(t.names(services)) == 0 {
				return fmt.Errorf("the Traefik router %s has no explicit service, so a second copy would drop its route; "+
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

func (t traefik) checkSplit(s split) error {
	services := t.balancers()
	if !t.enabled() || len(services) == 0 {
		return errors.New("weighted steps need Traefik, and the running service has no Traefik service in deploy.labels; " +
			"first deploy the label traefik.http.services.NAME.loadbalancer.server.port=PORT, or remove the steps")
	}
	for _, service := range services {
		stableWeight := t.weight(service)
		if weight := s.canaryWeight(stableWeight); weight < 1 || s.share(weight, stableWeight) <= float64(s.percent-tolerance) {
			needed := 100
			for needed <= stableWeight {
				needed *= 10
			}
			return fmt.Errorf("a step of %d%% is too small or too fine for a stable weight of %d; first deploy the label %s=%d",
				s.percent, stableWeight, weightKey(service), needed)
		}
	}
	return nil
}

// balancers lists the HTTP services whose servers are the swarm service's tasks.
func (t traefik) balancers() []string {
	const prefix = "traefik.http.services."
	return slices.DeleteFunc(t.names(prefix), func(service string) bool {
		balancer := prefix + service + ".loadbalancer."
		return len(t.names(balancer)) == 0 || t.get(balancer+"server.url") != ""
	})
}

func weightKey(service string) string {
	return "traefik.http.services." + service + ".loadbalancer.server.weight"
}

func (t traefik) weight(service string) int {
	weight, err := strconv.ParseInt(t.get(weightKey(service)), 10, 32)
	if err != nil {
		return 1
	}
	return int(weight)
}

// weighted returns the labels of a canary that takes its share and no more.
// TCP and UDP servers have no weight, so it stays out of those.
func (t traefik) weighted(s split) traefik {
	labels := maps.Clone(t)
	maps.DeleteFunc(labels, func(key, _ string) bool { return under(key, "traefik.tcp.") || under(key, "traefik.udp.") })
	for _, service := range t.balancers() {
		maps.DeleteFunc(labels, func(key, _ string) bool { return strings.EqualFold(key, weightKey(service)) })
		labels[weightKey(service)] = strconv.Itoa(max(s.canaryWeight(t.weight(service)), 1))
	}
	return labels
}

// split is a share of traffic, and the tasks on either side of it.
type split struct {
	percent, canaries, stableTasks int
}

// canaryWeight is each canary task's weight, rounded down so as never to exceed
// the share. Beside 4 stable tasks of weight 100, one canary at 10% gets 44.
func (s split) canaryWeight(stableWeight int) int {
	return s.percent * max(s.stableTasks, 1) * stableWeight / (max(100-s.percent, 1) * max(s.canaries, 1))
}

// share is the percentage that the canary gets at these weights.
func (s split) share(canaryWeight, stableWeight int) float64 {
	canary := float64(canaryWeight * max(s.canaries, 1))
	return 100 * canary / (canary + float64(stableWeight*max(s.stableTasks, 1)))
}
