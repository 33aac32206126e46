package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/test/model"
)

func healthy() Facts {
	facts := Facts{
		Version: "v1",
		Info:    engine.Info{Version: "28.5.2", APIVersion: "1.51", InSwarm: true, Manager: true},
		Services: []swarm.Service{{Spec: swarm.ServiceSpec{
			Annotations: swarm.Annotations{Name: "stackop", Labels: map[string]string{v1alpha1.LabelRole: string(v1alpha1.RoleController)}},
			Mode:        swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: ptr.To[uint64](3)}},
		}}},
		Statuses: map[string]*v1alpha1.StackStatus{"shop": {Phase: v1alpha1.PhaseReady}},
		Leases:   map[string]lease.Table{},
	}
	for _, name := range []string{"n1", "n2", "n3"} {
		facts.Nodes = append(facts.Nodes, swarm.Node{
			Description:   swarm.NodeDescription{Hostname: name},
			ManagerStatus: &swarm.ManagerStatus{Reachability: swarm.ReachabilityReachable},
		})
		facts.Beating = append(facts.Beating, lease.Replica{ID: "on-" + name, Node: name, Version: "v1"})
	}
	return facts
}

func addCanary(f *Facts) {
	f.Services = append(f.Services, swarm.Service{Spec: swarm.ServiceSpec{Annotations: swarm.Annotations{
		Name:   "shop_web-canary",
		Labels: map[string]string{v1alpha1.LabelRole: "canary", v1alpha1.LabelStack: "shop", v1alpha1.LabelSiblingOf: "web"},
	}}})
}

func leaseTo(f *Facts, holder string, held ...string) {
	f.Leases["shop"], _ = lease.Table{}.Claim(holder, []string{"web"}, held)
}

func TestDiagnose(t *testing.T) {
	for _, c := range []struct {
		name  string
		spoil func(*Facts)
		// The finding of check has level, and words in its message or its fix.
		check string
		level Level
		words string
	}{
		{"an old engine", func(f *Facts) { f.Info.APIVersion = "1.40" }, "engine", Problem, "20.10"},
		{"no swarm", func(f *Facts) { f.Info.InSwarm, f.Info.Manager = false, false }, "engine", Problem, "docker swarm init"},
		{"a worker", func(f *Facts) { f.Info.Manager = false }, "engine", Problem, "worker"},
		{"no leader", func(f *Facts) { f.QuorumError = "no leader" }, "quorum", Problem, "half of the managers"},
		{"a lost manager", func(f *Facts) { f.Nodes[2].ManagerStatus.Reachability = swarm.ReachabilityUnreachable }, "quorum", Warning, "demote n3"},
		{"two managers", func(f *Facts) { f.Nodes = f.Nodes[:2] }, "quorum", Warning, "promote"},
		{"not installed", func(f *Facts) { f.Services, f.Beating = nil, nil }, "controllers", Problem, "stackop install"},
		{"controllers that do not start", func(f *Facts) {
			f.Beating, f.ControllerTasks = nil, []swarm.Task{{Status: swarm.TaskStatus{Err: "No such image"}}}
		}, "controllers", Problem, "No such image"},
		{"a replica short", func(f *Facts) { f.Beating = f.Beating[:2] }, "controllers", Warning, "2 of 3"},
		{"another release", func(f *Facts) { f.Version = "v2" }, "controllers", Warning, "are v1, and this program is v2"},
		{"all on one manager", func(f *Facts) { f.Beating[1].Node, f.Beating[2].Node = "n1", "n1" }, "controllers", Warning, "--push"},
		{"a live holder", func(f *Facts) { leaseTo(f, "on-n1") }, "leases", Fine, ""},
		{"a silent holder", func(f *Facts) { leaseTo(f, "x"); f.Silent = []lease.Replica{{ID: "x"}} }, "leases", Problem, "controller x"},
		{"a holder that left an idle stack", func(f *Facts) { leaseTo(f, "x") }, "leases", Fine, ""},
		{"a forgotten hold", func(f *Facts) { leaseTo(f, "on-n1", "web") }, "leases", Warning, "stackop release shop"},
		{"a canary at work", func(f *Facts) { addCanary(f); f.Statuses["shop"].Phase = v1alpha1.PhaseCanary }, "canaries", Fine, ""},
		{"a failed canary", func(f *Facts) { addCanary(f); f.Statuses["shop"].Phase = v1alpha1.PhaseFailed }, "canaries", Warning, "stackop retry shop"},
		{"a canary of no stack", func(f *Facts) { addCanary(f); f.Statuses = nil }, "canaries", Warning, "docker service rm shop_web-canary"},
		{"a degraded stack", func(f *Facts) { f.Statuses["shop"].Phase = v1alpha1.PhaseDegraded }, "stacks", Warning, "stackop status shop"},
	} {
		t.Run(c.name, func(t *testing.T) {
			facts := healthy()
			c.spoil(&facts)
			findings := Diagnose(facts)
			for _, f := range findings {
				if f.Check == c.check && f.Level == c.level && strings.Contains(f.Message+f.Fix, c.words) && (f.Fix == "") == (f.Level == Fine) {
					return
				}
			}
			t.Errorf("want %s from %s with %q, got %+v", c.level, c.check, c.words, findings)
		})
	}
}

func TestAHealthySwarmHasNothingToFix(t *testing.T) {
	for _, finding := range Diagnose(healthy()) {
		if finding.Level != Fine {
			t.Errorf("%+v", finding)
		}
	}
}

// steppingClock lets time pass whenever it is waited on.
type steppingClock struct {
	*clocktesting.FakeClock
	woke func()
}

func (s steppingClock) After(d time.Duration) <-chan time.Time {
	defer s.woke()
	defer s.Step(d)
	return s.FakeClock.After(d)
}

func TestGatherTellsBeatingFromSilent(t *testing.T) {
	s := model.New(model.Options{})
	beat := func(id string) {
		if err := lease.NewMembers(s, s, lease.Controller{ID: id}).Beat(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	beat("alive")
	beat("dead")
	facts, err := Gather(t.Context(), s, steppingClock{clocktesting.NewFakeClock(model.Epoch), func() { beat("alive") }}, "v1")
	if err != nil || len(facts.Beating) != 1 || facts.Beating[0].ID != "alive" || len(facts.Silent) != 1 {
		t.Fatalf("beating %+v, silent %+v, %v", facts.Beating, facts.Silent, err)
	}
}
