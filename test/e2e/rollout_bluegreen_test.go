package e2e

import (
	"fmt"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
)

const blueGreen = "ROLLOUT=strategy: BlueGreen, promote: Manual, checks: [" + httpCheck + "], soak: "

func TestBlueGreenThroughTraefik(t *testing.T) {
	s := newSite(t)
	// The revision also changes a label that Traefik would not let two services disagree on.
	revision := s.store("TAG=2", blueGreen+"3s", "LABEL=traefik.http.services.web.loadbalancer.passHostHeader: 'false'")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	s.Runs("web-canary", 2, "2")
	s.Next(100)
	s.servedInTurnBy("1")

	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.Runs("web", 2, "2")
	awaitServices(t, s.Stack, "anchor", "proxy", "web")
	s.Next(200)
	s.servedInTurnBy("1", "2")
}

func TestAbortOfBlueGreenBringsAllTrafficBack(t *testing.T) {
	s := newSite(t)
	stable := s.Mark()
	revision := s.store("TAG=2", blueGreen+"1h")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	s.Do(v1alpha1.VerbPromote)
	s.AwaitStatus("it soaks", func(status v1alpha1.StackStatus) bool { return trialOf(status).Soaking != 0 })
	s.AwaitServing("2")
	if counts := s.versionsAt("web"); counts["1"] != 60 {
		t.Errorf("the service's name was answered by %v", counts)
	}

	s.Do(v1alpha1.VerbAbort)
	revision.Await(v1alpha1.PhaseFailed, "aborted")
	s.Next(200)
	s.servedInTurnBy("1", "2", "1")
	stable.Untouched()
}

func TestBlueGreenAcrossTakeovers(t *testing.T) {
	s := siteOn(t, alone(t))
	s.AllowWrites(12, "each of three takeovers writes the Leases and the Status")

	revision := s.store("TAG=2", blueGreen+"3s")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	takeOver(t, s.Stack, "TERM")
	s.Do(v1alpha1.VerbPromote)
	s.AwaitServing("2")
	takeOver(t, s.Stack, "TERM")
	revision.Await(v1alpha1.PhasePromoting)
	takeOver(t, s.Stack, "TERM")
	revision.Await(v1alpha1.PhaseReady)
	s.Next(100)
	s.servedInTurnBy("1", "2")
}

func TestBakePutsBackAVersionThatFailsOnlyOnRealTraffic(t *testing.T) {
	s := newSite(t)
	const errorRate = `sum(rate(traefik_entrypoint_requests_total{code="500"}[5m])) or 0 * sum(rate(traefik_entrypoint_requests_total[5m]))`
	rollout := fmt.Sprintf("ROLLOUT=soak: 15s, checks: [{prometheus: {url: %q, query: %q, max: 0}}], bake: ", prometheus(t, s.Stack, s.address), errorRate)

	// Its canary is Isolated, so it answers no request, and passes.
	s.apply("TAG=2", "MODE=errors", rollout+"5m").Exits(t, 3, "its bake failed", "above the max of 0", "Put back: web")
	s.Runs("web", 2, "1")
	s.AwaitServing("1")

	// The query's five minutes still hold those errors, which are not the next version's.
	s.apply("TAG=3", rollout+"5s").Exits(t, 0, "baking for 5s")
	s.Runs("web", 2, "3")
	awaitServices(t, s.Stack, "anchor", "proxy", "web")
}
