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
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

const (
	timeout = 10 * time.Second
	// slackWord before the URL asks for Slack's format from a service that imitates it.
	slackWord = "slack"
)

// Webhook is one receiver. Its URL is a secret, so no error ever holds it.
type Webhook struct {
	url    string
	slack  bool
	client *http.Client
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

// Post delivers n once. Any 2xx answer counts as delivered.
func (w *Webhook) Post(ctx context.Context, n v1alpha1.Notification) error {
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
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return fmt.Errorf("calling the webhook: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

// slackEscaper keeps users' text from becoming a mention or a link. Slack needs the
// brackets for both; its imitators go by the @ alone, so a zero-width space is put after it.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

func forSlack(n v1alpha1.Notification) slackMessage {
	return slackMessage{
		Text: slackEscaper.Replace(fmt.Sprintf("%s, revision %d: %s. %s", n.Stack, n.Revision, n.Event, n.Message)),
	}
}
