package compose

import (
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func TestServiceSettingsLieOverTheStacks(t *testing.T) {
	stack := mustConvert(t, web(`x-stackop: {images: Refresh, ignore: [scale, replicas, env.A], rollout: {soak: 1s}}

  plain: {image: a}
  worker: {image: a, x-stackop: {rollout: {strategy: Rolling}}}
x-stackop: {rollout: {soak: 1m, retries: 0, steps: [{weight: 10}]}}`))

	own, plain, worker := stack.Service("web"), stack.Service("plain"), stack.Service("worker")
	if diff := cmp.Diff([]string{"deploy.replicas", "environment.A"}, own.Ignore); diff != "" {
		t.Error(diff)
	}
	if own.Images != v1alpha1.ImagesRefresh || plain.Images != v1alpha1.ImagesPinned {
		t.Errorf("images = %s and %s", own.Images, plain.Images)
	}
	if r := own.Rollout; r.Soak.Duration != time.Second || *r.Retries != 0 || *r.Canaries != 1 || r.Steps[0].Soak.Duration != time.Second {
		t.Errorf("web's rollout = %+v", r)
	}
	if r := plain.Rollout; r.Soak.Duration != time.Minute || r.Traffic != v1alpha1.TrafficShared {
		t.Errorf("plain's rollout = %+v", r)
	}
	if steps := worker.Rollout.Steps; len(steps) > 0 {
		t.Errorf("a Rolling service inherited the steps %v", steps)
	}
}

func TestDependencies(t *testing.T) {
	for _, tc := range []struct {
		name, a, b, c string
		want, warning string
	}{
		{name: "list", a: "[c, b, b]", want: "a>b a>c"},
		{name: "long", a: "{b: {condition: service_healthy, required: true}}", want: "a>b"},
		{name: "diamond", a: "[b, c]", b: "[c]", want: "a>b a>c b>c"},
		{name: "missing", a: "[b, db]", want: "a>b", warning: "depends_on.db: is ignored, as the stack has no such service"},
		{name: "optional", a: "{db: {required: false}}"},
		{name: "itself", a: "[a]", warning: "the cycle a > a"},
		{name: "cycle", a: "[b]", b: "[c]", c: "[a]", want: "a>b b>c", warning: "line 7: services.c.depends_on.a: is ignored, as it closes the cycle a > b > c > a"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			service := func(name, on string) string { return "\n  " + name + ":\n    {image: x, depends_on: " + on + " }" }
			stack := mustConvert(t, "services:"+service("a", tc.a)+service("b", tc.b)+service("c", tc.c))
			var edges []string
			for _, s := range stack.Services {
				for _, on := range s.DependsOn {
					edges = append(edges, s.Name+">"+on)
				}
			}
			if got := strings.Join(edges, " "); got != tc.want {
				t.Errorf("edges = %q, want %q", got, tc.want)
			}
			if got := strings.Join(stack.Warnings, "\n"); !strings.Contains(got, tc.warning) || (got == "") != (tc.warning == "") {
				t.Errorf("warnings = %q, want %q", got, tc.warning)
			}
		})
	}
}

func TestAServiceThatOthersAwaitIsAOneShot(t *testing.T) {
	for _, tc := range []struct {
		fields    string
		oneShot   bool
		condition swarm.RestartPolicyCondition
		warnings  int
	}{
		{"", true, swarm.RestartPolicyConditionNone, 0},
		{"restart: 'no'", true, swarm.RestartPolicyConditionNone, 0},
		{"restart: on-failure", true, swarm.RestartPolicyConditionOnFailure, 0},
		{"restart: always", true, swarm.RestartPolicyConditionAny, 1},
		{"x-stackop: {oneShot: false}", false, swarm.RestartPolicyConditionAny, 0},
	} {
		stack := mustConvert(t, web(tc.fields+"\n\n  app: {image: a, depends_on: {web: {condition: service_completed_successfully}}}"))
		got := stack.Service("web")
		if *got.OneShot != tc.oneShot || spec.RestartCondition(got.Spec) != tc.condition || len(stack.Warnings) != tc.warnings {
			t.Errorf("%q: one-shot %t under %s, with warnings %q", tc.fields, *got.OneShot, spec.RestartCondition(got.Spec), stack.Warnings)
		}
	}
}

func TestProfilesOfAStoredManifest(t *testing.T) {
	for profiles, want := range map[string]int{"": 1, "other": 1, "other, dev": 2, "*": 2} {
		stack := mustConvert(t, web("\n\n  debug: {image: a, profiles: [dev]}\nx-stackop: {variables: {COMPOSE_PROFILES: '"+profiles+"'}}"))
		if got := len(stack.Services); got != want {
			t.Errorf("profiles %q give %d services, want %d", profiles, got, want)
		}
	}
}
