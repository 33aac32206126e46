package rollout

import (
	"fmt"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Swarm sends no events for tasks, so whoever waits for one has to look again.
const (
	// Soon is the pace while something is about to happen.
	Soon = 250 * time.Millisecond
	// Patiently is the pace while nothing should happen.
	Patiently = time.Second
)

// Verdict is how a stage stands.
type Verdict struct {
	State v1alpha1.Result
	// Detail says what a pending stage waits for, or why it failed.
	Detail string
	// Again is when to look next, if it is pending.
	Again time.Duration
}

// Passed reports whether the stage is over and went well.
func (v Verdict) Passed() bool { return v.State == v1alpha1.ResultPassed }

// Failed reports whether the stage is over and went badly.
func (v Verdict) Failed() bool { return v.State == v1alpha1.ResultFailed }

func passing() Verdict { return Verdict{State: v1alpha1.ResultPassed} }

func failing(cause string) Verdict { return Verdict{State: v1alpha1.ResultFailed, Detail: cause} }

func pending(again time.Duration, detail string) Verdict {
	return Verdict{State: v1alpha1.ResultPending, Detail: detail, Again: again}
}

// holds times how long one set of tasks has lasted, and returns what is left of window.
func holds(steady *v1alpha1.Steady, set tasks, window time.Duration, now v1alpha1.Instant) time.Duration {
	if fingerprint := set.fingerprint(); steady.Tasks != fingerprint {
		*steady = v1alpha1.Steady{Tasks: fingerprint, Since: now}
	}
	return window - now.Sub(steady.Since)
}

func outOf(some, all int) string { return fmt.Sprintf("%d/%d", some, all) }
