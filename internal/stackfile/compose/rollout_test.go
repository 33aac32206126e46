package compose

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestPreviewPortsHaveComposesSyntax(t *testing.T) {
	stack := mustConvert(t, web(`x-stackop: {rollout: {preview: {ports: [80, "18080-18081:8080-8081/udp", {target: 90, published: "19090", mode: host, name: ui}]}}}`))
	want := []v1alpha1.Port{
		{Target: 80, Protocol: "tcp", Mode: "ingress"},
		{Target: 8080, Published: 18080, Protocol: "udp", Mode: "ingress"},
		{Target: 8081, Published: 18081, Protocol: "udp", Mode: "ingress"},
		{Target: 90, Published: 19090, Mode: "host"},
	}
	if got := stack.Services[0].Rollout.Preview.Ports; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestRolloutsThatCannotWorkTogether(t *testing.T) {
	const two = "\nservices: {api: {image: app}, web: {image: app, x-stackop: {rollout: {%s}}, ports: ['80:80']}}"
	for _, test := range []struct{ stack, own, words string }{
		{"", `preview: {ports: ["127.0.0.1:81:80"]}`, "cannot bind to 127.0.0.1"},
		{"", `preview: {ports: ["80:80"]}`, "80/tcp is published by web too"},
		{`preview: {ports: ["81:80"]}`, "", "81/tcp is published by the canary of api too"},
		{"strategy: BlueGreen", "steps: [{weight: 5}]", "the stack's strategy is BlueGreen"},
		{"strategy: BlueGreen", "traffic: Shared", "shares no traffic"},
		{"", "checks: [{http: {port: 80, tokenSecret: token}}]", `"token" is not declared`},
		{"checks: [{http: {port: 80, headersSecret: token}}]", "", `"token", which is not declared`},
	} {
		_, err := convertText("x-stackop: {rollout: {"+test.stack+"}}"+fmt.Sprintf(two, test.own), "")
		wantWords(t, fmt.Sprint(err), test.words)
	}
}

func TestBlueGreenInheritsNoShareOfTheTraffic(t *testing.T) {
	r := mustConvert(t, "x-stackop: {rollout: {traffic: Shared, steps: [{weight: 5}], bake: 1m}}\n"+
		web("x-stackop: {rollout: {strategy: BlueGreen}}")).Services[0].Rollout
	if r.Traffic != v1alpha1.TrafficIsolated || len(r.Steps) > 0 || r.BakeTime() != time.Minute {
		t.Errorf("got %+v", r)
	}
}
