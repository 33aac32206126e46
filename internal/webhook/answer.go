package webhook

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// longestRetryAfter keeps one wrong header from ending all notifications.
const longestRetryAfter = time.Hour

// Refusal is an answer that the receiver would give again to the same notification.
type Refusal struct {
	Reason string
	// Final is set for Slack, which asks that a refused message is not sent again. Another
	// receiver's refusal may be that of its proxy, while it restarts.
	Final bool
}

func (r *Refusal) Error() string { return r.Reason }

// failureOf returns nil for an answer that counts as delivered.
func (w *Webhook) failureOf(status int, body []byte) error {
	if status/100 == 2 {
		return nil
	}
	reason := strings.TrimSpace(fmt.Sprintf("the webhook answered %d %s", status, http.StatusText(status)))
	if words := w.wordsIn(body); words != "" {
		reason += ": " + words
	}
	switch {
	case status/100 == 3:
		return &Refusal{Reason: reason + "; a redirect is not followed", Final: w.slack}
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		return errors.New(reason)
	case status/100 == 4:
		return &Refusal{Reason: reason, Final: w.slack}
	default:
		return errors.New(reason)
	}
}

var (
	plainWords = regexp.MustCompile(`^[A-Za-z_ .,']{1,100}$`)
	word       = regexp.MustCompile(`[a-z0-9]+`)
	// slackReasons give nothing away, even where the URL happens to share a word with one.
	slackReasons = []string{
		"action_prohibited", "channel_is_archived", "channel_not_found", "invalid_payload", "invalid_token",
		"no_service", "rate_limited", "user_not_found",
	}
)

// wordsIn returns the reason in an answer, such as Slack's channel_is_archived. Error pages often
// quote the URL, so it takes only a few plain words, none of which is in the URL.
func (w *Webhook) wordsIn(body []byte) string {
	words := strings.TrimSpace(string(body))
	var fields struct{ Error, Message string }
	if json.Unmarshal(body, &fields) == nil {
		words = cmp.Or(fields.Error, fields.Message)
	}
	if slices.Contains(slackReasons, words) {
		return words
	}
	secret := word.FindAllString(strings.ToLower(w.url), -1)
	isSecret := func(said string) bool { return slices.Contains(secret, said) }
	if !plainWords.MatchString(words) || slices.ContainsFunc(word.FindAllString(strings.ToLower(words), -1), isSecret) {
		return ""
	}
	return words
}

// whyUnanswered is in our own words, because those of the error have the URL's host in them.
func whyUnanswered(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host's name could not be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "no answer within " + timeout.String()
	}
	return "the connection ended with no answer that could be read"
}

// retryAfter reads Retry-After, in seconds or as a date. A date is on the receiver's clock, so it counts from
// the answer's own Date.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	seconds, err := strconv.ParseFloat(value, 64)
	if until, dateErr := http.ParseTime(value); dateErr == nil {
		if sent, err := http.ParseTime(header.Get("Date")); err == nil {
			now = sent
		}
		seconds = until.Sub(now).Seconds()
	} else if err != nil || math.IsNaN(seconds) {
		return 0
	}
	return time.Duration(min(max(seconds, 0), longestRetryAfter.Seconds()) * float64(time.Second))
}
