package sim

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

// judge keeps the true history of one stack, which no controller has, for the rules to be checked against.
type judge struct {
	*stack
	excuses windows

	revisions []*revision
	// submissions are the revisions that Sources have stored, and offers those that followed images have made.
	// An offer is among the revisions only once a Status lists it.
	submissions []*submission
	offers      []*offer
	trials      map[release]*trial
	// pinned holds the followed services' releases in each Record.
	pinned  map[v1alpha1.RecordKey][]release
	actions []*action
	// status is the last one stored, or nil once it is gone. lastReady is the last revision to have come into force.
	status    *v1alpha1.StackStatus
	lastReady *revision
	// claims holds the leases that each process has taken, and not itself given up.
	claims map[*process]lease.Table
	// statusStoredAt holds when each process last stored the Status.
	statusStoredAt map[*process]time.Duration

	tasks []*task
	byID  map[string]*task
	// killedCanaries holds, for each release, the IDs of its canaries that a fault ended in this rollout.
	killedCanaries map[release][]string
	exposures      []*exposure
	// owesBake is the release that web has been promoted to since a revision was last Ready, if it bakes.
	owesBake release

	// latest is the last release that each stable service was given, and changedAt when.
	latest    map[string]release
	changedAt map[string]time.Duration
	// earlier holds the releases that services have had since a revision was last Ready, which a failure may put back.
	earlier map[release]bool
	// runs counts how often each release of a one-shot was started.
	runs map[release]int
	// restarts counts the writes that began a restart of each service, less those that were called off.
	restarts map[string]int
	// byHand is what `docker stack deploy` was given, or nil.
	byHand *revision
	// unlabelled holds the IDs of the services that were deployed by hand, until a controller labels them.
	unlabelled map[string]bool

	// statusLostAt is when the Status was last removed. rebuilding is set until that, or a Record, has been replaced.
	statusLostAt, statusRebuiltAt time.Duration
	// commitLostAt is when the last config went that had the spec of a service's open commit.
	commitLostAt map[string]time.Duration
	rebuilding   bool

	lastWrite, lastServiceWrite, lastStatusWrite time.Duration
	// lateCheckAt is when the create of a check last landed late.
	lateCheckAt time.Duration
	// idleWrites counts the Statuses in a row that said nothing new, with no other write sent since.
	idleWrites int
}

func newJudge(s *stack) *judge {
	return &judge{
		stack: s, excuses: windows{clock: s.scheduler},
		claims: map[*process]lease.Table{}, statusStoredAt: map[*process]time.Duration{}, commitLostAt: map[string]time.Duration{},
		byID: map[string]*task{}, killedCanaries: map[release][]string{},
		latest: map[string]release{}, changedAt: map[string]time.Duration{}, earlier: map[release]bool{},
		runs: map[release]int{}, restarts: map[string]int{}, unlabelled: map[string]bool{},
		trials: map[release]*trial{}, pinned: map[v1alpha1.RecordKey][]release{},
	}
}

type revision struct {
	// stackFile is file, with the images that the revision's Record has for the followed services.
	*stackFile
	file     *stackFile
	data     []byte
	record   v1alpha1.RecordKey
	id, name string
	index    uint64
	// A revision is a person's manifest unless one of these is set.
	rollback, submitted, followed bool
	// now is set if it was stored with --now.
	now bool
	// late is the excuse for a Source's revision whose create was held up.
	late Excuse
	// inline is set if its manifest holds web's config, which the controllers can then create again.
	inline bool
	// removed is set once a user has removed its manifest, and gone once anyone has.
	removed, gone bool
	goneAt        time.Duration
	// deleted is set if a delete removed it. That may never be reported Done, if its action and the Status go.
	deleted bool
	// listedAt is when a Status first had it.
	listedAt time.Duration
	// readyAt is when it was first Ready, and failedAt when it first had a cause. They are 0 until then.
	readyAt, failedAt time.Duration
	// phase and cause are what the Status last said of it. began is when it was started, or last retried.
	phase v1alpha1.Phase
	cause string
	began time.Duration
	// lostNode holds the services whose canary has lost its node since then.
	lostNode map[string]bool
}

// isCopy is true of a revision that has an earlier one's manifest, and so runs no one-shot.
func (r *revision) isCopy() bool { return r.rollback || r.followed }

// blamed is the service that the revision's failure names, if it names one.
func (r *revision) blamed() string {
	service, _, _ := strings.Cut(r.cause, ": ")
	if !r.hasService(service) {
		return ""
	}
	return service
}

