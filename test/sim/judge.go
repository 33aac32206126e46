package sim

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

// judge keeps the true history of a run, which no controller has, for the rules to be checked against.
type judge struct {
	*world

	revisions []*revision
	actions   []*action
	// status is the last one stored, or nil once it is gone.
	status *v1alpha1.StackStatus

	lives []*life
	byID  map[string]*life
	// written holds every release that a stable service has had, and revertible those since the stack was last Ready.
	written    map[release]int
	revertible map[release]bool
	// claims holds the leases that each process has taken, and not itself given up.
	claims map[*process]lease.Table

	// wasDisturbed excuses a sound revision that fails. hasLost holds the kinds of object that a user removed.
	wasDisturbed bool
	hasLost      map[v1alpha1.Kind]bool

	// forgotAt is when a Status or a Record was last removed. unfenced holds the IDs of what an unfenced write reached.
	forgotAt time.Duration
	unfenced map[string]bool
	// unadopted holds the IDs of the services that were deployed by hand, until a controller writes to them.
	unadopted map[string]bool

	lastWrite, lastServiceWrite time.Duration
}

type revision struct {
	*draft
	id       string
	index    uint64
	rollback bool
	// phase is what the Status last said of it.
	phase v1alpha1.Phase
}

type action struct {
	v1alpha1.ActionSpec
	id       string
	index    uint64
	phase    v1alpha1.Phase
	answered time.Duration
}

// life is a task, as it is now or last was.
type life struct {
	swarm.Task
	release release
	canary  bool
	// up is when it began to run, and down when it stopped.
	up, down time.Time
}

func (l *life) ended() bool {
	return slices.Contains([]swarm.TaskState{swarm.TaskStateComplete, swarm.TaskStateFailed, swarm.TaskStateRejected, swarm.TaskStateShutdown}, l.Status.State)
}

// active is true while the task has a container that has not exited.
func (l *life) active() bool { return l.Status.ContainerStatus != nil && !l.ended() }

func newJudge(w *world) *judge {
	return &judge{
		world: w, byID: map[string]*life{}, written: map[release]int{}, revertible: map[release]bool{},
		unfenced: map[string]bool{}, unadopted: map[string]bool{},
		claims: map[*process]lease.Table{}, hasLost: map[v1alpha1.Kind]bool{},
	}
}

func (j *judge) breaks(rule Rule, format string, args ...any) {
	if !j.failed() {
		violation := &Violation{rule, fmt.Sprintf(format, args...)}
		j.logf("BROKEN", "%v", violation)
		j.report.Violation = violation
	}
}

func (j *judge) disturbed() { j.wasDisturbed = true }

func (j *judge) lost(kind v1alpha1.Kind) {
	j.hasLost[kind] = true
	if kind == v1alpha1.KindStatus || kind == v1alpha1.KindRecord {
		j.forgotAt = j.now
	}
	if kind == v1alpha1.KindStatus {
		j.status = nil
	}
}

func (j *judge) stored(config swarm.Config, d *draft) {
	_, rollback := config.Spec.Labels[v1alpha1.LabelRestores]
	j.revisions = append(j.revisions, &revision{draft: d, id: config.ID, index: store.Index(config), rollback: rollback})
}

func (j *judge) requested(config swarm.Config, spec v1alpha1.ActionSpec) {
	j.actions = append(j.actions, &action{ActionSpec: spec, id: config.ID, index: config.Version.Index})
}

// asked counts the actions with a verb that are newer than index, and have not been rejected.
func (j *judge) asked(verb v1alpha1.Verb, index uint64) (count int) {
	for _, a := range j.actions {
		if a.Verb == verb && a.index > index && a.phase != v1alpha1.PhaseRejected {
			count++
		}
	}
	return count
}

func (j *judge) revision(id string) *revision {
	if i := slices.IndexFunc(j.revisions, func(r *revision) bool { return r.id == id }); i >= 0 {
		return j.revisions[i]
	}
	return nil
}

func (j *judge) tasksWhere(keep func(*life) bool) (kept []*life) {
	for _, l := range j.lives {
		if keep(l) {
			kept = append(kept, l)
		}
	}
	return kept
}

// taskChanged runs inside the model, and so must not call it.
func (j *judge) taskChanged(task swarm.Task) {
	l := j.byID[task.ID]
	if l == nil {
		name := j.names[task.ServiceID]
		l = &life{canary: strings.HasSuffix(name, "-canary")}
		if l.canary || !isSibling(name) {
			l.release = releaseOf(&task.Spec)
		}
		j.byID[task.ID], j.lives = l, append(j.lives, l)
	}
	moved := l.Status.State != task.Status.State
	l.Task = task
	switch {
	case !moved:
	case task.Status.State == swarm.TaskStateStarting:
		j.checkStart(l)
	case task.Status.State == swarm.TaskStateRunning:
		l.up = task.Status.Timestamp
		j.logTask(l)
	case l.ended():
		l.down = task.Status.Timestamp
		j.logTask(l)
	}
}

