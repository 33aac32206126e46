package spec

import "github.com/docker/docker/api/types/swarm"

// disowns reports whether s has no say in a field, even when it is deployed.
func (s *Service) disowns(g gap) bool {
	return (g.field.name == FieldReplicas && !givesReplicas(s.Spec.Mode)) || s.ignores(g.name())
}

// tolerates reports whether a live service may differ from s in this way.
func (s *Service) tolerates(g gap) bool {
	switch {
	case s.disowns(g), g.isExtraLabel():
		return true
	case g.field.name == FieldReplicas:
		return s.Cron()
	case g.field.name == fieldUpdateConfig:
		// The planner writes its own where there is none, and for all that may run to completion.
		return s.Spec.UpdateConfig == nil || valueOf(s.OneShot) || IsJob(s.Spec) ||
			RestartCondition(s.Spec) != swarm.RestartPolicyConditionAny
	default:
		return false
	}
}

// isExtraLabel reports whether the gap is a label that only the first spec has.
func (g gap) isExtraLabel() bool {
	return g.to == nil && (g.field.name == fieldLabels || g.field.name == fieldServiceLabels)
}

// sets reports whether s gives a value for the gap's entry. A nil Service gives none.
func (s *Service) sets(g gap) bool {
	if s == nil {
		return false
	}
	_, present := g.field.entries(&s.Spec)[g.key]
	return present
}

func givesReplicas(mode swarm.ServiceMode) bool {
	job := valueOf(mode.ReplicatedJob)
	return valueOf(mode.Replicated).Replicas != nil || job.TotalCompletions != nil || job.MaxConcurrent != nil
}
