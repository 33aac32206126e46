package change

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// A Scale takes the place of the count in the revisions that it Replaces, and in any baseline that was made from the
// live spec. So it is no drift, a revision that leaves the count alone keeps it, and it holds again if one that
// changes the count is put back.

// ScaleTo sets a person's count. It replaces those of the revisions that are older than their action, whose
// index is asked. wanted is the service in the target, whose rollout may not have begun, or nil.
func ScaleTo(replicas int, asked uint64, wanted *spec.Service) Event {
	return Event{"ScaleTo", func(m *machine) {
		m.noteLateScale(replicas)
		scale := v1alpha1.Scale{Replicas: replicas, Before: 1, Pending: true}
		if m.Status.Scale != nil {
			scale.Before, scale.Overtook = m.Status.Scale.Before, m.Status.Scale.Overtook
			if scale.Overtook == nil && m.Status.Scale.Pending && m.askedCount() != replicas {
				scale.Overtook = new(m.askedCount())
			}
		} else if m.Live != nil {
			scale.Before = spec.Replicas(m.Live.Spec)
		}
		replace := func(s *spec.Service, index uint64) {
			if isScalable(s) && index < asked && !slices.Contains(scale.Replaces, s.Count()) {
				scale.Replaces = append(scale.Replaces, s.Count())
			}
		}
		if m.IsScaled() && store.IsLiveKey(m.Status.From) {
			scale.Replaces = slices.Clone(m.Status.Scale.Replaces)
		}
		replace(wanted, m.TargetIndex)
		// A live count may be a person's, so it stands for the manifest's only if nothing else does.
		unknown := len(scale.Replaces) == 0
		written := cmp.Or(m.Status.Write, &v1alpha1.Write{}).Record
		keys := []v1alpha1.RecordKey{m.Stable, m.Status.From, m.Status.Back, written, m.recordBefore(asked)}
		for _, key := range keys {
			if unknown || !store.IsLiveKey(key) {
				replace(m.Recorded(key), store.RevisionIndex(key))
			}
		}
		if store.RevisionIndex(m.Status.From) > m.TargetIndex {
			replace(m.Recorded(m.Status.From), 0) // It runs the spec of a revision that has yet to be read.
		}
		if len(scale.Replaces) == 0 {
			replace(cmp.Or(m.Recorded(m.Status.From), wanted), 0) // A newer revision is the first to give it a count.
		}
		m.Status.Scale = &scale
		m.forgetUndone()
	}}
}

// recordBefore is that of the newest revision before a Raft index, or empty.
func (in Input) recordBefore(index uint64) (newest v1alpha1.RecordKey) {
	for _, key := range slices.Sorted(maps.Keys(in.Records)) {
		if at := store.RevisionIndex(key); store.RevisionIndex(newest) < at && at < index {
			newest = key
		}
	}
	return newest
}

// IsNewerThan reports whether no Record has the service as adopted, or from before a Raft index.
func (in Input) IsNewerThan(index uint64) bool {
	for key := range in.Records {
		if store.RevisionIndex(key) < index && in.Recorded(key) != nil {
			return false
		}
	}
	return true
}

// ResetScale returns a service that IsScaled to the manifest's count.
var ResetScale = Event{"ResetScale", func(m *machine) {
	m.noteLateScale(m.CountAfterReset())
	m.Status.Scale.Pending, m.Status.Scale.Reset = true, true
}}

// RecoverScale restores what a lost Status said.
func RecoverScale(scale v1alpha1.Scale) Event {
	return Event{"RecoverScale", func(m *machine) { m.Status.Scale = &scale }}
}

// IsScaled reports whether a person's count stands.
func (in Input) IsScaled() bool { return in.Status.Scale != nil && !in.Status.Scale.Reset }

// WhyNoScale says why a person cannot scale the service, if so. wanted is as for ScaleTo.
func (in Input) WhyNoScale(wanted *spec.Service) string {
	switch s := cmp.Or(in.Recorded(in.Status.From), wanted); {
	case in.Held:
		return "a person holds it; run " + text.Command(v1alpha1.VerbRelease, in.Swarm.Name) +
			" first, or use `docker service scale` until then"
	case s == nil || in.Status.Removal != nil && wanted == nil:
		return "it has left the stack"
	case in.Status.From == "" && in.Live != nil && in.Rollout == NoRollout:
		return "stackop has not adopted it; use `docker service scale`"
	case in.aWriteWouldRun(s):
		return "it is a one-shot, and scaling would run it"
	case spec.IsGlobal(s.Spec) || (in.Live != nil && spec.IsGlobal(in.Live.Spec)):
		return "it is global, and so has one task on each node"
	default:
		return ""
	}
}

// CountAfterReset is the manifest's count, or if that gives none, the one from before the service was scaled.
func (in Input) CountAfterReset() int {
	if s := cmp.Or(in.Recorded(in.Status.From), in.Recorded(in.Target)); s != nil && s.Count() != spec.NoCount {
		return s.Count()
	}
	return in.Status.Scale.Before
}

func (in Input) askedCount() int {
	if in.Status.Scale.Reset {
		return in.CountAfterReset()
	}
	return in.Status.Scale.Replicas
}

