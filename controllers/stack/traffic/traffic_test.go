package traffic

import (
	"maps"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

const (
	rule   = "traefik.http.routers.web.rule"
	port   = "traefik.http.services.web.loadbalancer.server.port"
	weight = "traefik.http.services.web.loadbalancer.server.weight"
)

func TestValidate(t *testing.T) {
	shared := v1alpha1.Rollout{Traffic: v1alpha1.TrafficShared}
	stepped := v1alpha1.Rollout{Steps: []v1alpha1.Step{{Weight: 10}, {Pause: true}}}
	routed := func(more map[string]string) map[string]string {
		labels := map[string]string{rule: "Host(shop)", port: "80"}
		maps.Copy(labels, more)
		return labels
	}
	for _, test := range []struct {
		name    string
		rollout v1alpha1.Rollout
		labels  map[string]string
		refusal string
	}{
		{"isolated, whatever the labels", v1alpha1.Rollout{}, map[string]string{rule: "Host(shop)"}, ""},
		{"shared by alias alone", shared, nil, ""},
		{"steps at weight 100", stepped, routed(map[string]string{weight: "100"}), ""},
		{"option names in any case", stepped, routed(map[string]string{"traefik.http.services.web.loadBalancer.server.Weight": "100"}), ""},
		{"steps at the default weight", stepped, routed(nil), "loadbalancer.server.weight=100"},
		{"steps with no proxy", stepped, nil, "weighted steps need Traefik"},
		{"steps with Traefik off", stepped, routed(map[string]string{weight: "100", traefikEnable: "false"}), "weighted steps need Traefik"},
		{"a router with no service", shared, map[string]string{rule: "Host(shop)"}, "no explicit service"},
		{"a router with no rule", shared, map[string]string{"traefik.http.routers.web.tls": "true", port: "80"}, "no explicit rule"},
		{"through the VIP", shared, routed(map[string]string{"traefik.swarm.lbswarm": "true"}), "use a VIP"},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := Validate(test.rollout, swarm.ServiceSpec{Annotations: swarm.Annotations{Labels: test.labels}}, 4)
			if (err == nil) != (test.refusal == "") || (err != nil && !strings.Contains(err.Error(), test.refusal)) {
				t.Errorf("got %v, want %q", err, test.refusal)
			}
		})
	}
}