// ranFor is how long a task has been running, or was.
func (j *judge) ranFor(l *life) time.Duration {
	switch {
	case l.up.IsZero():
		return 0
	case l.down.IsZero():
		return model.Epoch.Add(j.now).Sub(l.up)
	default:
		return l.down.Sub(l.up)
	}
}

func (j *judge) committed(w *write, before swarm.Service) {
	if isHeartbeat(w.name) {
		return
	}
	j.lastWrite = j.now
	switch {
	case w.kind == engine.TypeService:
		j.lastServiceWrite = j.now
		delete(j.unadopted, w.id)
		j.checkServiceWrite(w, before)
	case w.action == engine.Removed:
		j.checkObjectRemoval(w)
		if w.name == store.StatusName(stackName) {
			j.status = nil
		}
	case w.kind == engine.TypeConfig:
		j.unfenced[w.id] = j.unfenced[w.id] || (w.labels[v1alpha1.LabelKind] == string(v1alpha1.KindContent) && j.isUnfenced(w))
		j.configWritten(w)
	case j.isUnfenced(w):
		j.unfenced[w.id] = true
	}
}

func (j *judge) configWritten(w *write) {
	switch v1alpha1.Kind(w.labels[v1alpha1.LabelKind]) {
	case v1alpha1.KindStatus:
		if w.action == engine.Created && j.isUnfenced(w) {
			j.hasLost[v1alpha1.KindStatus] = true // It may bring back the Status of a stack that has been deleted.
		}
		j.statusWritten(stateOf(w.labels))
	case v1alpha1.KindLeases:
		j.claims[w.by] = lease.Parse(w.labels)
	case v1alpha1.KindAction:
		a := j.actions[slices.IndexFunc(j.actions, func(a *action) bool { return a.id == w.id })]
		phase := v1alpha1.Phase(w.labels[v1alpha1.LabelPhase])
		j.checkAnswer(a, phase)
		a.phase, a.answered = phase, j.now
	case v1alpha1.KindStack:
		if w.action == engine.Created {
			config := must(j.swarm.Config(context.Background(), w.id))
			drafts := append([]*draft{j.story.finale}, j.story.drafts...)
			j.stored(config, drafts[slices.IndexFunc(drafts, func(d *draft) bool { return bytes.Equal(d.text, config.Spec.Data) })])
		}
	default:
	}
}

func (j *judge) statusWritten(status *v1alpha1.StackStatus) {
	if j.status == nil || j.status.Phase != status.Phase {
		j.report.Phases[string(status.Phase)]++
	}
	j.status = status
	for _, told := range status.Revisions {
		r := j.revision(told.ID)
		if r == nil || r.phase == told.Phase {
			continue
		}
		j.checkPhase(r, told)
		if r.phase.InFlight() && told.Phase == v1alpha1.PhaseReady {
			clear(j.revertible)
			for _, release := range r.releases {
				j.revertible[release] = true
			}
			for _, service := range j.stableServices() {
				j.revertible[releaseOf(&service.Spec.TaskTemplate)] = true
			}
		}
		r.phase = told.Phase
	}
}

func (j *judge) services() []swarm.Service {
	return must(j.swarm.Services(context.Background(), engine.Filter{}))
}

func (j *judge) stableServices() []swarm.Service {
	return slices.DeleteFunc(j.services(), func(s swarm.Service) bool { return isSibling(s.Spec.Name) })
}

// isSteady reports whether a service runs its spec, with no task on its way out.
func (j *judge) isSteady(name string) bool {
	service, _ := j.swarm.Service(fullName(name))
	return j.now-j.lastServiceWrite > time.Second && j.stillRunning(func(l *life) bool {
		return l.ServiceID == service.ID && l.DesiredState != swarm.TaskStateRunning
	}) == nil
}

// isHalted reports whether a service has been written so that it can start no task.
func isHalted(spec *swarm.ServiceSpec) bool {
	if job := spec.Mode.ReplicatedJob; job != nil && job.MaxConcurrent != nil && *job.MaxConcurrent == 0 {
		return true
	}
	placement := spec.TaskTemplate.Placement
	return placement != nil && slices.ContainsFunc(placement.Constraints, func(c string) bool { return strings.HasPrefix(c, "node.id==") })
}
