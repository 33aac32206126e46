package webhook

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const secretURL = "https://tenant.hooks.example/services/TOKEN/abcdef"

// receiver answers in place of the network.
type receiver func(http.ResponseWriter) error

func (r receiver) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if err := r(w); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func hookOf(t *testing.T, prefix string, r receiver) *Webhook {
	t.Helper()
	hook, err := Parse(prefix + secretURL)
	if err != nil {
		t.Fatal(err)
	}
	hook.client.Transport = r
	return hook
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		status       int
		body, ending string
		refused      bool
	}{
		{400, "invalid_payload", "400 Bad Request: invalid_payload", true},
		{403, "action_prohibited", ": action_prohibited", true},
		{404, "no_service\n", ": no_service", true},
		{410, "channel_is_archived", ": channel_is_archived", true},
		{404, `{"message": "Unknown Webhook", "code": 10015}`, ": Unknown Webhook", true},
		{404, "Cannot POST /services/TOKEN/abcdef", "404 Not Found", true},
		{404, "no such hook as ABCDEF", "404 Not Found", true},
		{302, "", "a redirect is not followed", true},
		{408, "", "408 Request Timeout", false},
		{429, "rate_limited", ": rate_limited", false},
		{500, "rollup_error", ": rollup_error", false},
	} {
		hook := hookOf(t, "slack ", func(w http.ResponseWriter) error {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, err := w.Write([]byte(c.body))
			return err
		})
		err := hook.Post(t.Context(), hostile)
		refusal, refused := errors.AsType[*Refusal](err)
		if !strings.HasSuffix(hook.Health().Failure, c.ending) || refused != c.refused || (refused && !refusal.Final) {
			t.Errorf("%d %s: got %#v", c.status, c.body, err)
		}
	}
}

func TestFailedConnectionsKeepTheHostSecret(t *testing.T) {
	for want, failure := range map[string]error{
		"could not be resolved": &net.DNSError{Name: "tenant.hooks.example", Err: "no such host"},
		"connection refused":    &net.OpError{Op: "dial", Addr: &net.UnixAddr{Name: "tenant"}, Err: syscall.ECONNREFUSED},
		"no answer":             errors.New("tenant is strange"),
	} {
		err := hookOf(t, "", func(http.ResponseWriter) error { return failure }).Post(t.Context(), hostile)
		if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "tenant") {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	const date, later = "Mon, 01 Jan 2024 12:00:00 GMT", "Mon, 01 Jan 2024 12:01:30 GMT"
	for _, c := range []struct {
		retryAfter, date string
		want             time.Duration
	}{
		{"30", "", 30 * time.Second},
		{"0.5", "", 500 * time.Millisecond},
		{later, date, 90 * time.Second},
		{date, later, 0},
		{"Sat, 01 Jan 2000 00:02:00 GMT", "", 2 * time.Minute}, // A bubble's clock starts at that midnight.
		{"99999999999999999999", "", time.Hour},
		{"-5", "", 0},
		{"NaN", "", 0},
		{"soon", "", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			hook := hookOf(t, "", func(w http.ResponseWriter) error {
				w.Header().Set("Retry-After", c.retryAfter)
				w.Header().Set("Date", c.date)
				w.WriteHeader(http.StatusTooManyRequests)
				return nil
			})
			began := time.Now()

			_, _ = hook.Post(t.Context(), hostile), hook.Post(t.Context(), hostile)

			if got := time.Since(began); got != c.want {
				t.Errorf("Retry-After: %s: waited %s, want %s", c.retryAfter, got, c.want)
			}
		})
	}
}

func TestSlackGetsOneMessageASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, arrivals := time.Now(), make(chan time.Duration, 3)
		hook := hookOf(t, "slack ", func(http.ResponseWriter) error {
			arrivals <- time.Since(began)
			return nil
		})
		var stacks sync.WaitGroup
		for range cap(arrivals) {
			stacks.Go(func() { _ = hook.Post(t.Context(), hostile) })
		}
		stacks.Wait()

		if got := []time.Duration{<-arrivals, <-arrivals, <-arrivals}; !slices.Equal(got, []time.Duration{0, time.Second, 2 * time.Second}) {
			t.Errorf("they arrived at %v", got)
		}
	})
}
