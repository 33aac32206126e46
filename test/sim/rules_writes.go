package sim

// This file has the rules for a controller's write to a service.

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// sending checks what a controller knew when it sent a write. That it still has the lease, it cannot know.
func (j *judge) sending(w *write) {
	w.committedAt = j.statusStoredAt[w.by]
	if w.name != store.StatusName(j.name) {
		j.idleWrites = 0
	}
	if w.pass != "" && len(j.stacks) > 1 {
		j.require(OtherStack, w.pass == j.name, noExcuse, "%s sent %s in a pass over %s", w.by.id, w, w.pass)
	}
	if w.kind != engine.TypeService {
		return
	}
	if w.action == engine.Removed && isSibling(w.name) && j.status == nil && (!j.rebuilding || len(j.stableServices()) == 0) {
		return // A stack that has gone has no leases.
	}
	holder := j.claims[w.by].Holder(j.serviceOf(w.name))
	j.require(NoLease, holder == w.by.id, j.excuses.current(w.by.id, LateRelease),
		"%s sent %s, and has not taken the lease", w.by.id, w)
}

// serviceWrite is a write that has reached a stable service.
type serviceWrite struct {
	*write
	// before is the zero value for a create, and after for a removal.
	before, after swarm.Service
	// unfenced is the excuse for this write, and mends the one for the write before it.
	unfenced, mends Excuse
}

// String names the fields that an update changes, which the trace does not show.
func (w serviceWrite) String() string {
	if w.action != engine.Updated {
		return w.write.String()
	}
	return fmt.Sprintf("%s %s", w.write, spec.Fields(spec.Compare(w.before.Spec, w.after.Spec)))
}

func (j *judge) serviceWritten(sent *write, before swarm.Service) {
	service := j.serviceOf(sent.name)
	w := serviceWrite{write: sent, before: before, unfenced: j.unfenced(sent)}
	w.after, _ = j.swarm.Service(w.id)
	w.mends = j.excuses.current(service, LateCreate, LostCommit)
	j.excuses.close(service, LateCreate, LostCommit)
	j.excuses.open(w.unfenced, service)
	if w.after.Spec.Labels[v1alpha1.LabelSpecHash] != "" || w.action == engine.Removed {
		defer delete(j.unlabelled, w.id)
	}

	// A write that needs no commit may still be on its way when a hold begins. The person's first edit fences it.
	if j.isHeld(service, w.sentAt) {
		excuse := cmp.Or(w.unfenced, j.excuses.current(service, LostHold))
		j.require(HoldIgnored, false, excuse, "%s while a person holds it", w)
	}
	if w.action == engine.Removed {
		j.checkServiceRemoval(w, service)
		return
	}
	period := w.after.Spec.TaskTemplate.ContainerSpec.StopGracePeriod
	if period == nil || *period != j.story.graceOf(service) {
		j.require(CutShort, false, noExcuse, "%s changed its grace period", w)
	}
	next := j.story.releaseOf(&w.after.Spec.TaskTemplate)
	j.checkRoutes(sent, &w.after.Spec)
	if w.action == engine.Created {
		j.checkNewRelease(w, next)
		return
	}
	if was, is := before.Spec.Labels[labelOfTool], w.after.Spec.Labels[labelOfTool]; was != "" || is != "" {
		j.require(LostUpdate, was == is, noExcuse, "%s changed %s from %q to %q", w, labelOfTool, was, is)
	}
	j.checkCountKept(w, service)
	switch {
	case j.story.releaseOf(&before.Spec.TaskTemplate) != next, j.remixes(w):
		j.checkNewRelease(w, next)
	case isOneShot(service):
		j.checkOneShotRewrite(w, next)
	case isHalted(&w.after.Spec) && !isHalted(&before.Spec):
		j.checkStop(w, next)
	case isHalted(&before.Spec) && !isHalted(&w.after.Spec):
		// It is started again, which the rules for its tasks judge.
	default:
		j.checkRewrite(w, next)
	}
}

// isHeld is true from when a hold of the service is done until its release is asked for.
func (j *judge) isHeld(service string, at time.Duration) bool {
	return j.asked(v1alpha1.VerbHold, 0, func(hold *action) bool {
		return hold.done() && hold.answered < at && hold.covers(service) &&
			!j.asked(v1alpha1.VerbRelease, hold.index, func(a *action) bool { return j.releases(a, hold, service) })
	})
}

