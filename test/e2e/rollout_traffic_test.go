package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

func TestStepsThroughTraefik(t *testing.T) {
	s := newSite(t)

	revision := s.store("TAG=2", twoSteps)
	for _, weight := range []int{10, 50} {
		s.measureStep(weight)
		s.Do(v1alpha1.VerbPromote)
	}
	revision.Await(v1alpha1.PhaseReady)

	s.AwaitGone("web-canary")
	if got := share(s.Next(300)); got != 100 {
		t.Errorf("after the rollout version 2 serves %.1f%%", got)
	}
	s.servedBy("1", "2")
}

func TestBadVersionGetsItsFirstStepAtMost(t *testing.T) {
	s := newSite(t)
	stable := s.Mark()

	// A check catches this one.
	s.store("TAG=3", "MODE=errors", twoSteps+", checks: ["+httpCheck+"]").Await(v1alpha1.PhaseFailed, "status 500")
	if counts := lab.Tally(s.All()); counts["3"]*10 > len(s.All()) {
		t.Errorf("answers by version: %v", counts)
	}

	// No check catches this one, so a person aborts it.
	revision := s.store("TAG=2", "MODE=errors", twoSteps)
	s.measureStep(10)
	s.Do(v1alpha1.VerbAbort)
	revision.Await(v1alpha1.PhaseFailed)
	if counts := lab.Tally(s.Next(400)); counts["1"] != 400 {
		t.Errorf("answers after it had failed: %v", counts)
	}
	stable.Untouched()
}

func TestIsolatedCanaryGetsNoRequest(t *testing.T) {
	s := newSite(t)
	names := []string{"web", "shop", "api", s.Full("web"), "tasks." + s.Full("web")}

	s.store("TAG=2", "ROLLOUT=promote: Manual").Await(v1alpha1.PhaseAwaitingPromotion)
	for _, name := range names {
		if counts := s.versionsAt(name); counts["1"] != 60 {
			t.Errorf("%s was answered by %v", name, counts)
		}
	}
	s.Next(200)
	s.servedBy("1")

	// The same requests do reach a Shared canary. With a new load-balancer label, this is traefik/traefik#7817.
	revision := s.store("TAG=3", "ROLLOUT=promote: Manual, traffic: Shared", "LABEL=traefik.http.services.web.loadbalancer.passHostHeader: 'false'")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	for _, name := range names[:3] {
		if counts := s.versionsAt(name); counts["3"] == 0 {
			t.Errorf("%s was answered by %v", name, counts)
		}
	}
	s.AwaitStatus("the proxy sends requests to the canary", func(v1alpha1.StackStatus) bool { return lab.Tally(s.All())["3"] > 0 })
	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.Next(300)
	s.servedBy("1", "3")
}

func TestStepTooSmallForTheStableWeight(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		x-stackop: {rollout: {steps: [{weight: 10}]}}
		services:
		  web:
		    image: ${PROBE}:${TAG}
		    deploy: {labels: {traefik.http.services.web.loadbalancer.server.port: 8080}}`
	s.Deploy(compose, "TAG=1")
	stable := s.Mark()

	s.Apply(compose, "TAG=2").Exits(t, 3, "loadbalancer.server.weight=100")

	awaitServices(t, s, "web")
	stable.Untouched()
}

func TestCanaryGetsItsShareThroughAConstraint(t *testing.T) {
	stack := sideBySide(t)
	// The key is the stack's own, so that no other test's plan has to mind this Traefik.
	key := "tier-" + stack.Name
	s := siteOn(t, stack, "SELECTOR="+key, "LABEL="+key+": "+stack.Name)
	const step = "ROLLOUT=steps: [{weight: 50, soak: 1s, pause: true}]"

	file := s.Write("plan.yml", s.Compose(proxiedStack, append(s.vars, "TAG=2", step)...))
	if plan := s.Stackop("plan", "-c", file, s.Name).Output(); !strings.Contains(plan, "copyLabels: ["+key+"]") {
		t.Errorf("the plan is:\n%s", plan)
	}
	s.store("TAG=2", step+", copyLabels: ["+key+"]")
	s.measureStep(50)
	s.servedBy("1", "2")
}

func TestPreviewKeepsTheLogin(t *testing.T) {
	// The hash is SHA-1 of "password".
	s := newSite(t, `LABEL=traefik.http.routers.admin.rule: Host("shop.example")
        traefik.http.routers.admin.middlewares: login
        traefik.http.middlewares.login.basicauth.users: "user:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="`)
	ask := func(host, header string, withLogin bool) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.address+"/", nil)
		if err != nil {
			t.Fatal(err)
		}
		if request.Host = host; header != "" {
			request.Header.Set(header, "anything")
		}
		if withLogin {
			request.SetBasicAuth("user", "password")
		}
		return lab.Answer(s.Lab.HTTP(), request)
	}

	revision := s.store("TAG=2", "ROLLOUT=promote: Manual, preview: {header: X-Canary, host: next.example, ports: [{target: 8080, mode: host}]}")
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	port := s.hostPort(s.Running("web-canary")[0])
	s.Stackop("status", s.Name).Exits(t, 0, "header X-Canary: 1", "host next.example", "port "+strings.Split(port, ":")[1]+"/tcp on n")
	if got := lab.Fetch(s.Lab.HTTP(), "http://"+port); got != "2" {
		t.Errorf("the preview port answers %s", got)
	}

	lab.Eventually(t, "Traefik has the preview", func() error {
		if got := ask("next.example", "", true); got != "2" {
			return fmt.Errorf("it answers %s", got)
		}
		return nil
	})
	for _, c := range []struct{ host, header, want string }{
		{"shop.example", "X-Canary", "2"}, {"next.example", "", "2"}, {"shop.example", "", "1"},
	} {
		if got := ask(c.host, c.header, true); got != c.want {
			t.Errorf("with the login, %+v gets %s", c, got)
		}
		if got := ask(c.host, c.header, false); got != "401 Unauthorized" {
			t.Errorf("without the login, %+v gets %s", c, got)
		}
	}
	s.servedBy("1")
}
