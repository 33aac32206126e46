package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/test/model"
)

const (
	firstRelease  = "registry.example/stackop:1"
	secondRelease = "registry.example/stackop:2"
)

func newSwarm(managers int) *model.Swarm {
	s := model.New(model.Options{Managers: managers, Workers: 1})
	s.Push(firstRelease)
	s.Push(secondRelease)
	return s
}

func installerOf(t *testing.T, e engine.Engine, options Options) *installer {
	return &installer{Options: options, engine: e, info: must(e.Info(t.Context()))}
}

// installOn does all that Install does but wait, and lets the swarm settle.
func installOn(t *testing.T, s *model.Swarm, options Options) error {
	in := installerOf(t, s, options)
	live, err := controllerService.find(t.Context(), s)
	if err != nil {
		return err
	}
	want, err := in.prepare(t.Context(), live)
	if err == nil {
		_, err = in.write(t.Context(), controllerService, want.image.auth, want.applyTo)
	}
	s.Advance(5 * time.Minute)
	return err
}

func controllers(s *model.Swarm) swarm.Service {
	service, _ := s.Service(v1alpha1.ControllerService)
	return service
}

// perNode returns how many controllers run on each node that has any, fewest first.
func perNode(s *model.Swarm) []int {
	byNode := map[string]int{}
	for _, task := range s.Running(v1alpha1.ControllerService) {
		byNode[task.NodeID]++
	}
	var counts []int
	for _, count := range byNode {
		counts = append(counts, count)
	}
	slices.Sort(counts)
	return counts
}

func TestReplicasAreSpreadAndStaySo(t *testing.T) {
	for _, c := range []struct {
		name               string
		managers, replicas int
		want               []int
	}{
		{"one manager", 1, 0, []int{1}},
		{"several on one manager", 1, 3, []int{3}},
		{"three managers", 3, 0, []int{1, 1, 1}},
		{"five managers", 5, 0, []int{1, 1, 1}},
		{"more replicas than managers", 3, 6, []int{2, 2, 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSwarm(c.managers)
			check := func(when string) {
				if diff := cmp.Diff(c.want, perNode(s)); diff != "" {
					t.Errorf("replicas per node %s (-want +got):\n%s", when, diff)
				}
			}
			must(0, installOn(t, s, Options{Image: firstRelease, Replicas: c.replicas}))
			check("at first")
			must(0, installOn(t, s, Options{Image: secondRelease}))
			check("after an upgrade")
			s.KillNode("n1")
			s.Advance(time.Minute)
			s.StartNode("n1")
			s.Advance(time.Minute)
			check("after an outage")
		})
	}
}

func TestInstallingAgainWritesNothing(t *testing.T) {
	s := newSwarm(3)
	must(0, installOn(t, s, Options{Image: firstRelease}))
	s.Writes()

	for _, down := range []bool{false, true} {
		s.SetRegistryDown(down)
		must(0, installOn(t, s, Options{Image: firstRelease}))
		if writes := s.Writes(); len(writes) > 0 {
			t.Errorf("registry down %t: wrote %q", down, writes.Strings())
		}
	}
}

func TestUpgradeKeepsWhatItIsNotGiven(t *testing.T) {
	s := newSwarm(3)
	must(s.CreateSecret(t.Context(), swarm.SecretSpec{Annotations: swarm.Annotations{Name: "hook"}, Data: []byte("x")}))
	must(0, installOn(t, s, Options{Image: firstRelease, Replicas: 2, WebhookSecret: "hook"}))
	live := must(controllerService.find(t.Context(), s))
	live.Spec.Labels["team"] = "platform"
	live.Spec.TaskTemplate.ContainerSpec.Env = append(live.Spec.TaskTemplate.ContainerSpec.Env, "HTTPS_PROXY=proxy")
	must(0, s.UpdateService(t.Context(), live.ID, live.Version, live.Spec, ""))

	must(0, installOn(t, s, Options{Image: secondRelease}))

	spec := controllers(s).Spec
	container := spec.TaskTemplate.ContainerSpec
	if !strings.HasPrefix(container.Image, secondRelease+"@sha256:") || model.Env(container.Env, EnvImage) != container.Image {
		t.Errorf("the image is %s, with %s", container.Image, container.Env)
	}
	if *spec.Mode.Replicated.Replicas != 2 || spec.Labels["team"] == "" || model.Env(container.Env, "HTTPS_PROXY") == "" || len(container.Secrets) != 3 {
		t.Errorf("a setting was lost: %d replicas, %v, %s, %d secrets", *spec.Mode.Replicated.Replicas, spec.Labels, container.Env, len(container.Secrets))
	}
}