// aborted is also true of a revision whose manifest was removed while it was in flight.
func (r *revision) aborted() bool { return r.cause != "" && r.blamed() == "" }

// failing is true while what the revision changed is being put back.
func (r *revision) failing() bool { return r.cause != "" && r.phase.InFlight() }

type action struct {
	v1alpha1.ActionSpec
	id, name        string
	index           uint64
	phase           v1alpha1.Phase
	asked, answered time.Duration
	// removed is set once a user has removed it. Only the Status can then say what came of it.
	removed bool
}

func (a *action) done() bool     { return a.phase == v1alpha1.PhaseDone }
func (a *action) rejected() bool { return a.phase == v1alpha1.PhaseRejected }
func (a *action) open() bool     { return !a.done() && !a.rejected() && a.phase != v1alpha1.PhaseFailed }

// covers reports whether a hold or a release is about a service.
func (a *action) covers(service string) bool { return a.Service == "" || a.Service == service }

func newRevision(config swarm.Config, file *stackFile) *revision {
	labels := config.Spec.Labels
	r := &revision{
		stackFile: file, file: file, data: config.Spec.Data, id: config.ID, name: config.Spec.Name, index: store.Index(config),
		rollback: labels[v1alpha1.LabelRestores] != "", followed: labels[v1alpha1.LabelFollows] != "",
		now:    labels[v1alpha1.LabelNow] != "",
		inline: bytes.Contains(config.Spec.Data, []byte("content:")), lostNode: map[string]bool{},
	}
	r.submitted = labels[v1alpha1.LabelSource] != "" && !r.isCopy()
	return r
}

func (j *judge) stored(r *revision) {
	j.revisions = append(j.revisions, r)
	// A rollback's revision takes its action's place in the order.
	slices.SortStableFunc(j.revisions, func(a, b *revision) int { return int(a.index) - int(b.index) })
}

func (j *judge) requested(config swarm.Config, spec v1alpha1.ActionSpec) {
	j.actions = append(j.actions, &action{
		ActionSpec: spec, id: config.ID, name: config.Spec.Name, index: config.Version.Index, asked: j.now,
	})
}

// asked reports whether some action with a verb is newer than index, and passes a test.
func (j *judge) asked(verb v1alpha1.Verb, index uint64, test func(*action) bool) bool {
	return slices.ContainsFunc(j.actions, func(a *action) bool { return a.Verb == verb && a.index > index && test(a) })
}

func (j *judge) deletedSince(index uint64) bool {
	return j.asked(v1alpha1.VerbDelete, index, (*action).done)
}

func (j *judge) isDeleting() bool { return j.asked(v1alpha1.VerbDelete, 0, (*action).open) }

// newestWhere returns the newest valid revision that passes a test, or nil.
func (j *judge) newestWhere(test func(*revision) bool) *revision {
	for _, r := range slices.Backward(j.revisions) {
		if !r.invalid && test(r) {
			return r
		}
	}
	return nil
}

func (j *judge) inFlight() *revision {
	return j.newestWhere(func(r *revision) bool { return r.phase.InFlight() && !j.deletedSince(r.index) })
}

func (j *judge) revision(id string) *revision {
	if i := slices.IndexFunc(j.revisions, func(r *revision) bool { return r.id == id }); i >= 0 {
		return j.revisions[i]
	}
	return nil
}

// committed takes in a controller's write that has reached the swarm. before is the service as it was, if it is one.
func (j *judge) committed(w *write, before swarm.Service) {
	j.lastWrite = j.now
	switch {
	case w.kind == engine.TypeService:
		j.lastServiceWrite = j.now
		if isCanary(w.name) {
			j.canaryWritten(w, before)
		} else if !isSibling(w.name) {
			j.serviceWritten(w, before)
		} else if j.unfenced(w) == LateCreate {
			j.lateCheckAt = j.now
		}
	case w.action == engine.Removed:
		j.excuses.close(w.name, LateCreate, NotAdopted)
		j.noteGone(w.id)
		if r := j.revision(w.id); r != nil && j.status != nil && j.status.Deletion != nil {
			r.deleted = r.index < j.status.Deletion.Index
		}
		if w.name == store.FollowName(j.name) && j.status == nil {
			j.followStateRemoved() // It goes with a stack that has lost all its configs.
		}
		if w.kind == engine.TypeNetwork {
			j.checkNetworkRemoval(w)
		}
		if w.name == store.StatusName(j.name) {
			j.noteDeleted(w)
			j.status = nil
		}
	default:
		j.excuses.close(w.name, LateCreate, LostContent)
		j.excuses.open(j.unfenced(w), w.name)
		j.configWritten(w)
	}
}

