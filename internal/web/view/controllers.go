package view

import (
	"cmp"
	"slices"

	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/report/doctor"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/version"
	"github.com/stackop/stackop/internal/web/feed"
)

// Controllers is the view of the replicas, and of what doctor finds.
type Controllers struct {
	// Known is false until the replicas have been read.
	Known    bool
	Replicas []Replica
	// Findings have the worst first.
	Findings feed.Reading[[]doctor.Finding]
	// Version is the page's own.
	Version string
}

// Replica is one controller.
type Replica struct {
	lease.Replica
	Badge Badge
}

func (Controllers) template() string { return "controllers" }

// ControllersOf tells a silent replica by this machine's clock. The findings watch the heartbeats, and need none.
func ControllersOf(replicas feed.Reading[[]lease.Replica], findings feed.Reading[[]doctor.Finding]) Controllers {
	view := Controllers{Known: replicas.Known(), Findings: findings, Version: version.String()}
	for _, replica := range replicas.Value {
		badge := Badge{describe.Good, "Running"}
		if replicas.At.Sub(replica.BeatTime) >= lease.DeadAfter {
			badge = Badge{describe.Bad, "Silent"}
		}
		view.Replicas = append(view.Replicas, Replica{replica, badge})
	}
	slices.SortStableFunc(view.Replicas, func(a, b Replica) int { return cmp.Compare(a.Node, b.Node) })
	worstFirst := []doctor.Level{doctor.Problem, doctor.Warning, doctor.Fine}
	view.Findings.Value = slices.SortedStableFunc(slices.Values(findings.Value), func(a, b doctor.Finding) int {
		return cmp.Compare(slices.Index(worstFirst, a.Level), slices.Index(worstFirst, b.Level))
	})
	return view
}
