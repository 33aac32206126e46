package export

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// add puts a service in the stack, as the engine shows one that we made.
func add(t *testing.T, snap *snapshot.Stack, name string) *observed.Service {
	t.Helper()
	live := &observed.Service{}
	if err := json.Unmarshal([]byte(`{
		"Name": "shop_`+name+`",
		"Labels": {"com.docker.stack.namespace": "shop", "com.docker.stack.image": "app:1", "stackop.spec-hash": "x", "stackop.task-hash": "y"},
		"TaskTemplate": {
			"ContainerSpec": {"Image": "app:1@sha256:1", "Labels": {"com.docker.stack.namespace": "shop"}, "Privileges": {}, "Isolation": "default"},
			"Resources": {}, "Placement": {"Platforms": [{"OS": "linux"}]}, "ForceUpdate": 2,
			"Networks": [{"Target": "shop_default", "Aliases": ["`+name+`"]}]
		},
		"Mode": {"Replicated": {"Replicas": 2}},
		"EndpointSpec": {"Mode": "vip"}
	}`), &live.Spec); err != nil {
		t.Fatal(err)
	}
	snap.Services[live.Spec.Name] = live
	return live
}

func shop() *snapshot.Stack {
	return &snapshot.Stack{
		Name:     "shop",
		Services: map[string]*observed.Service{},
		Networks: map[string]engine.Network{"shop_default": {Driver: "overlay", Labels: map[string]string{v1alpha1.LabelNamespace: "shop"}}},
	}
}

func TestOnlyWhatIsTheUsersIsExported(t *testing.T) {
	snap := shop()
	web := add(t, snap, "web")
	web.Spec.UpdateConfig = &swarm.UpdateConfig{Order: swarm.UpdateOrderStartFirst}
	web.Spec.TaskTemplate.ContainerSpec.Secrets = []*swarm.SecretReference{
		{SecretName: "shop_token-0a1b", File: &swarm.SecretReferenceFileTarget{Name: "token", UID: "0", GID: "0", Mode: 0o444}},
	}
	add(t, snap, "web-canary").Spec.Labels[v1alpha1.LabelRole] = string(v1alpha1.RoleCanary)
	add(t, snap, "of_another").Spec.Labels[v1alpha1.LabelNamespace] = "shop_of"
	job := add(t, snap, "migrate")
	job.Spec.Mode = swarm.ServiceMode{GlobalJob: &swarm.GlobalJob{}}
	job.Spec, _ = spec.Park(job.Spec)

	snap.Status = &store.Status{State: &v1alpha1.StackStatus{Stable: "r", Services: map[string]*v1alpha1.ServiceStatus{"web": {From: "r"}}}}
	snap.Records = map[v1alpha1.RecordKey]store.Record{"r": {Stack: &spec.Stack{
		Services: []spec.Service{{Name: "web", DependsOn: []string{"migrate"}}},
		Networks: []spec.Network{{Name: "shop_default", Options: network.CreateOptions{Options: map[string]string{"encrypted": ""}}}},
	}}}

	file, warnings, err := Compose(snap)
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "run them again: migrate") {
		t.Errorf("error %v, warnings %q", err, warnings)
	}
	const want = `# docker stack deploy -c THIS-FILE shop
services:
  web:
    depends_on:
      - migrate
    deploy:
      replicas: 2
    image: app:1@sha256:1
    networks:
      default: {}
    secrets:
      - source: token-0a1b
        target: token
# Move a job under services to run it at every deploy.
x-jobs:
  migrate:
    deploy:
      mode: global-job
    image: app:1@sha256:1
    networks:
      default: {}
networks:
  default:
    driver_opts:
      encrypted: ""
secrets:
  token-0a1b:
    name: shop_token-0a1b
    external: true
`
	if diff := cmp.Diff(want, string(file)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhatADeployWouldDisturbIsAWarning(t *testing.T) {
	type live = observed.Service
	config := func(target string) *swarm.ConfigReference {
		return &swarm.ConfigReference{ConfigName: "site", File: &swarm.ConfigReferenceFileTarget{Name: target}}
	}
	for _, test := range []struct {
		warning string
		edit    func(s *live, c *swarm.ContainerSpec)
	}{
		{"its present group_add", func(_ *live, c *swarm.ContainerSpec) { c.Groups = []string{"video"} }},
		{"its present volumes", func(_ *live, c *swarm.ContainerSpec) {
			c.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: "v", Target: "/v", VolumeOptions: &mount.VolumeOptions{Subpath: "a"}}}
		}},
		{"its present networks", func(s *live, _ *swarm.ContainerSpec) { s.Spec.TaskTemplate.Networks[0].Aliases = nil }},
		{"in another way", func(_ *live, c *swarm.ContainerSpec) { c.Env = []string{"B=1", "A=1"} }},
		{"in another way", func(s *live, _ *swarm.ContainerSpec) {
			s.Spec.EndpointSpec.Ports = []swarm.PortConfig{{TargetPort: 2, PublishedPort: 2}, {TargetPort: 1, PublishedPort: 1}}
		}},
		{"at random", func(_ *live, c *swarm.ContainerSpec) { c.Configs = []*swarm.ConfigReference{config("a"), config("b")} }},
		{"--resolve-image never", func(_ *live, c *swarm.ContainerSpec) { c.Image = "app:1" }},
		{"(paused)", func(s *live, _ *swarm.ContainerSpec) {
			s.UpdateStatus = &swarm.UpdateStatus{State: swarm.UpdateStatePaused}
		}},
	} {
		snap := shop()
		web := add(t, snap, "web")
		test.edit(web, web.Spec.TaskTemplate.ContainerSpec)
		if _, warnings, err := Compose(snap); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], test.warning) {
			t.Errorf("error %v, warnings %q; want one with %q", err, warnings, test.warning)
		}
	}
}

func TestAStackWithNoServicesIsAnError(t *testing.T) {
	if _, _, err := Compose(shop()); err == nil || !strings.Contains(err.Error(), "shop has no services") {
		t.Errorf("got %v", err)
	}
}
