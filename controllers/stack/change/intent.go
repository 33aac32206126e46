package change

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

const needsRecreate = "Swarm cannot change a service's mode; " +
	"set x-stackop.recreate: true to have it removed and created again"

// Intent is what the target asks of one service. The zero value leaves it alone.
type Intent struct {
	// Adopt is set if the live spec must become the baseline first.
	Adopt bool
	// Change has no wave yet.
	Change *v1alpha1.Change
	// Skipped is set for a one-shot that differs from the target, and is not run for it.
	Skipped bool
	// Refusal is why the revision must fail before it writes anything.
	Refusal string
}

// Begin gives a service of the target its part in the rollout.
func Begin(intent Intent) Event {
	return Event{"Begin", func(m *machine) {
		m.setSkipped("")
		if intent.Skipped {
			m.setSkipped(m.Want().SpecHash)
		}
		m.setChange(intent.Change)
		if m.Is(Baking) {
			m.resumeBake()
		} else {
			m.interruptBake()
		}
		switch {
		case m.Is(Waiting):
			m.stopWatching()
		case m.Started():
			m.watchEarlierWrite()
		}
	}}
}

// NeedsBaseline reports whether the service runs, and no record says what it was made from.
func (in Input) NeedsBaseline() bool { return in.Live != nil && in.Baseline() == nil }

// baselineMisleads reports whether the baseline was made from the live spec, at a time when
// nothing said which of its fields are ours. It is then made again, now that the target does.
func (in Input) baselineMisleads() bool {
	base, want := in.Baseline(), in.Want()
	if in.Live == nil || base == nil || !store.IsLiveKey(in.Status.From) {
		return false
	}
	// Going back to it would remove our labels.
	lacksLabels := !hasOwnLabels(base) && hasOwnLabels(want)
	// The service was written from the very spec that the target has, so they differ only in what we filled in.
	hidesTarget := in.liveHash() == want.SpecHash && base.SpecHash != want.SpecHash
	// A restart or an earlier rollout wrote its update config, and dropping that is no change.
	hasOurOrder := base.Spec.UpdateConfig != nil && want.Spec.UpdateConfig == nil
	// Its count is the cron tool's.
	hasCronRun := want.Cron() && base.DeclaredOneShot() && !base.Cron()
	return lacksLabels || hidesTarget || hasOurOrder || hasCronRun
}

func hasOwnLabels(s *spec.Service) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.Spec.Labels)), func(label string) bool {
		return label != v1alpha1.LabelNamespace && label != v1alpha1.LabelImage
	})
}

// Intent works out what the target, which must have the service, asks of it.
func (in Input) Intent() Intent {
	base, want := in.Baseline(), in.Want()
	adopt := in.NeedsBaseline() || in.baselineMisleads() || in.Overwritten()
	if adopt {
		// It gets a person's count, as it will once it is recorded.
		base = in.withScale(new(spec.Adopt(in.Live.SpecBeforeStop(nil), want)), store.LiveKey(""))
	}
	intent := in.intentFrom(base, want)
	intent.Adopt = adopt
	return intent
}

func (in Input) intentFrom(base, want *spec.Service) Intent {
	if other := in.Swarm.HolderOfName(want.Spec.Name); other != nil && in.Live == nil {
		if id, ok := sibling.Of(other.Spec); !ok || id.Stack != in.Swarm.Name {
			return Intent{Refusal: "service " + other.Spec.Name +
				" exists and is not this stack's; remove it, or rename this one"}
		}
	}
	changed := base == nil || in.differs(base, want) || in.scaleHidesChange()
	// Taking a long-running service down to 0 replicas is an ordinary update.
	if in.isOneShot(want) && (base == nil || !want.Cron() || in.isOneShot(base)) {
		return in.oneShotIntent(want, changed)
	}
	switch watch := in.Status.Watch; {
	case in.Live == nil:
		return Intent{Change: waiting(v1alpha1.ChangeCreate)}
	case changed:
		return in.updateIntent(base, want)
	case in.Stopped():
		return Intent{Change: waiting(v1alpha1.ChangeUpdate)} // It is started again as it was, which needs no trial.
	case watch != nil && watch.Replaces:
		return Intent{Change: written(v1alpha1.ChangeUpdate)}
	case watch == nil && in.owesBake():
		return Intent{Change: &v1alpha1.Change{Kind: v1alpha1.ChangeUpdate, Stage: v1alpha1.StageBaking}}
	case watch != nil, in.Retry && store.RevisionIndex(in.Status.From) == in.TargetIndex:
		// An earlier try wrote this same spec, and did not see it converge.
		return Intent{Change: written(v1alpha1.ChangeCreate)}
	default:
		return Intent{}
	}
}

