package change

import (
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Rebase plans an update again for a newer version of its service, and reports whether it is still to be made.
func Rebase(in Input, o op.Operation, newer swarm.Service) (op.Operation, bool) {
	if !o.Rebasable() || newer.ID != o.ID {
		return op.Operation{}, false
	}
	newer.Spec, newer.PreviousSpec = spec.Named(newer.Spec, in.Swarm.NetworkName), in.Live.PreviousSpec
	// The tasks are not read again, so this is safe only if the other writer's change has left them alone.
	if spec.Restarts(in.Live.Spec, newer.Spec) || spec.ModeChanges(in.Live.Spec, newer.Spec) {
		return op.Operation{}, false
	}
	in.Live = &observed.Service{Service: newer, Tasks: in.Live.Tasks}

	var next swarm.ServiceSpec
	var wanted bool
	if o.Purpose == op.ForAdoption {
		next, wanted = spec.Stamp(newer.Spec, in.Baseline()), in.NeedsHashLabels()
	} else {
		// A cron service is left to a whole pass, as the other write may have started a run.
		next = in.committedSpec()
		wanted = (in.Status.Write.Stop || !in.specIn(in.Status.Write.Record).Cron()) &&
			!in.showsWrite() && !strategy.WouldOverlap(in.Live, next)
	}
	bound, err := spec.Bind(next, in.Swarm.IDs)
	o.Spec, o.Version = bound, newer.Version
	return o, wanted && err == nil
}
