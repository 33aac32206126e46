package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// The controllers' secrets are a setting of the whole swarm, so this has a lab of its own.
func TestDoctorSaysWhatIsWrongWithTheControllersSecrets(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{})
	l.PushProbe(t, "1", "2")
	var calls atomic.Int32
	slack, secrets := l.Listen(t), t.TempDir()
	go func() {
		_ = http.Serve(slack, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 {
				http.Error(w, "channel_is_archived", http.StatusGone)
			}
		}))
	}()
	for name, content := range map[string]string{
		"webhook":       "slack http://" + slack.Addr().String() + "/s3cret",
		"registry-auth": `{"auths": {"a.example": {}}, "credsStore": "desktop"}`,
	} {
		if err := os.WriteFile(filepath.Join(secrets, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	controller := l.Nodes[0].RunController(t, "--secrets-dir", secrets)
	doctorSays := func(words string) (report string) {
		t.Helper()
		lab.Eventually(t, "doctor says "+words, func() error {
			if report = l.Stackop("doctor", "-o", "json").Output(); !strings.Contains(report, words) {
				return fmt.Errorf("it says %s", report)
			}
			return nil
		})
		return report
	}
	s := l.NewStack(t)

	s.Deploy(imageOnlyStack, "IMAGE="+lab.Probe("1"))
	report := doctorSays("not being delivered: the webhook answered 410 Gone: channel_is_archived")
	if !strings.Contains(report, "credential helper") {
		t.Errorf("doctor does not name the logins that cannot be used: %s", report)
	}

	s.Deploy(imageOnlyStack, "IMAGE="+lab.Probe("2"))
	report += doctorSays("the last notification was delivered")
	s.AwaitStatus("the outbox is empty", func(status v1alpha1.StackStatus) bool { return len(status.Outbox) == 0 })
	if calls.Load() != 2 {
		t.Errorf("two notifications made %d calls", calls.Load())
	}
	if all := report + controller.Output(); strings.Contains(all, "s3cret") || strings.Contains(all, slack.Addr().String()) {
		t.Errorf("the URL is given away:\n%s", all)
	}
}
