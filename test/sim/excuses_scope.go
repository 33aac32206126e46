package sim

// This file opens and closes the excuses. Only a fault or a user opens one, never a controller's decision.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// unfenced returns the excuse for a write that was held up, and that nothing could have stopped:
// no version fences a create, and a commit is lost with its Status, or with all trace of its spec.
func (j *judge) unfenced(w *write) Excuse {
	switch {
	case w.action == engine.Created && j.now-w.sentAt > time.Second:
		return LateCreate
	case w.kind == engine.TypeService && w.committedAt < max(j.statusLostAt, j.commitLostAt[w.name]):
		return LostCommit
	default:
		return noExcuse
	}
}

// noteLateLeases covers the pass that a controller has under way when a write that it gave up on takes its leases away.
func (j *judge) noteLateLeases(w *write) {
	if j.now-w.sentAt > time.Second && w.by.heldUpUntil() > j.now {
		j.excuses.open(LateRelease, w.by.id)
		j.after(w.by.heldUpUntil()-j.now+time.Second, func() { j.excuses.close(w.by.id, LateRelease) })
	}
}

func (j *judge) noteKill(t *task) {
	t.interrupted = true
	switch {
	case isOneShot(t.release.service):
		j.excuses.open(InterruptedRun, t.release.String())
	case t.isStable() && (j.inFlight() != nil || (j.rebuilding && j.status == nil)):
		j.excuses.open(KilledTask, t.release.String())
	case j.inFlight() == nil:
	case j.story.traffic == switched && t.isCanary() && t.release.service == web && !t.up.IsZero():
		j.excuses.open(KilledTask, t.release.String()) // It may have been given the traffic, and then has no retry.
	case !slices.Contains(j.killedCanaries[t.release], t.canaryID):
		j.killedCanaries[t.release] = append(j.killedCanaries[t.release], t.canaryID)
		if len(j.killedCanaries[t.release]) > j.story.retries {
			j.excuses.open(KilledTask, t.release.String())
		}
	}
}

// nodeLost is told of a node before it is drained, or loses its power.
func (j *judge) nodeLost(id string, dead bool) {
	for _, t := range j.tasksWhere(func(t *task) bool { return t.NodeID == id && !t.ended() }) {
		j.noteLostNode(t, dead)
	}
}

// noteLostNode excuses nothing for a canary, or for a service's update. Both must survive it.
func (j *judge) noteLostNode(t *task, dead bool) {
	t.interrupted, t.nodeDead = true, dead
	switch r := j.inFlight(); {
	case isOneShot(t.release.service):
		j.excuses.open(InterruptedRun, t.release.String())
	case t.isStable() && isDatabase(t.release.service):
		j.excuses.open(Rescheduled, t.release.service)
	case !t.isStable() && t.wanted() && r != nil && r.has(t.release):
		r.lostNode[t.release.service] = true
	}
}

// nodePaused lets a global service keep its port there. A task that has yet to be placed there counts as interrupted.
func (j *judge) nodePaused(id string) {
	if j.story.global && j.story.publishes {
		j.excuses.open(PausedGiver, api)
	}
	for _, t := range j.tasksWhere(func(t *task) bool { return t.NodeID == id && t.Status.State == swarm.TaskStatePending }) {
		t.interrupted = true
	}
}

func (j *judge) nodeBack() {
	j.excuses.closeAll(Rescheduled)
	for _, t := range j.tasks {
		t.nodeDead = false
	}
}

// lookupFailed takes in that the registry gave a controller no answer about an image.
func (w *world) lookupFailed(image string) {
	r := parseRelease(image)
	for _, s := range w.stacks {
		if s.story.image(r) == image {
			s.judge.excuses.open(NoDigest, r.String())
		}
	}
}

func (j *judge) removedByHand(service string) {
	unread := j.newestWhere(func(r *revision) bool { return r.phase == "" && !r.gone })
	if j.inFlight() != nil || unread != nil {
		j.excuses.open(RemovedByHand, service)
	}
}