// noteDeleted takes a Status that the controllers remove for the answer to a delete that a user has removed.
func (j *judge) noteDeleted(w *write) {
	for _, a := range j.actions {
		if a.removed && a.open() && j.status != nil && j.status.Deletion != nil && j.status.Deletion.Index == a.index {
			j.answered(w, a, v1alpha1.PhaseDone)
		}
	}
}

func (j *judge) configWritten(w *write) {
	switch v1alpha1.Kind(w.labels[v1alpha1.LabelKind]) {
	case v1alpha1.KindStatus:
		j.statusWritten(w, stateOf(w.labels))
	case v1alpha1.KindLeases:
		j.claims[w.by] = lease.Parse(w.labels)
		j.noteLateLeases(w)
	case v1alpha1.KindRecord:
		if store.RevisionIndex(v1alpha1.RecordKey(w.labels[v1alpha1.LabelRecord])) > 0 {
			j.excuses.closeAll(LostRecord)
		}
		j.recordWritten(w)
	case v1alpha1.KindContent:
		if bySource := w.pass == ""; bySource && (j.status == nil || j.isDeleting()) {
			j.excuses.open(UnsubmittedContent, w.name)
		}
	case v1alpha1.KindFollow:
		j.followStateWritten(w)
	case v1alpha1.KindAction:
		a := j.actions[slices.IndexFunc(j.actions, func(a *action) bool { return a.name == w.name })]
		j.answered(w, a, v1alpha1.Phase(w.labels[v1alpha1.LabelPhase]))
	case v1alpha1.KindStack:
		if w.action == engine.Created {
			j.revisionCreated(w)
		}
	default:
	}
}

func (j *judge) revisionCreated(w *write) {
	config := must(j.swarm.Config(context.Background(), w.id))
	switch r := newRevision(config, j.fileOf(config)); {
	case r.followed:
		j.offered(w, r, config)
	case r.submitted:
		j.submitted(w, r)
		j.stored(r)
	default:
		j.checkRollback(r, config)
		j.stored(r)
	}
}

// fileOf knows a rollback of the images which has changed none, and so has an earlier revision's very manifest.
func (j *judge) fileOf(config swarm.Config) *stackFile {
	if same := j.newestWhere(func(r *revision) bool { return bytes.Equal(r.data, config.Spec.Data) }); same != nil {
		return same.file
	}
	return j.story.fileOf(config.Spec.Data, config.Spec.Labels)
}

func (j *judge) statusWritten(w *write, status *v1alpha1.StackStatus) {
	if j.status == nil || j.status.Phase != status.Phase {
		j.report.Phases[string(status.Phase)]++
	}
	j.checkNews(w, status)
	if j.status == nil {
		j.statusRebuiltAt = j.now
	}
	j.status, j.lastStatusWrite, j.statusStoredAt[w.by] = status, j.now, j.now
	for _, reported := range status.Revisions {
		j.takeOffer(reported)
		r := j.revision(reported.ID)
		if r != nil && r.record != reported.Record {
			r.record = reported.Record
			j.pin(r)
		}
		if r != nil && reported.Cause != "" && (r.phase != v1alpha1.PhaseFailed || reported.Phase.InFlight()) {
			j.noteHeldAtFailure()
		}
		if r == nil {
			j.require(OtherStack, false, noExcuse, "%s lists %s", w.name, reported.Name)
		} else if r.phase != reported.Phase || r.cause != reported.Cause {
			j.revisionMoved(w, r, reported)
		}
	}
	j.noteHolds()
	j.noteStatus()
}

func (j *judge) revisionMoved(w *write, r *revision, reported v1alpha1.RevisionStatus) {
	was := *r
	r.phase, r.cause, r.listedAt = reported.Phase, reported.Cause, cmp.Or(r.listedAt, j.now)
	j.excuses.close(r.name, UnseenRequest)
	if was.phase == "" || (was.cause != "" && r.cause == "") {
		r.began = j.now
		clear(r.lostNode)
	}
	if r.cause != "" {
		r.failedAt = cmp.Or(r.failedAt, j.now)
	}
	j.checkPhase(w, r, &was, reported.Message)
	j.noteTrial(r, &was)
	if r.phase == v1alpha1.PhaseReady && was.phase != v1alpha1.PhaseReady {
		j.lastReady, r.readyAt = r, cmp.Or(r.readyAt, j.now)
		clear(j.earlier)
		for _, release := range j.latest {
			j.earlier[release] = true
		}
		j.noteReady()
	}
}
