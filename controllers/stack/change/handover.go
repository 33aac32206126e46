package change

import (
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// This file says whether a holder lets go, and what that means for the service that takes over.

// WhyItKeeps says why a holder will not let go for the rollout in flight. It is empty if it will, or can be stopped.
func (h Holder) WhyItKeeps() string {
	has := h.Name + " has " + h.what()
	switch target := h.Records[h.Target].Stack; {
	case !h.BySpec || h.Status.Write != nil || h.Status.Removal != nil:
		return ""
	case h.Status.From == "" && h.Want() == nil:
		return has + ", and is not ours to stop; apply a manifest that has it, to adopt it, or remove it"
	case h.runsOnce():
		return has + ", and any write could run it; remove it first"
	case h.refused(h.Live):
		return has + ", and the engine refused to stop it"
	case h.Rollout == RolloutFailing:
		return h.whyItKeepsAfterFailure(has)
	case h.Rollout == NoRollout:
		return has
	case h.Want() == nil && !target.Prune && !target.Rollback:
		return has + ", and has left the manifest; to have it hand over and go, " +
			"run `stackop apply --prune` or set spec.prune: true"
	case h.Want() != nil && h.Rollout == RolloutUnderWay && h.Is(Done):
		return has + " again, since someone changed it"
	default:
		return ""
	}
}

func (h Holder) whyItKeepsAfterFailure(has string) string {
	switch {
	case h.Held:
		return has + ", and a person holds it"
	case h.Status.Back != "" || h.Started() || h.Is(PuttingBack):
		return ""
	case h.specIn(h.Stable) != nil:
		return has + ", and stays as it is"
	default:
		return ""
	}
}

// whyItKeepsData says why a holder that the failed rollout brought in must not give storage back to an older image.
func (h Holder) whyItKeepsData(returning *spec.Service) string {
	decided := h.Rollout == RolloutFailing && h.BySpec && h.Status.Write == nil && h.Status.Back == "" && !h.Started()
	if !decided || len(h.What.Storage()) == 0 || h.Is(Failed, PuttingBack) || !h.Live.Health().Full() ||
		sameImage(h.Live.Spec, returning.Spec) {
		return ""
	}
	return h.Name + " has come up on " + h.what() + " with another image, and may have migrated the data"
}

// sameImage goes by the digests, or by the references if a registry gave none for one of the two.
func sameImage(a, b swarm.ServiceSpec) bool {
	referenceA, digestA, _ := strings.Cut(a.TaskTemplate.ContainerSpec.Image, "@")
	referenceB, digestB, _ := strings.Cut(b.TaskTemplate.ContainerSpec.Image, "@")
	if digestA == "" || digestB == "" {
		return referenceA == referenceB
	}
	return digestA == digestB
}

// MustBeStopped reports whether a holder lets go only if it is stopped, as no write of its own is due before.
func (h Holder) MustBeStopped() bool {
	due := h.Status.Write != nil || h.Status.Removal != nil || h.Started() || h.Is(PuttingBack)
	return h.BySpec && !h.Held && !due && h.WhyItKeeps() == ""
}

// WaitsForWrite reports whether a holder lets go only after another write to it. So it is with the old tasks that
// a paused update has left.
func (h Holder) WaitsForWrite() bool {
	return h.BySpec || (h.Live != nil && h.Live.UpdateState() == swarm.UpdateStatePaused &&
		h.Live.Tasks.Any(func(t observed.Task) bool { return t.Up() && !h.Live.RunsCurrentSpec(t) }))
}

// Destination is the record whose spec the service waits to be given, or empty if it waits for none.
func (in Input) Destination() v1alpha1.RecordKey {
	switch {
	case in.Held || in.Status.Write != nil || in.Status.Watch != nil:
		return ""
	case in.Is(Blocked):
		return in.Target
	case in.Is(PuttingBack):
		return in.Status.Back
	default:
		return ""
	}
}

// TakesOver reports whether the rollout gives the service something that another had.
func (in Input) TakesOver() bool { return in.Status.Change != nil && len(in.Status.Change.Takes) > 0 }

// liveGiver is the first of the services that this one takes over from which still runs, or nil.
func (in Input) liveGiver() *observed.Service {
	if !in.TakesOver() {
		return nil
	}
	for _, handover := range in.Status.Change.Takes {
		if live := in.Swarm.Live(handover.From); live != nil && !spec.Stopped(live.Spec) {
			return live
		}
	}
	return nil
}

// handsOver reports whether something has passed between this service and another since its way back.
func (in Input) handsOver() bool {
	before, after := in.claimsIn(in.Status.Back), in.claimsIn(in.Status.From)
	given, taken := before.Without(after), after.Without(before)
	if in.Status.Back == "" || len(given)+len(taken) == 0 {
		return false
	}
	for name := range in.Statuses {
		other := in.Service(name)
		if len(given.Among(other.claimsIn(in.Status.From)))+len(taken.Among(other.claimsIn(in.Status.Back))) > 0 {
			return true
		}
	}
	return false
}

// ChooseForTaker sets how a change that takes something over is tried. Its giver is stopped or updated
// for it, so even a new service has a trial. giverGoesFirst says that a giver lets go in an earlier wave.
func (in Input) ChooseForTaker(change *v1alpha1.Change, givers []Holder, giverGoesFirst bool) {
	storage := slices.IndexFunc(givers, func(h Holder) bool { return len(h.What.Storage()) > 0 })
	want := in.Want()
	switch {
	case change.Stage != v1alpha1.StageWaiting || change.Kind == v1alpha1.ChangeSchedule || want.Cron():
	case storage >= 0:
		change.Strategy, change.Reason = v1alpha1.StrategyRolling, "it takes over "+givers[storage].what()
	case change.Kind == v1alpha1.ChangeRun, change.Kind == v1alpha1.ChangeCreate && giverGoesFirst:
		change.Strategy, change.Reason = v1alpha1.StrategyRolling, "it takes over "+givers[0].what()
	case change.Kind == v1alpha1.ChangeCreate:
		change.Strategy, change.Reason = strategy.Choose(want, want.Spec, want.Spec)
	}
	if change.Strategy == v1alpha1.StrategyBlueGreen && change.Kind != v1alpha1.ChangeUpdate {
		change.Strategy, change.Reason = v1alpha1.StrategyCanary, "it has no routes to switch until it has taken over"
	}
}
