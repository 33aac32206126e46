package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// statusFromLabels starts a status from what the manifests and actions say of themselves.
func statusFromLabels(snap *snapshot.Stack, held []string, now v1alpha1.Instant) *v1alpha1.StackStatus {
	status := &v1alpha1.StackStatus{}
	for _, manifest := range snap.Revisions {
		revision := manifest.Status()
		if revision.Number == 0 {
			continue
		}
		revision.Number = max(revision.Number, status.Marks.Revision+1)
		status.Revisions = append(status.Revisions, revision)
		status.Marks.Revision = revision.Number
		status.Marks.FirstIndex = cmp.Or(status.Marks.FirstIndex, revision.Index)
		_, copied := manifest.Origin()
		wasHistory := copied && revision.Phase == v1alpha1.PhaseSuperseded && revision.Record == ""
		if revision.Phase == v1alpha1.PhaseInvalid || wasHistory {
			continue
		}
		status.Revision, status.Marks.TargetIndex = revision.Number, revision.Index
		if revision.Phase == v1alpha1.PhaseReady {
			status.StableRevision, status.Stable = revision.Number, revision.Record
		}
	}
	// Leases that come before a stack's first revision, action and service are a copy, and hold nothing here.
	if len(status.Revisions)+len(snap.Services) > 0 || slices.ContainsFunc(snap.Actions, isAnsweredHere) {
		status.Held = slices.Clone(held)
	}
	for i := range status.Revisions {
		switch r := &status.Revisions[i]; {
		case r.Number == status.Revision && r.Phase.InFlight():
			status.Rollout = &v1alpha1.RolloutStatus{Revision: r.Number, Since: now, Failure: r.Cause}
		case r.Number == status.Revision && r.Phase == v1alpha1.PhaseSuperseded:
			status.Revision = status.StableRevision
		case r.Phase.InFlight(), r.Phase == v1alpha1.PhaseReady && r.Number != status.StableRevision:
			r.Phase = v1alpha1.PhaseSuperseded
		}
	}
	for _, action := range snap.Actions {
		if action.Finished() {
			status.Marks.ActionIndex = action.Index
		}
		if isDeleting(action) {
			status.Deletion, status.Rollout = &v1alpha1.DeletionStatus{Index: action.Index}, nil
			status.Verdicts = append(status.Verdicts, v1alpha1.Verdict{
				ID: action.ID, Phase: v1alpha1.PhaseDeleting, Message: action.Message(),
			})
		}
		if action.Phase() == v1alpha1.PhaseProgressing {
			status.Verdicts = append(status.Verdicts, lostRestart(action, status.Revision))
		}
	}
	return status
}

func isAnsweredHere(action store.Action) bool {
	return action.Finished() && store.Placed(action.Config)
}

// lostRecords lists the records that the status relies on, and that can be rebuilt from their manifests.
func (s state) lostRecords() []record.Request {
	keys := map[v1alpha1.RecordKey]bool{s.status.Stable: true}
	// A retry may have been given a new key, so that its images are resolved again. That record is not lost.
	r := s.status.Rollout
	awaitsNewRecord := r != nil && r.Retry && r.Digest == ""
	if target := s.target(); target != nil && !awaitsNewRecord {
		keys[target.Record] = true
	}
	for _, service := range s.status.Services {
		keys[service.From], keys[service.Back] = true, true
	}
	var needs []record.Request
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		manifest, found := s.snap.Revision(store.RevisionIndex(key))
		// A delete needs records to find the networks. If it cannot remove a manifest, it must not rebuild for ever.
		stuck := s.status.Deletion != nil && found && s.in.Outcomes.Refusal(op.Config(manifest.Spec.Name)) != ""
		if found && !stuck && s.record(key) == nil && s.in.Unbuildable[key] == "" {
			needs = append(needs, record.Request{Key: key, Revision: manifest, Rebuild: true})
		}
	}
	return needs
}

