package web

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// poll is the script's interval.
const poll = 250 * time.Millisecond

// readsOf counts the engine calls of some tabs over a minute, from when each has loaded.
func (s *site) readsOf(paths []string) int32 {
	viewer := s.as("viewer")
	for _, path := range paths {
		viewer.get(path).is(http.StatusOK)
	}
	before, end := s.reads.Load(), time.Now().Add(time.Minute)
	var tabs sync.WaitGroup
	for i, path := range paths {
		tabs.Go(func() {
			for time.Sleep(poll * time.Duration(i) / time.Duration(len(paths))); time.Now().Before(end); time.Sleep(poll) {
				viewer.get(path)
			}
		})
	}
	tabs.Wait()
	return s.reads.Load() - before
}

func TestFiftyTabsCostWhatOneDoes(t *testing.T) {
	withSite(t, func(s *site) {
		var paths []string
		for i := range 50 {
			s.store(fmt.Sprint("shop", i), "1", "")
			paths = append(paths, fmt.Sprint("/stacks/shop", i))
		}
		for i := range paths {
			s.await(fmt.Sprint("shop", i), v1alpha1.PhaseReady)
		}
		one, fifty := s.readsOf(paths[:1]), s.readsOf(paths)
		if 4*fifty > 5*one || s.writes.Load() > 0 {
			t.Errorf("one tab makes %d calls, and fifty make %d, with %d writes", one, fifty, s.writes.Load())
		}
		time.Sleep(time.Second)
		before := s.reads.Load()
		if time.Sleep(10 * time.Minute); s.reads.Load() > before {
			t.Errorf("with no tab open, there were %d calls", s.reads.Load()-before)
		}
	})
}

func TestAnUnchangedViewIsNotSentAgain(t *testing.T) {
	withSite(t, func(s *site) {
		viewer := s.as("viewer")
		tag := viewer.get("/").is(http.StatusOK, "no stacks yet").Header().Get("ETag")
		viewer.get("/", "If-None-Match", "W/"+tag).is(http.StatusNotModified)
		// The second name starts with the first, as the prefix by which a status is fetched does.
		for _, stack := range []string{"shop-eu", "shop"} {
			s.store(stack, "1", "")
			s.await(stack, v1alpha1.PhaseReady)
			viewer.get("/", "If-None-Match", tag).is(http.StatusOK, "stack-shop-eu", `"stack-`+stack+`"`)
		}
		if _, err := client.New(s.swarm).SubmitAction(t.Context(), v1alpha1.ActionSpec{Stack: "shop", Verb: v1alpha1.VerbDelete}, store.Provenance{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(25 * time.Second)
		viewer.get("/stacks/shop").is(http.StatusNotFound, "There is no stack shop")
		viewer.get("/stacks/shop-eu").is(http.StatusOK)
	})
}

func TestLostEventsAreMadeUpFor(t *testing.T) {
	withSite(t, func(s *site) {
		viewer := s.as("viewer")
		viewer.get("/").is(http.StatusOK, "no stacks yet")
		s.deaf.Store(true)
		s.store("shop", "1", "deploy: {replicas: 0}")
		time.Sleep(lease.DeadAfter + time.Second)
		viewer.get("/").is(http.StatusOK, "stack-shop")
	})
}

func TestASwarmThatFailsHoldsNoViewUp(t *testing.T) {
	for name, fault := range map[string]func(context.Context) error{
		"refuses": func(context.Context) error { return engine.NewError(engine.ErrUnknownOutcome, "no leader") },
		"panics":  func(context.Context) error { panic("a bug") },
		"hangs": func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
			defer cancel()
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, func(s *site) {
				s.store("shop", "1", "")
				s.await("shop", v1alpha1.PhaseReady)
				viewer := s.as("viewer")
				viewer.get("/stacks/shop").is(http.StatusOK)
				s.fault.Store(&fault)
				for i := range 400 {
					time.Sleep(poll)
					began := time.Now()
					viewer.get("/stacks/shop").is(http.StatusOK, "Ready 1/1", text.When(i > 20, "The swarm does not answer"))
					if took := time.Since(began); took > time.Second {
						t.Fatalf("a view took %s", took)
					}
				}
				viewer.get("/stacks/shop/history").is(http.StatusOK, "Loading", "The swarm does not answer")
				if got := s.as("operator").get("/stacks/shop/actions/hold?seen=1"); got.Code < http.StatusInternalServerError {
					t.Errorf("a preview gets %d", got.Code)
				}

				s.fault.Store(nil)
				time.Sleep(25 * time.Second)
				if body := viewer.get("/stacks/shop/history").is(http.StatusOK, "Revision 1").Body.String(); strings.Contains(body, `id="outage"`) {
					t.Errorf("the outage is still shown:\n%s", body)
				}
			})
		})
	}
}

func TestLongListsAreCutAndDamageIsExplained(t *testing.T) {
	withSite(t, func(s *site) {
		// These stand in for statuses that no controller touches.
		create := func(stack string, status v1alpha1.StackStatus) {
			labels, err := store.StatusLabels(stack, &status)
			if stack == "damaged" {
				labels[v1alpha1.LabelState] = "{"
			}
			if err == nil {
				_, err = s.swarm.CreateConfig(t.Context(), store.Labelled(store.StatusName(stack), labels))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		s.stopControllers()
		services := map[string]*v1alpha1.ServiceStatus{"zz": {Summary: "Failed"}}
		for i := range 120 {
			create(fmt.Sprintf("s%03d", i), v1alpha1.StackStatus{Phase: v1alpha1.PhaseReady})
			services[fmt.Sprintf("web%03d", i)] = &v1alpha1.ServiceStatus{Summary: "Complete"}
		}
		create("zbig", v1alpha1.StackStatus{Phase: v1alpha1.PhaseFailed, Services: services})
		create("damaged", v1alpha1.StackStatus{Phase: v1alpha1.PhaseReady})

		viewer := s.as("viewer")
		for path, want := range map[string]string{
			"/": "50: zbig to s047", "/?page=2": "50: s048 to s097", "/?page=99": "22: s098 to s119", "/?page=-1": "50: zbig to s047",
			"/?q=WEB007": "1: zbig to zbig", "/?q=s11+ready": "10: s110 to s119", "/?q=unreadable": "1: damaged to damaged",
			"/stacks/zbig": "40: zz to web038", "/stacks/zbig?all=1": "121: web000 to zz",
		} {
			rows := regexp.MustCompile(`<li id="(?:stack|service)-(\w+)"`).FindAllStringSubmatch(viewer.get(path).Body.String(), -1)
			if got := fmt.Sprintf("%d: %s to %s", len(rows), rows[0][1], rows[len(rows)-1][1]); got != want {
				t.Errorf("%s has %s, want %s", path, got, want)
			}
		}
		viewer.get("/stacks/damaged").is(http.StatusNotFound, "cannot be read")
		viewer.get("/stacks/zbig/diff?from=x&to=-3").is(http.StatusOK, "They cannot be compared")
	})
}
