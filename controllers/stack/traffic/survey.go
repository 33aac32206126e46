package traffic

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Survey is what the services of all stacks show of Traefik. Its configuration files cannot be seen.
type Survey struct {
	// routers are by the name of their swarm service.
	routers map[string][]router
	// constraints gives, for each label that some Traefik selects services by, the name of that Traefik's service.
	constraints map[string]string
}

var (
	constraintOption = regexp.MustCompile(`(?i)providers[._](swarm|docker)[._]constraints`)
	constraintLabel  = regexp.MustCompile("Label(?:Regex)?\\(\\s*[`\"]([^`\"]+)")
)

// NewSurvey reads all of a swarm's services.
func NewSurvey(services []swarm.Service) Survey {
	s := Survey{routers: map[string][]router{}, constraints: map[string]string{}}
	for _, service := range services {
		name := service.Spec.Name
		if t := traefikOf(service.Spec); t.enabled() && service.Spec.Labels[v1alpha1.LabelRole] == "" {
			s.routers[name] = t.routers()
		}
		c := cmp.Or(service.Spec.TaskTemplate.ContainerSpec, &swarm.ContainerSpec{})
		settings := strings.Join(slices.Concat(c.Command, c.Args, c.Env), " ")
		if constraintOption.MatchString(settings) {
			for _, match := range constraintLabel.FindAllStringSubmatch(settings, -1) {
				s.constraints[match[1]] = min(cmp.Or(s.constraints[match[1]], name), name)
			}
		}
	}
	return s
}

// WhyUnseen says why Traefik would ignore a canary that has only its proxy labels, the stack's and the copied ones.
func (s Survey) WhyUnseen(stable swarm.ServiceSpec, copied []string) string {
	for _, key := range slices.Sorted(maps.Keys(s.constraints)) {
		_, has := stable.Labels[key]
		if has && traefikOf(stable).enabled() && !(traefik{}).Owns(key) && key != v1alpha1.LabelNamespace &&
			!slices.Contains(copied, key) {
			return fmt.Sprintf("the Traefik in %s selects services by the label %s, so it would send the canary "+
				"no request; add `copyLabels: [%[2]s]` to the rollout", s.constraints[key], key)
		}
	}
	return ""
}

// WhyTied says which of a canary's own routers would have the priority of another service's, and so take its requests.
func (s Survey) WhyTied(stable swarm.ServiceSpec, canaryLabels map[string]string) string {
	routers := traefikLabels(canaryLabels).routers()
	for _, service := range slices.Sorted(maps.Keys(s.routers)) {
		for _, own := range routers {
			for _, other := range s.routers[service] {
				if service != stable.Name && own.priority() == other.priority() && own.mayOverlap(other) {
					return fmt.Sprintf("its canary's Traefik router needs the priority %d, which the router %s of %s "+
						"has; first deploy priorities that are at least 2 apart", own.priority(), other.name, service)
				}
			}
		}
	}
	return ""
}
