package image_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// offeredAfter returns how long after since the stack gets its second revision.
func (w *world) offeredAfter(since time.Time) time.Duration {
	w.scheduler.Run(6*time.Hour, func() bool { return len(w.Running("shop_web-canary")) > 0 })
	return w.Now().Sub(since)
}

func TestLargestMinAgeCountsFromTheFirstSighting(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(webAged + worker)
	pushed := w.Now()
	w.Push("app:1.4.1")
	w.shop.awaitMessage("web, worker: app:1.4.1 waits until it has been known for 2h")

	if age := w.offeredAfter(pushed); age < 2*time.Hour || age > 2*time.Hour+2*time.Minute {
		t.Errorf("it was offered after %s", age)
	}
	if writes := w.Writes().To(engine.TypeConfig, store.FollowName("shop")); len(writes) > 10 {
		t.Errorf("the wait took %d writes", len(writes))
	}
}

func TestMinAgeSurvivesATakeoverAndErrsLate(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(webAged)
	pushed := w.Now()
	w.Push("app:1.4.1")
	w.pass(100 * time.Minute)
	w.stop()
	w.pass(time.Hour)
	w.restart()

	// The hour with no controller does not count, and nor does the time since the last checkpoint.
	if age := w.offeredAfter(pushed); age < 3*time.Hour || age > 3*time.Hour+17*time.Minute {
		t.Errorf("it was offered after %s", age)
	}
}

func TestTagThatIsPushedAgainStartsAgain(t *testing.T) {
	for name, c := range map[string]struct{ file, tag string }{
		"version": {webAged, "app:1.4.1"}, "digest": {edited(webByDigest, "interval", "minAge: 2h, interval"), "app:stable"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.shop.deploy(c.file)
			w.Push(c.tag, "BUILD=1")
			w.pass(time.Hour)
			pushed, digest := w.Now(), w.Push(c.tag, "BUILD=2")

			if age := w.offeredAfter(pushed); age < 2*time.Hour || age > 2*time.Hour+2*time.Minute {
				t.Errorf("it was offered after %s", age)
			}
			w.shop.await(2, ready)
			w.shop.runs("web", digest)
		})
	}
}

func TestFrequentReleasesDoNotStarveAFollower(t *testing.T) {
	w := newWorld(t)
	w.shop.deploy(edited(webAged, "2h", "1h"))
	pushed := map[string]time.Time{}
	running, since := w.shop.imageOf("web"), w.Now().Add(time.Hour)
	for i := range 90 {
		tag := fmt.Sprint("app:1.4.", i+1)
		pushed[tag+"@"+w.Push(tag)] = w.Now()
		w.pass(2 * time.Minute)
		if now := w.shop.imageOf("web"); now != running {
			if running, since = now, w.Now(); since.Sub(pushed[now]) < time.Hour {
				t.Fatalf("%s runs after %s", now, since.Sub(pushed[now]))
			}
		}
		if w.Now().Sub(since) > 20*time.Minute {
			t.Fatalf("it has been on %s for too long, with %s pushed", running, tag)
		}
	}
}
