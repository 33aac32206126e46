package forge

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stackop/stackop/internal/text"
)

const (
	// usualWait is what GitHub asks for after a rate limit that names no time.
	usualWait = time.Minute
	// longestWait keeps one wrong header from ending all statuses.
	longestWait = time.Hour
)

// Refusal is an error that another try will not cure.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

func refuse(format string, args ...any) error {
	return &Refusal{Message: text.Line(fmt.Sprintf(format, args...))}
}

// Busy is a forge's request to wait before the next try.
type Busy struct {
	// Message leaves out Wait, so that it does not change from one try to the next.
	Message string
	// Wait is between a second and an hour.
	Wait time.Duration
}

func (b *Busy) Error() string { return b.Message }

// answer is a response that has been read.
type answer struct {
	host   string
	code   int
	header http.Header
	body   string
}

// String has the standard words for the code, not the server's.
func (a answer) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s answered %d %s", a.host, a.code, http.StatusText(a.code)))
}

func (a answer) mentions(words string) bool {
	return strings.Contains(strings.ToLower(a.body), words)
}

// redirect returns where to repeat the POST, as for a repository that was renamed. The token goes with it, so the
// origin must be the same. 302 and 303 are not followed: they point at a page to GET, usually a login form.
func (a answer) redirect(from *url.URL) (to *url.URL, follow bool) {
	switch a.code {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		location := a.header.Get("Location")
		to, err := from.Parse(location)
		if location == "" || err != nil || originOf(to) != originOf(from) {
			return nil, false
		}
		// Errors name the host, so keep our own spelling of it.
		to.Host, to.User = from.Host, nil
		return to, true
	default:
		return nil, false
	}
}

// failureOf returns nil if the forge now has the status.
func (r Repository) failureOf(a answer, state State) error {
	if a.stored() || r.Kind == GitLab && a.alreadyIn(dialects[GitLab].states[state]) {
		return nil
	}
	if wait, asked := a.wait(time.Now()); asked {
		message := fmt.Sprintf("%s and asks for fewer requests; the status is sent after a wait", a)
		return &Busy{Message: text.Line(message), Wait: wait}
	}
	if a.temporary() {
		// Gitea answers 500 for a commit that it does not have.
		return retryable("%s; if that lasts, check the forge's log, and that %s has the commit", a, r.Path)
	}
	return refuse("%s: %s", a, r.advice(a))
}

// stored takes a 200 only with JSON, because a proxy's login page is a 200 too.
func (a answer) stored() bool {
	return a.code == http.StatusCreated ||
		a.code == http.StatusOK && strings.HasPrefix(a.header.Get("Content-Type"), "application/json")
}

var noTransition = regexp.MustCompile(`Cannot transition status via :\w+ from :(\w+)`)

// alreadyIn recognises GitLab's answer to a status that repeats the state which the commit has.
func (a answer) alreadyIn(state string) bool {
	match := noTransition.FindStringSubmatch(a.body)
	if a.code != http.StatusBadRequest || match == nil {
		return false
	}
	return match[1] == state || match[1] == "running" && state == "pending"
}

// temporary includes 409, which is GitLab's answer while another status of the commit is being written.
func (a answer) temporary() bool {
	switch a.code {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly:
		return true
	default:
		return a.code >= http.StatusInternalServerError
	}
}

// advice gives the likely cause of a refusal, and the fix.
func (r Repository) advice(a answer) string {
	const checkAPI = "check commitStatus.api and commitStatus.forge"
	needs := dialects[r.Kind].needs
	switch {
	case a.code/100 == 2:
		return fmt.Sprintf("that is not how %s's API takes a status; %s", r.Kind, checkAPI)
	case a.code/100 == 3:
		return "it redirects to another server, to a page or in a circle, and the token does not follow; " +
			"set commitStatus.api to the API's own address"
	case a.code == http.StatusUnauthorized:
		return "the token is wrong or has expired; set commitStatus.token to one with " + needs
	case a.code == http.StatusForbidden:
		return fmt.Sprintf("the token may not post statuses to %s; set commitStatus.token to one with %s",
			r.Path, needs)
	case a.mentions("references for commit"):
		return "GitLab takes a status only for a commit that is on a branch or has a pipeline; push it to a branch"
	case a.mentions("no commit found"), a.mentions("404 commit not found"):
		return fmt.Sprintf("%s does not have the commit; check that commitStatus.api is the forge of git.url", r.Path)
	case a.mentions("maximum number of statuses"):
		return "the commit has as many statuses as the forge allows; push a new commit"
	case a.code == http.StatusNotFound:
		return fmt.Sprintf("%s is not there or the token cannot see it; %s, and that commitStatus.token has %s",
			r.Path, checkAPI, needs)
	default:
		return fmt.Sprintf("it does not take this status for %s; %s, and that the repository is not archived",
			r.Path, checkAPI)
	}
}

// wait reports whether the forge asks for a pause, and how long. GitHub's rate limits can be a 403.
func (a answer) wait(now time.Time) (wait time.Duration, asked bool) {
	after := a.header.Get("Retry-After")
	spent := a.header.Get("X-Ratelimit-Remaining") == "0"
	switch a.code {
	case http.StatusTooManyRequests:
		asked = true
	case http.StatusForbidden:
		asked = after != "" || spent || a.mentions("rate limit")
	case http.StatusServiceUnavailable:
		asked = after != ""
	}
	if !asked {
		return 0, false
	}

	// The times in the headers are on the forge's clock.
	if sent, err := http.ParseTime(a.header.Get("Date")); err == nil {
		now = sent
	}
	reset := a.header.Get("X-Ratelimit-Reset")
	wait = usualWait
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(after); err == nil {
		wait = until.Sub(now)
	} else if until, err := strconv.ParseInt(reset, 10, 64); err == nil && spent {
		wait = time.Unix(until, 0).Sub(now)
	}
	return min(max(wait, time.Second), longestWait), true
}
