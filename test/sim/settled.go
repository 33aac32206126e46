package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

func violation(rule Rule, format string, args ...any) *Violation {
	return &Violation{rule, fmt.Sprintf(format, args...)}
}

// quietFor reports whether nothing has been written for d. The status of a service in a crash loop is excused.
func (j *judge) quietFor(d time.Duration) bool {
	return j.now-j.lastWrite >= d || (j.now-j.lastServiceWrite >= d && slices.ContainsFunc(j.stableServices(), j.crashLoops))
}

func (j *judge) crashLoops(service swarm.Service) bool {
	r := releaseOf(&service.Spec.TaskTemplate)
	return j.story.flaws[r] != sound && !isOneShot(r.service)
}

// unsettled says what is still to be put right, if anything.
func (j *judge) unsettled() *Violation {
	for _, check := range []func() *Violation{j.unanswered, j.unfinished, j.unapplied, j.leftBehind} {
		if found := check(); found != nil {
			return found
		}
	}
	return nil
}

func (j *judge) exists(id string) bool {
	_, err := j.swarm.Config(context.Background(), id)
	return err == nil
}

func (j *judge) unanswered() *Violation {
	for _, a := range j.actions {
		if a.phase != v1alpha1.PhaseDone && a.phase != v1alpha1.PhaseRejected {
			return violation(Stuck, "%s has no result", j.names[a.id])
		}
	}
	for _, r := range j.revisions {
		config, err := j.swarm.Config(context.Background(), r.id)
		if phase := v1alpha1.Phase(config.Spec.Labels[v1alpha1.LabelPhase]); err == nil && (phase == "" || phase.InFlight()) {
			return violation(Stuck, "%s is labelled %q", config.Spec.Name, phase)
		}
	}
	return nil
}

func (j *judge) unfinished() *Violation {
	switch status := j.status; {
	case status == nil:
	case status.Phase.InFlight(), status.Phase == v1alpha1.PhaseDeleting:
		return violation(Stuck, "the stack is %s: %s", status.Phase, status.Message)
	case status.Phase == v1alpha1.PhaseDegraded && !j.wasDisturbed && !slices.ContainsFunc(j.stableServices(), j.crashLoops):
		return violation(Stuck, "the stack is Degraded: %s", status.Message)
	}
	return nil
}

// newest returns the newest valid revision that has not been removed.
func (j *judge) newest() (newest *revision) {
	for _, r := range j.revisions {
		if !r.invalid && j.exists(r.id) && (newest == nil || r.index > newest.index) {
			newest = r
		}
	}
	return newest
}

func (j *judge) inForce() *revision {
	if j.status != nil {
		for _, reported := range j.status.Revisions {
			if reported.Number == j.status.StableRevision {
				return j.revision(reported.ID)
			}
		}
	}
	return nil
}

func (j *judge) unapplied() *Violation {
	newest, inForce := j.newest(), j.inForce()
	if newest != nil && newest != inForce && newest.phase != v1alpha1.PhaseFailed && !j.hasLost[v1alpha1.KindStack] {
		return violation(HalfApplied, "%s is the newest revision, and is %q", j.names[newest.id], newest.phase)
	}
	if inForce == nil || j.status.Phase == v1alpha1.PhaseOrphaned {
		return nil
	}
	for _, want := range inForce.releases {
		service, exists := j.swarm.Service(j.fullName(want.service))
		if !exists {
			if isOneShot(want.service) && (j.asked(v1alpha1.VerbRollback, 0) > 0 || j.forgotAt > 0) {
				continue
			}
			return violation(HalfApplied, "%s has %s, which does not exist", j.names[inForce.id], want)
		}
		switch got := releaseOf(&service.Spec.TaskTemplate); {
		case slices.Contains(service.Spec.TaskTemplate.ContainerSpec.Env, handEdit) && j.forgotAt == 0:
			// Without its Status or its Record, what runs may have to be taken for what was written.
			return violation(HalfApplied, "%s still has %s", service.Spec.Name, handEdit)
		case j.mayKeep(inForce, got):
		case got != want:
			return violation(HalfApplied, "%s has %s, and %s has %s", j.names[inForce.id], want, service.Spec.Name, got)
		case want.service == migrate && !j.hasFinished(want):
			return violation(NeverRan, "%s is in force, and %s never finished", j.names[inForce.id], want)
		case want.service == web && !j.crashLoops(service):
			running := j.swarm.Running(service.ID)
			if len(running) != inForce.replicas || slices.ContainsFunc(running, func(t swarm.Task) bool { return releaseOf(&t.Spec) != want }) {
				return violation(HalfApplied, "%s does not have just %d tasks, all of %s", service.Spec.Name, inForce.replicas, want)
			}
		}
	}
	return nil
}

