package manager

import (
	"time"

	"github.com/stackop/stackop/internal/text"
)

const (
	firstRetry, slowestRetry = 50 * time.Millisecond, 5 * time.Second
	// failureMemory is how long a failure still lengthens the next back-off. A pass
	// that goes well does not end it, or failing in every other pass would never slow down.
	failureMemory = 3 * slowestRetry

	// freePasses in a row may meet a conflict, or only report progress, before they are slowed down.
	freePasses    = 10
	slowestReport = time.Second

	// An object is stuck once stuckPasses in a row have got nowhere, over at least stuckTime.
	stuckPasses, stuckTime = 3, 10 * time.Second
	// reasonLife is how long one error explains that. Its text may differ each time, and showing it costs a write.
	reasonLife = 10 * time.Minute
)

// history is how a key's last passes went. It decides how long the next must wait, and whether the key is stuck.
type history struct {
	// failures counts the recent errors and setbacks. The last was at failedAt.
	failures int
	failedAt time.Time
	// conflicts and reports count the passes of that sort in a row.
	conflicts, reports int

	// fruitless counts the passes in a row that got nowhere. The first began at fruitlessSince.
	fruitless      int
	fruitlessSince time.Time
	// stuck is why the key is stuck, as found at stuckAt, or empty.
	stuck   string
	stuckAt time.Time
}

// outcome is how one pass ended.
type outcome struct {
	Result
	err          error
	began, ended time.Time
}

// failure says why the pass failed, in the widest sense, or is empty.
func (o outcome) failure() string {
	switch {
	case o.Blocked != "":
		return o.Blocked
	case o.err != nil:
		return o.err.Error()
	default:
		return o.Setback
	}
}

// add takes in a pass, and returns how long the key must back off.
func (h *history) add(o outcome) time.Duration {
	h.noteIfStuck(o)
	if o.began.Sub(h.failedAt) > failureMemory {
		h.failures = 0
	}
	if o.failure() != "" {
		h.failures, h.failedAt = h.failures+1, o.ended
		return BackOff(firstRetry, h.failures, slowestRetry)
	}
	h.conflicts, h.reports = inARow(h.conflicts, o.Conflict), inARow(h.reports, o.OnlyReported)
	// The wait after a conflict grows slowly, because each try at a busy object has the same chance as the last.
	afterConflict := min(time.Duration(h.conflicts-freePasses)*firstRetry, slowestRetry)
	return max(afterConflict, BackOff(firstRetry, h.reports-freePasses, slowestReport))
}

func (h *history) noteIfStuck(o outcome) {
	reason := o.failure()
	if reason == "" && o.Conflict && h.conflicts >= freePasses {
		reason = "another writer comes first at every try; see what else keeps changing its services or configs"
	}
	h.fruitless = inARow(h.fruitless, reason != "")
	if h.fruitless == 1 {
		h.fruitlessSince = o.began
	}
	switch {
	case reason == "":
		h.stuck = ""
	case o.Blocked != "":
		h.stuck, h.stuckAt = o.Blocked, time.Time{}
	case h.fruitless < stuckPasses || o.ended.Sub(h.fruitlessSince) < stuckTime:
	case h.stuck == "" || o.ended.Sub(h.stuckAt) > reasonLife:
		h.stuck, h.stuckAt = "every pass fails: "+text.FirstLine(reason), o.ended
	}
}

// expired reports whether nothing in the history counts any more.
func (h *history) expired(now time.Time) bool {
	return h.conflicts+h.reports+h.fruitless == 0 && now.Sub(h.failedAt) > failureMemory
}

func inARow(count int, again bool) int {
	if again {
		return count + 1
	}
	return 0
}

// BackOff is nothing before the first failure, first after it, and doubles with each further one up to limit.
func BackOff(first time.Duration, failures int, limit time.Duration) time.Duration {
	const enough = 16
	if failures < 1 {
		return 0
	}
	return min(first<<min(failures-1, enough), limit)
}
