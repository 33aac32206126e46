package prerequisite

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/fixture"
)

type edit = func(*swarm.ServiceSpec)

// wantWords checks that there is one warning, which has the words, or none if there are no words.
func wantWords(t *testing.T, warnings []string, words string) {
	t.Helper()
	if len(warnings) != min(len(words), 1) || !strings.Contains(strings.Join(warnings, ""), words) {
		t.Errorf("the warnings are %q, want %q", warnings, words)
	}
}

func subnets(prefixes ...string) *network.IPAM {
	ipam := &network.IPAM{}
	for _, subnet := range prefixes {
		ipam.Config = append(ipam.Config, network.IPAMConfig{Subnet: subnet})
	}
	return ipam
}

// allocated is an overlay as Swarm shows it.
func allocated(subnet string) engine.Network {
	return engine.Network{
		ID: "id", Name: "net", Driver: overlay, Options: map[string]string{spec.VXLANOption: "4097"},
		Labels: map[string]string{v1alpha1.LabelNamespace: "another"},
		IPAM:   network.IPAM{Driver: defaultIPAM, Config: []network.IPAMConfig{{Subnet: subnet, Gateway: "10.0.1.1"}}},
	}
}

func recordOf(services ...*spec.Service) *spec.Stack {
	record := &spec.Stack{Name: fixture.Stack, Networks: []spec.Network{{Name: "net", Options: network.CreateOptions{Driver: overlay}}}}
	for _, service := range services {
		record.Services = append(record.Services, *service)
	}
	return record
}

// snapshotOf has live services, and a revision that was Ready for each record.
func snapshotOf(live []*observed.Service, records ...*spec.Stack) *snapshot.Stack {
	snap := &snapshot.Stack{
		Name: fixture.Stack, Services: map[string]*observed.Service{}, Networks: map[string]engine.Network{},
		Records: map[v1alpha1.RecordKey]store.Record{}, Status: &store.Status{State: &v1alpha1.StackStatus{}},
	}
	for _, service := range live {
		snap.Services[service.Spec.Name] = service
	}
	for i, record := range records {
		key := store.RevisionKey(uint64(i + 1))
		snap.Records[key] = store.Record{Key: key, Stack: record}
		snap.State().Revisions = append(snap.State().Revisions, v1alpha1.RevisionStatus{Record: key, WasReady: true})
	}
	return snap
}

func TestNetworkWarnings(t *testing.T) {
	type options = network.CreateOptions
	for name, c := range map[string]struct {
		edit  func(live *engine.Network, want *options)
		words string
	}{
		"what Swarm adds":       {func(*engine.Network, *options) {}, ""},
		"the same subnet":       {func(_ *engine.Network, o *options) { o.IPAM = subnets("10.0.1.7/24") }, ""},
		"not allocated yet":     {func(n *engine.Network, o *options) { *n, o.Internal = engine.Network{}, true }, ""},
		"driver":                {func(_ *engine.Network, o *options) { o.Driver = "weave" }, "driver (overlay, not weave)"},
		"attachable":            {func(_ *engine.Network, o *options) { o.Attachable = true }, "attachable (false, not true)"},
		"internal":              {func(n *engine.Network, _ *options) { n.Internal = true }, "internal (true, not false)"},
		"another subnet":        {func(_ *engine.Network, o *options) { o.IPAM = subnets("10.0.0.0/16") }, "(10.0.1.0/24, not 10.0.0.0/16)"},
		"one more subnet":       {func(_ *engine.Network, o *options) { o.IPAM = subnets("10.0.1.0/24", "fd00::/64") }, "and fd00::/64"},
		"the ipam driver":       {func(_ *engine.Network, o *options) { o.IPAM = &network.IPAM{Driver: "dhcp"} }, "ipam.driver"},
		"encrypted":             {func(_ *engine.Network, o *options) { o.Options = map[string]string{"encrypted": ""} }, "driver_opts.encrypted"},
		"no longer encrypted":   {func(n *engine.Network, _ *options) { n.Options["encrypted"] = "" }, "driver_opts.encrypted"},
		"a label":               {func(_ *engine.Network, o *options) { o.Labels = map[string]string{"a": "1"} }, "labels.a"},
		"options that it hides": {func(n *engine.Network, o *options) { *n, *o = engine.Network{Driver: "macvlan"}, macvlan("eth0") }, ""},
		"a change to those":     {func(n *engine.Network, o *options) { *n, *o = engine.Network{Driver: "macvlan"}, macvlan("eth1") }, "driver_opts.parent"},
	} {
		t.Run(name, func(t *testing.T) {
			earlier, record, live := recordOf(), recordOf(), allocated("10.0.1.0/24")
			earlier.Networks[0].Options = macvlan("eth0")
			c.edit(&live, &record.Networks[0].Options)
			snap := snapshotOf(nil, earlier)
			snap.Networks["net"] = live
			wantWords(t, Warnings(snap, record), c.words)
		})
	}
}

func macvlan(parent string) network.CreateOptions {
	return network.CreateOptions{Driver: "macvlan", Options: map[string]string{"parent": parent}, IPAM: subnets("10.9.0.0/24")}
}

