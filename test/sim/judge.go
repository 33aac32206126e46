package sim

import (
	"bytes"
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
	actions   []*action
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

	// latest is the last release that each stable service was given, and changedAt when.
	latest    map[string]release
	changedAt map[string]time.Duration
	// earlier holds the releases that services have had since a revision was last Ready, which a failure may put back.
	earlier map[release]bool
	// runs counts how often each release of a one-shot was started.
	runs map[release]int
	// unlabelled holds the IDs of the services that were deployed by hand, until a controller writes to them.
	unlabelled map[string]bool

	// statusLostAt is when the Status was last removed. rebuilding is set until that, or a Record, has been replaced.
	statusLostAt time.Duration
	rebuilding   bool

	lastWrite, lastServiceWrite, lastStatusWrite time.Duration
	// idleWrites counts the Statuses in a row that said nothing new, with no other write sent since.
	idleWrites int
}

func newJudge(s *stack) *judge {
	return &judge{
		stack: s, excuses: windows{clock: s.scheduler},
		claims: map[*process]lease.Table{}, statusStoredAt: map[*process]time.Duration{},
		byID: map[string]*task{}, killedCanaries: map[release][]string{},
		latest: map[string]release{}, changedAt: map[string]time.Duration{}, earlier: map[release]bool{},
		runs: map[release]int{}, unlabelled: map[string]bool{},
	}
}

type revision struct {
	*stackFile
	id, name string
	index    uint64
	rollback bool
	// removed is set once a user has removed its manifest.
	removed bool
	// phase and cause are what the Status last said of it. began is when it was started, or last retried.
	phase v1alpha1.Phase
	cause string
	began time.Duration
	// lostNode holds the services whose canary has lost its node since then.
	lostNode map[string]bool
}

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
	id, name string
	index    uint64
	phase    v1alpha1.Phase
	answered time.Duration
	// removed is set once a user has removed it. Only the Status can then say what came of it.
	removed bool
}

func (a *action) done() bool     { return a.phase == v1alpha1.PhaseDone }
func (a *action) rejected() bool { return a.phase == v1alpha1.PhaseRejected }
func (a *action) open() bool     { return !a.done() && !a.rejected() }

// covers reports whether a hold or a release is about a service.
func (a *action) covers(service string) bool { return a.Service == "" || a.Service == service }

func (j *judge) stored(config swarm.Config, file *stackFile) {
	_, rollback := config.Spec.Labels[v1alpha1.LabelRestores]
	j.revisions = append(j.revisions, &revision{
		stackFile: file, id: config.ID, name: config.Spec.Name, index: store.Index(config), rollback: rollback,
		lostNode: map[string]bool{},
	})
	// A rollback's revision takes its action's place in the order.
	slices.SortStableFunc(j.revisions, func(a, b *revision) int { return int(a.index) - int(b.index) })
}

func (j *judge) requested(config swarm.Config, spec v1alpha1.ActionSpec) {
	j.actions = append(j.actions, &action{
		ActionSpec: spec, id: config.ID, name: config.Spec.Name, index: config.Version.Index,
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
		}
	case w.action == engine.Removed:
		j.excuses.close(w.name, LateCreate, NotAdopted)
		if w.kind == engine.TypeNetwork {
			j.checkNetworkRemoval(w)
		}
		if w.name == store.StatusName(j.name) {
			j.noteDeleted(w)
			j.status = nil
		}
	default:
		j.excuses.close(w.name, LateCreate)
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
	case v1alpha1.KindRecord:
		if store.RevisionIndex(v1alpha1.RecordKey(w.labels[v1alpha1.LabelRecord])) > 0 {
			j.excuses.closeAll(LostRecord)
		}
	case v1alpha1.KindAction:
		a := j.actions[slices.IndexFunc(j.actions, func(a *action) bool { return a.name == w.name })]
		j.answered(w, a, v1alpha1.Phase(w.labels[v1alpha1.LabelPhase]))
	case v1alpha1.KindStack:
		if w.action == engine.Created {
			config := must(j.swarm.Config(context.Background(), w.id))
			files := append([]*stackFile{j.story.final}, j.story.files...)
			copied := slices.IndexFunc(files, func(f *stackFile) bool { return bytes.Equal(f.text, config.Spec.Data) })
			j.stored(config, files[copied])
		}
	default:
	}
}

func (j *judge) statusWritten(w *write, status *v1alpha1.StackStatus) {
	if j.status == nil || j.status.Phase != status.Phase {
		j.report.Phases[string(status.Phase)]++
	}
	j.checkNews(w, status)
	j.status, j.lastStatusWrite, j.statusStoredAt[w.by] = status, j.now, j.now
	for _, reported := range status.Revisions {
		r := j.revision(reported.ID)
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
	r.phase, r.cause = reported.Phase, reported.Cause
	if was.phase == "" || (was.cause != "" && r.cause == "") {
		r.began = j.now
		clear(r.lostNode)
	}
	j.checkPhase(w, r, &was, reported.Message)
	if r.phase == v1alpha1.PhaseReady && was.phase != v1alpha1.PhaseReady {
		j.lastReady = r
		clear(j.earlier)
		for _, release := range j.latest {
			j.earlier[release] = true
		}
		j.noteReady()
	}
}
