package stack_test

import (
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// reserving has web on image $1 and strategy $2, reserving $3 tenths of its only node, with more settings $4.
const reserving = `
	x-stackop: {rollout: {strategy: $2, soak: 5s}}
	services:
	  web:
	    image: app:$1
	    deploy: {resources: {reservations: {memory: $3G}}, placement: {constraints: [node.hostname==n2]}$4}`

func TestRoomIsCheckedBeforehand(t *testing.T) {
	const startFirst = ", update_config: {order: start-first}"
	for name, c := range map[string]struct {
		strategy, before, after, more string
		refusal, order                string
	}{
		"no room for a canary":                {"Auto", "6", "6", "", "strategy: Rolling", ""},
		"nor for it beside the new task":      {"Auto", "2", "6", "", "strategy: Rolling", ""},
		"Rolling needs no second copy":        {"Rolling", "6", "6", "", "", swarm.UpdateOrderStopFirst},
		"room for a canary, and for no third": {"Auto", "4", "4", "", "", swarm.UpdateOrderStopFirst},
		"room for all three":                  {"Auto", "3", "3", "", "", swarm.UpdateOrderStartFirst},
		"start-first would hang":              {"Rolling", "6", "6", startFirst, "order: stop-first", ""},
		"more than the node has":              {"Rolling", "6", "11", "", "insufficient resources on 1 node", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(reserving, "1", c.strategy, c.before, c.more)
			preview, revision := w.preview(reserving, "2", c.strategy, c.after, c.more), w.store(reserving, "2", c.strategy, c.after, c.more)
			if c.refusal != "" {
				w.says(preview.Refusal, c.refusal)
				revision.await(v1alpha1.PhaseFailed, c.refusal)
				if writes := w.Writes().To("service"); len(writes) > 0 {
					t.Errorf("wrote %q", writes.Strings())
				}
				return
			}
			revision.await(v1alpha1.PhaseReady)
			if live, _ := w.Service("shop_web"); live.Spec.UpdateConfig.Order != c.order {
				t.Errorf("the order is %s", live.Spec.UpdateConfig.Order)
			}
			// Going back needs room too.
			w.store(reserving, "crash", "Rolling", c.after, c.more).await(v1alpha1.PhaseFailed, "Put back")
			w.runs("web", 1, "app:2")
		})
	}
}

const pinnedPair = `
	volumes: {a: {}, b: {}}
	x-pinned: &pinned {constraints: [node.hostname==n2]}
	services:
	  a: {image: "app:1", volumes: [a:/data], deploy: {resources: {reservations: {memory: $1G}}, placement: *pinned}}
	  b: {image: "app:1", volumes: [b:/data], deploy: {resources: {reservations: {memory: $2G}}, placement: *pinned}}`

func TestRoomCountsTheRevisionsOtherChanges(t *testing.T) {
	w := newWorld(t)
	w.deploy(pinnedPair, "4", "4")
	w.store(pinnedPair, "6", "6").await(v1alpha1.PhaseFailed, "insufficient resources")
	w.wrote()
	w.store(pinnedPair, "8", "1").await(v1alpha1.PhaseReady)
}

const pinnedDatabase = `
	volumes: {data: {}}
	services:
	  db: {image: "app:$1", volumes: [data:/data], deploy: {$2}, ports: [$3]}`

func TestNothingIsStoppedForATaskWithNoNode(t *testing.T) {
	const onN2 = "placement: {constraints: [node.hostname==n2]}"
	outside := func(port swarm.PortConfig) func(*world) {
		return func(w *world) {
			_, err := w.CreateService(w.t.Context(), swarm.ServiceSpec{
				Annotations:  swarm.Annotations{Name: "other"},
				Mode:         swarm.ServiceMode{Global: &swarm.GlobalService{}},
				TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: "app:1"}},
				EndpointSpec: &swarm.EndpointSpec{Ports: []swarm.PortConfig{port}},
			}, "")
			w.must(err)
		}
	}
	for name, c := range map[string]struct {
		mode, deploy, ports string
		prepare             func(*world)
		words               string
	}{
		"a mistyped constraint":        {"", "placement: {constraints: [node.hostname==m2]}", "", func(*world) {}, "constraints not satisfied on 3 nodes"},
		"the same, global":             {"mode: global, ", "placement: {constraints: [node.hostname==m2]}", "", func(*world) {}, "no suitable node"},
		"a paused node":                {"", onN2, "", func(w *world) { w.SetAvailability("n2", swarm.NodeAvailabilityPause) }, "paused on 1 node"},
		"another stack's ingress port": {"", onN2, "80:80", outside(swarm.PortConfig{PublishedPort: 80}), "port 80/tcp is already in use by service other"},
		"another stack's host port": {
			"", onN2, "{published: 80, target: 80, mode: host}",
			outside(swarm.PortConfig{PublishedPort: 80, PublishMode: swarm.PortConfigPublishModeHost}), "host-mode port already in use",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(pinnedDatabase, "1", c.mode+onN2, "")
			c.prepare(w)
			w.pass(5 * time.Second)
			w.Writes()
			w.says(w.preview(pinnedDatabase, "2", c.mode+c.deploy, c.ports).Refusal, c.words)
			w.store(pinnedDatabase, "2", c.mode+c.deploy, c.ports).await(v1alpha1.PhaseFailed, c.words)
			w.wrote()
		})
	}
}

