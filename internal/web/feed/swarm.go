package feed

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/doctor"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/version"
)

// heartbeatPoll is how often the heartbeats are listed. That is also how the page learns whether the swarm answers.
const heartbeatPoll = 2 * time.Second

// Health says how far the other readings can be believed.
type Health struct {
	// Controllers has an error while the swarm does not answer.
	Controllers Reading[[]lease.Replica]
	// Stale is the explanation, if no controller keeps the statuses up to date.
	Stale string
}

// Health costs one call, unless the heartbeats look old.
func (f *Feed) Health(ctx context.Context) Health {
	health := Health{Controllers: get(ctx, f, query[[]lease.Replica]{
		key: "controllers", maxAge: heartbeatPoll,
		read: func(ctx context.Context) ([]lease.Replica, error) { return lease.Controllers(ctx, f.client.Engine) },
	})}
	isRecent := func(r lease.Replica) bool { return time.Since(r.BeatTime).Abs() < lease.DeadAfter }
	if replicas := health.Controllers; replicas.Err != nil || slices.ContainsFunc(replicas.Value, isRecent) {
		return health
	}
	health.Stale = get(ctx, f, query[string]{
		key: "staleness", maxAge: heartbeatPoll, slow: true,
		read: func(ctx context.Context) (string, error) {
			err := f.client.RequireLiveController(ctx, "phases and messages are as one last wrote them")
			if errors.Is(err, client.ErrNoController) {
				return err.Error(), nil
			}
			return "", err
		},
	}).Value
	return health
}

// Blockages gives the reason for each stack with which the controllers cannot go on.
func (f *Feed) Blockages(ctx context.Context) Reading[map[string]string] {
	return get(ctx, f, query[map[string]string]{
		key: "blockages", version: f.requests.Load(), maxAge: recheck,
		read: func(ctx context.Context) (map[string]string, error) {
			blockages, err := f.client.Blockages(ctx)
			reasons := map[string]string{}
			for _, blockage := range blockages {
				reasons[blockage.Stack] = blockage.Reason
			}
			return reasons, err
		},
	})
}

// Sources gives those in force, sorted by name.
func (f *Feed) Sources(ctx context.Context) Reading[[]report.Source] {
	return get(ctx, f, query[[]report.Source]{
		key: "sources", version: f.requests.Load(), maxAge: recheck,
		read: func(ctx context.Context) ([]report.Source, error) { return report.Sources(ctx, f.client) },
	})
}

// Syncs gives those of every Source, newest first.
func (f *Feed) Syncs(ctx context.Context) Reading[[]report.Sync] {
	return get(ctx, f, query[[]report.Sync]{
		key: "syncs", version: f.requests.Load(), maxAge: recheck,
		read: func(ctx context.Context) ([]report.Sync, error) { return report.Syncs(ctx, f.client.Engine) },
	})
}

// Follows gives what each stack follows.
func (f *Feed) Follows(ctx context.Context) Reading[map[string]store.FollowState] {
	return get(ctx, f, query[map[string]store.FollowState]{
		key: "follows", version: f.follows.Load(), maxAge: recheck, read: f.client.FollowStates,
	})
}

// Findings gives doctor's. They take a heartbeat or more to come.
func (f *Feed) Findings(ctx context.Context) Reading[[]doctor.Finding] {
	return get(ctx, f, query[[]doctor.Finding]{
		key: "findings", maxAge: recheck, slow: true,
		read: func(ctx context.Context) ([]doctor.Finding, error) {
			facts, err := doctor.Gather(ctx, f.client.Engine, clock.RealClock{}, version.String())
			return doctor.Diagnose(facts), err
		},
	})
}
