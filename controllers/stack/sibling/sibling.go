// Package sibling builds the services that stand beside a stable one while it
// is rolled out: its canary, its checks, and the test of an image.
// It is pure.
//
// No sibling is ever restarted by Swarm, so its tasks are the whole record of
// how it fared.
package sibling

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	maxName    = 63
	hashLength = 6
)

// Identity says whose sibling a service is.
type Identity struct {
	// Service is the stable service's name in the Compose file.
	Stack, Service string
	Role           v1alpha1.Role
	// Trial tells one attempt's siblings from the next one's.
	Trial string
}

// Of returns the identity of a canary or a check, and false for any other service.
func Of(s swarm.ServiceSpec) (Identity, bool) {
	id := Identity{
		Stack:   s.Labels[v1alpha1.LabelStack],
		Service: s.Labels[v1alpha1.LabelSiblingOf],
		Role:    v1alpha1.Role(s.Labels[v1alpha1.LabelRole]),
		Trial:   s.Labels[v1alpha1.LabelTrial],
	}
	if id.Stack == "" || id.Service == "" || (id.Role != v1alpha1.RoleCanary && id.Role != v1alpha1.RoleCheck) {
		return Identity{}, false
	}
	return id, true
}

// OfTask names the stable service whose canary or check a task is, if it is one.
func OfTask(t swarm.Task) string {
	if t.Spec.ContainerSpec == nil {
		return ""
	}
	return t.Spec.ContainerSpec.Labels[v1alpha1.LabelSiblingOf]
}

// Name returns STACK_SERVICE-suffix. Where that is too long, or taken, a hash
// goes before the suffix and the service's name is cut to fit.
func Name(stack, service, suffix string, taken func(name string) bool) string {
	prefix := spec.FullName(stack, "")
	name := prefix + service + "-" + suffix
	for attempt := 0; (attempt == 0 && len(name) > maxName) || (taken != nil && taken(name)); attempt++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d", service, suffix, attempt))
		hash := hex.EncodeToString(sum[:])[:hashLength]
		tail := hash + "-" + suffix
		switch room := maxName - len(prefix) - len(tail); {
		case room < 0:
			name = prefix + hash
		case room <= len("-"):
			name = prefix + tail
		default:
			name = prefix + service[:min(len(service), room-len("-"))] + "-" + tail
		}
	}
	return name
}

// Stop returns the update that takes a canary out of the proxy, frees its ports and stops
// its tasks, and false if that has been done. Scaling to 0 would delete the tasks
// and their logs; a constraint that no node meets keeps both.
func Stop(canary swarm.ServiceSpec) (swarm.ServiceSpec, bool) {
	stopped := Unexpose(canary)
	if Stopped(stopped) {
		return stopped, traffic.Joined(canary)
	}
	if stopped.EndpointSpec != nil {
		stopped.EndpointSpec.Ports = nil
	}
	if stopped.TaskTemplate.Placement == nil {
		stopped.TaskTemplate.Placement = &swarm.Placement{}
	}
	stopped.TaskTemplate.Placement.Constraints = append(stopped.TaskTemplate.Placement.Constraints, spec.Nowhere)
	return stopped, true
}

// Stopped reports whether Stop has been applied to s.
func Stopped(s swarm.ServiceSpec) bool { return spec.RunsNowhere(s.TaskTemplate) }

// service is what all siblings have in common, around a template that it takes over.
func service(id Identity, name string, tasks int, template swarm.TaskSpec) swarm.ServiceSpec {
	template.RestartPolicy = &swarm.RestartPolicy{Condition: swarm.RestartPolicyConditionNone}
	template.ContainerSpec.Labels = inertLabels(template.ContainerSpec.Labels, id)
	// This tells a sibling's tasks from stable ones after their service is gone.
	template.ContainerSpec.Labels[v1alpha1.LabelSiblingOf] = id.Service

	labels := inertLabels(nil, id)
	labels[v1alpha1.LabelRole] = string(id.Role)
	labels[v1alpha1.LabelStack] = id.Stack
	labels[v1alpha1.LabelSiblingOf] = id.Service
	labels[v1alpha1.LabelTrial] = id.Trial

	return swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: name, Labels: labels},
		TaskTemplate: template,
		Mode:         swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: new(uint64(tasks))}},
		// Stop relies on this to stop every task at once, with no replacement able to start.
		UpdateConfig: &swarm.UpdateConfig{
			Order: swarm.UpdateOrderStopFirst, FailureAction: swarm.UpdateFailureActionContinue,
		},
		EndpointSpec: Endpoint(nil),
	}
}

// inertLabels keeps only the labels that are known to attract no proxy, monitor or cron tool.
func inertLabels(labels map[string]string, id Identity) map[string]string {
	kept := traffic.Leave()
	kept[v1alpha1.LabelNamespace] = id.Stack
	for key, value := range labels {
		if strings.HasPrefix(key, "org.opencontainers.") || strings.HasPrefix(key, "org.label-schema.") {
			kept[key] = value
		}
	}
	return kept
}

// anonymous joins the networks of s under no alias.
func anonymous(s swarm.ServiceSpec) []swarm.NetworkAttachmentConfig {
	networks := spec.Networks(spec.Clone(s))
	for i := range networks {
		networks[i].Aliases = nil
	}
	return networks
}