// recoverServices gives every service of ours a status and a baseline, whatever someone has removed.
func (p *planner) recoverServices() {
	p.bindNewRecords()
	like := cmp.Or(p.record(p.status.Stable), p.targetRecord())
	if p.snap.State() == nil {
		p.recognizeServices(like)
		p.recognizeCanaries()
		p.recoverScales()
		p.dropOvertakenFailure()
		p.dropOvertakenReady()
	}
	// If a baseline's Record is lost for good, assume that the live spec is the one we wrote last.
	isLost := func(s change.Input) bool { return s.Status.From != "" && s.NeedsBaseline() }
	p.adoptLiveSpecs(p.among(p.where(isLost), change.Input.Stopped), like) // These keep their way back.
	lost := p.where(isLost)
	p.tell(p.names(), change.DropLostRecords)
	p.adoptLiveSpecs(lost, like)

	// No version fences a create, so a service with our labels can outlive the status or the write that made it.
	late := p.among(p.snap.LiveNames(), func(s change.Input) bool {
		return s.Live.Spec.Labels[v1alpha1.LabelSpecHash] != "" && s.Status.From == "" && s.Status.Write == nil
	})
	p.adoptLiveSpecs(late, like)
	p.tell(late, change.RecoverRun)
	p.tell(late, change.StopIntruder)
	p.recognizeOneShots()
}

// dropOvertakenFailure keeps a failed revision from becoming the target again, which a retry would run. Only a
// service can still show that a newer one came after it, and was removed.
func (p *planner) dropOvertakenFailure() {
	overtaken := p.where(func(s change.Input) bool {
		index := store.RevisionIndex(s.Status.From)
		_, found := p.snap.Revision(index)
		return index > p.status.Marks.TargetIndex && !found
	})
	if target := p.target(); target != nil && target.Phase == v1alpha1.PhaseFailed && len(overtaken) > 0 {
		p.status.Revision = p.status.StableRevision
	}
}

// dropOvertakenReady orphans a stack whose Ready revision a newer one had begun to replace, before its manifest was
// removed. Nothing says any more whether that one passed, so its services are neither put back nor called in force.
func (p *planner) dropOvertakenReady() {
	target := p.target()
	if target == nil || target.Phase != v1alpha1.PhaseReady || len(p.snap.Unnumbered()) > 0 {
		return
	}
	overtaken := p.where(func(s change.Input) bool {
		// A failure leaves a new service, a one-shot or a database on its version in any case.
		was := s.Recorded(s.Stable)
		goesBack := was != nil && !spec.Stateful(was.Spec) && !assess.IsOneShot(was, s.Live, false)
		return goesBack && store.RevisionIndex(s.Status.From) > target.Index
	})
	if len(overtaken) > 0 {
		target.Phase, target.Message = v1alpha1.PhaseSuperseded, "replaced by a revision that has been removed"
		p.status.Revision, p.status.StableRevision = 0, 0
	}
}

// bindNewRecords notes in each record that is yet to be stored which manifest it is for, so that no copy passes for it.
func (p *planner) bindNewRecords() {
	for key, built := range p.records {
		if manifest, found := p.snap.Revision(store.RevisionIndex(key)); found && built.ID == "" {
			built.Manifest = manifest.ID
			p.records[key] = built
		}
	}
}

// recognizeOneShots takes back the adopted one-shots of a stack whose history is lost. They have no labels, so
// only the labels of the services beside them show that the stack was ours.
func (p *planner) recognizeOneShots() {
	labelled := func(s change.Input) bool { return s.Live.Spec.Labels[v1alpha1.LabelSpecHash] != "" }
	if len(p.status.Revisions) > 0 || len(p.among(p.snap.LiveNames(), labelled)) == 0 {
		return
	}
	for _, draft := range p.pendingSpecs() {
		p.adoptLiveSpecs(p.among(p.snap.LiveNames(), func(s change.Input) bool {
			want := draft.Service(s.Name)
			return s.Status.From == "" && !labelled(s) && want != nil && assess.IsOneShot(want, s.Live, false)
		}), draft)
	}
}

// adoptLiveSpecs makes the services' live specs their baselines. like says which fields are ours.
func (p *planner) adoptLiveSpecs(names []string, like *spec.Stack) {
	// Services of one record share their volumes on purpose, which a stopped one and its taker do not.
	for _, name := range p.among(names, change.Input.Stopped) {
		p.adoptTogether([]string{name}, like)
	}
	p.adoptTogether(p.among(names, func(s change.Input) bool { return !s.Stopped() }), like)
}

