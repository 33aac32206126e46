package stack

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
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
