package change

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// The reasons for leaving a service on the new version.
const (
	keptNew        = "it is new"
	keptStateful   = "it is stateful, and updated well"
	keptOneShot    = "going back would run it"
	keptLost       = "the Record to go back to is lost"
	keptHeld       = "a person holds it"
	keptSuperseded = "a superseded revision updated it well"
)

// Revert takes a service of a failed rollout one move towards where it should be left.
// failedInTrial says that the rollout failed because some change did not pass its trial.
func Revert(failedInTrial bool) Event {
	return Event{"Revert", func(m *machine) {
		m.interruptBake()
		if m.Status.Write == nil {
			m.revert(failedInTrial)
		}
	}}
}

// FailedInTrial reports whether the service, which has failed the rollout, did so before it was written.
func (in Input) FailedInTrial() bool { return in.trial() != nil && in.Status.From != in.Target }

// StillReverting reports whether a failed rollout must wait for the service before it is Failed.
func (in Input) StillReverting() bool {
	// Swarm can report a stopped canary's task as ended while it still drains, and answers the proxy.
	inProxy := in.proxyWait() > 0
	siblingsRun := slices.ContainsFunc(in.Siblings(), func(live *observed.Service) bool {
		return !in.isStoppedCanary(live)
	})
	return in.Status.Write != nil || in.Is(PuttingBack) || in.Started() || ((inProxy || siblingsRun) && !in.Held)
}

func (m *machine) revert(failedInTrial bool) {
	if m.Is(Idle, Waiting, InTrial) && m.isWantedBack() {
		m.keepWayBack(m.Status.From)
	}
	if m.Is(Idle) && m.Status.Back != "" {
		m.setChange(written(v1alpha1.ChangeUpdate)) // It was stopped, or a superseded revision changed it.
	}
	switch m.State() {
	case Idle:
		m.stopWatching()
	case PuttingBack:
		m.putBack()
	case PutBack, Kept:
	case Failed:
		m.leaveOrPutBack(failedInTrial)
	default:
		m.setTrial(nil) // Its canary is not the one that failed, so it is not kept.
		m.leaveOrPutBack(failedInTrial)
	}
}

// isWantedBack reports whether the revision in force has the service, and it is stopped, or is gone
// and cannot be created as drift, because a service of the failed rollout has what it had.
func (in Input) isWantedBack() bool {
	base := in.Baseline()
	if base == nil || in.specIn(in.Stable) == nil || in.isOneShot(base) {
		return false
	}
	return in.Stopped() || (in.Live == nil && len(in.Givers(in.Status.From)) > 0)
}

// mayHaveMigrated reports whether the service is stateful, so that it must not go back once it has updated well.
// One that has only handed something over may, or that could not be undone.
func (in Input) mayHaveMigrated() bool {
	base, back := in.Baseline(), in.specIn(in.Status.Back)
	return spec.Stateful(base.Spec) && (back == nil || !sameImage(back.Spec, base.Spec) || !in.handsOver())
}

func (m *machine) leaveOrPutBack(failedInTrial bool) {
	if m.Status.Back == "" {
		m.leave()
		return
	}
	switch why := m.whyKeep(failedInTrial); {
	case why != "":
		m.keep(why)
	case m.Live != nil && spec.Stateful(m.Live.Spec) && m.Status.From != m.Status.Back && !m.Is(Failed) &&
		!m.Stopped() && m.Baseline() != nil && m.mayHaveMigrated():
		m.revertStateful()
	default:
		m.startPuttingBack()
	}
}

// leave is for a service with no way back.
func (m *machine) leave() {
	switch {
	case m.Is(Failed):
		m.stopWatching()
	case m.Is(Waiting, InTrial) || m.Status.From == "":
		m.setChange(nil) // The rollout never wrote to it.
		m.stopWatching()
	case m.Is(Converging) && m.Kind() == v1alpha1.ChangeCreate && m.takesDataToAnotherImage():
		m.finishTakingOver()
	default:
		m.keep(m.whyNoWayBack())
	}
}

func (in Input) takesDataToAnotherImage() bool {
	return in.Live != nil && spec.Stateful(in.Live.Spec) &&
		slices.ContainsFunc(in.Status.Change.Takes, func(h v1alpha1.Handover) bool {
			giver := in.Service(h.From).Baseline()
			return giver != nil && !sameImage(giver.Spec, in.Live.Spec)
		})
}

// finishTakingOver lets a new service that may be migrating its giver's data come up or fail, as revertStateful does.
func (m *machine) finishTakingOver() {
	assessment := m.watchTasks()
	m.explain(assessment.Detail)
	if assessment.Passed() {
		m.keep(keptNew)
	} else if assessment.Failed() {
		m.stopWatching()
		m.moveTo(v1alpha1.StageFailed)
	}
}