// TargetEndsScale reports whether the target changes the count of a service that a person has scaled.
func (in Input) TargetEndsScale() bool {
	return in.IsScaled() && in.Recorded(in.Target) != nil && !in.scaleReplaces(in.Target)
}

func isScalable(s *spec.Service) bool {
	return s != nil && !spec.IsGlobal(s.Spec) && !spec.IsJob(s.Spec) && !s.DeclaredOneShot()
}

func (in Input) scaleReplaces(key v1alpha1.RecordKey) bool {
	return in.scaleReplacesIn(in.Recorded(key), key)
}

// scaleReplacesIn is also for a spec whose record is yet to be made.
func (in Input) scaleReplacesIn(s *spec.Service, key v1alpha1.RecordKey) bool {
	if !in.IsScaled() || !isScalable(s) {
		return false
	}
	return store.IsLiveKey(key) || slices.Contains(in.Status.Scale.Replaces, s.Count())
}

// withScale adds no count where the manifest leaves that to others, as they would then be drifting it.
func (in Input) withScale(s *spec.Service, key v1alpha1.RecordKey) *spec.Service {
	if !in.scaleReplacesIn(s, key) || s.Count() == spec.NoCount {
		return s
	}
	return scaledTo(s, in.Status.Scale.Replicas)
}

// specToWrite adds even that count for a service that has gone, as there is no live one to take it from.
func (in Input) specToWrite(key v1alpha1.RecordKey) *spec.Service {
	s := in.specIn(key)
	if in.Live != nil || !in.scaleReplaces(key) || s.Count() != spec.NoCount {
		return s
	}
	return scaledTo(s, in.Status.Scale.Replicas)
}

func scaledTo(s *spec.Service, replicas int) *spec.Service {
	scaled := *s
	scaled.Spec = spec.Scaled(s.Spec, replicas)
	return &scaled
}

// scaleHidesChange reports whether the target has a new count, whatever the service runs at.
// It needs its new hash even so: that is how it is recognised if the Status is lost.
func (in Input) scaleHidesChange() bool {
	base, want := in.Recorded(in.Status.From), in.Recorded(in.Target)
	return in.Status.Scale != nil && base != nil && !store.IsLiveKey(in.Status.From) &&
		want.Count() != spec.NoCount && want.Count() != base.Count()
}

// settleScale is for a revision that has become Ready. From here on only its own count leaves the scale standing.
func (m *machine) settleScale() {
	switch want := m.Recorded(m.Target); {
	case m.TargetEndsScale():
		m.Status.Scale = nil
	case m.IsScaled() && want != nil:
		m.Status.Scale.Replaces = []int{want.Count()}
	}
}

// maintainScale writes a count that is pending, whatever the drift policy, and reports whether it is busy with that.
func (m *machine) maintainScale() (busy bool) {
	scale, base := m.Status.Scale, m.Recorded(m.Status.From)
	if scale == nil || m.Live == nil {
		return false
	}
	count, live := m.askedCount(), spec.Replicas(m.Live.Spec)
	applies := (m.scaleReplaces(m.Status.From) || (scale.Reset && isScalable(base))) && !m.isOneShot(base) &&
		!spec.ModeChanges(m.Live.Spec, base.Spec)
	if scale.Overtook != nil && live != count {
		// Any write from here on fences the overtaken one, if that is not the one which has landed.
		scale.Pending, scale.Overtook = scale.Pending || live == *scale.Overtook, nil
	}
	scale.Pending = scale.Pending && live != count
	switch {
	case !applies:
		if m.Rollout == NoRollout {
			m.Status.Scale = nil
		}
	case scale.Pending && m.refused(m.Live):
		m.Status.Scale = nil // observeOutcome has said why.
	case scale.Pending && !m.Held && !m.Stopped():
		m.requeue(assess.FastPoll)
		next := spec.Scaled(m.Live.Spec, count)
		if m.wouldRaiseShare(next) {
			return true
		}
		// It sends no credential, because a new one could make Swarm replace a task.
		return m.writeWithCredential(m.Live, next, op.ForScale, "") == ""
	case scale.Pending:
	case scale.Reset, base.Count() == spec.NoCount && live != count,
		base.Count() == count && len(scale.Replaces) == 1 && !store.IsLiveKey(m.Status.From) && m.Status.Back == "":
		m.Status.Scale = nil // It is back, another tool has scaled it since, or the manifest says the same.
	}
	return false
}

// keepsScale reports whether a count must be remembered for a service that does not exist. Only a record can
// say that the stack no longer has the service, and a target that never began has none.
func (in Input) keepsScale() bool {
	unknown := in.Records[in.Target].Stack == nil && (in.TargetIndex != 0 || in.Records[in.Stable].Stack == nil)
	return in.IsScaled() && !in.Deleting && (in.Governing() != nil || unknown)
}

func (in Input) scaleWarnings() []string {
	if !in.IsScaled() {
		return nil
	}
	return []string{fmt.Sprintf("%s: scaled to %d by a person, until a revision changes its replicas or you run %s",
		in.Name, in.Status.Scale.Replicas, text.Command(v1alpha1.VerbScale, in.Swarm.Name, "--reset", in.Name))}
}
