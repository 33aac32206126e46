package claim

import (
	"testing"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/fixture"
)

func TestWhatTwoServicesContend(t *testing.T) {
	type edit = func(*swarm.ServiceSpec)
	mounts := func(m mount.Mount) edit {
		return func(s *swarm.ServiceSpec) { s.TaskTemplate.ContainerSpec.Mounts = []mount.Mount{m} }
	}
	bind := func(source string) edit { return mounts(mount.Mount{Source: source}) }
	volume := func(source, subpath string, options map[string]string) edit {
		return mounts(mount.Mount{Type: mount.TypeVolume, Source: source, VolumeOptions: &mount.VolumeOptions{
			Subpath: subpath, DriverConfig: &mount.Driver{Options: options},
		}})
	}
	nfs := func(server string) map[string]string {
		return map[string]string{"o": "rw,addr=" + server, "device": ":/export"}
	}
	port := func(p swarm.PortConfig) edit {
		return func(s *swarm.ServiceSpec) { s.EndpointSpec = &swarm.EndpointSpec{Ports: []swarm.PortConfig{p}} }
	}
	then := func(first, second edit) edit { return func(s *swarm.ServiceSpec) { first(s); second(s) } }
	idle := func(s *swarm.ServiceSpec) { *s.Mode.Replicated.Replicas = 0 }
	stop := func(s *swarm.ServiceSpec) { *s = spec.Stop(*s) }
	data, http := volume("data", "", nil), port(swarm.PortConfig{PublishedPort: 80})

	for name, c := range map[string]struct {
		a, b edit
		want bool
	}{
		"one volume":                 {data, data, true},
		"a longer name":              {data, volume("data2", "", nil), false},
		"a volume and its subpath":   {data, volume("data", "pg", nil), true},
		"two subpaths":               {volume("data", "a", nil), volume("data", "b", nil), false},
		"read-only":                  {data, mounts(mount.Mount{Type: mount.TypeVolume, Source: "data", ReadOnly: true}), false},
		"anonymous":                  {volume("", "", nil), volume("", "", nil), false},
		"a volume for each slot":     {volume("d{{.Task.Slot}}", "", nil), volume("d{{.Task.Slot}}", "", nil), true},
		"a volume for each service":  {volume("{{.Service.Name}}", "", nil), volume("{{.Service.Name}}", "", nil), false},
		"one path, spelt twice":      {bind("/srv/data/"), bind("/srv//data"), true},
		"a directory within":         {bind("/srv"), bind("/srv/data"), true},
		"the root":                   {bind("/"), bind("/srv"), true},
		"a directory beside":         {bind("/srv/data"), bind("/srv/database"), false},
		"a volume that is that path": {bind("/srv/data"), volume("v", "", map[string]string{"o": "bind", "device": "/srv/data"}), true},
		"one export":                 {volume("a", "", nfs("10.0.0.5")), volume("b", "", nfs("10.0.0.5")), true},
		"two servers":                {volume("a", "", nfs("10.0.0.5")), volume("b", "", nfs("10.0.0.6")), false},
		"a port in two modes":        {http, port(swarm.PortConfig{PublishedPort: 80, Protocol: "tcp", PublishMode: "host"}), true},
		"a longer port":              {http, port(swarm.PortConfig{PublishedPort: 8080}), false},
		"another protocol":           {http, port(swarm.PortConfig{PublishedPort: 80, Protocol: "udp"}), false},
		"ports that Swarm picks":     {port(swarm.PortConfig{TargetPort: 80}), port(swarm.PortConfig{TargetPort: 80}), false},
		"no replicas keep a port":    {http, then(http, idle), true},
		"and no volume":              {data, then(data, idle), false},
		"stopped":                    {then(data, http), then(then(data, http), stop), false},
	} {
		a, b := Of(fixture.Service("a", "app", c.a).Spec).Between(), Of(fixture.Service("b", "app", c.b).Spec).Between()
		if ab, ba := len(a.Among(b)) > 0, len(b.Among(a)) > 0; ab != c.want || ba != c.want {
			t.Errorf("%s: %v and %v contend: %t, %t", name, a, b, ab, ba)
		}
	}
}
