package stacks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/stackfile/bundle"
)

// We refuse these before anything is deployed, on the claim that Swarm would.
// If it did not, a stack that runs today could not be adopted.
func TestWhatWeRefuseTheStockCLICannotDeploy(t *testing.T) {
	l := shared.Get(t)
	for i, services := range []string{
		`a: {image: a, deploy: {restart_policy: {condition: always}}}`,
		`a: {image: a, deploy: {update_config: {failure_action: stop}}}`,
		`a: {image: a, deploy: {update_config: {max_failure_ratio: 2}}}`,
		`a: {image: a, deploy: {restart_policy: {delay: -1s}}}`,
		`a: {image: a, deploy: {endpoint_mode: host}}`,
		`a: {image: a, deploy: {placement: {constraints: [node.role=manager]}}}`,
		`a: {image: a, deploy: {placement: {constraints: ["node.labels.zone == "]}}}`,
		`a: {image: a, deploy: {placement: {constraints: ["node.labels.a/b == c"]}}}`,
		`a: {image: a, deploy: {resources: {limits: {memory: 3M}}}}`,
		`a: {image: a, deploy: {resources: {reservations: {cpus: "0.0001"}}}}`,
		`a: {image: a, healthcheck: {interval: 1us}}`,
		`a: {image: a, volumes: ["/a:/x", "/b:/x"]}`,
		`a: {image: a, volumes: [{type: image, source: a, target: /x}]}`,
		`a: {image: a, volumes: [{type: bind, source: /a, target: /x, bind: {propagation: open}}]}`,
		`a: {image: a, ports: ["7201:80"], deploy: {endpoint_mode: dnsrr}}`,
		`a: {image: a, ports: ["7202:80", "7202:81"]}`,
		`a: {image: a, ports: [{target: 1, published: 7203, mode: host}, {target: 2, published: 7203, mode: host}]}`,
		`a: {image: a, ports: ["7204:80"]}, b: {image: a, ports: [{target: 1, published: 7204, mode: host}]}`,
		`a: {image: a}, A: {image: a}`,
		`a.b: {image: a}`,
		`a: {image: a, networks: [b.c]}}, networks: {b.c: {}`,
	} {
		t.Run(services, func(t *testing.T) {
			t.Parallel()
			file, name := "{services: {"+services+"}}", fmt.Sprint("refused", i)
			_, err := bundle.Load(bundle.Options{Files: []string{"-"}, Stdin: strings.NewReader(file), Stack: name})
			if err == nil || strings.Contains(err.Error(), "YAML") {
				t.Errorf("our error = %v", err)
			}
			if l.WithStdin(file).Docker("stack", "deploy", "--detach", "--resolve-image", "never", "-c", "-", name).Err() == nil {
				t.Errorf("the stock CLI deploys it, and we say: %v", err)
			}
		})
	}
}
