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
	*stack

	revisions []*revision
	actions   []*action
	// status is the last one stored, or nil once it is gone.
	status *v1alpha1.StackStatus

	tasks []*task
	byID  map[string]*task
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
	*stackFile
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

// task is a task as it is now, or as it was when Swarm forgot it.
type task struct {
	swarm.Task
	release release
	canary  bool
	// up is when it began to run, and down when it stopped.
	up, down time.Time
}

func (t *task) ended() bool {
	return slices.Contains([]swarm.TaskState{swarm.TaskStateComplete, swarm.TaskStateFailed, swarm.TaskStateRejected, swarm.TaskStateShutdown}, t.Status.State)
}

// active is true while the task has a container that has not exited.
func (t *task) active() bool { return t.Status.ContainerStatus != nil && !t.ended() }

func newJudge(s *stack) *judge {
	return &judge{
		stack: s, byID: map[string]*task{}, written: map[release]int{}, revertible: map[release]bool{},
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

func (j *judge) stored(config swarm.Config, d *stackFile) {
	_, rollback := config.Spec.Labels[v1alpha1.LabelRestores]
	j.revisions = append(j.revisions, &revision{stackFile: d, id: config.ID, index: store.Index(config), rollback: rollback})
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

func (j *judge) tasksWhere(keep func(*task) bool) (kept []*task) {
	for _, t := range j.tasks {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

// taskChanged runs inside the model, and so must not call it.
func (j *judge) taskChanged(changed swarm.Task) {
	t := j.byID[changed.ID]
	if t == nil {
		name := j.names[changed.ServiceID]
		t = &task{canary: isCanary(name)}
		if t.canary || !isSibling(name) {
			t.release = releaseOf(&changed.Spec)
		}
		j.byID[changed.ID], j.tasks = t, append(j.tasks, t)
	}
	moved := t.Status.State != changed.Status.State
	t.Task = changed
	switch {
	case !moved:
	case changed.Status.State == swarm.TaskStateStarting:
		j.checkStart(t)
	case changed.Status.State == swarm.TaskStateRunning:
		t.up = changed.Status.Timestamp
		j.logTask(t)
	case t.ended():
		t.down = changed.Status.Timestamp
		j.logTask(t)
	}
}

// ranFor is how long a task has been running, or was.
func (j *judge) ranFor(t *task) time.Duration {
	switch {
	case t.up.IsZero():
		return 0
	case t.down.IsZero():
		return model.Epoch.Add(j.now).Sub(t.up)
	default:
		return t.down.Sub(t.up)
	}
}

func (j *judge) committed(w *write, before swarm.Service) {
	j.lastWrite = j.now
	switch {
	case w.kind == engine.TypeService:
		j.lastServiceWrite = j.now
		delete(j.unadopted, w.id)
		j.checkServiceWrite(w, before)
	case w.action == engine.Removed:
		j.checkObjectRemoval(w)
		if w.name == store.StatusName(j.name) {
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
			files := append([]*stackFile{j.story.final}, j.story.files...)
			j.stored(config, files[slices.IndexFunc(files, func(d *stackFile) bool { return bytes.Equal(d.text, config.Spec.Data) })])
		}
	default:
	}
}

func (j *judge) statusWritten(status *v1alpha1.StackStatus) {
	if j.status == nil || j.status.Phase != status.Phase {
		j.report.Phases[string(status.Phase)]++
	}
	j.status = status
	for _, reported := range status.Revisions {
		r := j.revision(reported.ID)
		if r == nil || r.phase == reported.Phase {
			continue
		}
		j.checkPhase(r, reported)
		if r.phase.InFlight() && reported.Phase == v1alpha1.PhaseReady {
			clear(j.revertible)
			for _, release := range r.releases {
				j.revertible[release] = true
			}
			for _, service := range j.stableServices() {
				j.revertible[releaseOf(&service.Spec.TaskTemplate)] = true
			}
		}
		r.phase = reported.Phase
	}
}

// isSteady reports whether a service runs its spec, with no task on its way out.
func (j *judge) isSteady(name string) bool {
	service, _ := j.swarm.Service(j.fullName(name))
	return j.now-j.lastServiceWrite > time.Second && j.stillRunning(func(t *task) bool {
		return t.ServiceID == service.ID && t.DesiredState != swarm.TaskStateRunning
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
