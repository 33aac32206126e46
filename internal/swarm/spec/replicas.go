package spec

import "github.com/docker/docker/api/types/swarm"

// FieldReplicas is the Difference.Field of a service's count.
const FieldReplicas = "deploy.replicas"

// NoCount is the Count of a service whose manifest leaves its replicas to others.
const NoCount = -1

// Count is the number of replicas that the manifest holds s to, or NoCount.
func (s *Service) Count() int {
	if !givesReplicas(s.Spec.Mode) || s.ignores(FieldReplicas) {
		return NoCount
	}
	return Replicas(s.Spec)
}

// Scaled returns a replicated service's spec with another count. The rest is shared with s.
func Scaled(s swarm.ServiceSpec, replicas int) swarm.ServiceSpec {
	s.Mode = swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: new(uint64(max(replicas, 0)))}}
	return s
}
