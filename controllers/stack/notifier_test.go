package stack

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/webhook"
)

func TestNotificationIsSentAgainAfterAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		n := newNotifier(func(context.Context, v1alpha1.Notification) error {
			if tries++; tries == 1 {
				panic("a bug")
			}
			return nil
		}, newMetrics(nil))
		go n.run(t.Context(), func(string) {})

		n.offer("shop", []v1alpha1.Notification{{ID: "1"}, {ID: "2"}})
		time.Sleep(firstRedelivery)
		synctest.Wait()

		if got := n.delivered("shop"); !slices.Equal(got, []string{"1", "2"}) {
			t.Errorf("delivered %q in %d tries", got, tries)
		}
	})
}

func TestRefusedNotificationIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		first      error
		ids, sends string
	}{
		"by Slack":            {&webhook.Refusal{Final: true}, "1", "1"},
		"by another receiver": {&webhook.Refusal{}, "1", "111111"},
		"with a later one":    {&webhook.Refusal{}, "12", "12"},
	} {
		synctest.Test(t, func(t *testing.T) {
			sends := ""
			n := newNotifier(func(_ context.Context, sent v1alpha1.Notification) error {
				if sends += sent.ID; sent.ID == "1" {
					return c.first
				}
				return nil
			}, newMetrics(nil))
			go n.run(t.Context(), func(string) {})
			var stored []v1alpha1.Notification
			for id := range strings.SplitSeq(c.ids, "") {
				stored = append(stored, v1alpha1.Notification{ID: id})
			}

			n.offer("shop", stored)
			time.Sleep(time.Hour)
			synctest.Wait()

			if done := strings.Join(n.delivered("shop"), ""); sends != c.sends || done != c.ids {
				t.Errorf("%s: sent %s, and is done with %s", name, sends, done)
			}
		})
	}
}

func TestNotificationOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNotifier(func(context.Context, v1alpha1.Notification) error { return errors.New("503") }, newMetrics(nil))
		go n.run(t.Context(), func(string) {})

		n.offer("shop", []v1alpha1.Notification{{ID: "1"}, {ID: "2"}})
		time.Sleep(time.Hour)

		if got := n.delivered("shop"); len(got) > 0 {
			t.Errorf("gave up on %q", got)
		}
	})
}
