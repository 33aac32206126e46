package spec

import (
	"encoding/json"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Stop returns the update that stops all of a service's tasks, each in its own time, and
// frees its ports. Scaling to 0 would delete the tasks' logs and the count of replicas, and
// cannot stop a global service; a constraint that no node meets does neither.
func Stop(s swarm.ServiceSpec) swarm.ServiceSpec {
	s = Clone(s)
	if !Stopped(s) {
		placement := thePlacement.write(&s)
		placement.Constraints = append(placement.Constraints, Nowhere)
	}
	if s.EndpointSpec != nil && len(s.EndpointSpec.Ports) > 0 {
		ports, _ := json.Marshal(s.EndpointSpec.Ports)
		if s.Labels == nil {
			s.Labels = map[string]string{}
		}
		s.Labels[v1alpha1.LabelFreedPorts] = string(ports)
		s.EndpointSpec.Ports = nil
	}
	// No new task can start, so under any other update config Swarm would stop some tasks or none.
	s.UpdateConfig = &swarm.UpdateConfig{
		Order: swarm.UpdateOrderStopFirst, FailureAction: swarm.UpdateFailureActionContinue,
	}
	return s
}

// Stopped reports whether Stop has been applied to s. A job is parked instead.
func Stopped(s swarm.ServiceSpec) bool { return !IsJob(s) && RunsNowhere(s.TaskTemplate) }

// RunsNowhere reports whether a task has the constraint that no node meets.
func RunsNowhere(t swarm.TaskSpec) bool {
	return t.Placement != nil && slices.Contains(t.Placement.Constraints, Nowhere)
}

// Unstopped undoes Stop. It takes the ports and the update config from before, the spec as it was, if that is known.
func Unstopped(s, before swarm.ServiceSpec) swarm.ServiceSpec {
	s, before = Clone(s), Clone(before)
	placement := thePlacement.write(&s)
	placement.Constraints = slices.DeleteFunc(placement.Constraints, func(c string) bool { return c == Nowhere })
	ports := theEndpoint.read(&before).Ports
	if len(ports) == 0 {
		_ = json.Unmarshal([]byte(s.Labels[v1alpha1.LabelFreedPorts]), &ports) // Without the label there were none.
	}
	delete(s.Labels, v1alpha1.LabelFreedPorts)
	if len(ports) > 0 {
		theEndpoint.write(&s).Ports = ports
	}
	s.UpdateConfig = before.UpdateConfig
	return s
}
