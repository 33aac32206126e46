package compose

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/spec"
)

var shop = map[string]string{v1alpha1.LabelStack: "shop"}

// convertText reads a config as a controller would.
func convertText(text, apiVersion string) (*spec.Stack, error) {
	doc, err := manifest.ParseStack([]byte(text), shop)
	if err != nil {
		return nil, err
	}
	return Convert(doc, apiVersion)
}

func mustConvert(t *testing.T, text string) *spec.Stack {
	t.Helper()
	stack, err := convertText(text, "")
	if err != nil {
		t.Fatal(err)
	}
	return stack
}

// web is a file with one service. Its fields start on line 4, and a blank line leads back to the top level.
func web(fields string) string {
	own, rest, _ := strings.Cut(fields, "\n\n")
	return "services:\n  web:\n    image: app:1\n    " + strings.ReplaceAll(own, "\n", "\n    ") + "\n" + rest
}

func containerOf(stack *spec.Stack) *swarm.ContainerSpec {
	return stack.Service("web").Spec.TaskTemplate.ContainerSpec
}

func wantWords(t *testing.T, got string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			t.Errorf("%q lacks %q", got, word)
		}
	}
}

func TestASpecIsWhatTheStockCLISends(t *testing.T) {
	stack := mustConvert(t, "services: {web: {image: docker.io/library/nginx}}")
	got := stack.Services[0].Spec
	if got.Name != "shop_web" || got.Labels[v1alpha1.LabelNamespace] != "shop" {
		t.Errorf("annotations = %+v", got.Annotations)
	}
	if image, label := got.TaskTemplate.ContainerSpec.Image, stack.Services[0].Reference(); image != "nginx:latest" || label != "docker.io/library/nginx" {
		t.Errorf("image = %s, labelled %s", image, label)
	}
	if got.Mode.Replicated.Replicas != nil || got.UpdateConfig != nil {
		t.Errorf("replicas and update config = %v, %v, want neither", got.Mode.Replicated.Replicas, got.UpdateConfig)
	}
	want := []swarm.NetworkAttachmentConfig{{Target: "shop_default", Aliases: []string{"web"}}}
	if diff := cmp.Diff(want, got.TaskTemplate.Networks); diff != "" {
		t.Error(diff)
	}
	if len(stack.Warnings) > 0 || stack.Drift != v1alpha1.DriftCorrect || stack.HistoryLimit != v1alpha1.DefaultHistoryLimit {
		t.Errorf("stack = %+v", stack)
	}
}

func TestNetworks(t *testing.T) {
	stack := mustConvert(t, web(`networks: [own, named, theirs, node, local]

networks:
  own: {attachable: true}
  named: {name: public}
  theirs: {external: {name: proxy}}
  node: {external: true, name: host}
  local: {driver: bridge}
  spare: {external: true}`))
	var got []string
	for _, n := range stack.Networks {
		got = append(got, fmt.Sprintf("%s external=%t attachable=%t %s", n.Name, n.External, n.Options.Attachable, n.Options.Driver))
	}
	want := []string{
		"proxy external=true attachable=false ",
		"public external=false attachable=false overlay",
		"shop_local external=false attachable=false overlay",
		"shop_own external=false attachable=true overlay",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !spec.OnHostNetwork(stack.Services[0].Spec) {
		t.Error("the service is not on the host's network")
	}
}

func TestNothingComesFromTheProcess(t *testing.T) {
	t.Setenv("TOKEN", "the controller's own")
	logged, output := logtest.NewGlobal(), logrus.StandardLogger().Out
	logrus.SetOutput(io.Discard)
	defer logrus.SetOutput(output)

	stack := mustConvert(t, web(`environment: [TOKEN, "COPY=${TOKEN}"]
ports: ["127.0.0.1:80:80"]
networks: [n]

version: "3.8"
networks: {n: {external: {name: x}}}`))
	if diff := cmp.Diff([]string{"COPY=", "TOKEN"}, containerOf(stack).Env); diff != "" {
		t.Error(diff)
	}
	if entry := logged.LastEntry(); entry != nil {
		t.Errorf("the loader logged %q", entry.Message)
	}
}

func TestVariablesFillValuesAndBareNames(t *testing.T) {
	stack := mustConvert(t, web(`environment: [A, "B=${A}-${C:-c}", "D=$$A"]
deploy: {replicas: "${N}"}

x-stackop: {variables: {A: a, N: 3}}`))
	if diff := cmp.Diff([]string{"A=a", "B=a-c", "D=$A"}, containerOf(stack).Env); diff != "" {
		t.Error(diff)
	}
	if got := spec.Replicas(stack.Services[0].Spec); got != 3 {
		t.Errorf("replicas = %d, want 3", got)
	}
}

func TestConvertIsRepeatableAndSafeForConcurrentUse(t *testing.T) {
	doc, err := manifest.ParseStack(largeStack(20), shop)
	if err != nil {
		t.Fatal(err)
	}
	stacks := make([]*spec.Stack, 8)
	var group sync.WaitGroup
	for i := range stacks {
		group.Go(func() { stacks[i], _ = Convert(doc, "") })
	}
	group.Wait()
	for _, stack := range stacks {
		if diff := cmp.Diff(stacks[0], stack); stack == nil || diff != "" {
			t.Fatalf("two conversions differ, or failed:\n%s", diff)
		}
	}
}

func largeStack(services int) []byte {
	var file strings.Builder
	file.WriteString("networks: {back: {}}\nvolumes: {data: {}}\nconfigs: {c: {content: x}}\nservices:\n")
	for i := range services {
		fmt.Fprintf(&file, `  s%d:
    image: registry.example/app:1
    environment: [A=1, B=2]
    ports: ["%d:80"]
    networks: [back]
    volumes: ["data:/data"]
    configs: [c, {source: c, target: /copy}]
    deploy: {replicas: 0, labels: {team: shop}}
`, i, 10000+i)
	}
	return []byte(file.String())
}

func BenchmarkConvert500Services(b *testing.B) {
	doc, err := manifest.ParseStack(largeStack(500), shop)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := Convert(doc, ""); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, tc := range sameMeaning {
		f.Add(web(tc.written))
	}
	for _, tc := range warned {
		f.Add(web(tc.fields))
	}
	for _, tc := range refused {
		f.Add(web(tc.fields))
	}
	f.Fuzz(func(t *testing.T, text string) {
		stack, err := convertText(text, "1.41")
		if err == nil {
			for _, service := range stack.Services {
				spec.Hashes(service.Spec)
			}
			return
		}
		var fault *manifest.Error
		if !errors.As(err, &fault) || fault.Line < 1 || strings.HasPrefix(fault.Cause, "Docker refuses it") {
			t.Fatalf("the error has no line or no fix of ours: %v", err)
		}
	})
}