func TestNothingIsStoppedForAnImageThatNoNodeGets(t *testing.T) {
	for name, image := range map[string]string{
		"a digest":              "1@sha256:" + strings.Repeat("0", 64),
		"a tag left unresolved": `absent", x-stackop: {images: Unresolved}, user: "a`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(pinnedDatabase, "1", "", "")
			w.store(pinnedDatabase, image, "", "").await(v1alpha1.PhaseFailed, "No such image")
			w.wrote()
		})
	}
}

func TestDriftIsNotCorrectedWhileNoNodeTakesTasks(t *testing.T) {
	w := newWorld(t)
	w.deploy(pinnedDatabase, "1", "placement: {constraints: [node.hostname==n2]}", "")
	w.do(v1alpha1.VerbHold)
	w.edit("db", func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.User = "root" })
	w.pass(time.Minute)
	w.SetAvailability("n2", swarm.NodeAvailabilityPause)
	w.do(v1alpha1.VerbRelease)
	w.pass(time.Minute)
	w.warns("no node could take its new task")
	w.wrote()
	w.SetAvailability("n2", swarm.NodeAvailabilityActive)
	w.pass(time.Minute)
	w.wrote("update db")
}

const everywhere = `
	x-stackop: {rollout: {soak: 5s, deadline: 30s}}
	services:
	  agent: {image: "$1", deploy: {mode: global, $2}}`

func TestGlobalServiceWithNoNodeNeedsNoCanary(t *testing.T) {
	const onGPUs = "placement: {constraints: [node.labels.gpu==yes]}"
	w := newWorld(t)
	w.deploy(everywhere, "app:1", onGPUs)
	w.store(everywhere, "app:2", onGPUs).await(v1alpha1.PhaseReady)
	w.wrote("update agent")
}

func TestUpdateThatCouldNeverFinishReplacesNoTask(t *testing.T) {
	w := newWorld(t)
	w.deploy(pinnedDatabase, "1", "replicas: 3, placement: {max_replicas_per_node: 1}", "")
	w.store(pinnedDatabase, "2", "replicas: 4, placement: {max_replicas_per_node: 1}", "").await(v1alpha1.PhaseFailed, "max_replicas_per_node")
	w.wrote()
}

func TestPausedNodeFollowsLater(t *testing.T) {
	w := newWorld(t)
	w.deploy(everywhere, "app:1", "")
	w.SetAvailability("n3", swarm.NodeAvailabilityPause)
	w.says(notes(w.preview(everywhere, "app:2", "")), "n3 will follow")
	w.store(everywhere, "app:2", "").await(v1alpha1.PhaseReady, "n3 will follow")
	w.warns("agent", "n3 will follow")

	w.SetAvailability("n3", swarm.NodeAvailabilityActive)
	w.pass(time.Minute)
	w.runs("agent", 3, "app:2")
	if warnings := w.status().Warnings; len(warnings) > 0 {
		t.Errorf("still warns: %q", warnings)
	}
}

func TestNodePausedAtAnyMomentFailsNoGlobalUpdate(t *testing.T) {
	for moment := time.Duration(0); moment < 12*time.Second; moment += 450 * time.Millisecond {
		t.Run(moment.String(), func(t *testing.T) {
			w := newWorld(t)
			w.deploy(everywhere, "app:1", "")
			revision := w.store(everywhere, "app:2", "")
			w.pass(moment)
			w.SetAvailability("n2", swarm.NodeAvailabilityPause)
			revision.await(v1alpha1.PhaseReady)
		})
	}
}

func TestPausedNodeHoldsUpNoGlobalOneShot(t *testing.T) {
	const once = "restart_policy: {condition: none}"
	w := newWorld(t)
	w.deploy(everywhere, "job:1", once)
	w.SetAvailability("n3", swarm.NodeAvailabilityPause)
	w.store(everywhere, "job:2", once).await(v1alpha1.PhaseReady)
}

func TestVolumeWarnings(t *testing.T) {
	const file = `
	volumes: {data: {$3}}
	services:
	  db: {image: "app:1", volumes: [$1], deploy: {$2}}`
	for name, c := range map[string]struct{ mount, deploy, volume, words string }{
		"local, and free to move": {"data:/data", "", "", "add `node.hostname == "},
		"anonymous":               {"/data", "", "", "/data is anonymous"},
		"several replicas":        {"data:/data", "replicas: 2", "", "max_replicas_per_node: 1"},
		"pinned":                  {"data:/data", "placement: {constraints: [node.hostname==n2]}", "", ""},
		"one on each node":        {"data:/data", "replicas: 3, placement: {max_replicas_per_node: 1}", "", ""},
		"global":                  {"data:/data", "mode: global", "", ""},
		"read-only":               {"data:/data:ro", "", "", ""},
		"on a file server":        {"data:/data", "", "driver_opts: {type: nfs, o: addr=10.0.0.5, device: ':/data'}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(file, c.mount, c.deploy, c.volume)
			for _, warnings := range [][]string{w.status().Warnings, w.preview(file, c.mount, c.deploy, c.volume).Warnings} {
				if w.says(strings.Join(warnings, "\n"), c.words); c.words == "" && len(warnings) > 0 {
					t.Errorf("warns: %q", warnings)
				}
			}
		})
	}
}