func (j *judge) editedByHand(service string) {
	// With every manifest and its Record gone, the next revision adopts the service as it then runs.
	forgotten := len(j.revisions) > 0 && !slices.ContainsFunc(j.revisions, func(r *revision) bool {
		return !r.gone || len(j.configs(v1alpha1.LabelRecord+"="+string(r.record))) > 0
	})
	// So it does with no baseline, or with one that is a guess.
	unknown := j.statusLostAt != 0 &&
		(j.status == nil || store.RevisionIndex(cmp.Or(j.status.Services[service], &v1alpha1.ServiceStatus{}).From) == 0)
	if j.rebuilding || forgotten || unknown || j.excuses.current(service, NotAdopted) != noExcuse {
		j.excuses.open(AdoptedEdit, service)
	}
}

// deployedByHand takes in a service of `docker stack deploy`.
func (j *judge) deployedByHand(id string, r release) {
	j.unlabelled[id], j.latest[r.service], j.earlier[r] = true, r, true
	j.noteNotAdopted(r.service)
}

// noteNotAdopted covers a service, and the objects that it may use.
func (j *judge) noteNotAdopted(service string) {
	for _, subject := range append(j.ownObjects(), service) {
		j.excuses.open(NotAdopted, subject)
	}
}

// configRemoved takes in a user's removal of one of our configs.
func (j *judge) configRemoved(config swarm.Config) {
	if r := j.revision(config.ID); r != nil {
		r.removed = true
	}
	for _, o := range j.offers {
		o.removed = o.removed || o.id == config.ID
	}
	j.noteGone(config.ID)
	for _, a := range j.actions {
		a.removed = a.removed || a.id == config.ID
	}
	switch v1alpha1.Kind(config.Spec.Labels[v1alpha1.LabelKind]) {
	case v1alpha1.KindStatus:
		j.noteLostStatus()
	case v1alpha1.KindStack:
		if j.statusLooksCopied() {
			j.noteLostStatus()
		}
	case v1alpha1.KindRecord:
		j.noteLostSpecs()
		j.noteLostImages()
	case v1alpha1.KindContent:
		j.excuses.open(LostContent, config.Spec.Name)
	case v1alpha1.KindFollow:
		j.followStateRemoved()
	default:
	}
	// A revision's manifest and its Record both have this label, and either one names its objects.
	if key := config.Spec.Labels[v1alpha1.LabelRecord]; key != "" && len(j.configs(v1alpha1.LabelRecord+"="+key)) == 0 {
		for _, name := range j.ownObjects() {
			j.excuses.open(LostRecord, name)
		}
		for name, service := range cmp.Or(j.status, &v1alpha1.StackStatus{}).Services {
			if service.Write != nil && string(service.Write.Record) == key {
				j.commitLostAt[j.fullName(name)] = j.now
			}
		}
	}
	if j.status == nil && j.newestWhere(func(r *revision) bool {
		return r.gone && (r == j.lastReady || r.has(j.latest[web]))
	}) != nil {
		j.excuses.open(LostBake, web)
	}
	j.noteLostScales()
	if j.status == nil && len(j.configs(ofKind(v1alpha1.KindLeases))) == 0 {
		for _, service := range allServices {
			if j.asked(v1alpha1.VerbHold, 0, func(a *action) bool { return a.covers(service) && !a.rejected() }) {
				j.excuses.open(LostHold, service)
			}
		}
	}
}

func (j *judge) noteLostStatus() {
	j.status, j.statusLostAt = nil, j.now
	j.noteLostPhases()
	j.noteLostSpecs()
}

// statusLooksCopied is true of one that was never updated and has no manifest left. Nothing ties it to this swarm.
func (j *judge) statusLooksCopied() bool {
	statuses := j.configs(ofKind(v1alpha1.KindStatus))
	return len(statuses) > 0 && store.NeverUpdated(statuses[0]) && !slices.ContainsFunc(j.revisions, func(r *revision) bool {
		return !r.gone && r.phase != ""
	})
}