// differs also covers a field that the manifest takes back from `ignore`, and that has moved meanwhile.
func (in Input) differs(base, want *spec.Service) bool {
	if base.SpecHash != want.SpecHash && len(spec.Changed(base, want)) > 0 {
		return true
	}
	return in.Live != nil && !slices.Equal(base.Ignore, want.Ignore) &&
		len(spec.Drifted(in.Live.Spec, want)) > len(spec.Drifted(in.Live.Spec, base))
}

func waiting(kind v1alpha1.ChangeKind) *v1alpha1.Change {
	return &v1alpha1.Change{Kind: kind, Stage: v1alpha1.StageWaiting}
}

func written(kind v1alpha1.ChangeKind) *v1alpha1.Change {
	return &v1alpha1.Change{Kind: kind, Stage: v1alpha1.StageWritten}
}

func (in Input) oneShotIntent(want *spec.Service, changed bool) Intent {
	run, rollback := in.Status.Run, in.Records[in.Target].Stack.Rollback
	switch {
	case changed && (rollback || in.Status.Skipped == want.SpecHash):
		return Intent{Skipped: true}
	case changed && in.Live != nil && spec.ModeChanges(in.Live.Spec, want.Spec) && !want.Recreate:
		return Intent{Refusal: needsRecreate}
	case want.Cron() && in.Live == nil && !rollback:
		return Intent{Change: waiting(v1alpha1.ChangeCreate)}
	case changed && want.Cron():
		return Intent{Change: waiting(v1alpha1.ChangeSchedule)}
	case changed:
		return Intent{Change: waiting(v1alpha1.ChangeRun)}
	case rollback || run == nil || want.Cron():
		return Intent{}
	case in.RunFailed() && in.Retry:
		return Intent{Change: waiting(v1alpha1.ChangeRun)}
	case in.RunFailed():
		return Intent{Refusal: fmt.Sprintf("its last run failed (%s), and this revision does not change it",
			run.Message)}
	case run.State == v1alpha1.ResultPending:
		return Intent{Change: written(v1alpha1.ChangeRun)}
	default:
		return Intent{}
	}
}

func (in Input) updateIntent(base, want *spec.Service) Intent {
	change := waiting(v1alpha1.ChangeUpdate)
	if spec.ModeChanges(in.Live.Spec, want.Spec) {
		if !want.Recreate {
			return Intent{Refusal: needsRecreate}
		}
		change.Kind = v1alpha1.ChangeRecreate
	}
	candidate := in.candidate(base)
	// Any write resumes a paused update, so the live spec is then no proof of what runs.
	resumes := in.Live.Updating() && base.TaskHash != want.TaskHash
	if change.Kind == v1alpha1.ChangeRecreate || spec.Restarts(in.Live.Spec, candidate.Next) || resumes {
		change.Strategy, change.Reason = strategy.Choose(want, in.Live.Spec, candidate.Next)
	}
	err := strategy.Named(change.Strategy).Validate(candidate)
	if change.Strategy != "" {
		err = cmp.Or(err, strategy.ValidateBake(candidate))
	}
	if err != nil {
		return Intent{Change: change, Refusal: err.Error()}
	}
	return Intent{Change: change}
}
