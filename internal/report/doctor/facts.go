// Package doctor looks for what keeps stackop from working in a swarm, and
// gives the fix. Gather reads, and Diagnose decides.
package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Facts are what Gather read from a swarm.
type Facts struct {
	// Version is this program's.
	Version string
	Info    engine.Info
	// QuorumError is why a manager could not read the swarm. The fields below are then empty.
	QuorumError string

	Nodes []swarm.Node
	// Beating are the replicas whose heartbeat moved, and Silent those whose did not.
	Beating, Silent []lease.Replica
	// Services are those with a role: controllers, canaries and checks.
	Services []swarm.Service
	// ControllerTasks are the tasks of the controllers' services.
	ControllerTasks []swarm.Task
	// Statuses and Leases are by stack. A status is nil if it is damaged.
	Statuses map[string]*v1alpha1.StackStatus
	Leases   map[string]lease.Table
	// Newer names the stacks whose Status is in a format that this program may misread.
	Newer []string
	// Squatters names the configs that have the name of a Status or of Leases, and are neither.
	Squatters []string
	Blockages []client.Blockage

	Sources   []report.Source
	Abandoned []report.Abandoned
	// Follows is by stack.
	Follows map[string]store.FollowState
}

// Gather reads a swarm. It waits for one heartbeat of each controller, or until that is overdue.
func Gather(ctx context.Context, e engine.Engine, c clock.Clock, version string) (Facts, error) {
	info, err := e.Info(ctx)
	facts := Facts{Version: version, Info: info}
	if err != nil || !info.Manager {
		return facts, err
	}
	err = facts.watchHeartbeats(ctx, e, c)
	if err == nil {
		err = facts.read(ctx, e)
	}
	if errors.Is(err, engine.ErrUnknownOutcome) && ctx.Err() == nil {
		return Facts{Version: version, Info: info, QuorumError: err.Error()}, nil
	}
	return facts, err
}

// watchHeartbeats never compares two hosts' clocks: a heartbeat counts when it is seen to move.
func (f *Facts) watchHeartbeats(ctx context.Context, e engine.Engine, c clock.Clock) error {
	first, err := lease.Controllers(ctx, e)
	f.Silent = first
	for began := c.Now(); err == nil && len(f.Silent) > 0 && c.Since(began) < lease.DeadAfter; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.After(250 * time.Millisecond):
		}
		var replicas []lease.Replica
		replicas, err = lease.Controllers(ctx, e)
		f.Beating, f.Silent = nil, nil
		for _, replica := range replicas {
			if slices.Contains(first, replica) {
				f.Silent = append(f.Silent, replica)
			} else {
				f.Beating = append(f.Beating, replica)
			}
		}
	}
	return err
}

func (f *Facts) read(ctx context.Context, e engine.Engine) error {
	f.Statuses, f.Leases = map[string]*v1alpha1.StackStatus{}, map[string]lease.Table{}
	nodes := func(ctx context.Context) (err error) {
		f.Nodes, err = e.Nodes(ctx)
		return err
	}
	blockages := func(ctx context.Context) (err error) {
		f.Blockages, err = client.New(e).Blockages(ctx)
		return err
	}
	stacks := func(ctx context.Context) (err error) {
		// The services come first, so that a canary is never newer than the status that explains it.
		if f.Services, err = e.Services(ctx, engine.Filter{Labels: []string{v1alpha1.LabelRole}}); err != nil {
			return err
		}
		configs, err := e.Configs(ctx, engine.Filter{
			NamePrefixes: []string{v1alpha1.StatusNamePrefix, v1alpha1.LeasesNamePrefix},
		})
		for _, config := range configs {
			f.add(config)
		}
		slices.Sort(f.Squatters)
		return err
	}
	tasks := func(ctx context.Context) (err error) {
		f.ControllerTasks, err = e.Tasks(ctx, engine.Filter{
			Labels: []string{v1alpha1.LabelRole + "=" + string(v1alpha1.RoleController)},
		})
		return err
	}
	sources := func(ctx context.Context) (err error) {
		if f.Sources, err = report.Sources(ctx, client.New(e)); err == nil {
			f.Abandoned, err = report.AbandonedStacks(ctx, client.New(e), f.Sources)
		}
		return err
	}
	follows := func(ctx context.Context) (err error) {
		f.Follows, err = client.New(e).FollowStates(ctx)
		return err
	}
	reads := []func(context.Context) error{nodes, blockages, stacks, tasks, sources, follows}
	return parallel.All(ctx, len(reads), reads...)
}

// add takes in a config that is named like a Status or like Leases.
func (f *Facts) add(config swarm.Config) {
	switch stack := config.Spec.Labels[v1alpha1.LabelStack]; {
	case !isNamedAsLabelled(config):
		f.Squatters = append(f.Squatters, config.Spec.Name)
	case config.Spec.Name == store.LeasesName(stack):
		f.Leases[stack] = lease.Of(&config)
	default:
		f.Statuses[stack] = store.StatusOf(config).State
		if store.Newer(config) {
			f.Newer = append(f.Newer, stack)
		}
	}
}
