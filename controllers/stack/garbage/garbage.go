// Package garbage decides which of a stack's configs, secrets and networks
// are no longer needed, in ordinary times and at the end of a delete. It is pure.
package garbage

import (
	"cmp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// An answered action stays for people to read: for an hour, or for a minute once there are many.
const (
	actionsKept     = 20
	actionLife      = time.Hour
	shortActionLife = time.Minute
	// lifeWithoutStack keeps short-lived stacks from piling up. It outlasts the next list of every config,
	// which may yet find a manifest that a delete has overtaken.
	lifeWithoutStack = 15 * time.Minute
)

// Input is a stack as a plan leaves it. Collect changes none of it.
type Input struct {
	Snapshot *snapshot.Stack
	// Status is nil if there is no such stack.
	Status  *v1alpha1.StackStatus
	Records map[v1alpha1.RecordKey]store.Record
	// Pending has the specs of the manifests that are still to be numbered.
	Pending []*spec.Stack
	// Rejected are manifests that came too late for a stack which has been deleted.
	Rejected []swarm.Config
	// Writing is set if the plan writes to a service.
	Writing  bool
	Outcomes op.Outcomes
	Now      time.Time
}

// Output is what to remove.
type Output struct {
	// Remove is in order.
	Remove []Object
	// Notes say what a delete has to leave behind.
	Notes []string
	// StackGone is set if Remove ends with the stack's last objects, its Status among them.
	StackGone    bool
	RequeueAfter time.Duration
}

// Object is something to remove.
type Object struct {
	op.Ref
	ID string
}

// Has reports whether one of the objects has an ID.
func Has(objects []Object, id string) bool {
	return slices.ContainsFunc(objects, func(object Object) bool { return object.ID == id })
}

// collector builds one Output.
type collector struct {
	Input
	out Output
}

// Collect finds the garbage.
func Collect(in Input) Output {
	c := collector{Input: in}
	for _, config := range in.Rejected {
		c.discardConfig(config)
	}
	switch snap, status := in.Snapshot, in.Status; {
	case status == nil:
		c.collectActions()
		c.out.StackGone = true
	case status.Deletion != nil:
		c.finishDelete()
	default:
		c.collect()
		c.out.StackGone = len(status.Revisions)+len(status.Services)+len(status.Verdicts)+len(status.Held)+
			len(snap.Revisions)+len(snap.Records)+len(c.out.Remove) == 0
	}
	if c.out.StackGone && in.Snapshot.Leases != nil {
		c.discardConfig(*in.Snapshot.Leases)
	}
	if c.out.StackGone && in.Snapshot.Status != nil {
		c.discardConfig(in.Snapshot.Status.Config)
	}
	return c.out
}

// NeededRecords are those of the manifests that exist, and those that a service runs or may go back to.
func NeededRecords(snap *snapshot.Stack, status *v1alpha1.StackStatus) map[v1alpha1.RecordKey]bool {
	needed := map[v1alpha1.RecordKey]bool{}
	for _, r := range status.Revisions {
		needed[r.Record] = true
	}
	for _, manifest := range snap.Unnumbered() {
		needed[store.RevisionKey(manifest.Index)], needed[manifest.Restores()] = true, true
	}
	for _, s := range status.Services {
		needed[s.From], needed[s.Back], needed[status.Stable] = true, true, true
		if s.Write != nil {
			needed[s.Write.Record] = true
		}
	}
	return needed
}

// discard does not try again at once what the engine has just refused.
func (c *collector) discard(object Object) {
	if c.Outcomes.Refusal(object.Ref) == "" {
		c.out.Remove = append(c.out.Remove, object)
	}
}

func (c *collector) discardConfig(config swarm.Config) {
	c.discard(Object{op.Config(config.Spec.Name), config.ID})
}

func (c *collector) discardRecord(record store.Record) {
	c.discard(Object{op.Config(store.RecordName(c.Snapshot.Name, record.Key)), record.ID})
}

// collect removes what no kept revision needs. What services mount waits for a
// quiet moment, so that nothing is taken from a task that is still draining.
func (c *collector) collect() {
	c.collectRevisions()
	c.collectActions()
	for _, config := range c.Snapshot.ObsoleteCredentials {
		c.discardConfig(config)
	}
	switch target := cmp.Or(store.Target(c.Status), &v1alpha1.RevisionStatus{}); {
	case target.Phase == v1alpha1.PhaseFailed && target.Record == "",
		c.Status.Rollout != nil && c.Records[target.Record].Stack == nil:
		// It has not begun, so no record names the content that it needs.
	case c.Status.Rollout != nil || c.Writing:
		c.collectBacklog()
	case c.Snapshot.Leftovers.Any(observed.Task.Alive):
		c.collectBacklog()
		c.out.RequeueAfter = assess.Sooner(c.out.RequeueAfter, assess.SlowPoll)
	default:
		c.collectRecords(NeededRecords(c.Snapshot, c.Status))
	}
}

// collectRevisions counts so that no Invalid revision pushes a valid one out, and none that never
// went live pushes out one that did.
func (c *collector) collectRevisions() {
	policy := c.Records[c.Status.Stable].Stack
	if target := store.Target(c.Status); target != nil {
		policy = cmp.Or(policy, c.Records[target.Record].Stack)
	}
	limit := v1alpha1.DefaultHistoryLimit
	if policy != nil {
		limit = policy.HistoryLimit
	}
	var invalid, valid, wereReady int
	for _, r := range slices.Backward(c.Status.Revisions) {
		restoring := slices.ContainsFunc(c.Status.Verdicts, func(v v1alpha1.Verdict) bool {
			return v.Restores == r.Number
		})
		if r.Number == c.Status.Revision || r.Number == c.Status.StableRevision || restoring {
			continue
		}
		var kept bool
		switch {
		case r.Phase == v1alpha1.PhaseInvalid:
			invalid++
			kept = invalid <= max(limit, 1)
		case r.WasReady:
			valid, wereReady = valid+1, wereReady+1
			kept = wereReady <= limit
		default:
			valid++
			kept = valid <= limit
		}
		if manifest, found := c.Snapshot.Revision(r.Index); found && !kept {
			c.discardConfig(manifest.Config)
		}
	}
}

func (c *collector) collectActions() {
	answered := 0
	for _, action := range slices.Backward(c.Snapshot.Actions) {
		if !action.Finished() {
			continue
		}
		answered++
		life := actionLife
		if answered > actionsKept {
			life = shortActionLife
		} else if c.Status == nil {
			life = lifeWithoutStack
		}
		if left := life - c.age(action); left > 0 {
			c.out.RequeueAfter = assess.Sooner(c.out.RequeueAfter, left)
		} else {
			c.discardConfig(action.Config)
		}
	}
}

func (in Input) age(action store.Action) time.Duration {
	return in.Now.Sub(in.Snapshot.FirstSeen[action.ID])
}
