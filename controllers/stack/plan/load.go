package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/rollout"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// exists reports whether there is a stack to speak of, and not just an action or some content.
func (p *planner) exists() bool {
	return p.snap.Status != nil || len(p.snap.Revisions) > 0 || len(p.snap.Records) > 0 ||
		slices.ContainsFunc(p.snap.Actions, func(a store.Action) bool { return a.Phase() == v1alpha1.PhaseDeleting })
}

// load takes up the stored status, and makes good whatever someone has removed.
func (p *planner) load() {
	stored := p.snap.State()
	if stored != nil {
		p.status = stored.DeepCopy()
		p.now = stored.Clock.Read(p.in.Controller, p.in.Began)
	} else {
		p.status = p.statusFromLabels()
	}
	if p.status.Services == nil {
		p.status.Services = map[string]*v1alpha1.ServiceStatus{}
	}
	maps.DeleteFunc(p.status.Services, func(_ string, s *v1alpha1.ServiceStatus) bool { return s == nil })
	if p.status.Deletion == nil {
		p.requestLostRecords()
	}
	if len(p.plan.Needs) > 0 {
		return
	}
	if stored == nil {
		p.recognizeServices()
	}
	p.recognizeStrays()
	p.replaceLostBaselines()
}

// statusFromLabels starts a status from what the manifests and actions say of themselves.
func (p *planner) statusFromLabels() *v1alpha1.StackStatus {
	status := &v1alpha1.StackStatus{Held: slices.Clone(p.in.Held)}
	for _, manifest := range p.snap.Revisions {
		revision := manifest.Status()
		if revision.Number == 0 {
			continue
		}
		if n := len(status.Revisions); n > 0 && status.Revisions[n-1].Number >= revision.Number {
			revision.Number = status.Revisions[n-1].Number + 1
		}
		status.Revisions = append(status.Revisions, revision)
		status.Marks.Revision = revision.Number
		status.Marks.FirstIndex = cmp.Or(status.Marks.FirstIndex, revision.Index)
		if revision.Phase == v1alpha1.PhaseInvalid {
			continue
		}
		status.Revision, status.Marks.TargetIndex = revision.Number, revision.Index
		if revision.Phase == v1alpha1.PhaseReady {
			status.StableRevision, status.Stable = revision.Number, revision.Record
		}
	}
	for i := range status.Revisions {
		switch r := &status.Revisions[i]; {
		case r.Number == status.Revision && r.Phase.InFlight():
			status.Rollout = &v1alpha1.RolloutStatus{Revision: r.Number, Since: p.now, Failure: r.Cause}
		case r.Number == status.Revision && r.Phase == v1alpha1.PhaseSuperseded:
			status.Revision = status.StableRevision
		case r.Phase.InFlight(), r.Phase == v1alpha1.PhaseReady && r.Number != status.StableRevision:
			r.Phase = v1alpha1.PhaseSuperseded
		}
	}
	for _, action := range p.snap.Actions {
		if action.Finished() {
			status.Marks.ActionIndex = action.Index
		}
		if action.Phase() == v1alpha1.PhaseDeleting {
			status.Deletion, status.Rollout = &v1alpha1.DeletionStatus{Index: action.Index}, nil
			status.Verdicts = []v1alpha1.Verdict{{ID: action.ID, Phase: v1alpha1.PhaseDeleting, Message: action.Message()}}
		}
	}
	return status
}

// requestLostRecords has the records that the status relies on rebuilt from their manifests.
func (p *planner) requestLostRecords() {
	keys := map[v1alpha1.RecordKey]bool{p.status.Stable: true}
	if target := p.target(); target != nil && !p.awaitsNewRecord() {
		keys[target.Record] = true
	}
	for _, s := range p.status.Services {
		keys[s.From], keys[s.Back] = true, true
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		manifest, found := p.snap.Revision(store.RevisionIndex(key))
		if found && p.record(key) == nil && p.in.Unbuildable[key] == "" {
			p.plan.Needs = append(p.plan.Needs, record.Request{Key: key, Revision: manifest, Rebuild: true})
		}
	}
}

// awaitsNewRecord reports whether the target is a retry, whose images are yet to be resolved again.
func (p *planner) awaitsNewRecord() bool {
	r := p.status.Rollout
	return r != nil && r.Retry && r.Digest == ""
}

// replaceLostBaselines takes what runs for what we wrote, where nothing else can tell.
func (p *planner) replaceLostBaselines() {
	var lost []string
	for _, s := range p.services() {
		if p.record(s.Back).Service(s.name) == nil {
			s.Back = ""
		}
		if s.Write != nil && p.record(s.Write.Record).Service(s.name) == nil {
			s.Write, s.Watch = nil, nil
		}
		if s.From != "" && p.base(s) == nil {
			if s.From = ""; s.live != nil {
				lost = append(lost, s.name)
			}
		}
	}
	p.baselineAsLive(lost, cmp.Or(p.record(p.status.Stable), p.targetRecord()))
}

