// Package promql rewrites a query so that it sees only recent data. It is pure.
//
// It reads only as much of the language as finding selectors and ranges takes, and leaves the rest,
// errors too, to the server. Prometheus's own parser would bring its storage engine into the controllers.
package promql

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// lookback is how old a sample Prometheus takes for an instant selector, by default.
const lookback = 5 * time.Minute

// Within returns query such that it reads no sample older than age, and whether it shortened a range for that:
//
//	rate(errors[1m])  becomes  rate(errors[20000ms])
//	errors            becomes  (errors and timestamp(errors) > time() - 20)
//
// A selector with offset or @ asks for older data on purpose, and stays as it is.
func Within(query string, age time.Duration) (rewritten string, shortened bool) {
	// A subquery's steps each look back in turn, so the levels share the time.
	levels := time.Duration(1)
	for _, token := range tokenPattern.FindAllString(query, -1) {
		if token[0] == '[' && strings.Contains(token, ":") {
			levels++
		}
	}
	r := rewriter{rest: query, limit: max(age/levels, time.Millisecond).Truncate(time.Millisecond)}
	for r.rest != "" {
		r.step()
	}
	return r.out.String(), r.shortened
}

const (
	quoted   = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"
	comment  = `#[^\n]*`
	space    = `(?:\s|` + comment + `)*`
	matchers = `\{(?:` + quoted + `|` + comment + `|[^}"'#` + "`" + `])*\}`
)

var (
	tokenPattern = regexp.MustCompile(`(?s)` + quoted + `|` + comment + `|` + matchers +
		`|\[[^\]]*\]|[A-Za-z_:][\w:]*|[\d.][\w.]*|.`)
	leadingSpace    = regexp.MustCompile(`^` + space)
	leadingMatchers = regexp.MustCompile(`(?s)^` + space + matchers)
	leadingLabels   = regexp.MustCompile(`(?s)^` + space + `\((?:` + quoted + `|[^)])*\)`)
	leadingCall     = regexp.MustCompile(`(?i)^` + space + `(\(|(by|without)\b)`)
	leadingModifier = regexp.MustCompile(`(?i)^` + space + `(@|offset\b)`)

	// labelKeywords may be followed by a list of labels, which are no selectors.
	labelKeywords = []string{"by", "without", "on", "ignoring", "group_left", "group_right"}
	otherKeywords = []string{"and", "or", "unless", "atan2", "bool", "offset", "inf", "nan"}
)

// rewriter moves a query from rest to out, one token or selector at a time.
type rewriter struct {
	rest      string
	out       strings.Builder
	limit     time.Duration
	shortened bool
}

func (r *rewriter) take(pattern *regexp.Regexp) string {
	taken := pattern.FindString(r.rest)
	r.rest = r.rest[len(taken):]
	return taken
}

func (r *rewriter) step() {
	token := r.take(tokenPattern)
	first, word := token[0], strings.ToLower(token)
	isName := first == '_' || first == ':' || ('a' <= word[0] && word[0] <= 'z')
	switch {
	case first == '[':
		r.out.WriteString(r.shorten(token))
	case first == '{' && len(token) > 1:
		r.selector(token)
	case slices.Contains(labelKeywords, word):
		r.out.WriteString(token + r.take(leadingLabels))
	case !isName || slices.Contains(otherKeywords, word) || leadingCall.MatchString(r.rest):
		r.out.WriteString(token)
	default:
		r.selector(token + r.take(leadingMatchers))
	}
}

var askedForItsTime = regexp.MustCompile(`\btimestamp[\s(]*$`)

func (r *rewriter) selector(selector string) {
	next := tokenPattern.FindString(r.rest[len(leadingSpace.FindString(r.rest)):])
	isRange := strings.HasPrefix(next, "[") && !strings.Contains(next, ":")
	if isRange || r.limit >= lookback || leadingModifier.MatchString(r.rest) ||
		askedForItsTime.MatchString(r.out.String()) {
		r.out.WriteString(selector)
		return
	}
	fmt.Fprintf(&r.out, "(%s and timestamp(%[1]s) > time() - %g)", selector, r.limit.Seconds())
}

// shorten takes a range or a subquery's, with its brackets.
func (r *rewriter) shorten(brackets string) string {
	written, step, isSubquery := strings.Cut(strings.Trim(brackets, "[]"), ":")
	length, known := parseRange(strings.TrimSpace(written))
	if !known || length <= r.limit || leadingModifier.MatchString(r.rest) {
		return brackets
	}
	r.shortened = true
	if isSubquery {
		return fmt.Sprintf("[%dms:%s]", r.limit.Milliseconds(), step)
	}
	return fmt.Sprintf("[%dms]", r.limit.Milliseconds())
}

// parseRange also takes a number of seconds, as Prometheus 3 does.
func parseRange(text string) (time.Duration, bool) {
	if length, err := model.ParseDuration(text); err == nil {
		return time.Duration(length), true
	}
	seconds, err := strconv.ParseFloat(text, 64)
	return time.Duration(seconds * float64(time.Second)), err == nil
}
