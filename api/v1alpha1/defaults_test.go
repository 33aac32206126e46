package v1alpha1

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAServicesRolloutLiesOverTheStacks(t *testing.T) {
	const rest = "strategy: Auto, canaries: 1, deadline: 5m, promote: Auto, proxyDelay: 20s, "
	const stack = "{soak: 1m, retries: 3, checks: [{http: {port: 1}}], steps: [{weight: 10}, {pause: true}]}"
	for _, tc := range []struct{ name, own, stack, want string }{
		{"defaults", "{}", "{}", "soak: 30s, retries: 1, traffic: Isolated"},
		{"inherited", "{soak: 2m}", stack,
			"soak: 2m, retries: 3, traffic: Shared, checks: [{http: {port: 1}}], steps: [{weight: 10, soak: 2m}, {weight: 10, soak: 0s, pause: true}]"},
		{"zero and empty are set", "{soak: 0s, retries: 0, checks: [], steps: []}", stack, "soak: 0s, retries: 0, traffic: Isolated, checks: []"},
		{"isolated takes no steps", "{traffic: Isolated, checks: []}", stack, "soak: 1m, retries: 3, traffic: Isolated, checks: []"},
		{"steps share traffic", "{steps: [{weight: 5}]}", "{traffic: Isolated}", "soak: 30s, retries: 1, traffic: Shared, steps: [{weight: 5, soak: 30s}]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := fromYAML[Rollout](t, tc.own).Over(*fromYAML[Rollout](t, tc.stack)).WithDefaults()
			if diff := cmp.Diff(*fromYAML[Rollout](t, "{"+rest+tc.want+"}"), got); diff != "" {
				t.Error(diff)
			}
			if errs := got.Validate(nil); len(errs) > 0 {
				t.Errorf("the result is not valid: %v", errs)
			}
		})
	}
}
