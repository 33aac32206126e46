// Package lease says which controller may work on a stack. Each replica keeps
// one heartbeat, and each stack a table of leases that live as long as their
// holder's heartbeat does.
//
// A lease does not fence a write: the object's version does. So a wrong verdict
// here costs a handover and a conflict, never a workload.
package lease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	labelNode = "stackop.node"
	// labelRequests is the RequestLevel of the replica's release.
	labelRequests = "stackop.requests"
)

// RequestLevel rises with each release that answers new kinds of request. The first wrote none, and reads as 0.
// Level 2 has scale, restart, now and imagesOnly.
const RequestLevel = 2

// Controller identifies one replica. Its ID becomes part of a config's name, and is new at each start.
type Controller struct {
	ID, Version, Node string
	// Notes is called at each heartbeat. It may be nil.
	Notes func() Notes
}

// Replica is a Controller object as the swarm has it, alive or not.
type Replica struct {
	ID, Version, Node string
	// Beat grows at each heartbeat. It is the object's Raft index, which every format has.
	Beat uint64
	// BeatTime is that of the last heartbeat, by the leader's clock.
	BeatTime     time.Time
	RequestLevel uint64
	Notes        Notes

	object string
}

// Controllers lists the replicas that have a Controller object, sorted by ID.
func Controllers(ctx context.Context, e engine.Engine) ([]Replica, error) {
	configs, err := e.Configs(ctx, engine.Filter{NamePrefixes: []string{v1alpha1.ControllerNamePrefix}})
	if err != nil {
		return nil, fmt.Errorf("cannot list the controllers: %w", err)
	}
	var replicas []Replica
	for _, config := range configs {
		labels := config.Spec.Labels
		id, named := strings.CutPrefix(config.Spec.Name, v1alpha1.ControllerNamePrefix)
		if !named || labels[v1alpha1.LabelKind] != string(v1alpha1.KindController) {
			continue
		}
		replicas = append(replicas, Replica{
			ID: id, Version: labels[v1alpha1.LabelVersion], Node: labels[labelNode],
			Beat: config.Version.Index, Notes: notesIn(labels), object: config.ID,
			BeatTime: config.UpdatedAt, RequestLevel: number(labels[labelRequests]),
		})
	}
	slices.SortFunc(replicas, func(a, b Replica) int { return cmp.Compare(a.ID, b.ID) })
	return replicas, nil
}
