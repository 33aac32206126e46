// Package plan decides what to do about the images that one stack follows. It is pure: the stack's
// configs, the registries' answers so far and the time go in, and questions and writes come out.
//
//	group.go      which services move together, and what they run
//	tried.go      the images that have had their turn
//	choose.go     the image that a group should move to
//	sightings.go  how long an image has been known, and how long it must still wait
//	questions.go  what a registry is asked, and what it said
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// Input is all that a plan rests on. Make changes none of it.
type Input struct {
	// Snapshot has the stack's configs, and no services. Its FirstSeen covers the Records too.
	Snapshot *snapshot.Stack
	// Stored is the stack's state, and StoredAt the Raft index of its last write. That is 0 if there is none.
	Stored   store.FollowState
	StoredAt uint64
	Nodes    placement.Nodes
	// Known returns a registry's answer, if there is one that is recent enough.
	Known func(Ask) (Answer, bool)

	// Controller names the planning replica and its term, and Now is its own clock.
	Controller string
	Now        time.Time
}

// Plan is what to do, in the order of its fields.
type Plan struct {
	// Asks are the questions whose answers are to be kept fresh.
	Asks []Ask
	// State is how things stand. It is stored if WriteState is set, and its config removed if RemoveState is.
	State                   store.FollowState
	WriteState, RemoveState bool
	// Revision is created only once the state is stored, so that no failure is forgotten.
	Revision *swarm.ConfigSpec
	// RequeueAfter is when to plan again if nothing happens meanwhile, or 0 for never.
	RequeueAfter time.Duration
}

// planner is one plan in the making.
type planner struct {
	Input
	status *v1alpha1.StackStatus
	now    v1alpha1.Instant
	// offers are those of the follow revisions, by config ID.
	offers map[string]store.Offer
	plan   Plan
	// checkpoint is how much time a takeover may lose, or 0 if nothing is being timed.
	checkpoint time.Duration
}

func newPlanner(in Input) *planner {
	p := &planner{
		Input: in, status: in.Snapshot.State(), now: in.Stored.Clock.Read(in.Controller, in.Now),
		offers: map[string]store.Offer{},
	}
	for _, revision := range in.Snapshot.Revisions {
		if revision.Follows() != "" {
			p.offers[revision.ID] = revision.Offer()
		}
	}
	return p
}

// Make plans the next move for a stack's followed images.
func Make(in Input) Plan {
	switch {
	case isGone(in):
		return Plan{RemoveState: in.StoredAt != 0}
	case !isWhole(in.Snapshot) || in.Snapshot.State().Deletion != nil:
		return Plan{State: in.Stored}
	}
	p := newPlanner(in)
	groups := p.groups()
	p.plan.State.Tried = p.tried(groups)
	choices := make([]choice, len(groups))
	for i, g := range groups {
		choices[i] = p.choose(g)
	}
	p.offer(choices)
	for _, c := range choices {
		p.plan.State.Images = append(p.plan.State.Images, c.FollowedImage)
	}
	p.decideToStore()
	return p.plan
}

// isGone reports whether the stack that the state is about has been deleted, as far as its services go.
// Until then a delete can be cut short, and what has failed must not be offered to them again.
func isGone(in Input) bool {
	snap, status := in.Snapshot, in.Snapshot.State()
	deletedSince := slices.ContainsFunc(snap.Actions, func(a store.Action) bool {
		return a.Request.Verb == v1alpha1.VerbDelete && a.Phase() == v1alpha1.PhaseDone && a.Version.Index > in.StoredAt
	})
	return (snap.Status == nil && len(snap.Revisions)+len(snap.Records) == 0) ||
		(status != nil && status.Deletion != nil && len(status.Services) == 0) || (in.StoredAt != 0 && deletedSince)
}

// isWhole reports whether the snapshot has all that its status refers to. If not, an event is on
// its way, or the Stack controller is about to rebuild what someone has removed.
func isWhole(snap *snapshot.Stack) bool {
	status := snap.State()
	if status == nil || len(snap.Unreadable) > 0 || snap.Records[status.Stable].Stack == nil {
		return false
	}
	for _, service := range status.Services {
		if service == nil || (service.From != "" && snap.Records[service.From].Stack == nil) {
			return false
		}
	}
	return !slices.ContainsFunc(status.Revisions, func(r v1alpha1.RevisionStatus) bool {
		_, found := snap.RevisionWithID(r.ID)
		return !found
	})
}

const (
	beingRolledOut  = "is being rolled out"
	waitsForRollout = "waits for the rollout under way"
)

