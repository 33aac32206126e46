package spec

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"
)

// Stateful reports whether s has a writable volume or bind mount.
func Stateful(s swarm.ServiceSpec) bool {
	return slices.ContainsFunc(theContainer.read(&s).Mounts, func(m mount.Mount) bool {
		kind := mountType(m)
		return !m.ReadOnly && (kind == mount.TypeVolume || kind == mount.TypeBind || kind == mount.TypeCluster)
	})
}

// MountsDockerSocket reports whether s mounts the engine's socket or its
// directory. Read-only makes no difference to a socket.
func MountsDockerSocket(s swarm.ServiceSpec) bool {
	return slices.ContainsFunc(theContainer.read(&s).Mounts, func(m mount.Mount) bool {
		source := cleanPath(m.Source)
		switch mountType(m) {
		case mount.TypeBind:
			return path.Base(source) == "docker.sock" || source == "/var/run" || source == "/run"
		case mount.TypeNamedPipe:
			return strings.HasSuffix(source, "docker_engine")
		default:
			return false
		}
	})
}

// Networks lists the networks that s joins, wherever the spec keeps them.
func Networks(s swarm.ServiceSpec) []swarm.NetworkAttachmentConfig {
	if len(s.TaskTemplate.Networks) == 0 && len(*legacyNetworks(&s)) > 0 {
		return *legacyNetworks(&s)
	}
	return s.TaskTemplate.Networks
}

// OnHostNetwork reports whether s shares its node's network stack.
func OnHostNetwork(s swarm.ServiceSpec) bool {
	return slices.ContainsFunc(Networks(s), func(n swarm.NetworkAttachmentConfig) bool {
		return n.Target == network.NetworkHost
	})
}

// HasHostPorts reports whether s publishes a port in host mode.
func HasHostPorts(s swarm.ServiceSpec) bool {
	return slices.ContainsFunc(theEndpoint.read(&s).Ports, func(p swarm.PortConfig) bool {
		return strings.EqualFold(string(p.PublishMode), string(swarm.PortConfigPublishModeHost))
	})
}

// HasHealthcheck reports whether s itself gives a health check. Its image may have one too.
func HasHealthcheck(s swarm.ServiceSpec) bool {
	test := valueOf(theContainer.read(&s).Healthcheck).Test
	return len(test) > 0 && test[0] != "NONE"
}

// Grace is how long a task may take to exit after its stop signal.
func Grace(t swarm.TaskSpec) time.Duration {
	if period := valueOf(t.ContainerSpec).StopGracePeriod; period != nil {
		return *period
	}
	return defaultStopGrace
}

// StopsFirst reports whether an update to s stops an old task before it starts the new one, as it does by default.
func StopsFirst(s swarm.ServiceSpec) bool {
	return valueOf(s.UpdateConfig).Order != swarm.UpdateOrderStartFirst
}

// AnonymousVolumes lists where s mounts a volume that has no name, and so goes with each task.
func AnonymousVolumes(s swarm.ServiceSpec) []string {
	var targets []string
	for _, m := range theContainer.read(&s).Mounts {
		if mountType(m) == mount.TypeVolume && m.Source == "" && !m.ReadOnly {
			targets = append(targets, m.Target)
		}
	}
	return targets
}

// RequiredPaths lists the bind sources without which a node rejects every task of s.
func RequiredPaths(s swarm.ServiceSpec) []string {
	var paths []string
	for _, m := range theContainer.read(&s).Mounts {
		fixed := !valueOf(m.BindOptions).CreateMountpoint && !strings.Contains(m.Source, "{{")
		if mountType(m) == mount.TypeBind && fixed {
			paths = append(paths, m.Source)
		}
	}
	return paths
}

// IsJob reports whether s is a replicated or a global job.
func IsJob(s swarm.ServiceSpec) bool {
	return s.Mode.ReplicatedJob != nil || s.Mode.GlobalJob != nil
}

// IsGlobal reports whether s runs on every node, as a service or as a job.
func IsGlobal(s swarm.ServiceSpec) bool {
	return s.Mode.Global != nil || s.Mode.GlobalJob != nil
}

// RestartCondition is when Swarm restarts the tasks of s.
func RestartCondition(s swarm.ServiceSpec) swarm.RestartPolicyCondition {
	return cmp.Or(valueOf(s.TaskTemplate.RestartPolicy).Condition, swarm.RestartPolicyConditionAny)
}

// Replicas is how many tasks s asks for: 1 if it does not say, the total
// completions of a replicated job, and 0 in a global mode.
func Replicas(s swarm.ServiceSpec) int {
	count := valueOf(s.Mode.Replicated).Replicas
	if job := s.Mode.ReplicatedJob; job != nil {
		count = cmp.Or(job.TotalCompletions, job.MaxConcurrent)
	}
	switch {
	case IsGlobal(s):
		return 0
	case count == nil:
		return 1
	default:
		return int(min(*count, math.MaxInt))
	}
}

func concurrency(job *swarm.ReplicatedJob) uint64 {
	if job.MaxConcurrent == nil {
		return 1
	}
	return *job.MaxConcurrent
}

// DeclaredOneShot reports whether the manifest says that s runs to completion.
// Under on-failure only its tasks can tell.
func (s *Service) DeclaredOneShot() bool {
	if s.OneShot != nil {
		return *s.OneShot
	}
	return IsJob(s.Spec) || RestartCondition(s.Spec) == swarm.RestartPolicyConditionNone
}

// Cron reports whether s is a one-shot at 0 replicas, which a cron tool runs by scaling it.
func (s *Service) Cron() bool {
	return s.DeclaredOneShot() && !IsGlobal(s.Spec) && Replicas(s.Spec) == 0
}
