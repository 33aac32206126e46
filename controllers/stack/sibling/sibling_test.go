package sibling

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/spec"
)

var identity = Identity{Stack: "shop", Service: "web", Role: v1alpha1.RoleCanary, Trial: "1"}

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// web is a service that can be found in every way.
func web(t testing.TB) swarm.ServiceSpec {
	return parse[swarm.ServiceSpec](t, `{
		"Name": "shop_web",
		"Labels": {
			"com.docker.stack.image": "web:2", "stackop.spec-hash": "x", "swarm.cronjob.enable": "true", "caddy": "shop.example",
			"traefik.swarm.network": "front",
			"traefik.http.routers.web.rule": "Host(shop)",
			"traefik.http.services.web.loadbalancer.server.port": "80",
			"traefik.http.services.web.loadbalancer.server.weight": "100"
		},
		"TaskTemplate": {
			"ContainerSpec": {"Image": "web:2", "Hostname": "api", "Env": ["A=1"],
				"Labels": {"prometheus.io/scrape": "true", "org.opencontainers.image.version": "2"}},
			"Networks": [{"Target": "front", "Aliases": ["web"]}],
			"Placement": {"Constraints": ["node.role==worker"]}
		},
		"Mode": {"Global": {}},
		"EndpointSpec": {"Ports": [{"TargetPort": 80, "PublishedPort": 80}]}
	}`)
}

func checkEqual(t testing.TB, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNothingCanFindAnIsolatedCanary(t *testing.T) {
	next := web(t)
	canary := Canary(identity, "shop_web-canary", next, next, 2, Exposure{InProxy: true})
	checkEqual(t, parse[swarm.ServiceSpec](t, `{
		"Name": "shop_web-canary",
		"Labels": {
			"com.docker.stack.namespace": "shop", "com.docker.stack.image": "web:2", "traefik.enable": "false",
			"stackop.role": "canary", "stackop.stack": "shop", "stackop.sibling-of": "web", "stackop.trial": "1"
		},
		"TaskTemplate": {
			"ContainerSpec": {"Image": "web:2", "Env": ["A=1"],
				"Labels": {"com.docker.stack.namespace": "shop", "traefik.enable": "false", "stackop.sibling-of": "web",
					"org.opencontainers.image.version": "2"}},
			"Networks": [{"Target": "front"}],
			"Placement": {"Constraints": ["node.role==worker"]},
			"RestartPolicy": {"Condition": "none"}
		},
		"Mode": {"Replicated": {"Replicas": 2}},
		"UpdateConfig": {"Order": "stop-first", "FailureAction": "continue"},
		"EndpointSpec": {"Mode": "dnsrr"}
	}`), canary)
	checkEqual(t, web(t), next)

	if got, ok := Of(canary); !ok || got != identity {
		t.Errorf("Of(canary) = %v, %v", got, ok)
	}
	if _, ok := Of(next); ok {
		t.Error("the stable service passes for a sibling")
	}
}

func TestStopLeavesTheProxyForGood(t *testing.T) {
	stable, shared := web(t), Exposure{Shared: true, InProxy: true}
	running := Canary(identity, "c", stable, stable, 1, shared)
	stopped, changed := Stop(running)
	if _, again := Stop(stopped); !changed || again || !Stopped(stopped) || Stopped(running) {
		t.Errorf("Stop changed it: %v, and then again: %v", changed, again)
	}
	checkEqual(t, map[string]string{"traefik.enable": "false"}, traffic.Labels(stopped))
	checkEqual(t, []string{"node.role==worker", spec.Nowhere}, stopped.TaskTemplate.Placement.Constraints)
	if _, changed := Expose(stopped, stable, shared); changed {
		t.Error("a stopped canary joined the proxy again")
	}
}

func TestNameIsAlwaysOneThatSwarmTakes(t *testing.T) {
	if got := Name("shop", "web", "canary", nil); got != "shop_web-canary" {
		t.Errorf("Name = %s", got)
	}
	valid := regexp.MustCompile(`^[a-zA-Z0-9](?:[-_]*[A-Za-z0-9]+)*$`)
	rapid.Check(t, func(t *rapid.T) {
		stack := strings.Repeat("s", rapid.IntRange(1, v1alpha1.MaxStackName).Draw(t, "stack"))
		service := rapid.StringMatching(`[a-z_-]{0,60}[a-z]`).Draw(t, "service")
		suffix := rapid.SampledFrom([]string{"canary", "check-10"}).Draw(t, "suffix")
		var taken []string
		for range 3 {
			name := Name(stack, service, suffix, func(name string) bool { return slices.Contains(taken, name) })
			if len(name) > maxName || !valid.MatchString(name) || !strings.HasPrefix(name, stack+"_") || slices.Contains(taken, name) {
				t.Fatalf("Name = %q after %q", name, taken)
			}
			taken = append(taken, name)
		}
	})
}

func TestImageTestRunsNothingOfTheService(t *testing.T) {
	template := ImageTest(identity, "test", web(t)).TaskTemplate
	checkEqual(t, []string{absentProgram}, template.ContainerSpec.Command)
	checkEqual(t, []string{"node.role==worker"}, template.Placement.Constraints)
	if len(template.Networks)+len(template.ContainerSpec.Env) > 0 {
		t.Errorf("it has networks or variables: %+v", template)
	}
	for status, want := range map[string]v1alpha1.Result{
		`{"State": "preparing"}`:                               v1alpha1.ResultPending,
		`{"State": "rejected", "Err": "No such image: web:2"}`: v1alpha1.ResultFailed,
		`{"State": "failed", "Err": "starting container failed: exec: /proc/stackop-image-test: no such file"}`: v1alpha1.ResultPassed,
	} {
		if got := ImageVerdict(swarm.Task{Status: parse[swarm.TaskStatus](t, status)}); got != want {
			t.Errorf("%s: %s, want %s", status, got, want)
		}
	}
}