func TestImageOnOneNodeThenPushed(t *testing.T) {
	local := wanted{image: imageSource{reference: "sha256:abc", node: "here"}, managers: 3}.applyTo(swarm.ServiceSpec{})
	pushed := wanted{image: imageSource{reference: firstRelease}, managers: 3}.applyTo(local)

	for _, c := range []struct {
		spec      swarm.ServiceSpec
		replicas  uint64
		placement swarm.Placement
	}{
		{local, 1, swarm.Placement{Constraints: []string{onManagers, "node.id==here"}}},
		{pushed, 3, swarm.Placement{Constraints: []string{onManagers}, MaxReplicas: 1}},
	} {
		replicas := *c.spec.Mode.Replicated.Replicas
		if diff := cmp.Diff(&c.placement, c.spec.TaskTemplate.Placement); diff != "" || replicas != c.replicas {
			t.Errorf("%d replicas, want %d; placement (-want +got):\n%s", replicas, c.replicas, diff)
		}
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	for want, c := range map[string]struct {
		options Options
		before  func(*model.Swarm)
	}{
		"docker secret create hook":             {options: Options{Image: firstRelease, WebhookSecret: "hook"}},
		"docker network create -d overlay mesh": {options: Options{Image: firstRelease, Network: "mesh"}},
		"--image: invalid reference":            {options: Options{Image: "not an image"}},
		"--availability active":                 {Options{Image: firstRelease}, func(s *model.Swarm) { s.SetAvailability("n1", swarm.NodeAvailabilityDrain) }},
		"say what replaces it":                  {before: func(s *model.Swarm) { must(0, installOn(t, s, Options{Image: firstRelease})) }},
		"is not stackop's": {Options{Image: firstRelease}, func(s *model.Swarm) {
			must(s.CreateService(t.Context(), swarm.ServiceSpec{
				Annotations:  swarm.Annotations{Name: v1alpha1.ControllerService},
				TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: firstRelease}},
			}, ""))
		}},
	} {
		s := newSwarm(1)
		if c.before != nil {
			c.before(s)
			s.Writes()
		}
		wantError(t, installOn(t, s, c.options), want)
		if writes := s.Writes(); len(writes) > 0 {
			t.Errorf("%s: wrote %q", want, writes.Strings())
		}
	}
	wantError(t, Options{Push: firstRelease, Image: firstRelease}.validate(), "not both")
	wantError(t, Options{Image: firstRelease, Binaries: []string{"stackop"}}.validate(), "no --binary")
}

func TestPending(t *testing.T) {
	beat := func(n uint64) []lease.Replica { return []lease.Replica{{ID: "a", Beat: n}} }
	pendingOn := func(s *model.Swarm, before priorState, replicas []lease.Replica) (string, error) {
		return before.pending(controllers(s), must(controllerService.tasks(t.Context(), s)), replicas)
	}
	s := newSwarm(1)
	must(0, installOn(t, s, Options{Image: firstRelease}))
	before := newPriorState(beat(7), must(controllerService.tasks(t.Context(), s)), true)

	if pending := must(pendingOn(s, before, beat(7))); !strings.Contains(pending, "0 of 1 controllers have a heartbeat") {
		t.Errorf("with a heartbeat that stands still, %q is pending", pending)
	}
	if pending := must(pendingOn(s, before, beat(8))); pending != "" {
		t.Errorf("with a live replica, %q is pending", pending)
	}

	s.Push(secondRelease, "MODE=crash")
	must(0, installOn(t, s, Options{Image: secondRelease}))
	_, err := pendingOn(s, before, beat(8))
	wantError(t, err, "putting the old ones back", "docker service logs stackop")

	fresh := newSwarm(1)
	must(0, installOn(t, fresh, Options{Image: "registry.example/missing"}))
	_, err = pendingOn(fresh, priorState{}, nil)
	wantError(t, err, "do not start", "missing")
}

func TestPollOutlastsAnElectionButNotItsTimeout(t *testing.T) {
	in := &installer{Options: Options{Timeout: time.Minute}}
	answers := []error{engine.NewError(engine.ErrUnknownOutcome, "no leader"), nil}
	must(0, in.poll(t.Context(), func() (_ string, err error) {
		err, answers = answers[0], answers[1:]
		return "", err
	}))

	in.Timeout = time.Nanosecond
	err := in.poll(t.Context(), func() (string, error) { return "1 of 3 controllers run", nil })
	wantError(t, err, "stopped waiting after 1ns: 1 of 3 controllers run")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v is no timeout", err)
	}
}

func TestUninstallRemovesOnlyHeartbeats(t *testing.T) {
	s := newSwarm(1)
	must(secrets.Salt(t.Context(), s))
	for name, kind := range map[string]v1alpha1.Kind{
		"stackop.controller.dead": v1alpha1.KindController, "stackop.status.shop": v1alpha1.KindStatus, "shop_site-1a": v1alpha1.KindContent,
	} {
		labels := map[string]string{v1alpha1.LabelKind: string(kind), v1alpha1.LabelStack: "shop"}
		must(s.CreateConfig(t.Context(), swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: []byte("x")}))
	}
	s.Writes()

	var left Left
	must(0, installerOf(t, s, Options{}).listLeftovers(t.Context(), &left))

	slices.Sort(left.Configs)
	want := Left{Stacks: []string{"shop"}, Configs: []string{secrets.SaltName, "stackop.status.shop"}, Secrets: []string{secrets.SaltName}, Content: []string{"shop_site-1a"}}
	if diff := cmp.Diff(want, left); diff != "" {
		t.Errorf("left (-want +got):\n%s", diff)
	}
	if writes := s.Writes().Strings(); !slices.Equal(writes, []string{"remove config stackop.controller.dead"}) {
		t.Errorf("wrote %q", writes)
	}
}

func TestWebhookPortIsKeptUntilItIsTurnedOff(t *testing.T) {
	s := newSwarm(3)
	for _, step := range []struct {
		given *uint32
		want  string
	}{{nil, "[] "}, {new(uint32(9443)), "[9443] :9000"}, {nil, "[9443] :9000"}, {new(uint32(81)), "[81] :9000"}, {new(uint32(0)), "[] "}} {
		for range 2 {
			s.Writes()
			must(0, installOn(t, s, Options{Image: firstRelease, HookPort: step.given}))
		}
		spec, ports := controllers(s).Spec, []uint32{}
		for _, port := range ptr.Deref(spec.EndpointSpec, swarm.EndpointSpec{}).Ports {
			ports = append(ports, port.PublishedPort)
		}
		got := fmt.Sprint(ports, " ", model.Env(spec.TaskTemplate.ContainerSpec.Env, EnvHookListen))
		if again := s.Writes().Strings(); got != step.want || len(again) > 0 {
			t.Errorf("got %q, want %q; installing again wrote %q", got, step.want, again)
		}
	}
}
