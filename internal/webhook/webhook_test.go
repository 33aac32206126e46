package webhook

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestParse(t *testing.T) {
	for secret, want := range map[string]struct{ valid, slack bool }{
		"https://hooks.example/x\n":             {valid: true},
		"\uFEFFhttp://hooks.example/x\r\n":      {valid: true},
		"Slack https://chat.example/x":          {valid: true, slack: true},
		"https://hooks.slack.com/services/x":    {valid: true, slack: true},
		"https://hooks.slack.com.example/x":     {valid: true},
		"":                                      {},
		"hooks.example/x":                       {},
		"file:///x":                             {},
		"https://a.example/x https://b.example": {},
	} {
		hook, err := Parse(secret)
		if (err == nil) != want.valid || (err == nil && hook.slack != want.slack) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", secret, hook, err, want)
		}
	}
}

var hostile = v1alpha1.Notification{
	ID: "1", Event: v1alpha1.EventFailed, Stack: "shop", Revision: 7,
	Message: `web: <!channel> @here <https://evil.example|"login"> & *more*`,
}

// post sends hostile to a receiver that answers with status, and returns what arrived.
func post(t *testing.T, prefix string, status int) (body []byte, err error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	defer server.Close()
	hook, err := Parse(prefix + server.URL + "/s3cret")
	if err != nil {
		t.Fatal(err)
	}
	if status == 0 {
		server.Close()
	}
	err = hook.Post(t.Context(), hostile)
	return body, err
}

func TestPlainJSONIsTheNotification(t *testing.T) {
	body, err := post(t, "", http.StatusNoContent)
	var got v1alpha1.Notification
	if err != nil || json.Unmarshal(body, &got) != nil || got != hostile {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestSlackTextStaysText(t *testing.T) {
	body, err := post(t, "slack ", http.StatusOK)
	got := slackMessage{Markdown: true}
	if err != nil || json.Unmarshal(body, &got) != nil {
		t.Fatalf("got %s, %v", body, err)
	}
	if got.Markdown || strings.ContainsAny(got.Text, "<>") || strings.Contains(got.Text, "@here") || !strings.Contains(got.Text, "shop, revision 7: Failed") {
		t.Errorf("got %s", body)
	}
}

func TestFailuresKeepTheURLSecret(t *testing.T) {
	for _, status := range []int{0, http.StatusFound, http.StatusInternalServerError} {
		if _, err := post(t, "", status); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("status %d: %v", status, err)
		}
	}
}

func TestSlackGetsTheRecordAsText(t *testing.T) {
	n := hostile
	n.Commit, n.Author, n.Note = "a1b2c3d4e5", "pipeline", "<!channel> new checkout"
	n.Action = &v1alpha1.ActionRecord{ActionSpec: v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort}, Author: "@here", Note: "errors"}
	got := forSlack(n).Text
	for _, want := range []string{"revision a1b2c3d by pipeline: ", "new checkout", "abort by ", ": errors"} {
		if !strings.Contains(got, want) || strings.ContainsAny(got, "<>") || strings.Contains(got, "@here") {
			t.Errorf("got %q, want %q in it and no mention", got, want)
		}
	}
}
