package prerequisite

import (
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/fixture"
)

func onNetwork(name string, replicas uint64, edits ...edit) *spec.Service {
	return fixture.Service(name, "app:1", append([]edit{func(s *swarm.ServiceSpec) {
		s.Mode.Replicated.Replicas, s.TaskTemplate.Networks = &replicas, []swarm.NetworkAttachmentConfig{{Target: "net"}}
	}}, edits...)...)
}

func dnsrr(s *swarm.ServiceSpec) {
	s.EndpointSpec = &swarm.EndpointSpec{Mode: swarm.ResolutionModeDNSRR}
}

func TestAddressesThatCannotSuffice(t *testing.T) {
	const small = "10.0.1.0/29"
	services := func(s ...*spec.Service) []*spec.Service { return s }
	two := services(onNetwork("api", 1, dnsrr), onNetwork("web", 1))
	for name, c := range map[string]struct {
		subnet   string
		services []*spec.Service
		running  bool
		canaries map[string]Canary
		words    string
	}{
		"they just fit": {subnet: small, services: services(onNetwork("web", 3))},
		"seven replicas": {subnet: small, services: services(onNetwork("web", 7)), words: "network net (10.0.1.0/29) has room for 5 addresses " +
			"and needs at least 9, for 7 tasks, 1 virtual IP and 1 node; give it a new name and a larger `ipam` subnet, such as a /24"},
		"no virtual IP":         {subnet: small, services: services(onNetwork("web", 4, dnsrr))},
		"one-shots end":         {subnet: small, services: services(onNetwork("job", 1, fixture.OneShot, dnsrr), onNetwork("web", 3))},
		"one to a node":         {subnet: small, services: services(onNetwork("web", 3, placed(swarm.Placement{MaxReplicas: 1}))), words: "and 3 nodes"},
		"the nodes in use":      {subnet: small, services: services(onNetwork("web", 3)), running: true, words: "and 3 nodes"},
		"canaries side by side": {subnet: small, services: two, canaries: map[string]Canary{"api": {1, 1}, "web": {1, 1}}, words: "2 canary tasks"},
		"canaries in turn":      {subnet: small, services: two, canaries: map[string]Canary{"api": {1, 1}, "web": {2, 1}}},
		"the default subnet":    {services: services(onNetwork("web", 252)), words: "(by default a /24) has room for 253"},
		"it is enough":          {services: services(onNetwork("web", 251))},
		"IPv6 alone":            {subnet: "fd00::/125", services: services(onNetwork("web", 7))},
		"the largest":           {subnet: "0.0.0.0/0", services: services(onNetwork("web", 7))},
	} {
		t.Run(name, func(t *testing.T) {
			record, snap := recordOf(c.services...), snapshotOf(nil)
			if c.subnet != "" {
				record.Networks[0].Options.IPAM = subnets(c.subnet)
			}
			if c.running {
				snap = snapshotOf([]*observed.Service{fixture.Running(c.services[0])})
			}
			wantWords(t, slices.Concat(Warnings(snap, record), RolloutWarnings(snap, record, c.canaries)), c.words)
		})
	}
}

func TestWithAddressProblem(t *testing.T) {
	const fresh, preparing, running = swarm.TaskStateNew, swarm.TaskStatePreparing, swarm.TaskStateRunning
	for name, c := range map[string]struct {
		network engine.Network
		states  []swarm.TaskState
		words   string
	}{
		"a node has no address": {allocated("10.0.1.0/29"), []swarm.TaskState{running, running, preparing}, "needs at least 7, for 3 tasks"},
		"a slow pull":           {allocated("10.0.1.0/24"), []swarm.TaskState{preparing}, ""},
		"another failure":       {allocated("10.0.1.0/29"), []swarm.TaskState{running, running, swarm.TaskStateStarting}, ""},
		"others use it":         {allocated("10.0.1.0/24"), []swarm.TaskState{fresh}, "used up the addresses of network net (10.0.1.0/24, room for 253)"},
		"it has no subnet":      {engine.Network{ID: "id"}, []swarm.TaskState{fresh}, "Swarm has not allocated network net"},
	} {
		t.Run(name, func(t *testing.T) {
			live := fixture.Live(onNetwork("web", 3).Spec, c.states...)
			snap := snapshotOf([]*observed.Service{live})
			snap.Networks["net"] = c.network
			got := WithAddressProblem("late", snap, nil, live)
			if !strings.HasPrefix(got, "late") || !strings.Contains(got, c.words) || (got == "late") != (c.words == "") {
				t.Errorf("got %q, want %q", got, c.words)
			}
		})
	}
}