func (in Input) whyNoWayBack() string {
	switch in.Kind() {
	case v1alpha1.ChangeCreate:
		return keptNew
	case v1alpha1.ChangeUpdate, v1alpha1.ChangeRecreate:
		if in.Live != nil && !spec.Stateful(in.Live.Spec) {
			return keptLost
		}
		return keptStateful
	default:
		return keptOneShot
	}
}

// whyKeep says why a service that has a way back should not take it.
func (in Input) whyKeep(failedInTrial bool) string {
	status, kind := in.Status, in.Kind()
	unwritten := (in.Is(Waiting, InTrial) || in.trial() != nil) && status.From != in.Target
	switch {
	case in.Held:
		return keptHeld
	case kind == v1alpha1.ChangeRun, kind == v1alpha1.ChangeSchedule,
		in.Live != nil && status.From != status.Back && spec.IsJob(in.Live.Spec):
		return keptOneShot
	case failedInTrial && unwritten && in.Live != nil && in.Live.Health().Full() && !in.Live.Updating() &&
		!assess.KeepsFailing(in.Live) && !in.Stopped() && !in.handsOver() && !in.wasCreatedUntried():
		return keptSuperseded // A failed canary costs no stable task of its own wave or a later one.
	default:
		return ""
	}
}

// wasCreatedUntried reports whether someone had removed the service, so that it came to its version with no trial.
func (in Input) wasCreatedUntried() bool {
	base, back := in.Baseline(), in.specIn(in.Status.Back)
	return base != nil && back != nil && spec.Restarts(back.Spec, base.Spec) &&
		!spec.ModeChanges(back.Spec, base.Spec) && !spec.Stateful(base.Spec) && !in.wasUpdatedSince(0)
}

// revertStateful lets an update run its course, because going back half way is what corrupts data.
func (m *machine) revertStateful() {
	if m.Is(Waiting, InTrial, Blocked) {
		// A superseded revision wrote it, and its tasks have not been seen to stay up.
		m.setChange(written(v1alpha1.ChangeUpdate))
		m.watchEarlierWrite()
	}
	well := m.Live.Health().Full()
	if m.Is(Converging) {
		assessment := m.watchTasks()
		if assessment.Pending() {
			m.explain(assessment.Detail)
			return
		}
		well = assessment.Passed()
	}
	if well {
		m.keep(m.whyNoWayBack())
	} else {
		m.startPuttingBack()
	}
}

func (m *machine) keep(why string) {
	m.moveTo(v1alpha1.StageKept)
	m.explain(why)
	m.forgetWayBack()
	m.stopWatching()
}

func (m *machine) startPuttingBack() {
	m.moveTo(v1alpha1.StagePuttingBack)
	m.setBlocked(0)
	m.stopWatching()
	m.putBack()
}

func (m *machine) putBack() {
	switch {
	case m.Held:
		m.keep(keptHeld)
	case m.Status.Watch != nil:
		assessment := m.watchTasks()
		m.explain(assessment.Detail)
		if !assessment.Pending() {
			m.moveTo(v1alpha1.StagePutBack)
			m.forgetWayBack()
			m.stopWatching()
		}
	case m.Status.Back == "":
		m.keep(keptLost)
	default:
		m.commitPuttingBack()
	}
}

// isBackAlready reports whether a write would change nothing but the hashes. Those of an adopted spec differ from a
// revision's, even where the two mean the same.
func (in Input) isBackAlready() bool {
	base, back := in.Baseline(), in.specIn(in.Status.Back)
	otherAdopted := store.IsLiveKey(in.Status.From) && in.Status.From != in.Status.Back
	if !store.IsLiveKey(in.Status.Back) || otherAdopted ||
		in.Live == nil || in.Stopped() || in.Status.Removal != nil || base == nil || back == nil {
		return false
	}
	next := spec.Merge(in.Live.Spec, base, back)
	for _, hash := range []string{v1alpha1.LabelSpecHash, v1alpha1.LabelTaskHash} {
		next.Labels[hash] = in.Live.Spec.Labels[hash]
		if next.Labels[hash] == "" {
			delete(next.Labels, hash)
		}
	}
	return equality.Semantic.DeepEqual(next, in.Live.Spec)
}

func (m *machine) commitPuttingBack() {
	if m.isBackAlready() {
		m.explain("putting back")
		m.watchUnwritten()
		return
	}
	obstacle := m.commit(m.Status.Back)
	m.explain(cmp.Or(obstacle.Reason, "putting back"))
	// It waits for old tasks to exit and for the proxy, but not for a person to create a secret.
	needsPerson := obstacle.NeedsContent && m.Status.Removal == nil && m.proxyWait() == 0
	if obstacle.Reason == "" {
		m.watchPuttingBack()
	} else if obstacle.Permanent || needsPerson {
		m.keep("it could not be put back: " + obstacle.Reason)
	}
}
