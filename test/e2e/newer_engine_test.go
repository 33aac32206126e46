package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/versions"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// newerEngine is a manager whose API is newer than our types, and some fields that only it knows.
type newerEngine struct {
	*lab.Node
	// ofWeb are for the service of newerStack, and ofControllers for that of `install`.
	ofWeb, ofControllers lab.Fields
}

// newer returns the manager as it is if its engine is a newer one, and else behind a relay that plays one.
func newer(t *testing.T, manager *lab.Node) newerEngine {
	swap := lab.Fields{"TaskTemplate.Resources.SwapBytes": "67108864", "TaskTemplate.Resources.MemorySwappiness": "0"}
	e := newerEngine{Node: manager, ofWeb: swap, ofControllers: lab.Fields{"TaskTemplate.Resources.MemorySwappiness": "10"}}
	if own := manager.APIVersion(t); versions.GreaterThan(own, api.DefaultVersion) {
		t.Logf("the engine has API %s, so it needs no relay", own)
		return e
	}
	e.Node = manager.Relay(t)
	maps.Copy(e.ofWeb, lab.Fields{
		"FutureCount":                                    "9007199254740993",
		"Mode.Replicated.FutureSurge":                    "2",
		"EndpointSpec.Ports.0.FutureAddress":             `"::1"`,
		"TaskTemplate.Networks.0.FuturePriority":         "7",
		"TaskTemplate.ContainerSpec.Mounts.0.FutureMap":  `{"Users":[1,2]}`,
		"TaskTemplate.ContainerSpec.DNSConfig.FutureTLS": "true",
	})
	e.ofControllers["TaskTemplate.ContainerSpec.Mounts.0.FutureMap"] = "true"
	return e
}

func (e newerEngine) has(t *testing.T, service string, want lab.Fields) {
	t.Helper()
	if diff := cmp.Diff(want, e.NewerFields(t, service)); diff != "" {
		t.Fatalf("the newer fields of %s (-want +got):\n%s", service, diff)
	}
}

// setByHand returns once the tasks have been replaced for the fields.
func (e newerEngine) setByHand(t *testing.T, service string, fields lab.Fields) {
	t.Helper()
	e.SetFields(t, service, fields)
	e.has(t, service, fields)
	lab.Eventually(t, "Swarm has updated "+service, func() error {
		live, _, err := e.API(t).ServiceInspectWithRaw(t.Context(), service, swarm.ServiceInspectOptions{})
		if err == nil && (live.UpdateStatus == nil || live.UpdateStatus.State != swarm.UpdateStateCompleted) {
			err = fmt.Errorf("its update is %+v", live.UpdateStatus)
		}
		return err
	})
}

const newerStack = `
	x-stackop:
	  drift: Correct
	  rollout: {soak: 1s, promote: ${PROMOTE:-Auto}, strategy: ${STRATEGY:-Auto}}
	services:
	  web:
	    image: ${PROBE}:${TAG:-1}
	    environment: {MODE: ${MODE:-serve}}
	    dns_search: ${SEARCH:-[shop.example]}
	    ports: [{target: 8080, mode: host}]
	    volumes: [{type: tmpfs, target: /scratch, tmpfs: {size: ${SIZE:-1000000}}}]
	    deploy:
	      labels: {tier: ${TIER:-front}}
	      resources: {limits: {memory: 64M}}
	      update_config: {order: start-first, monitor: 2s}`

// The installed controllers of the shared lab would go around the relay, so this test has a lab of its own.
func TestNewerEngine(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{})
	l.PushProbe(t, "1", "2")
	e := newer(t, l.Nodes[0])

	t.Run("stacks", func(t *testing.T) {
		e.RunController(t)
		t.Run("every write keeps the fields", func(t *testing.T) { everyWriteKeepsFields(t, l.NewStack(t).Via(e.Node), e) })
		t.Run("a removed network", func(t *testing.T) { removedNetworkFailsAtOnce(t, l.NewStack(t).Via(e.Node)) })
	})
	t.Run("a config keeps what a label write leaves out", func(t *testing.T) {
		e.WithStdin("text").Docker("config", "create", "--template-driver", "golang", "site", "-").OK(t)
		config, err := e.Engine(t).Config(t.Context(), "site")
		if err = errors.Join(err, e.Engine(t).LabelConfig(t.Context(), config, map[string]string{"a": "1"})); err != nil {
			t.Fatal(err)
		}
		e.Docker("config", "inspect", "-f", "{{.Spec.Labels.a}} {{.Spec.Templating.Name}}", "site").Exits(t, 0, "1 golang")
	})
	t.Run("install keeps the fields", func(t *testing.T) {
		e.Stackop("install").OK(t)
		e.setByHand(t, v1alpha1.ControllerService, e.ofControllers)
		before := e.ControllerContainers()

		e.Stackop("install", "--replicas", "2").OK(t)

		e.has(t, v1alpha1.ControllerService, e.ofControllers)
		if now := e.ControllerContainers(); !slices.Contains(now, before[0]) {
			t.Errorf("the controller %s was restarted; now there are %s", before, now)
		}
	})
}

func everyWriteKeepsFields(t *testing.T, s *lab.Stack, e newerEngine) {
	web := s.Full("web")
	s.Deploy(newerStack)
	e.setByHand(t, web, e.ofWeb)
	stable := s.Mark()

	s.Deploy(newerStack, "TIER=back")
	wantLabel(t, s, "service", web, "tier", "back")
	e.has(t, web, e.ofWeb)
	stable.SameTasks()

	e.SetFields(t, web, lab.Fields{"Labels.tier": `"edited"`})
	s.AwaitStatus("the drift is corrected", func(v1alpha1.StackStatus) bool { return s.Service("web").Spec.Labels["tier"] == "back" })
	e.has(t, web, e.ofWeb)
	stable.SameTasks()

	// This edits the mount, and leaves nothing in the DNSConfig that we know.
	revision := s.Store(newerStack, "TAG=2", "SIZE=2000000", "SEARCH=[]", "STRATEGY=Canary", "PROMOTE=Manual")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	ofTask := maps.Clone(e.ofWeb)
	maps.DeleteFunc(ofTask, func(path, _ string) bool { return !strings.HasPrefix(path, "TaskTemplate.") })
	e.has(t, s.Full("web-canary"), ofTask)
	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.Runs("web", 1, "2")
	e.has(t, web, e.ofWeb)

	s.Store(newerStack, "MODE=crash", "STRATEGY=Rolling").Await(v1alpha1.PhaseFailed)
	e.has(t, web, e.ofWeb)
}

func removedNetworkFailsAtOnce(t *testing.T, s *lab.Stack) {
	const joiner = `
		networks:
		  shared: {external: true, name: ${STACK}-shared}
		services:
		  web: {image: "${PROBE}:1", networks: [shared]}`
	network := s.Name + "-shared"
	removeUnderTask(t, s, network)
	words := "external network " + network + " does not exist"

	s.Stackop("plan", "-c", s.Write("joiner.yml", s.Compose(joiner)), s.Name).Exits(t, planRefusal, words)
	s.Store(joiner).Await(v1alpha1.PhaseFailed, words)
}
