package contract

import (
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

var serviceClauses = clauses{
	"what is read back": func(s *subject) {
		networkID := s.network()
		build := func() swarm.ServiceSpec {
			spec := s.spec(0, "B=1", "A=2")
			// The client library would shorten this name, and so restart every task.
			spec.TaskTemplate.ContainerSpec.Image = "docker.io/library/nginx"
			spec.TaskTemplate.ContainerSpec.Mounts = []mount.Mount{{Source: "/b", Target: "/b"}}
			spec.TaskTemplate.Networks = []swarm.NetworkAttachmentConfig{{Target: s.name, Aliases: []string{"z", "a"}}}
			spec.TaskTemplate.RestartPolicy, spec.UpdateConfig = &swarm.RestartPolicy{}, &swarm.UpdateConfig{}
			spec.EndpointSpec = &swarm.EndpointSpec{Ports: []swarm.PortConfig{{TargetPort: 80}}}
			return spec
		}
		s.create(build())

		want := build()
		want.TaskTemplate.Runtime = swarm.RuntimeContainer
		want.TaskTemplate.ContainerSpec.Isolation = container.IsolationDefault
		want.TaskTemplate.ContainerSpec.Mounts[0].Type = mount.TypeBind
		want.TaskTemplate.Networks[0].Target = networkID
		want.TaskTemplate.RestartPolicy = &swarm.RestartPolicy{Condition: swarm.RestartPolicyConditionAny, MaxAttempts: new(uint64(0))}
		want.UpdateConfig = &swarm.UpdateConfig{FailureAction: swarm.UpdateFailureActionPause, Order: swarm.UpdateOrderStopFirst}
		want.EndpointSpec = &swarm.EndpointSpec{Mode: swarm.ResolutionModeVIP, Ports: []swarm.PortConfig{
			{TargetPort: 80, Protocol: swarm.PortConfigProtocolTCP, PublishMode: swarm.PortConfigPublishModeIngress},
		}}
		same(s, "the spec", want, s.service().Spec)
	},

	"updates compare and swap": func(s *subject) {
		id := s.create(s.spec(0))
		before := s.service()
		s.update(relabel)
		s.fails(s.swarm.UpdateService(s.Context(), id, before.Version, before.Spec, ""), engine.ErrConflict, "update out of sequence")
		same(s, "the previous spec", &before.Spec, s.service().PreviousSpec)

		s.must(s.swarm.RemoveService(s.Context(), id))
		s.create(s.spec(0))
		s.fails(s.swarm.UpdateService(s.Context(), id, s.service().Version, before.Spec, ""), engine.ErrNotFound, "service "+id+" not found")
		s.fails(s.swarm.RemoveService(s.Context(), id), engine.ErrNotFound, "service "+id+" not found")
	},

	"what cannot be updated": func(s *subject) {
		s.create(s.spec(0))
		s.fails(s.tryUpdate(func(spec *swarm.ServiceSpec) { spec.Mode = swarm.ServiceMode{Global: &swarm.GlobalService{}} }),
			engine.ErrRefused, "service mode change is not allowed")
		s.fails(s.tryUpdate(func(spec *swarm.ServiceSpec) { spec.Name += "2" }),
			engine.ErrRefused, "renaming services is not supported")
	},

	"what cannot be created": func(s *subject) {
		port := []swarm.PortConfig{{TargetPort: 80, PublishedPort: 8123}}
		first := s.spec(0)
		first.EndpointSpec = &swarm.EndpointSpec{Ports: port}
		s.create(first)
		refused := func(kind error, words string, change func(*swarm.ServiceSpec)) {
			s.Helper()
			spec := s.spec(0)
			spec.Name += "2"
			change(&spec)
			s.fails(errorOf(s.swarm.CreateService(s.Context(), spec, "")), kind, words)
		}
		refused(engine.ErrConflict, "name conflicts", func(spec *swarm.ServiceSpec) { spec.Name = strings.ToUpper(s.name) })
		refused(engine.ErrRefused, "name must be valid", func(spec *swarm.ServiceSpec) { spec.Name += ".a" })
		refused(engine.ErrRefused, "name must be 63", func(spec *swarm.ServiceSpec) { spec.Name = strings.Repeat("n", 64) })
		refused(engine.ErrRefused, "port '8123' is already in use", func(spec *swarm.ServiceSpec) { spec.EndpointSpec = first.EndpointSpec })
		refused(engine.ErrRefused, "EndpointSpec: port published with ingress mode", func(spec *swarm.ServiceSpec) {
			spec.EndpointSpec = &swarm.EndpointSpec{Mode: swarm.ResolutionModeDNSRR, Ports: port}
		})
		refused(engine.ErrRefused, "Jobs may not have an update config", func(spec *swarm.ServiceSpec) {
			spec.Mode, spec.UpdateConfig = swarm.ServiceMode{GlobalJob: &swarm.GlobalJob{}}, &swarm.UpdateConfig{}
		})
		refused(engine.ErrNotFound, "network absent not found", func(spec *swarm.ServiceSpec) {
			spec.TaskTemplate.Networks = []swarm.NetworkAttachmentConfig{{Target: "absent"}}
		})
		refused(engine.ErrNotFound, "config not found: absent", func(spec *swarm.ServiceSpec) { mountConfig(spec, "id", "absent") })
	},

	"what a service uses stays": func(s *subject) {
		config, networkID, spec := s.config(s.name, nil), s.network(), s.spec(0)
		mountConfig(&spec, config.ID, s.name)
		spec.TaskTemplate.Networks = []swarm.NetworkAttachmentConfig{{Target: networkID}}
		s.create(spec)
		s.fails(s.swarm.RemoveConfig(s.Context(), config.ID), engine.ErrRefused, "config '"+s.name+"' is in use")
		s.fails(s.swarm.RemoveNetwork(s.Context(), networkID), engine.ErrRefused, "network "+networkID+" is in use by service")

		s.update(func(spec *swarm.ServiceSpec) { *spec = s.spec(0) })
		s.must(s.swarm.RemoveConfig(s.Context(), config.ID))
		s.must(s.swarm.RemoveNetwork(s.Context(), networkID))
	},

	"a mounted secret stays": func(s *subject) {
		secret := swarm.SecretSpec{Annotations: swarm.Annotations{Name: s.name}, Data: []byte("x")}
		id, err := s.swarm.CreateSecret(s.Context(), secret)
		s.must(err)
		spec := s.spec(0)
		spec.TaskTemplate.ContainerSpec.Secrets = []*swarm.SecretReference{{
			SecretID: id, SecretName: s.name,
			File: &swarm.SecretReferenceFileTarget{Name: "file", UID: "0", GID: "0", Mode: 0o444},
		}}
		s.create(spec)
		s.fails(s.swarm.RemoveSecret(s.Context(), id), engine.ErrRefused,
			"secret '"+s.name+"' is in use by the following service: "+s.name)

		s.update(func(spec *swarm.ServiceSpec) { *spec = s.spec(0) })
		s.must(s.swarm.RemoveSecret(s.Context(), id))
	},
}

func mountConfig(spec *swarm.ServiceSpec, id, name string) {
	spec.TaskTemplate.ContainerSpec.Configs = []*swarm.ConfigReference{{
		ConfigID: id, ConfigName: name, File: &swarm.ConfigReferenceFileTarget{Name: "/file", UID: "0", GID: "0", Mode: 0o444},
	}}
}
