//go:build bench

package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/browser"
)

const (
	pageSamples = 11
	manyTabs    = 50
)

// TestPage times the page in a real Chromium, on a swarm with many stacks.
func TestPage(t *testing.T) {
	b := start(t)
	events := b.listen()
	b.createMany(events)
	b.awaitRest(events)
	chromium := browser.Start(t)
	b.timeFirstLoad(chromium)
	b.timeChanges(chromium)
	b.countCalls(chromium)
}

// timeFirstLoad starts a new server for each sample, so that it has read nothing, and the browser has no file of it.
func (b bench) timeFirstLoad(chromium *browser.Browser) {
	// Both are from the start of the navigation, before the redirect that drops the token.
	const drawn = `new Promise((done) => new PerformanceObserver((paints) => done(Math.max(paints.getEntries().at(-1).startTime,
		performance.getEntriesByType("navigation")[0].loadEventEnd))).observe({type: "paint", buffered: true}))`
	tab := chromium.Open("about:blank")
	load := func(url string) time.Duration {
		b.settle()
		tab.Go(url)
		if shown := browser.Eval[string](tab, `document.querySelector("h1").innerText`); !strings.Contains(shown, fmt.Sprint(*stacks)) {
			b.t.Fatalf("the first load shows %q", shown)
		}
		return time.Duration(browser.Eval[float64](tab, drawn) * float64(time.Millisecond))
	}
	var ls, first, later []time.Duration
	for range pageSamples {
		b.settle()
		ls = append(ls, timed(func() { b.Stackop("ls").OK(b.t) }))
		page := b.StartPage(b.t)
		first, later = append(first, load(page.URL)), append(later, load("/?page=1"))
		tab.Go("about:blank")
		page.Signal(b.t, os.Interrupt)
	}
	for _, row := range []struct {
		name string
		took time.Duration
	}{{"stackop ls", median(ls)}, {"the first load", median(first)}, {"a later load", median(later)}} {
		b.t.Logf("%s: %s, %.2f times ls", row.name, row.took.Round(time.Millisecond), row.took.Seconds()/median(ls).Seconds())
	}
}

// timeChanges goes from the time that Swarm gives a change to the frame that shows it. Both are by this machine's clock.
func (b bench) timeChanges(chromium *browser.Browser) {
	s := b.NewStack(b.t)
	s.Deploy(`services: {web: {image: "${PROBE}:1", deploy: {replicas: 0}}}`)
	tab := chromium.Open(b.StartPage(b.t).URL)
	defer tab.Close()
	measure := func(name string, shows func(sample int) string, change func(sample int) time.Time) {
		var delays []time.Duration
		for sample := range pageSamples + 1 {
			b.settle()
			// Changes come at every point between two polls.
			time.Sleep(time.Duration(sample) * 47 * time.Millisecond)
			browser.Eval[bool](tab, `window.shown = new Promise((done) => {
				const look = () => `+shows(sample)+` ? done(Date.now()) : requestAnimationFrame(look); look() }); true`)
			changed := change(sample)
			delays = append(delays, time.UnixMilli(browser.Eval[int64](tab, "window.shown")).Sub(changed))
		}
		b.t.Logf("%s: median %s, at most %s", name, median(delays).Round(time.Millisecond), slices.Max(delays).Round(time.Millisecond))
	}
	isHeld := func(sample int) string {
		return fmt.Sprintf(`[...document.querySelectorAll(".tag")].some((tag) => tag.textContent === "Held") === %t`, sample%2 == 0)
	}
	toggleHold := func(sample int) time.Time {
		action := s.Act(v1alpha1.ActionSpec{Verb: []v1alpha1.Verb{v1alpha1.VerbHold, v1alpha1.VerbRelease}[sample%2]})
		action.Await(v1alpha1.PhaseDone)
		config, err := b.engine.Config(b.t.Context(), action.Name)
		b.must(err)
		return config.CreatedAt
	}
	measure("an action is stored, until the list shows its result", isHeld, toggleHold)
	tab.Go("/stacks/" + s.Name)
	measure("an action is stored, until its stack shows its result", isHeld, toggleHold)
	measure("a task starts, until its stack shows it", func(sample int) string {
		return fmt.Sprintf(`document.querySelector("#service-web .badge").textContent.includes(" %d/")`, sample+1)
	}, func(sample int) (started time.Time) {
		s.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: "web", Replicas: new(sample + 1)})
		for _, task := range s.AwaitRunning("web", sample+1) {
			if task.Status.Timestamp.After(started) {
				started = task.Status.Timestamp
			}
		}
		return started
	})
}

// countCalls gives each window a stack of its own.
func (b bench) countCalls(chromium *browser.Browser) {
	manager, calls := b.Nodes[0].Counted(b.t)
	page, open := manager.StartPage(b.t), 0
	for _, tabs := range []int{0, 1, manyTabs} {
		for ; open < tabs; open++ {
			chromium.Open(strings.Replace(page.URL, "/?", fmt.Sprintf("/stacks/many%d?", open%*stacks), 1)).Await("#phase")
		}
		before := calls.Reads.Load()
		time.Sleep(*idle)
		b.t.Logf("%d tabs for %s: %d reads, %d writes", tabs, *idle, calls.Reads.Load()-before, calls.Writes.Load())
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", page.PID()))
	b.must(err)
	b.t.Logf("the page's %s", regexp.MustCompile(`VmHWM:.*`).Find(status))
}
