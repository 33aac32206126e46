package snapshot

import (
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/fixture"
)

func stackOf(specs ...swarm.ServiceSpec) *Stack {
	s := &Stack{Name: fixture.Stack, Services: map[string]*observed.Service{}}
	for _, service := range specs {
		s.Services[service.Name] = fixture.Live(service)
	}
	return s
}

func TestIndexTellsStableServicesFromTheRest(t *testing.T) {
	web := fixture.Service("web", "app:1").Spec
	id := sibling.Identity{Stack: fixture.Stack, Service: "web", Role: v1alpha1.RoleCanary}
	x := NewIndex(stackOf(
		web, sibling.Canary(id, "shop_web-canary", web, web, 1, sibling.Exposure{}),
		fixture.Service("eu_web", "app:1", func(s *swarm.ServiceSpec) { s.Labels[v1alpha1.LabelNamespace] = "shop_eu" }).Spec,
		fixture.Service("Loose", "app:1", func(s *swarm.ServiceSpec) { s.Labels = nil }).Spec,
	))
	if names := x.LiveNames(); !slices.Equal(names, []string{"web"}) || len(x.Siblings["web"]) != 1 {
		t.Errorf("the stable services are %q, and web has %d siblings", names, len(x.Siblings["web"]))
	}
	for _, name := range []string{"web-canary", "eu_web", "loose"} {
		if x.Live(name) != nil || x.HolderOfName(spec.FullName(fixture.Stack, name)) == nil {
			t.Errorf("%s must not be a stable service, and must hold its name", name)
		}
	}
}

func TestBaseline(t *testing.T) {
	old, next := fixture.Service("web", "app:1"), fixture.Service("web", "app:2")
	write := &v1alpha1.Write{Record: "2", SpecHash: next.SpecHash}
	for name, c := range map[string]struct {
		status *v1alpha1.ServiceStatus
		live   *spec.Service
		want   string
	}{
		"no status":                   {nil, old, ""},
		"the last write":              {&v1alpha1.ServiceStatus{From: "1"}, old, "app:1"},
		"a write that is committed":   {&v1alpha1.ServiceStatus{From: "1", Write: write}, old, "app:1"},
		"a write that has been made":  {&v1alpha1.ServiceStatus{From: "1", Write: write}, next, "app:2"},
		"a record that has been lost": {&v1alpha1.ServiceStatus{From: "3"}, old, ""},
	} {
		s := stackOf(spec.Fresh(c.live))
		s.Status = &store.Status{State: &v1alpha1.StackStatus{Services: map[string]*v1alpha1.ServiceStatus{"web": c.status}}}
		s.Records = map[v1alpha1.RecordKey]store.Record{
			"1": {Stack: &spec.Stack{Services: []spec.Service{*old}}},
			"2": {Stack: &spec.Stack{Services: []spec.Service{*next}}},
		}
		got := ""
		if base := s.Baseline("web"); base != nil {
			got = base.Reference()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
