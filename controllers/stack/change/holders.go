package change

import (
	"cmp"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// No write gives a service a volume, a path or a port while another service of the
// stack holds it, unless some record has both with it. That is read from the live
// services each time, so it holds in both directions and needs no memory of a hand-over.

// Holder is another service that has something which this one is to gain.
type Holder struct {
	Input
	What claim.Set
	// BySpec is set if its spec has it. Otherwise only some tasks do, which are on their way out.
	BySpec bool
}

// Holders lists the services that are in the way of this one's spec in a record, by name.
func (in Input) Holders(key v1alpha1.RecordKey) []Holder {
	want := in.specIn(key)
	if want == nil || len(claim.Storage(want.Spec.TaskTemplate))+len(claim.Ports(want.Spec)) == 0 {
		return nil
	}
	next := strategy.NextSpec(in.Live, in.Baseline(), want, false)
	gains := in.gains(next)
	if len(gains) == 0 {
		return nil
	}
	var holders []Holder
	for other := range in.others(key) {
		bySpec, byTasks := gains.Among(other.claimsBySpec()), gains.Among(other.claimsByTasks(next.TaskTemplate))
		if what := in.unshared(bySpec, other, key); len(what) > 0 {
			holders = append(holders, Holder{other, what, true})
		} else if what := in.unshared(byTasks, other, key); len(what) > 0 {
			holders = append(holders, Holder{other, what, false})
		}
	}
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Compare(a.Name, b.Name) })
	return holders
}

// Givers are the Holders whose spec must change first.
func (in Input) Givers(key v1alpha1.RecordKey) []Holder {
	return slices.DeleteFunc(in.Holders(key), func(h Holder) bool { return !h.BySpec })
}

// gains is what next has and the live spec has not.
func (in Input) gains(next swarm.ServiceSpec) claim.Set {
	gains := claim.Of(next).Between()
	if in.Live == nil {
		return gains
	}
	had := claim.Of(in.Live.Spec)
	return slices.DeleteFunc(gains, func(c claim.Claim) bool { return slices.Contains(had, c) })
}

// unshared leaves out what the two services have in common on purpose.
func (in Input) unshared(claims claim.Set, other Input, key v1alpha1.RecordKey) claim.Set {
	for _, record := range []v1alpha1.RecordKey{key, in.Stable, in.Status.From, other.Status.From} {
		if len(claims) > 0 {
			claims = claims.Without(in.claimsIn(record).Among(other.claimsIn(record)))
		}
	}
	return claims
}

func (in Input) claimsIn(key v1alpha1.RecordKey) claim.Set {
	if s := in.specIn(key); s != nil {
		return claim.Of(s.Spec)
	}
	return nil
}

// claimsBySpec has all that Swarm may start a task with, now or once a committed write has landed.
func (in Input) claimsBySpec() claim.Set {
	var claims claim.Set
	if write := in.Status.Write; write != nil && !write.Stop {
		claims = in.claimsIn(write.Record)
	}
	switch {
	case in.Live == nil:
		return claims
	case in.runsOnce():
		return append(claims, claim.Ports(in.Live.Spec)...)
	default:
		return append(claims, claim.Of(in.Live.Spec)...)
	}
}

// runsOnce is isOneShot for a live service that may not be ours.
func (in Input) runsOnce() bool {
	return spec.IsJob(in.Live.Spec) || in.isOneShot(cmp.Or(in.Baseline(), &spec.Service{Spec: in.Live.Spec}))
}