// noteLostScales also covers a count that has been taken and not yet written, which only the Status knows.
func (j *judge) noteLostScales() {
	for _, service := range allServices {
		scale := j.lastScale(service)
		if j.status != nil || scale == nil {
			continue
		}
		live, exists := j.swarm.Service(j.fullName(service))
		unwritten := scale.Reset || !exists || replicasOf(&live.Spec) != *scale.Replicas
		if unwritten || len(j.configs(v1alpha1.LabelScaled)) == 0 {
			j.excuses.open(LostScale, service)
		}
	}
}

func (j *judge) noteLostPhases() {
	for _, r := range j.revisions {
		config, err := j.swarm.Config(context.Background(), r.id)
		if shown := store.RevisionOf(config).Status(); err == nil && (shown.Phase != r.phase || shown.Cause != r.cause) {
			j.excuses.open(LostPhase, r.name)
		}
	}
}

// noteLostSpecs is for when the controllers may have to assume that the live specs are the ones that they wrote.
func (j *judge) noteLostSpecs() {
	lostBoth := j.rebuilding && j.status == nil
	j.rebuilding = true
	for _, service := range j.stableServices() {
		r := j.story.releaseOf(&service.Spec.TaskTemplate)
		if lostBoth && j.unlabelled[service.ID] {
			j.noteNotAdopted(r.service) // Nothing is left to show that it was adopted.
		}
		if hasHandEdit(&service.Spec) {
			j.excuses.open(AdoptedEdit, r.service)
		}
	}
}

// noteHeldAtFailure is for a Status in which a revision is being put back, or has just failed.
func (j *judge) noteHeldAtFailure() {
	for _, service := range allServices {
		if j.status.Holds(service) {
			j.excuses.open(HeldAtFailure, service)
		}
	}
}

// noteStatus ends the excuses that last until the Status says so.
func (j *judge) noteStatus() {
	j.rebuilding = false
	j.excuses.closeAll(LostPhase)
	if !j.status.Phase.InFlight() {
		j.excuses.closeAll(KilledTask, RemovedByHand)
		clear(j.killedCanaries)
		j.excuses.closeWhere(func(image string) bool { return !j.isWithheld(image) }, Unpullable)
		if j.pausedNode == "" {
			j.excuses.closeAll(PausedGiver)
		}
	}
	j.noteAdopted()
}

// noteAdopted takes a service for adopted once the Status has a spec for it, a
// config with the service that mounts it, and the network with the last service.
func (j *judge) noteAdopted() {
	all := true
	for _, service := range allServices {
		if j.excuses.current(service, NotAdopted) == noExcuse {
			continue
		}
		// A Status or a Record that has landed late, after every config was removed, adopts nothing.
		status := cmp.Or(j.status.Services[service], &v1alpha1.ServiceStatus{})
		late := cmp.Or(j.excuses.current(store.StatusName(j.name), LateCreate),
			j.excuses.current(store.RecordName(j.name, status.From), LateCreate))
		if status.From == "" || late != noExcuse {
			all = false
			continue
		}
		j.excuses.close(service, NotAdopted)
		if live, exists := j.swarm.Service(j.fullName(service)); exists {
			for _, config := range live.Spec.TaskTemplate.ContainerSpec.Configs {
				j.excuses.close(config.ConfigName, NotAdopted)
			}
		}
	}
	if all {
		j.excuses.close(j.fullName("default"), NotAdopted)
	}
}

// noteReady ends the excuses that last until a revision comes into force.
func (j *judge) noteReady() {
	j.excuses.closeAll(LateCreate, HeldAtFailure)
	// No revision mends a one-shot that it does not change, as that would run it.
	j.excuses.closeWhere(func(service string) bool { return !isOneShot(service) }, LostCommit)
	j.excuses.closeWhere(func(service string) bool {
		live, exists := j.swarm.Service(j.fullName(service))
		return !exists || !hasHandEdit(&live.Spec)
	}, AdoptedEdit)
	j.excuses.closeWhere(func(subject string) bool {
		return j.newestWhere(func(r *revision) bool {
			_, err := j.swarm.Config(context.Background(), r.id)
			return err == nil && slices.ContainsFunc(r.releases, func(r release) bool { return r.String() == subject })
		}) == nil
	}, NoDigest)
}
