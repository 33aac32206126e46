package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// An answered action stays for people to read: for an hour, or for a minute once there are many.
const (
	actionsKept      = 20
	actionLife       = time.Hour
	crowdedActionAge = time.Minute
)

func (p *planner) discard(kind Kind, name, id string) {
	if p.in.Outcomes.refusal(kind, name) == "" {
		p.plan.Garbage = append(p.plan.Garbage, Garbage{Ref{kind, name}, id})
	}
}

func (p *planner) discardConfig(config swarm.Config) { p.discard(Config, config.Spec.Name, config.ID) }

// collect removes what no kept revision needs. It waits for a quiet moment, so
// that nothing is taken from a task that is still draining.
func (p *planner) collect() {
	p.collectRevisions()
	p.collectActions()
	for _, config := range secrets.Obsolete(p.snap.Credentials) {
		p.discardConfig(config)
	}
	needed := p.neededRecords()
	var kept, expired []*spec.Stack
	var expiredRecords []store.Record
	for _, key := range slices.Sorted(maps.Keys(p.records)) {
		switch record := p.records[key]; {
		case needed[key]:
			kept = append(kept, record.Stack)
		case record.ID == "":
		case store.RevisionIndex(key) == 0:
			// What was only ever adopted is the user's to remove: a secret cannot be got back.
			expiredRecords = append(expiredRecords, record)
		default:
			expired, expiredRecords = append(expired, record.Stack), append(expiredRecords, record)
		}
	}
	if p.status.Rollout != nil || len(p.plan.Steps) > 0 {
		return
	}
	if slices.ContainsFunc(p.snap.Leftovers, rollout.Alive) {
		p.again(rollout.Patiently)
		return
	}

	// Content newer than the target may be for a manifest that is about to be created.
	named := namedBy(expired)
	for _, g := range p.unused(kept, func(ref Ref, object snapshot.Object) bool {
		return named[ref] || (isContent(object) && object.Index < p.status.Marks.TargetIndex)
	}) {
		p.discard(g.Kind, g.Name, g.ID)
	}
	for _, record := range expiredRecords {
		p.discard(Config, store.RecordName(p.snap.Name, record.Key), record.ID)
	}
}

func isContent(object snapshot.Object) bool {
	return object.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindContent)
}

// collectRevisions counts the Invalid ones apart, so that they push no valid one out.
func (p *planner) collectRevisions() {
	limit := v1alpha1.DefaultHistoryLimit
	if policy := cmp.Or(p.record(p.status.Stable), p.targetRecord()); policy != nil {
		limit = policy.HistoryLimit
	}
	room := map[bool]int{false: limit, true: max(limit, 1)}
	for _, r := range slices.Backward(p.status.Revisions) {
		restoring := slices.ContainsFunc(p.status.Verdicts, func(v v1alpha1.Verdict) bool { return v.Restores == r.Number })
		if r.Number == p.status.Revision || r.Number == p.status.StableRevision || restoring {
			continue
		}
		invalid := r.Phase == v1alpha1.PhaseInvalid
		if room[invalid]--; room[invalid] < 0 {
			if manifest, found := p.snap.Revision(r.Index); found {
				p.discardConfig(manifest.Config)
			}
		}
	}
}

func (p *planner) collectActions() {
	newer := 0
	for _, action := range slices.Backward(p.snap.Actions) {
		if !action.Finished() {
			continue
		}
		life := actionLife
		if newer++; newer > actionsKept {
			life = crowdedActionAge
		}
		if left := life - p.in.Now.Sub(p.snap.FirstSeen[action.ID]); left > 0 {
			p.again(left)
		} else {
			p.discardConfig(action.Config)
		}
	}
}

// neededRecords are those of the manifests that exist, and those that a service runs or may go back to.
func (p *planner) neededRecords() map[v1alpha1.RecordKey]bool {
	needed := map[v1alpha1.RecordKey]bool{}
	for _, r := range p.status.Revisions {
		needed[r.Record] = true
	}
	for _, manifest := range Unanswered(p.snap) {
		needed[store.RevisionKey(manifest.Index)], needed[manifest.Restores()] = true, true
	}
	for _, s := range p.status.Services {
		needed[s.From], needed[s.Back], needed[p.status.Stable] = true, true, true
		if s.Write != nil {
			needed[s.Write.Record] = true
		}
	}
	return needed
}