// releases reports whether a release ends a hold's effect on a service. Releasing
// one service from a hold of all leaves only those held that the stack has by then.
func (j *judge) releases(a, hold *action, service string) bool {
	newest := j.newestWhere(func(r *revision) bool { return r.index < a.index })
	return a.covers(service) || (hold.Service == "" && (newest == nil || !newest.hasService(service)))
}

// noteHolds counts the hold rule as live while a held service would otherwise be written.
func (j *judge) noteHolds() {
	r := j.inFlight()
	for _, service := range allServices {
		live, exists := j.swarm.Service(j.fullName(service))
		due := exists && (hasHandEdit(&live.Spec) || (r != nil && !r.has(j.latest[service])))
		if due && j.isHeld(service, j.now) {
			j.require(HoldIgnored, true, j.excuses.current(service, LostHold), "")
		}
	}
}

// checkRewrite is for an update of a long-running service that keeps its release.
func (j *judge) checkRewrite(w serviceWrite, r release) {
	before, after := &w.before.Spec, &w.after.Spec
	excuse := cmp.Or(w.unfenced, w.mends)
	switch {
	case hasHandEdit(before) && !hasHandEdit(after):
		j.require(NeedlessWrite, true, noExcuse, "")
	case hasHandEdit(after) && !hasHandEdit(before):
		excuse = cmp.Or(j.excuses.current(r.service, AdoptedEdit), excuse)
		j.require(NeedlessWrite, false, excuse, "%s brings back %s", w, handEdit)
	case hasDigest(before) != hasDigest(after):
		excuse = cmp.Or(j.excuses.current(r.String(), NoDigest), excuse)
		j.require(NeedlessWrite, false, excuse, "%s restarts the tasks of %s for its digest", w, r)
	case onlyForces(*before, *after):
		j.checkRestart(w, r.service, excuse)
	case !reflect.DeepEqual(before.TaskTemplate, after.TaskTemplate):
		j.require(NeedlessWrite, false, excuse, "%s restarts the tasks of %s", w, r)
	default:
		// A person's edit can leave a committed write with nothing but its hashes to change.
		marks := (j.unlabelled[w.id] && onlyAddsLabels(*before, *after)) || (hasHandEdit(before) && onlyRehashes(*before, *after))
		needed := j.scales(w) || j.scalesForAPerson(w, r.service) || j.resumes(w) || marks
		j.require(NeedlessWrite, needed, excuse, "%s, which has %s already", w, r)
	}
}

func onlyRehashes(before, after swarm.ServiceSpec) bool {
	rehashed := before.Labels[v1alpha1.LabelSpecHash] != after.Labels[v1alpha1.LabelSpecHash]
	before.Labels, after.Labels = maps.Clone(before.Labels), maps.Clone(after.Labels)
	for _, hash := range []string{v1alpha1.LabelSpecHash, v1alpha1.LabelTaskHash} {
		delete(before.Labels, hash)
		delete(after.Labels, hash)
	}
	return rehashed && reflect.DeepEqual(before, after)
}

// scales reports whether a write gives web the replicas of the revision in flight, or puts back earlier ones.
func (j *judge) scales(w serviceWrite) bool {
	replicas, r := replicasOf(&w.after.Spec), j.inFlight()
	asAdopted := (r == nil || r.gone) && j.lastReady == nil && j.byHand != nil && j.byHand.replicas == replicas
	return replicas != replicasOf(&w.before.Spec) && (asAdopted || (r != nil && (r.failing() || r.replicas == replicas)))
}

// resumes reports whether a write only starts an update again, after a fault has hit one of that update's tasks.
// Swarm starts afresh only for a spec that differs, so the monitor window must move by a trifle.
func (j *judge) resumes(w serviceWrite) bool {
	before, after, update := w.before.Spec, w.after.Spec, w.before.UpdateStatus
	if update == nil {
		update = &swarm.UpdateStatus{StartedAt: &time.Time{}} // A person's write of the same spec has cleared it.
	} else if update.CompletedAt != nil {
		return false
	}
	was, is := effectiveUpdateConfig(&before), effectiveUpdateConfig(&after)
	moved := (was.Monitor - is.Monitor).Abs()
	is.Monitor, after.UpdateConfig = was.Monitor, before.UpdateConfig
	return 0 < moved && moved < time.Millisecond && was == is && reflect.DeepEqual(before, after) &&
		j.anyTask(func(t *task) bool {
			return t.ServiceID == w.id && t.interrupted && !t.CreatedAt.Before(*update.StartedAt)
		})
}