func volume(name, driver string, options, labels map[string]string) edit {
	settings := &mount.VolumeOptions{
		Labels: map[string]string{v1alpha1.LabelNamespace: fixture.Stack}, DriverConfig: &mount.Driver{Name: driver, Options: options},
	}
	for key, value := range labels {
		settings.Labels[key] = value
	}
	return func(s *swarm.ServiceSpec) {
		s.TaskTemplate.ContainerSpec.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: name, Target: "/data", VolumeOptions: settings}}
	}
}

func placed(placement swarm.Placement) edit {
	return func(s *swarm.ServiceSpec) { s.TaskTemplate.Placement = &placement }
}

func TestWarningsOfAChange(t *testing.T) {
	plain, entries := volume("data", "", nil, nil), map[string]string{"o": "password=x"}
	spread := placed(swarm.Placement{Preferences: []swarm.PlacementPreference{{Spread: &swarm.SpreadOver{SpreadDescriptor: "node.labels.zone"}}}})
	onLinux := placed(swarm.Placement{Constraints: []string{"node.platform.os==linux"}})
	port := func(s *swarm.ServiceSpec) {
		s.EndpointSpec = &swarm.EndpointSpec{Ports: []swarm.PortConfig{{TargetPort: 80}}}
	}
	user := func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.User = "a" }
	for name, c := range map[string]struct {
		from  edit
		to    []edit
		words string
	}{
		"a volume's options":        {plain, []edit{volume("data", "", entries, nil)}, "volume data changes in driver_opts.o, but"},
		"its driver":                {plain, []edit{volume("data", "nfs", nil, nil)}, "changes in driver,"},
		"its labels":                {volume("data", "", nil, entries), []edit{plain}, "changes in labels.o,"},
		"its default, spelt out":    {plain, []edit{volume("data", "local", nil, nil)}, ""},
		"its name too":              {plain, []edit{volume("data2", "nfs", entries, nil)}, ""},
		"to an external one":        {volume("data", "nfs", nil, nil), []edit{fixture.Stateful}, ""},
		"a preference":              {nil, []edit{spread}, "change of deploy.placement.preferences"},
		"one that goes":             {spread, nil, ""},
		"one, and new tasks anyway": {nil, []edit{spread, user}, ""},
		"a limit for each node":     {nil, []edit{placed(swarm.Placement{MaxReplicas: 1})}, "max_replicas_per_node"},
		"a looser one":              {placed(swarm.Placement{MaxReplicas: 1}), []edit{placed(swarm.Placement{MaxReplicas: 2})}, ""},
		"a constraint":              {nil, []edit{onLinux}, ""},
		"a port":                    {onLinux, []edit{onLinux, port}, ""},
		"a port and a constraint":   {nil, []edit{onLinux, port}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			old, want := fixture.Service("db", "app:1", c.from), fixture.Service("db", "app:1", c.to...)
			first, second, third := recordOf(old), recordOf(want), recordOf(want)
			live := []*observed.Service{fixture.Running(old)}

			wantWords(t, Warnings(snapshotOf(live), second), c.words) // before it is adopted
			wantWords(t, Warnings(snapshotOf(live, first), second), c.words)
			live[0].Spec, live[0].PreviousSpec = spec.Fresh(want), &old.Spec
			wantWords(t, Warnings(snapshotOf(live, second), second), c.words) // adopted and changed at once
			wantWords(t, Warnings(snapshotOf(live, first, second), second), c.words)
			wantWords(t, Warnings(snapshotOf(live, first, second), third), "")
		})
	}
}

func TestAVolumeThatChangesWithItsServicesName(t *testing.T) {
	old, want := fixture.Service("db", "app:1", volume("data", "", nil, nil)), fixture.Service("pg", "app:1", volume("data", "nfs", nil, nil))
	wantWords(t, Warnings(snapshotOf(nil, recordOf(old)), recordOf(want)), "volume data changes in driver")
}

func TestAdoptedObjectWarnings(t *testing.T) {
	stock, content := snapshot.ObjectName{Kind: spec.Secret, Name: "stock"}, snapshot.ObjectName{Kind: spec.Secret, Name: "content"}
	ours := map[string]string{v1alpha1.LabelStack: fixture.Stack, "a": "1"}
	for name, c := range map[string]struct {
		objects map[snapshot.ObjectName]snapshot.Object
		inline  *spec.Inline
		words   string
	}{
		"only our labels differ": {objects: map[snapshot.ObjectName]snapshot.Object{stock: {Labels: map[string]string{"a": "1"}}, content: {Labels: ours}}},
		"nothing to compare":     {objects: map[snapshot.ObjectName]snapshot.Object{stock: {Labels: ours}}},
		"from a file":            {objects: map[snapshot.ObjectName]snapshot.Object{content: {Labels: ours}}, words: "secret stock was adopted"},
		"inline":                 {inline: &spec.Inline{Labels: ours}, words: "differs in labels.a;"},
	} {
		t.Run(name, func(t *testing.T) {
			object := spec.Object{Kind: spec.Secret, Stock: stock.Name, Content: content.Name, Inline: c.inline}
			wantWords(t, AdoptedObjectWarnings(&snapshot.Stack{Objects: c.objects}, object), c.words)
		})
	}
}