// offer makes one revision, for the group that has gone longest without one, and has the others say why they wait.
func (p *planner) offer(choices []choice) {
	var ready []*choice
	for i := range choices {
		if len(choices[i].movers) > 0 {
			ready = append(ready, &choices[i])
		}
	}
	slices.SortStableFunc(ready, func(a, b *choice) int { return cmp.Compare(p.lastMoved(a), p.lastMoved(b)) })
	obstacle := p.obstacle()
	for _, c := range ready {
		switch {
		case obstacle == "":
			base, _ := p.Snapshot.RevisionWithID(store.Target(p.status).ID)
			p.plan.Revision = new(base.Follow(p.Snapshot.Name, p.status.Marks.Revision, c.movers, c.image))
			c.Waiting, obstacle = beingRolledOut, waitsForRollout
		case obstacle == waitsForRollout && p.isNewestOffer(c):
			c.Waiting = beingRolledOut
		default:
			c.Waiting = obstacle
		}
	}
}

func (p *planner) isNewestOffer(c *choice) bool {
	newest := p.Snapshot.Revisions[len(p.Snapshot.Revisions)-1]
	return p.offers[newest.ID][c.movers[0]] == c.Candidate
}

// lastMoved is the Raft index of the newest kept revision that offered a group an image, or 0.
func (p *planner) lastMoved(c *choice) uint64 {
	for _, revision := range slices.Backward(p.Snapshot.Revisions) {
		if p.offers[revision.ID][c.movers[0]] != "" {
			return revision.Index
		}
	}
	return 0
}

// obstacle says why no revision may be made now. It covers every case in which the Stack controller would drop one.
func (p *planner) obstacle() string {
	snap, target := p.Snapshot, store.Target(p.status)
	if target == nil || store.RevisionByNumber(p.status, p.status.StableRevision) == nil {
		return "waits for a manifest, as the one in force was removed"
	}
	manifest, _ := snap.RevisionWithID(target.ID)
	newest := p.status.Revisions[len(p.status.Revisions)-1]
	unanswered := func(a store.Action) bool { return !a.Finished() }
	switch {
	case len(p.status.Held) > 0:
		return "waits for the hold to end; " + text.Command(v1alpha1.VerbRelease, snap.Name) + " ends it"
	case p.status.Rollout != nil || len(snap.Unnumbered()) > 0 || slices.ContainsFunc(snap.Actions, unanswered):
		return waitsForRollout
	case target.Phase != v1alpha1.PhaseReady && manifest.Follows() == "":
		return fmt.Sprintf("waits because revision %d is %s; apply a new one, or run %s",
			target.Number, target.Phase, text.Command(v1alpha1.VerbRetry, snap.Name))
	case newest.Phase == v1alpha1.PhaseInvalid && p.offers[newest.ID] != nil:
		return "waits for a new manifest, as the one in force is no longer valid: " + newest.Message
	case slices.ContainsFunc(slices.Collect(maps.Keys(p.status.Services)), p.isAhead):
		return "waits for a new manifest, as a revision that was removed has changed some services"
	default:
		return ""
	}
}

// isAhead reports whether a person's later revision has left a service other than the one in force has it. A copy of
// the manifest in force would undo that: it would run an old migration again, or take a database back.
func (p *planner) isAhead(name string) bool {
	base, stable := p.Snapshot.Baseline(name), p.Snapshot.Records[p.status.Stable].Stack.Service(name)
	service := p.status.Services[name]
	from := store.RevisionIndex(service.From)
	recordIsLost := from == 0 && service.Skipped == "" && stable != nil
	switch {
	case base == nil || (from <= store.RevisionIndex(p.status.Stable) && !recordIsLost):
		return false
	case stable == nil:
		return p.Snapshot.Records[p.status.Stable].Stack.Prune
	default:
		wasMoved := stable.Follow != nil && base.Reference() == stable.Reference()
		return !wasMoved && len(spec.Changed(base, stable)) > 0
	}
}

// decideToStore has the state written if it has changed, or if its clock is due. That stands still until its
// new keeper has written it.
func (p *planner) decideToStore() {
	state, stored := &p.plan.State, p.Stored.Clock
	if len(state.Images)+len(state.Tried) == 0 {
		p.plan.RemoveState = p.StoredAt != 0
		return
	}
	state.Clock = stored
	clockIsDue := p.checkpoint > 0 && (stored.Keeper != p.Controller || p.now.Sub(stored.Reading) >= p.checkpoint)
	if clockIsDue || !equality.Semantic.DeepEqual(*state, p.Stored) {
		p.plan.WriteState = true
		state.Clock = v1alpha1.Clock{Keeper: p.Controller, At: metav1.NewMicroTime(p.Now), Reading: p.now}
	}
	if p.checkpoint > 0 {
		p.requeue(p.checkpoint - p.now.Sub(state.Clock.Reading))
	}
}

func (p *planner) requeue(d time.Duration) {
	p.plan.RequeueAfter = assess.Sooner(p.plan.RequeueAfter, d)
}