// namedBy returns the networks, configs and secrets that some records own.
func namedBy(records []*spec.Stack) map[Ref]bool {
	named := map[Ref]bool{}
	for _, record := range records {
		for _, network := range record.Networks {
			named[Ref{Network, network.Name}] = named[Ref{Network, network.Name}] || !network.External
		}
		for _, object := range record.Objects {
			named[refOf(object)] = named[refOf(object)] || object.Stock != ""
		}
	}
	return named
}

// inUse returns what the kept records, the manifests still to be answered and the live services refer to.
func (p *planner) inUse(kept []*spec.Stack) map[Ref]bool {
	used := map[Ref]bool{}
	for _, manifest := range Unanswered(p.snap) {
		if draft := p.in.Drafts[manifest.ID].Stack; draft != nil {
			kept = append(kept, draft)
		}
	}
	for ref := range namedBy(kept) {
		// A manifest that waits behind a delete may never start, and then no record would name its networks.
		used[ref] = ref.Kind != Network || p.status.Deletion == nil
	}
	for _, live := range p.snap.Services {
		maps.Copy(used, uses(live.Spec))
	}
	return used
}

func uses(s swarm.ServiceSpec) map[Ref]bool {
	used := map[Ref]bool{}
	for _, network := range spec.Networks(s) {
		used[Ref{Network, network.Target}] = true
	}
	for _, object := range spec.Mounts(s) {
		used[refOf(object)] = true
	}
	return used
}

// unused lists the stack's configs, secrets and networks that pass a test, and that nothing kept refers to.
func (p *planner) unused(kept []*spec.Stack, test func(ref Ref, object snapshot.Object) bool) []Garbage {
	var found []Garbage
	for name, object := range p.snap.Objects {
		if ref := (Ref{Kind(name.Kind), name.Name}); object.Labels[v1alpha1.LabelNamespace] == p.snap.Name && test(ref, object) {
			found = append(found, Garbage{ref, object.ID})
		}
	}
	for name, network := range p.snap.Networks {
		if ref := (Ref{Network, name}); network.Labels[v1alpha1.LabelNamespace] == p.snap.Name && test(ref, snapshot.Object{}) {
			found = append(found, Garbage{ref, network.ID})
		}
	}
	if len(found) == 0 {
		return nil
	}
	used := p.inUse(kept)
	found = slices.DeleteFunc(found, func(g Garbage) bool { return used[g.Ref] })
	slices.SortFunc(found, func(a, b Garbage) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return found
}

// sweep ends a delete, once no task is left: first the networks, configs and
// secrets, then all that is ours. The records go last, because they name the rest.
func (p *planner) sweep() {
	d := p.status.Deletion
	if len(p.status.Services) > 0 || slices.ContainsFunc(p.snap.Leftovers, rollout.Alive) {
		return
	}
	var records []*spec.Stack
	// What we create from a manifest's own text can be younger than the delete, and can be created again.
	inline := map[Ref]bool{}
	for _, record := range p.records {
		records = append(records, record.Stack)
		for _, object := range record.Stack.Objects {
			inline[refOf(object)] = inline[refOf(object)] || object.Inline != nil
		}
	}
	named := namedBy(records)
	for _, g := range p.unused(nil, func(ref Ref, object snapshot.Object) bool {
		return inline[ref] || ((named[ref] || isContent(object)) && object.Index < d.Index)
	}) {
		prefix := string(g.Kind) + " " + g.Name + " is left: "
		if refusal := p.in.Outcomes.refusal(g.Kind, g.Name); refusal != "" {
			p.note(prefix + text.Line(refusal))
		}
		if !slices.ContainsFunc(d.Notes, func(note string) bool { return strings.HasPrefix(note, prefix) }) {
			p.plan.Garbage = append(p.plan.Garbage, g)
		}
	}
	if len(p.plan.Garbage) > 0 {
		return
	}

	for _, manifest := range p.snap.Revisions {
		if manifest.Index < d.Index {
			p.discardConfig(manifest.Config)
		}
	}
	for _, config := range p.snap.Credentials {
		if config.Version.Index < d.Index {
			p.discardConfig(config)
		}
	}
	for _, action := range p.snap.Actions {
		if action.Index < d.Index && p.in.Now.Sub(p.snap.FirstSeen[action.ID]) > crowdedActionAge {
			p.discardConfig(action.Config)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.snap.Records)) {
		p.discard(Config, store.RecordName(p.snap.Name, key), p.snap.Records[key].ID)
	}
	p.gone = len(p.plan.Garbage) == 0
}
