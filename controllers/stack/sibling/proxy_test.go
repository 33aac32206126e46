package sibling

import (
	"strconv"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	rule   = "traefik.http.routers.web.rule"
	weight = "traefik.http.services.web.loadbalancer.server.weight"
)

func TestSharedCanaryHasTheStableRoutes(t *testing.T) {
	stable, next := web(t), web(t)
	next.Labels[rule] = "Host(new)"
	if !traffic.Routed(stable) || !traffic.RoutesChange(stable, next) || traffic.RoutesChange(stable, web(t)) {
		t.Error("Routed or RoutesChange misjudges the labels")
	}

	canary := Canary(identity, "c", next, stable, 1, Exposure{Shared: true})
	checkEqual(t, map[string]string{"traefik.enable": "false"}, traffic.Labels(canary))
	checkEqual(t, []string{"web"}, canary.TaskTemplate.Networks[0].Aliases)

	joined, changed := Expose(canary, stable, Exposure{Shared: true, InProxy: true})
	checkEqual(t, traffic.Labels(stable), traffic.Labels(joined))
	if !changed || !spec.SameTask(canary.TaskTemplate, joined.TaskTemplate) {
		t.Errorf("joining must change the labels alone; changed = %v", changed)
	}

	// Neither Caddy nor a TCP route could be held to a weight.
	want := traefikLabels(stable)
	want[weight] = "44"
	stable.Labels["traefik.tcp.routers.db.rule"] = "HostSNI(*)"
	weighted, _ := Expose(canary, stable, Exposure{Shared: true, InProxy: true, Weight: 10, StableTasks: 4})
	checkEqual(t, want, traffic.Labels(weighted))
}

func TestCanaryOffTheProxysNetworkStaysOut(t *testing.T) {
	next := web(t)
	next.TaskTemplate.Networks[0].Target = "elsewhere"
	canary := Canary(identity, "c", next, web(t), 1, Exposure{Shared: true, InProxy: true})
	checkEqual(t, map[string]string{"traefik.enable": "false"}, traefikLabels(canary))
}

func TestAnAcceptedStepGetsItsShareAndNoMore(t *testing.T) {
	stable := web(t)
	rapid.Check(t, func(t *rapid.T) {
		percent, canaries := rapid.IntRange(1, 99).Draw(t, "percent"), rapid.IntRange(1, 5).Draw(t, "canaries")
		tasks, each := rapid.IntRange(1, 50).Draw(t, "tasks"), rapid.SampledFrom([]int{1, 3, 100}).Draw(t, "weight")
		stable.Labels[weight] = strconv.Itoa(each)
		if traffic.Validate(v1alpha1.Rollout{Canaries: &canaries, Steps: []v1alpha1.Step{{Weight: percent}}}, stable, tasks) != nil {
			if each == 100 && percent >= 5 {
				t.Fatal("refused, although the stable weight is 100")
			}
			return
		}
		canary := Canary(identity, "c", stable, stable, canaries, Exposure{Shared: true, InProxy: true, Weight: percent, StableTasks: tasks})
		got, _ := strconv.Atoi(canary.Labels[weight])
		share := 100 * float64(got*canaries) / float64(got*canaries+each*tasks)
		if share > float64(percent) || share <= float64(max(percent-5, 0)) {
			t.Fatalf("a weight of %d gives %.1f%%", got, share)
		}
	})
}

func traefikLabels(s swarm.ServiceSpec) map[string]string {
	labels := traffic.Labels(s)
	delete(labels, "caddy")
	return labels
}
