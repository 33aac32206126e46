package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/internal/text"
)

// conditions follow from the status once its phase and message are set.
func (s state) conditions() []metav1.Condition {
	phase := s.status.Phase
	return []metav1.Condition{
		condition(v1alpha1.ConditionReady, phase == v1alpha1.PhaseReady, string(phase), s.status.Message),
		s.reconcilingCondition(), s.stalledCondition(), s.driftedCondition(),
	}
}

func condition(kind string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

func (s state) reconcilingCondition() metav1.Condition {
	const kind = v1alpha1.ConditionReconciling
	switch phase, removing := s.status.Phase, s.where(isRemoving); {
	case phase == v1alpha1.PhaseAwaitingPromotion:
		return condition(kind, false, string(phase), "the rollout waits for a person")
	case s.status.Rollout != nil:
		return condition(kind, true, string(phase),
			fmt.Sprintf("revision %d is being rolled out", s.status.Rollout.Revision))
	case s.status.Deletion != nil:
		return condition(kind, true, string(phase), "the stack is being deleted")
	case s.restarting() != "":
		return condition(kind, true, "Restarting", "restarting "+s.restarting())
	case len(removing) > 0:
		return condition(kind, true, "Pruning", "removing "+text.List(removing))
	default:
		return condition(kind, false, "Idle", "no rollout or removal is under way")
	}
}

func (s state) stalledCondition() metav1.Condition {
	switch phase := s.status.Phase; phase {
	case v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid, v1alpha1.PhaseOrphaned, v1alpha1.PhaseAwaitingPromotion:
		return condition(v1alpha1.ConditionStalled, true, string(phase), s.status.Message)
	default:
		return condition(v1alpha1.ConditionStalled, false, "NoActionNeeded",
			"no revision has failed or awaits promotion")
	}
}

func (s state) driftedCondition() metav1.Condition {
	if drifted := s.where(change.Input.Drifted); len(drifted) > 0 {
		return condition(v1alpha1.ConditionDrifted, true, "Drifted",
			"someone has changed "+text.List(drifted)+" outside the manifest")
	}
	return condition(v1alpha1.ConditionDrifted, false, "InSync", "no service has drifted")
}
