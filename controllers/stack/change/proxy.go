package change

import (
	"cmp"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/strategy"
	"github.com/stackop/stackop/controllers/stack/traffic"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// observeProxy starts proxyDelay when a canary is first seen out of the proxy or gone.
// The write that took it out may have landed at any time since it was planned.
func (m *machine) observeProxy() {
	switch {
	case slices.ContainsFunc(m.Siblings(), func(live *observed.Service) bool { return traffic.Joined(live.Spec) }):
		m.noteInProxy()
	case m.Status.InProxy:
		m.Status.InProxy, m.Status.LeftProxy = false, m.Now
	}
	if m.Status.LeftProxy == 0 {
		return
	}
	if wait := m.proxyWait(); wait > 0 {
		m.requeue(wait)
	} else {
		m.Status.LeftProxy = 0
	}
}

func (m *machine) noteInProxy() { m.Status.InProxy, m.Status.LeftProxy = true, 0 }

// proxyWait is how long a proxy may still send requests to the service's canary, if that left it now.
func (in Input) proxyWait() time.Duration {
	delay := v1alpha1.DefaultProxyDelay
	if settings := cmp.Or(in.Want(), in.Baseline()); settings != nil {
		delay = settings.Rollout.ProxyDelay.Duration
	}
	switch {
	case in.Status.InProxy:
		return max(delay, time.Millisecond)
	case in.Status.LeftProxy == 0:
		return 0
	default:
		return max(delay-in.Now.Sub(in.Status.LeftProxy), 0)
	}
}

// wouldDropRoute reports whether writing want could have the proxy see two descriptions of one route, and
// drop it. The canary has the stable service's labels. A promotion has waited for that in its trial.
func (in Input) wouldDropRoute(want *spec.Service) bool {
	base := in.Baseline()
	// A canary that has switched has routes of its own, and may itself be waiting for this write.
	if in.proxyWait() == 0 || in.hasSwitchedCanary() || (in.trial() != nil && in.Started()) {
		return false
	}
	if base == nil {
		return true // Nothing is left to say which routes the canary had.
	}
	stable := base.Spec
	if in.Live != nil {
		stable = in.Live.Spec
	}
	return traffic.RoutesChange(stable, strategy.NextSpec(in.Live, base, want, false))
}

func (in Input) hasSwitchedCanary() bool {
	return slices.ContainsFunc(in.Siblings(), func(s *observed.Service) bool { return traffic.Switched(s.Spec) })
}

// lostWriteCouldDropRoute is wouldDropRoute for a promotion that may be on its way, beside a canary yet to be made.
func (in Input) lostWriteCouldDropRoute(c strategy.Candidate) bool {
	return in.MayMeetLostWrite && !in.Hurried && in.Live != nil && in.UsesCanary() &&
		c.Want.Rollout.Traffic == v1alpha1.TrafficShared && traffic.RoutesChange(in.Live.Spec, c.Next)
}

const waitsForProxy = "waiting for the proxy to drop its canary"
