package sibling

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	rule   = "traefik.http.routers.web.rule"
	port   = "traefik.http.services.web.loadbalancer.server.port"
	weight = "traefik.http.services.web.loadbalancer.server.weight"
)

func TestSharedCanaryHasTheStableRoutes(t *testing.T) {
	stable, next := web(t), web(t)
	next.Labels[rule] = "Host(new)"
	if !Proxied(stable) || !ProxyChanges(stable, next) || ProxyChanges(stable, web(t)) {
		t.Error("Proxied or ProxyChanges misjudges the labels")
	}

	canary := Canary(identity, "c", next, stable, 1, Exposure{Shared: true})
	checkEqual(t, map[string]string{traefikEnable: "false"}, matching(canary.Labels, isProxyLabel))
	checkEqual(t, []string{"web"}, canary.TaskTemplate.Networks[0].Aliases)

	joined, changed := Expose(canary, stable, Exposure{Shared: true, InProxy: true})
	checkEqual(t, matching(stable.Labels, isProxyLabel), matching(joined.Labels, isProxyLabel))
	if !changed || !spec.SameTask(canary.TaskTemplate, joined.TaskTemplate) {
		t.Errorf("joining must change the labels alone; changed = %v", changed)
	}

	// Neither Caddy nor a TCP route could be held to a weight.
	want := matching(stable.Labels, isTraefikLabel)
	want[weight] = "44"
	stable.Labels["traefik.tcp.routers.db.rule"] = "HostSNI(*)"
	weighted, _ := Expose(canary, stable, Exposure{Shared: true, InProxy: true, Weight: 10, StableTasks: 4})
	checkEqual(t, want, matching(weighted.Labels, isProxyLabel))
}

func TestCanaryOffTheProxysNetworkStaysOut(t *testing.T) {
	next := web(t)
	next.TaskTemplate.Networks[0].Target = "elsewhere"
	canary := Canary(identity, "c", next, web(t), 1, Exposure{Shared: true, InProxy: true})
	checkEqual(t, map[string]string{traefikEnable: "false"}, matching(canary.Labels, isTraefikLabel))
}

func TestAnAcceptedStepGetsItsShareAndNoMore(t *testing.T) {
	stable := web(t)
	rapid.Check(t, func(t *rapid.T) {
		percent, canaries := rapid.IntRange(1, 99).Draw(t, "percent"), rapid.IntRange(1, 5).Draw(t, "canaries")
		tasks, each := rapid.IntRange(1, 50).Draw(t, "tasks"), rapid.SampledFrom([]int{1, 3, 100}).Draw(t, "weight")
		stable.Labels[weight] = strconv.Itoa(each)
		if CheckTraffic(v1alpha1.Rollout{Canaries: &canaries, Steps: []v1alpha1.Step{{Weight: percent}}}, stable, tasks) != nil {
			if each == 100 && percent >= 5 {
				t.Fatal("refused, although the stable weight is 100")
			}
			return
		}
		canary := Canary(identity, "c", stable, stable, canaries, Exposure{Shared: true, InProxy: true, Weight: percent, StableTasks: tasks})
		got, _ := strconv.Atoi(canary.Labels[weight])
		share := 100 * float64(got*canaries) / float64(got*canaries+each*tasks)
		if share > float64(percent) || share <= float64(max(percent-tolerance, 0)) {
			t.Fatalf("a weight of %d gives %.1f%%", got, share)
		}
	})
}

func TestCheckTraffic(t *testing.T) {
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
			err := CheckTraffic(test.rollout, swarm.ServiceSpec{Annotations: swarm.Annotations{Labels: test.labels}}, 4)
			if (err == nil) != (test.refusal == "") || (err != nil && !strings.Contains(err.Error(), test.refusal)) {
				t.Errorf("got %v, want %q", err, test.refusal)
			}
		})
	}
}