// mayKeep reports whether a service may be left on a release of a revision that did not come into force.
func (j *judge) mayKeep(inForce *revision, got release) bool {
	if isOneShot(got.service) && j.asked(v1alpha1.VerbRollback, 0) > 0 {
		return true // No rollback writes a one-shot.
	}
	return slices.ContainsFunc(j.revisions, func(r *revision) bool {
		// Going back would harm a database and run a one-shot, and a failed canary must cost no task that a superseded revision started.
		return r.index > inForce.index && r.has(got) && (!hasCanary(got.service) || j.hasSuccessor(r) || j.asked(v1alpha1.VerbHold, 0) > 0)
	})
}

func (j *judge) hasSuccessor(r *revision) bool {
	return slices.ContainsFunc(j.revisions, func(other *revision) bool { return other.index > r.index && !other.invalid })
}

func (j *judge) leftBehind() *Violation {
	if objects := must(j.swarm.Configs(context.Background(), engine.Filter{Labels: []string{ofKind(v1alpha1.KindController)}})); len(objects) != len(j.processes) {
		return violation(LeftBehind, "%d controllers run, and %d have an object", len(j.processes), len(objects))
	}
	inForce := j.inForce()
	whole := inForce != nil && j.status.Revision == j.status.StableRevision && j.status.Phase != v1alpha1.PhaseOrphaned
	for _, service := range j.services() {
		name := service.Spec.Name
		switch {
		case j.unadopted[service.ID]:
		case j.isDeleted():
			return violation(LeftBehind, "%s outlives the stack", name)
		case isSibling(name) && (whole || len(j.swarm.Running(service.ID)) > 0):
			return violation(LeftBehind, "%s outlives its rollout", name)
		case whole && j.story.prune && !j.hasLost[v1alpha1.KindStack] && !slices.ContainsFunc(inForce.releases, func(r release) bool { return r.service == j.serviceOf(name) }):
			return violation(LeftBehind, "%s was not pruned", name)
		}
	}
	if j.isDeleted() {
		if network, err := j.swarm.Network(context.Background(), j.fullName("default")); err == nil && !j.unfenced[network.ID] && !j.hasLost[v1alpha1.KindRecord] && !j.story.adopts {
			return violation(LeftBehind, "%s outlives the stack", network.Name)
		}
		for _, config := range j.configs() {
			if config.Spec.Labels[v1alpha1.LabelKind] != string(v1alpha1.KindAction) && !j.unfenced[config.ID] &&
				!j.hasLost[v1alpha1.KindRecord] {
				return violation(LeftBehind, "%s outlives the stack", config.Spec.Name)
			}
		}
	}
	return nil
}

// isDeleted reports whether a delete is done, and no revision has come since.
func (j *judge) isDeleted() bool {
	return slices.ContainsFunc(j.actions, func(a *action) bool {
		return a.Verb == v1alpha1.VerbDelete && a.phase == v1alpha1.PhaseDone &&
			!slices.ContainsFunc(j.revisions, func(r *revision) bool { return r.index > a.index })
	})
}

// wantReady is for the end of a run whose last revision was sound, and met no fault.
func (j *judge) wantReady() {
	if last := j.revisions[len(j.revisions)-1]; last.phase != v1alpha1.PhaseReady {
		j.breaks(FalseFailure, "%s is %s, after the faults had stopped", j.names[last.id], last.phase)
	}
}
