// Package webhook posts a notification, as plain JSON or as a Slack message.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/text"
)

const (
	timeout = 10 * time.Second
	// slackInterval is Slack's limit of one message a second.
	slackInterval = time.Second
	// slackWord before the URL asks for Slack's format from a service that imitates it.
	slackWord = "slack"
)

// Webhook is one receiver. Its URL is a secret, so no error ever holds it. It is safe for concurrent use.
type Webhook struct {
	url    string
	slack  bool
	client *http.Client

	mu sync.Mutex
	// quietUntil holds back every stack's notifications, since a receiver's limit is on all of them.
	quietUntil time.Time
	health     Health
}

// Health is how the calls to a webhook have gone.
type Health struct {
	// Failure is why the last call failed, if it did. Refusal is the reason of the last Refusal, however long ago.
	Failure, Refusal string
}

// Parse reads the webhook's secret: a URL, with the word "slack" before it for Slack's format.
// Slack's own hosts need no word.
func Parse(secret string) (*Webhook, error) {
	words := strings.Fields(strings.TrimPrefix(secret, "\uFEFF"))
	slack := len(words) == 2 && strings.EqualFold(words[0], slackWord)
	if slack {
		words = words[1:]
	}
	if len(words) == 1 {
		if u, err := url.Parse(words[0]); err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" {
			slack = slack || u.Hostname() == "hooks.slack.com" || u.Hostname() == "hooks.slack-gov.com"
			// A redirect would turn the POST into a GET, whose success would lose the notification.
			client := &http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error {
				return http.ErrUseLastResponse
			}}
			return &Webhook{url: words[0], slack: slack, client: client}, nil
		}
	}
	return nil, errors.New(`the webhook's secret must hold one http or https URL, ` +
		`with "slack " before it for Slack's format`)
}

// Post sends n once, as soon as the receiver allows. Any 2xx answer counts as delivered.
// The error is a *Refusal if sending n again is unlikely to help.
func (w *Webhook) Post(ctx context.Context, n v1alpha1.Notification) error {
	for wait := w.takeTurn(); wait > 0; wait = w.takeTurn() {
		if err := parallel.Sleep(ctx, wait); err != nil {
			return err
		}
	}
	err := w.send(ctx, n)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.health.Failure = ""
	if err != nil {
		w.health.Failure = err.Error()
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		w.health.Refusal = refusal.Reason
	}
	return err
}

// Health says how the calls have gone so far.
func (w *Webhook) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health
}

// takeTurn returns how long to wait before asking again, or 0 if the caller may send now.
func (w *Webhook) takeTurn() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	wait := max(time.Until(w.quietUntil), 0)
	if wait == 0 && w.slack {
		w.quietUntil = time.Now().Add(slackInterval)
	}
	return wait
}

func (w *Webhook) keepQuiet(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if until := time.Now().Add(d); until.After(w.quietUntil) {
		w.quietUntil = until
	}
}

func (w *Webhook) send(ctx context.Context, n v1alpha1.Notification) error {
	body, err := json.Marshal(n)
	if w.slack {
		body, err = json.Marshal(forSlack(n))
	}
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return errors.New("calling the webhook: " + whyUnanswered(err))
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	err = w.failureOf(response.StatusCode, answer)
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
		if wait := retryAfter(response.Header, time.Now()); wait > 0 {
			w.keepQuiet(wait)
			return fmt.Errorf("%w; it asks for a pause of %s", err, wait.Round(time.Second))
		}
	}
	return err
}

type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// slackEscaper keeps users' text from becoming a mention or a link. Slack needs the
// brackets for both; its imitators go by the @ alone, so a zero-width space is put after it.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

func forSlack(n v1alpha1.Notification) slackMessage {
	subject := fmt.Sprintf("%s, revision %d", n.Stack, n.Revision)
	if n.Source != "" {
		subject = "Source " + n.Source
	}
	lines := []string{fmt.Sprintf("%s: %s. %s", subject, n.Event, n.Message)}
	if origin := text.Origin(n.Commit, n.Author, n.Note); origin != "" && n.Source == "" {
		lines = append(lines, "revision "+origin)
	}
	if action := n.Action; action != nil {
		lines = append(lines, strings.TrimSpace(string(action.Verb)+" "+text.Origin("", action.Author, action.Note)))
	}
	return slackMessage{Text: slackEscaper.Replace(strings.Join(lines, "\n"))}
}