// claimsByTasks has what the service's tasks may still be using. taker is the task that waits for it.
func (in Input) claimsByTasks(taker swarm.TaskSpec) claim.Set {
	if in.Live == nil {
		return nil
	}
	var claims claim.Set
	running := in.tasksInTheWayOf(taker)
	for _, t := range running {
		claims = append(claims, claim.Storage(t.Spec)...)
	}
	if run := in.Status.Run; run != nil && run.State == v1alpha1.ResultPending {
		claims = append(claims, claim.Storage(in.Live.Spec.TaskTemplate)...) // Its task may be yet to come.
	}
	previous := cmp.Or(in.Live.PreviousSpec, &swarm.ServiceSpec{})
	if config := in.Live.Spec.UpdateConfig; config != nil && in.updateGoesOn() &&
		config.FailureAction == swarm.UpdateFailureActionRollback {
		claims = append(claims, claim.Of(*previous)...) // Swarm may yet return to it.
	}
	// A task does not say which ports it has, so any that an update has yet to replace may have the earlier ones.
	isOld := func(t observed.Task) bool {
		unreplaced := t.ServiceID == in.Live.ID && t.Up() && !in.Live.RunsCurrentSpec(t)
		return !t.Wanted() || in.Stopped() || in.Live.Deferred(t) || unreplaced
	}
	neverUpdated := in.Live.PreviousSpec == nil && in.Live.UpdateStatus == nil &&
		!running.Any(func(t observed.Task) bool { return t.ServiceID != in.Live.ID })
	if !neverUpdated && (in.updateGoesOn() || running.Any(isOld)) {
		claims = append(claims, claim.Ports(*previous)...)
		for _, key := range slices.Sorted(maps.Keys(in.Records)) {
			claims = append(claims, in.claimsIn(key).Ports()...)
		}
	}
	return claims
}

// tasksInTheWayOf returns the tasks of the service and of its canaries that may be running, or may yet start.
func (in Input) tasksInTheWayOf(taker swarm.TaskSpec) observed.Tasks {
	tasks := slices.Clone(in.Live.Tasks)
	for _, sibling := range in.Siblings() {
		if len(claim.Storage(sibling.Spec.TaskTemplate)) > 0 {
			tasks = append(tasks, sibling.Tasks...)
		}
	}
	return tasks.Where(func(t observed.Task) bool {
		// A node that is down may only be cut off. A task that can go nowhere else would start there as it returns.
		cutOff := t.Node.State == observed.NodeDown && !t.Ended() && len(in.Nodes) > 0 &&
			len(in.Nodes.Available(taker)) == 0
		return t.MayRun() || cutOff || (t.Evicted() && in.evictionWait() > 0)
	})
}

// canaryWithPortOf finds a canary of an earlier revision whose preview has a port that next publishes, or returns nil.
func (in Input) canaryWithPortOf(next swarm.ServiceSpec) *observed.Service {
	ports := claim.Ports(next)
	if len(ports) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(in.Swarm.Siblings)) {
		for _, live := range in.Swarm.Siblings[name] {
			if len(claim.Ports(live.Spec).Among(ports)) > 0 {
				return live
			}
		}
	}
	return nil
}

// leftoversHold reports whether a removed service's task may still have something that next gains.
func (in Input) leftoversHold(next swarm.ServiceSpec) bool {
	gains := in.gains(next)
	return in.Swarm.Leftovers.Any(func(t observed.Task) bool {
		mayHavePort := len(gains.Ports()) > 0 && !isSiblingTask(t)
		return t.Alive() && (mayHavePort || len(gains.Among(claim.Storage(t.Spec))) > 0)
	})
}

func (h Holder) what() string { return text.List(h.What.Strings()) }

// updateGoesOn reports whether our last write may still be replacing tasks. Nothing ends the watch of a
// service that a newer revision has dropped, so for that one the engine is believed.
func (in Input) updateGoesOn() bool {
	if in.Status.Watch == nil || !in.Is(Idle) || in.Want() != nil {
		return in.Status.Watch != nil
	}
	state := in.Live.UpdateState()
	return state == swarm.UpdateStateUpdating || state == swarm.UpdateStateRollbackStarted ||
		in.Live.Tasks.Any(func(t observed.Task) bool { return t.MayRun() && !in.Live.RunsCurrentSpec(t) })
}
