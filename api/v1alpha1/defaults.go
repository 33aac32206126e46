package v1alpha1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The defaults of a StackSpec.
const (
	DefaultHistoryLimit = 10
	DefaultCanaries     = 1
	DefaultRetries      = 1
	DefaultSoak         = 30 * time.Second
	DefaultDeadline     = 5 * time.Minute
	DefaultProxyDelay   = 20 * time.Second
)

// DefaultFollowInterval is how often a registry is asked about a followed image.
const DefaultFollowInterval = 5 * time.Minute

// WithDefaults returns f with both its times set.
func (f Follow) WithDefaults() Follow {
	f.MinAge = cmp.Or(f.MinAge, &metav1.Duration{})
	f.Interval = cmp.Or(f.Interval, &metav1.Duration{Duration: DefaultFollowInterval})
	return f
}

// Default fills the stack-wide fields. The rollout is left as it is, because a
// service's own settings are laid over it first; see Rollout.Over.
func (s *StackSpec) Default() {
	s.Drift = cmp.Or(s.Drift, DriftCorrect)
	s.Images = cmp.Or(s.Images, ImagesPinned)
	s.HistoryLimit = cmp.Or(s.HistoryLimit, ptr.To(DefaultHistoryLimit))
}

// Over returns r with its unset fields taken from base. An empty list is set,
// so `checks: []` turns a stack's checks off for one service. A service that
// asks to be Isolated or BlueGreen does not inherit steps, which share the traffic.
func (r Rollout) Over(base Rollout) Rollout {
	if r.Checks == nil {
		r.Checks = base.Checks
	}
	if r.CopyLabels == nil {
		r.CopyLabels = base.CopyLabels
	}
	if r.Steps == nil && r.Traffic != TrafficIsolated && r.Strategy != StrategyBlueGreen {
		r.Steps = base.Steps
	}
	if r.Strategy == StrategyBlueGreen {
		r.Traffic = cmp.Or(r.Traffic, TrafficIsolated)
	} else if len(r.Steps) == 0 {
		r.Traffic = cmp.Or(r.Traffic, base.Traffic)
	}
	r.Strategy = cmp.Or(r.Strategy, base.Strategy)
	r.Canaries = cmp.Or(r.Canaries, base.Canaries)
	r.Soak = cmp.Or(r.Soak, base.Soak)
	r.Deadline = cmp.Or(r.Deadline, base.Deadline)
	r.Retries = cmp.Or(r.Retries, base.Retries)
	r.Promote = cmp.Or(r.Promote, base.Promote)
	r.ProxyDelay = cmp.Or(r.ProxyDelay, base.ProxyDelay)
	r.Preview = cmp.Or(r.Preview, base.Preview)
	r.Bake = cmp.Or(r.Bake, base.Bake)
	return r
}

// WithDefaults returns r with every field that has a default set, those of its steps too.
func (r Rollout) WithDefaults() Rollout {
	if len(r.Steps) > 0 {
		r.Traffic = cmp.Or(r.Traffic, TrafficShared)
	}
	r = r.Over(Rollout{
		Strategy:   StrategyAuto,
		Canaries:   ptr.To(DefaultCanaries),
		Soak:       &metav1.Duration{Duration: DefaultSoak},
		Deadline:   &metav1.Duration{Duration: DefaultDeadline},
		Retries:    ptr.To(DefaultRetries),
		Promote:    PromoteAuto,
		Traffic:    TrafficIsolated,
		ProxyDelay: &metav1.Duration{Duration: DefaultProxyDelay},
	})
	var steps []Step
	weight := 0
	for _, step := range r.Steps {
		if step.Weight == 0 {
			step.Weight = weight
			step.Soak = cmp.Or(step.Soak, &metav1.Duration{})
		}
		step.Soak = cmp.Or(step.Soak, r.Soak)
		weight = step.Weight
		steps = append(steps, step)
	}
	r.Steps = steps
	return r
}

// BakeTime is 0 for a rollout with no bake.
func (r Rollout) BakeTime() time.Duration { return ptr.Deref(r.Bake, metav1.Duration{}).Duration }
