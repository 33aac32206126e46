package access

import (
	"slices"
	"time"
)

// The most logins that may fail within attemptWindow. An address can be forged or shared,
// so the limit for a name is what protects a password, and the one for all protects the processor.
const (
	attemptWindow  = time.Minute
	mostForName    = 5
	mostForAddress = 15
	mostForAll     = 60
)

type attempt struct {
	name, address string
	at            time.Time
}

// attempts are the recent logins that have failed, or are still being checked. There are at most mostForAll.
type attempts []attempt

// begin counts an attempt before its password is checked, so that many at once gain nothing.
func (a *attempts) begin(next attempt) (allowed bool) {
	*a = slices.DeleteFunc(*a, func(old attempt) bool { return next.at.Sub(old.at) >= attemptWindow })
	var forName, forAddress int
	for _, old := range *a {
		if old.name == next.name {
			forName++
		}
		if old.address == next.address {
			forAddress++
		}
	}
	if forName >= mostForName || forAddress >= mostForAddress || len(*a) >= mostForAll {
		return false
	}
	*a = append(*a, next)
	return true
}

// succeeded takes back that one attempt, and none of the failures beside it.
func (a *attempts) succeeded(done attempt) {
	if i := slices.Index(*a, done); i >= 0 {
		*a = slices.Delete(*a, i, i+1)
	}
}