func (p *planner) baselineAsLive(names []string, like *spec.Stack) {
	if len(names) == 0 {
		return
	}
	live := record.Live(p.snap, names, like)
	if _, stored := p.records[live.Key]; !stored {
		p.records[live.Key] = live
	}
	for _, name := range names {
		p.service(name).From = live.Key
	}
}

// recognizeServices works out which live services are ours, and from which record, with no status to go by.
func (p *planner) recognizeServices() {
	keys := slices.SortedFunc(maps.Keys(p.records), func(a, b v1alpha1.RecordKey) int {
		return cmp.Or(cmp.Compare(store.RevisionIndex(b), store.RevisionIndex(a)), cmp.Compare(b, a))
	})
	var unknown []string
	for _, name := range p.liveNames() {
		from, ours := p.origin(name, keys)
		if !ours {
			continue
		}
		s := p.service(name)
		s.From, s.Credential = from, p.credential(s.live.Spec)
		if from == "" {
			unknown = append(unknown, name)
		} else {
			p.resume(s)
		}
	}
	p.baselineAsLive(unknown, cmp.Or(p.record(p.status.Stable), p.targetRecord()))
	if stable := p.record(p.status.Stable); stable != nil && p.status.Deletion == nil {
		for i := range stable.Services {
			if want := &stable.Services[i]; p.snap.Service(want.Name) == nil && !want.DeclaredOneShot() {
				p.service(want.Name).From = p.status.Stable // Someone removed it, which is drift.
			}
		}
	}
	p.recognizeCanaries()
}

// recognizeStrays takes back the services that have our labels and no status.
// No version fences a create, so one can arrive after its removal.
func (p *planner) recognizeStrays() {
	strays := slices.DeleteFunc(p.liveNames(), func(name string) bool {
		known := p.status.Services[name]
		return p.live(name).Spec.Labels[v1alpha1.LabelSpecHash] == "" || (known != nil && (known.From != "" || known.Write != nil))
	})
	p.baselineAsLive(strays, cmp.Or(p.record(p.status.Stable), p.targetRecord()))
}

// origin finds the record whose spec a service runs. keys are newest first.
func (p *planner) origin(name string, keys []v1alpha1.RecordKey) (from v1alpha1.RecordKey, ours bool) {
	live := p.live(name).Spec
	hash := live.Labels[v1alpha1.LabelSpecHash]
	ours = hash != ""
	stable := p.record(p.status.Stable).Service(name)
	for _, key := range keys {
		candidate := p.record(key).Service(name)
		if candidate == nil {
			continue
		}
		// A one-shot is adopted without labels, so only a record shows that it was.
		proof := key == p.status.Stable || store.RevisionIndex(key) == 0
		ours = ours || proof
		if from == "" && (candidate.SpecHash == hash || (hash == "" && proof && len(spec.Drifted(live, candidate)) == 0)) {
			from = key
		}
	}
	if stable != nil && from != "" && len(spec.Changed(p.record(from).Service(name), stable)) == 0 {
		from = p.status.Stable
	}
	return from, ours
}

// resume restores what the lost status must have said of a service that does not run the stable record.
func (p *planner) resume(s service) {
	base, stable := p.base(s), p.record(p.status.Stable).Service(s.name)
	ahead := store.RevisionIndex(s.From) > store.RevisionIndex(p.status.Stable)
	inFlight := ahead && (p.status.Rollout != nil || len(Unanswered(p.snap)) > 0)
	switch {
	case base.Cron():
	case rollout.OneShot(base, s.live, false):
		// Only a one-shot that we have run has our labels.
		if ahead || (s.live.Spec.Labels[v1alpha1.LabelSpecHash] != "" && rollout.Outcome(s.live).Failed()) {
			s.Run = &v1alpha1.Run{State: v1alpha1.ResultPending}
		}
		if !ahead && stable != nil && s.From != p.status.Stable {
			s.Skipped = stable.SpecHash
		}
	case inFlight:
		s.Watch = &v1alpha1.Watch{NewTasks: true, Replaces: stable != nil, Progress: p.now}
		if stable != nil {
			s.Back = p.status.Stable
		}
	}
}

// recognizeCanaries keeps the canaries of a failed revision, and lets no new trial take a live one's ID.
func (p *planner) recognizeCanaries() {
	target := p.target()
	for name, siblings := range p.siblings {
		for _, live := range siblings {
			id, _ := sibling.Of(live.Spec)
			serial, _ := strconv.Atoi(id.Trial[strings.LastIndex(id.Trial, "/")+1:])
			p.status.Marks.Trial = max(p.status.Marks.Trial, serial)
			if id.Role == v1alpha1.RoleCanary && target != nil && target.Cause != "" && record.TrialOf(id.Trial) == target.Record {
				p.service(name).Change = &v1alpha1.Change{
					Kind: v1alpha1.ChangeUpdate, Strategy: v1alpha1.StrategyCanary, Stage: v1alpha1.StageFailed,
					Trial: &v1alpha1.Trial{ID: id.Trial},
				}
			}
		}
	}
}
