package v1alpha1

// Phase is the state of a stack, a revision or an action, in one word.
type Phase string

// The phases of a stack or a revision.
const (
	PhaseProgressing       Phase = "Progressing"
	PhaseCanary            Phase = "Canary"
	PhaseAwaitingPromotion Phase = "AwaitingPromotion"
	PhasePromoting         Phase = "Promoting"
	PhaseReady             Phase = "Ready"
	PhaseDegraded          Phase = "Degraded"
	PhaseFailed            Phase = "Failed"
	PhaseInvalid           Phase = "Invalid"
	PhaseSuperseded        Phase = "Superseded"
	PhaseOrphaned          Phase = "Orphaned"
	PhaseDeleting          Phase = "Deleting"
)

// The phases in which an action ends. A delete is PhaseDeleting until it is done.
// A restart is PhaseProgressing meanwhile, and may also end as PhaseFailed.
const (
	PhaseDone     Phase = "Done"
	PhaseRejected Phase = "Rejected"
)

// InFlight reports whether a revision in this phase is still being rolled out.
func (p Phase) InFlight() bool {
	return p == PhaseProgressing || p == PhaseCanary || p == PhaseAwaitingPromotion || p == PhasePromoting
}

// The types of a stack's conditions.
const (
	ConditionReady       = "Ready"       // the target revision is in force and healthy
	ConditionReconciling = "Reconciling" // a rollout, a restart or a removal is under way
	ConditionStalled     = "Stalled"     // nothing more happens until a person acts
	ConditionDrifted     = "Drifted"     // a live service differs from what we wrote
)
