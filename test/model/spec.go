package model

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/internal/swarm/engine"
)

var dnsName = regexp.MustCompile(`^[a-zA-Z0-9](?:[-_]*[A-Za-z0-9]+)*$`)

func checkDNSName(name string) error {
	if !dnsName.MatchString(name) {
		return refused("name must be valid as a DNS name component")
	}
	if len(name) > 63 {
		return refused("name must be 63 characters or fewer")
	}
	return nil
}

// admit checks a spec for the service with the given ID, and returns it as the engine would store it.
func (s *Swarm) admit(sent swarm.ServiceSpec, id string) (swarm.ServiceSpec, error) {
	// Going through JSON drops empty lists and maps, as the wire does.
	var spec swarm.ServiceSpec
	if err := json.Unmarshal([]byte(encode(sent)), &spec); err != nil {
		return spec, refused("%v", err)
	}
	if c := spec.TaskTemplate.ContainerSpec; c == nil || c.Image == "" {
		return spec, refused("ContainerSpec: image reference must be provided")
	}
	fill(&spec)
	for i, attachment := range spec.TaskTemplate.Networks {
		at := s.findNetwork(attachment.Target)
		if at < 0 {
			return spec, notFound("network", attachment.Target)
		}
		spec.TaskTemplate.Networks[i].Target = s.networks[at].ID
	}
	if isJob(&spec) && spec.UpdateConfig != nil {
		return spec, refused("Jobs may not have an update config")
	}
	return spec, cmp.Or(checkDNSName(spec.Name), s.checkPorts(&spec, id), s.checkObjects(spec.TaskTemplate.ContainerSpec))
}

func encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// fill sets what the engine always sets.
func fill(spec *swarm.ServiceSpec) {
	template := &spec.TaskTemplate
	spec.Labels = ownLabels(spec.Labels)
	template.Runtime = swarm.RuntimeContainer
	template.ContainerSpec.Isolation = cmp.Or(template.ContainerSpec.Isolation, container.IsolationDefault)
	for i := range template.ContainerSpec.Mounts {
		m := &template.ContainerSpec.Mounts[i]
		m.Type = cmp.Or(m.Type, mount.TypeBind)
	}
	if policy := template.RestartPolicy; policy != nil {
		policy.Condition = cmp.Or(policy.Condition, swarm.RestartPolicyConditionAny)
		policy.MaxAttempts = cmp.Or(policy.MaxAttempts, ptr.To[uint64](0))
	}
	for _, config := range []*swarm.UpdateConfig{spec.UpdateConfig, spec.RollbackConfig} {
		if config != nil {
			config.FailureAction = cmp.Or(config.FailureAction, swarm.UpdateFailureActionPause)
			config.Order = cmp.Or(config.Order, swarm.UpdateOrderStopFirst)
		}
	}
	if endpoint := spec.EndpointSpec; endpoint != nil {
		endpoint.Mode = cmp.Or(endpoint.Mode, swarm.ResolutionModeVIP)
		for i := range endpoint.Ports {
			port := &endpoint.Ports[i]
			port.Protocol = cmp.Or(port.Protocol, swarm.PortConfigProtocolTCP)
			port.PublishMode = cmp.Or(port.PublishMode, swarm.PortConfigPublishModeIngress)
		}
	}
	fillMode(&spec.Mode)
}

func fillMode(mode *swarm.ServiceMode) {
	one := ptr.To[uint64](1)
	switch {
	case mode.Global != nil, mode.GlobalJob != nil:
	case mode.ReplicatedJob != nil:
		job := mode.ReplicatedJob
		job.MaxConcurrent = cmp.Or(job.MaxConcurrent, one)
		job.TotalCompletions = cmp.Or(job.TotalCompletions, job.MaxConcurrent)
	case mode.Replicated == nil || mode.Replicated.Replicas == nil:
		mode.Replicated = &swarm.ReplicatedService{Replicas: one}
	}
}

func isJob(spec *swarm.ServiceSpec) bool {
	return spec.Mode.ReplicatedJob != nil || spec.Mode.GlobalJob != nil
}

func sameMode(a, b swarm.ServiceMode) bool {
	return (a.Replicated == nil) == (b.Replicated == nil) && (a.Global == nil) == (b.Global == nil) &&
		(a.ReplicatedJob == nil) == (b.ReplicatedJob == nil)
}

func ports(spec *swarm.ServiceSpec) []swarm.PortConfig {
	if spec.EndpointSpec == nil {
		return nil
	}
	return spec.EndpointSpec.Ports
}

func samePort(a, b swarm.PortConfig) bool {
	return a.PublishedPort != 0 && a.PublishedPort == b.PublishedPort && a.Protocol == b.Protocol
}

func (s *Swarm) checkPorts(spec *swarm.ServiceSpec, id string) error {
	const ingress = swarm.PortConfigPublishModeIngress
	for _, port := range ports(spec) {
		if port.PublishMode == ingress && spec.EndpointSpec.Mode == swarm.ResolutionModeDNSRR {
			return refused("EndpointSpec: port published with ingress mode can't be used with dnsrr mode")
		}
		for _, other := range s.services {
			for _, taken := range ports(&other.Spec) {
				switch {
				case other.ID == id || !samePort(port, taken):
				case taken.PublishMode == ingress:
					return refused("port '%d' is already in use by service '%s' (%s) as an ingress port", port.PublishedPort, other.Spec.Name, other.ID)
				case port.PublishMode == ingress:
					return refused("port '%d' is already in use by service '%s' (%s) as a host-published port", port.PublishedPort, other.Spec.Name, other.ID)
				}
			}
		}
	}
	return nil
}

func (s *Swarm) checkObjects(c *swarm.ContainerSpec) error {
	for _, r := range c.Secrets {
		if !slices.ContainsFunc(s.secrets, func(o swarm.Secret) bool { return o.ID == r.SecretID && o.Spec.Name == r.SecretName }) {
			return engine.NewError(engine.ErrNotFound, "secret not found: "+r.SecretName)
		}
	}
	for _, r := range c.Configs {
		if !slices.ContainsFunc(s.configs, func(o swarm.Config) bool { return o.ID == r.ConfigID && o.Spec.Name == r.ConfigName }) {
			return engine.NewError(engine.ErrNotFound, "config not found: "+r.ConfigName)
		}
	}
	return nil
}

// specVersion is one stored spec, in the parts that decide whether a task is out of date.
type specVersion struct {
	template, placement, endpoint string
	auth                          string
}

func specVersionOf(spec *swarm.ServiceSpec, auth string) *specVersion {
	template := spec.TaskTemplate
	template.Placement = nil
	return &specVersion{encode(template), encode(spec.TaskTemplate.Placement), encode(spec.EndpointSpec), auth}
}

// dirty reports whether the updater would replace t.
func (s *Swarm) dirty(svc *service, t *task) bool {
	want, have := svc.specVersion, t.specVersion
	if want == have {
		return false
	}
	if want.placement != have.placement && want.template == have.template && want.auth == have.auth {
		n := s.nodeOf(t)
		return n == nil || !allowed(&svc.Spec.TaskTemplate, n)
	}
	pulled := t.wanted() && !t.ended() && (t.started() || t.Status.State == swarm.TaskStateReady)
	return want.template != have.template || want.placement != have.placement || want.endpoint != have.endpoint ||
		(want.auth != have.auth && !pulled)
}
