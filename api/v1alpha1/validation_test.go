package v1alpha1

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// wantFaultIn checks that errs blames exactly this field, or none if it is empty.
func wantFaultIn(t *testing.T, input string, errs field.ErrorList, want string) {
	t.Helper()
	var blamed []string
	for _, err := range errs {
		blamed = append(blamed, err.Field)
	}
	if got := strings.Join(blamed, " "); got != want {
		t.Errorf("%.80s: the fault is in %q, want %q (%v)", input, got, want, errs)
	}
}

func TestStackNames(t *testing.T) {
	for name, legal := range map[string]bool{
		"shop": true, "A_1-b": true, "7": true, strings.Repeat("a", MaxStackName): true,
		"": false, "a.b": false, "-a": false, "a_": false, "a b": false, "é": false, "a\n": false,
		"StackOp": false, strings.Repeat("a", MaxStackName+1): false,
	} {
		if errs := ValidateStackName(name, field.NewPath("name")); (len(errs) == 0) != legal {
			t.Errorf("%q: errors = %v, want legal = %t", name, errs, legal)
		}
	}
}

func TestStackSpecValidation(t *testing.T) {
	for text, want := range map[string]string{
		"{}": "",
		"{drift: Report, images: Unresolved, historyLimit: 0}": "",
		"drift: report":     "drift",
		"images: Always":    "images",
		"historyLimit: 101": "historyLimit",
		"historyLimit: -1":  "historyLimit",
	} {
		wantFaultIn(t, text, fromYAML[StackSpec](t, text).Validate(nil), want)
	}
}

func TestRolloutValidation(t *testing.T) {
	for _, tc := range []struct{ text, want string }{
		{"{strategy: Canary, canaries: 100, soak: 0s, deadline: 1s, retries: 0, promote: Manual, traffic: Shared}", ""},
		{"{strategy: Shadow, promote: Never, traffic: All}", "strategy promote traffic"},
		{"{canaries: 0, retries: -1}", "canaries retries"},
		{"{soak: -1s, deadline: 0s, proxyDelay: 1000h}", "soak deadline proxyDelay"},

		{"steps: [{pause: true}, {weight: 10}, {soak: 1m}, {weight: 10}, {weight: 99}]", ""},
		{"steps: [{}]", "steps[0].weight"},
		{"steps: [{weight: 100}]", "steps[0].weight"},
		{"steps: [{weight: 50}, {weight: 10, soak: -1s}]", "steps[1].weight steps[1].soak"},
		{"{traffic: Isolated, steps: [{weight: 1}]}", "steps"},
		{"{strategy: Rolling, steps: [{weight: 1}]}", "steps"},
		{"steps: [" + strings.Repeat("{weight: 1},", MaxSteps+1) + "]", "steps"},

		{"checks: [{http: {port: 80, path: '/a?b=c'}}, {job: {image: smoke}}, {prometheus: {url: 'http://p:9090', query: up, min: 0}}]", ""},
		{"{strategy: BlueGreen, bake: 0s, copyLabels: [tier], preview: {header: X-Canary, host: Next.example, ports: [{target: 80}]}}", ""},
		{"{strategy: BlueGreen, traffic: Shared, steps: [{weight: 1}]}", "steps traffic"},
		{"{bake: -1s, copyLabels: ['tier=web', stackop.role]}", "bake copyLabels[0] copyLabels[1]"},
		{"preview: {header: 'X-Canary: 1', host: 'a`) || Host(`b'}", "preview.header preview.host"},
		{"preview: {ports: [{target: 0, mode: local}]}", "preview.ports[0].target preview.ports[0].mode"},
		{"checks: [{http: {port: 80, status: 99, maxLatency: 0s, maxFailures: -1, headers: {'a b': c}}}]",
			"checks[0].http.maxFailures checks[0].http.maxLatency checks[0].http.headers checks[0].http.status"},
		{"checks: [{prometheus: {url: 'https://p', query: '{{canary.pods}}', max: 1}}]", "checks[0].prometheus.query"},
		{"checks: [{}]", "checks[0]"},
		{"checks: [{http: {port: 80}, job: {image: smoke}}]", "checks[0]"},
		{"checks: [{http: {}}, {http: {port: 65536, path: health}}]", "checks[0].http.port checks[1].http.port checks[1].http.path"},
		{"checks: [{job: {}}, {job: {image: 'Smoke:'}}]", "checks[0].job.image checks[1].job.image"},
		{"checks: [{prometheus: {url: 'p:9090', query: ' '}}]", "checks[0].prometheus.url checks[0].prometheus.query checks[0].prometheus.max"},
		{"checks: [{prometheus: {url: 'https://p', query: up, min: 2, max: 1}}]", "checks[0].prometheus.min"},
		{"checks: [" + strings.Repeat("{http: {port: 1}},", MaxChecks+1) + "]", "checks"},
	} {
		wantFaultIn(t, tc.text, fromYAML[Rollout](t, tc.text).Validate(nil), tc.want)
	}
}

func TestActionValidation(t *testing.T) {
	for text, want := range map[string]string{
		"{stack: shop, verb: rollback, revision: 3}": "",
		"{stack: shop, verb: hold, service: _web}":   "",
		"{}":                             "spec.stack spec.verb",
		"{stack: stackop, verb: delete}": "spec.stack",
		"{stack: shop, verb: Promote}":   "spec.verb",
		"{stack: shop, verb: retry, revision: -1}": "spec.revision",
		"{stack: shop, verb: abort, service: web}": "spec.service",
		"{stack: shop, verb: hold, service: a.b}":  "spec.service",
	} {
		wantFaultIn(t, text, fromYAML[Action](t, "spec: "+text).Validate(), want)
	}
}