func (p *planner) adoptTogether(names []string, like *spec.Stack) {
	if len(names) == 0 {
		return
	}
	live := record.Live(p.snap.Stack, names, like)
	if _, stored := p.records[live.Key]; !stored {
		p.records[live.Key] = live
	}
	p.tell(names, change.SetBaseline(live.Key))
}

// recognizeServices works out which live services are ours, and from which record, with no status to go by.
func (p *planner) recognizeServices(like *spec.Stack) {
	newestFirst := slices.SortedFunc(maps.Keys(p.records), func(a, b v1alpha1.RecordKey) int {
		return cmp.Or(cmp.Compare(store.RevisionIndex(b), store.RevisionIndex(a)), cmp.Compare(b, a))
	})
	rollingOut := p.status.Rollout != nil || len(p.snap.Unnumbered()) > 0
	var unknown []string
	for _, name := range p.snap.LiveNames() {
		from, ours := p.origin(name, newestFirst)
		if !ours {
			continue
		}
		p.status.Rebuilt = true
		p.tellOne(name, change.Recover(from, rollingOut))
		if from == "" {
			unknown = append(unknown, name)
		}
	}
	p.adoptLiveSpecs(unknown, like)
	p.tell(unknown, change.RecoverRun)

	stable := p.record(p.status.Stable)
	if stable == nil || p.status.Deletion != nil {
		return
	}
	for i := range stable.Services {
		if name := stable.Services[i].Name; p.snap.Service(name) == nil {
			p.tellOne(name, change.RecoverRemoved)
		}
	}
}

// origin finds the first of the records whose spec a live service runs.
func (s state) origin(name string, keys []v1alpha1.RecordKey) (from v1alpha1.RecordKey, ours bool) {
	live := s.snap.Live(name).Spec
	hash := live.Labels[v1alpha1.LabelSpecHash]
	ours = hash != "" || spec.Stopped(live)
	for _, key := range keys {
		candidate := s.record(key).Service(name)
		if candidate == nil {
			continue
		}
		// A one-shot is adopted without labels, so only a record shows that it was.
		proof := key == s.status.Stable || store.IsLiveKey(key) ||
			(hash == "" && assess.IsOneShot(candidate, s.snap.Service(name), false) && s.outlivedItsManifest(key))
		ours = ours || proof
		if from != "" {
			continue
		}
		if candidate.SpecHash == hash || (hash == "" && proof && len(spec.Drifted(live, candidate)) == 0) {
			from = key
		}
	}
	stable := s.record(s.status.Stable).Service(name)
	if stable != nil && from != "" && len(spec.Changed(s.record(from).Service(name), stable)) == 0 {
		from = s.status.Stable
	}
	return from, ours
}

// outlivedItsManifest reports whether a record was in force, as far as anything still shows:
// its manifest has gone, and some service has the hash of its spec there.
func (s state) outlivedItsManifest(key v1alpha1.RecordKey) bool {
	_, found := s.snap.Revision(store.RevisionIndex(key))
	return !found && slices.ContainsFunc(s.record(key).Services, func(recorded spec.Service) bool {
		live := s.snap.Live(recorded.Name)
		return live != nil && live.Spec.Labels[v1alpha1.LabelSpecHash] == recorded.SpecHash
	})
}

// recognizeCanaries keeps the canaries of a failed revision, and lets no new trial take a live one's ID.
func (p *planner) recognizeCanaries() {
	target := p.target()
	for _, name := range slices.Sorted(maps.Keys(p.snap.Siblings)) {
		for _, live := range p.snap.Siblings[name] {
			id, _ := sibling.Of(live.Spec)
			key, number := record.ParseTrialID(id.Trial)
			p.status.Marks.Trial = max(p.status.Marks.Trial, number)
			if sibling.IsShared(live.Spec) || sibling.Retired(live.Spec) {
				p.tellOne(name, change.RecoverSharedCanary)
			}
			failed := target != nil && target.Cause != "" && key == target.Record
			if id.Role == v1alpha1.RoleCanary && failed && !sibling.Retired(live.Spec) {
				p.tellOne(name, change.RecoverFailedCanary(id.Trial))
			}
		}
	}
}
