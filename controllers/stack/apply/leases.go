package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

// holdLeases takes the lease of every service that no person holds, by one
// compare-and-swap. At rest, it gives up a stack that is another replica's share.
func (r *run) holdLeases(ctx context.Context) error {
	status := r.plan.Status
	if status == nil {
		return nil
	}
	table := lease.Of(r.snap.Leases)
	claimed, changed := table.Claim(r.self, slices.Collect(maps.Keys(status.Services)), status.Held)

	working := r.plan.WriteStatus || r.plan.Active() || len(r.plan.Operations) > 0
	switch {
	case working:
		changed = changed || r.mayLandOn(r.snap.Name, r.snap.Leases) // A new version fences it.
	case r.members.Assigned(r.snap.Name) != r.self:
		claimed, changed = claimed.Release(r.self)
		changed = changed && slices.Contains(table.Controllers(), r.self)
	case r.snap.Leases != nil && len(table.Controllers()) == 0 && slices.Equal(table.Held(), status.Held):
		changed = false // Free leases can stay free until there is work.
	}
	if !changed {
		return nil
	}
	if !r.members.Healthy() {
		return lease.ErrLapsed
	}
	r.noteClaim(r.snap.Name, r.snap.Leases)
	return r.put(ctx, r.snap.Leases, store.LeasesName(r.snap.Name), claimed.Labels(r.snap.Name))
}

// Release hands back this controller's leases of a stack.
func (a *Applier) Release(ctx context.Context, stack string) error {
	config, err := a.cache.ConfigNamed(ctx, store.LeasesName(stack))
	if err != nil || config == nil {
		return err
	}
	released, changed := lease.Of(&config.Config).Release(a.self)
	if !changed {
		return nil
	}
	a.noteClaim(stack, &config.Config)
	return a.engine.LabelConfig(ctx, config.Config, released.Labels(stack))
}

// MayHold is false if this controller holds no lease of a stack. It asks nothing of the engine.
func (a *Applier) MayHold(stack string) bool {
	if config, _ := a.cache.PeekConfig(store.LeasesName(stack)); config != nil &&
		slices.Contains(lease.Of(&config.Config).Controllers(), a.self) {
		return true
	}
	a.claimsMu.Lock()
	defer a.claimsMu.Unlock()
	_, tried := a.claims[stack]
	return tried
}

// mayLandOn reports whether a write that this controller has sent could still replace the Leases.
func (a *Applier) mayLandOn(stack string, leases *swarm.Config) bool {
	a.claimsMu.Lock()
	defer a.claimsMu.Unlock()
	return leases != nil && a.claims[stack] == leases.Version
}

func (a *Applier) noteClaim(stack string, leases *swarm.Config) {
	a.claimsMu.Lock()
	defer a.claimsMu.Unlock()
	a.claims[stack] = cmp.Or(leases, &swarm.Config{}).Version
}

// ForgetClaimsOfGoneStacks bounds the memory of MayHold.
func (a *Applier) ForgetClaimsOfGoneStacks() {
	a.claimsMu.Lock()
	defer a.claimsMu.Unlock()
	maps.DeleteFunc(a.claims, func(stack string, _ swarm.Version) bool { return !a.cache.HasGroup(load.Group(stack)) })
}