// effectiveUpdateConfig fills in Swarm's defaults.
func effectiveUpdateConfig(spec *swarm.ServiceSpec) swarm.UpdateConfig {
	config := *cmp.Or(spec.UpdateConfig, &swarm.UpdateConfig{Parallelism: 1})
	config.Monitor = cmp.Or(config.Monitor, 5*time.Second)
	config.FailureAction = cmp.Or(config.FailureAction, swarm.UpdateFailureActionPause)
	config.Order = cmp.Or(config.Order, swarm.UpdateOrderStopFirst)
	return config
}

// onlyAddsLabels reports whether after is before with more labels of stackop's, which is all that adoption may write.
func onlyAddsLabels(before, after swarm.ServiceSpec) bool {
	written := len(after.Labels)
	after.Labels = maps.Clone(after.Labels)
	maps.DeleteFunc(after.Labels, func(key, _ string) bool { return strings.HasPrefix(key, "stackop.") })
	return len(after.Labels) < written && reflect.DeepEqual(before, after)
}

// checkOneShotRewrite allows a one-shot whose run has failed to be parked, and to be retried.
func (j *judge) checkOneShotRewrite(w serviceWrite, r release) {
	excuse := cmp.Or(w.unfenced, w.mends)
	failed := r.service == migrate && j.runFailed(r)
	if failed && isHalted(&w.after.Spec) && !isHalted(&w.before.Spec) {
		j.require(Rerun, true, noExcuse, "")
		return
	}
	if r.service == cron && hasDigest(&w.before.Spec) != hasDigest(&w.after.Spec) {
		excuse = cmp.Or(j.excuses.current(r.String(), NoDigest), excuse) // A write starts no run of it.
	}
	j.require(Rerun, failed, excuse, "%s, which has %s already", w, r)
	if failed {
		j.checkRun(r, excuse)
	}
}

// checkRun allows a one-shot one run each time that a user's manifest brings it in, and one for each retry of it.
func (j *judge) checkRun(r release, excuse Excuse) {
	allowed := 0
	var previous *revision
	for _, revision := range j.revisions {
		if revision.invalid || revision.isCopy() {
			continue
		}
		if revision.has(r) && (previous == nil || !previous.has(r) || j.deletedBetween(previous, revision)) {
			allowed++
		}
		previous = revision
	}
	for _, a := range j.actions {
		if a.Verb != v1alpha1.VerbRetry || a.rejected() {
			continue
		}
		// A manifest that was removed before any Status listed it never became a revision.
		retried := j.newestWhere(func(r *revision) bool { return r.index < a.index && (!r.removed || r.listedAt != 0) })
		if retried != nil && retried.has(r) {
			allowed++
		}
	}
	j.runs[r]++
	j.require(Rerun, j.runs[r] <= allowed, excuse,
		"%s was started %d times, and asked for %d times", r, j.runs[r], allowed)
	if excuse != noExcuse {
		j.runs[r] = min(j.runs[r]-1, allowed)
	}
	j.changedAt[migrate] = j.now
	j.excuses.close(r.String(), InterruptedRun)
}

func (j *judge) deletedBetween(older, newer *revision) bool {
	return j.asked(v1alpha1.VerbDelete, older.index, func(a *action) bool {
		return a.index < newer.index && !a.rejected()
	})
}

func hasHandEdit(spec *swarm.ServiceSpec) bool {
	return slices.Contains(spec.TaskTemplate.ContainerSpec.Env, handEdit)
}

func hasDigest(spec *swarm.ServiceSpec) bool {
	return strings.Contains(spec.TaskTemplate.ContainerSpec.Image, "@")
}

func replicasOf(spec *swarm.ServiceSpec) int {
	if spec.Mode.Global != nil {
		return nodeCount
	}
	return int(*spec.Mode.Replicated.Replicas)
}

// isHalted reports whether a service has been written so that it can start no task.
func isHalted(spec *swarm.ServiceSpec) bool {
	if job := spec.Mode.ReplicatedJob; job != nil && job.MaxConcurrent != nil && *job.MaxConcurrent == 0 {
		return true
	}
	placement := spec.TaskTemplate.Placement
	return placement != nil &&
		slices.ContainsFunc(placement.Constraints, func(c string) bool { return strings.HasPrefix(c, "node.id==") })
}
