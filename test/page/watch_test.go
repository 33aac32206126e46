package page

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/browser"
	"github.com/stackop/stackop/test/lab"
)

const waves = `
	x-stackop: {rollout: {retries: 0, soak: 1s, proxyDelay: 0s}}
	x-quick: &quick {parallelism: 0, order: start-first, monitor: 1s}
	services:
	  cache: {image: "${PROBE}:1"}
	  migrate: {image: "${PROBE}:${TAG}", environment: {MODE: job}, deploy: {mode: replicated-job}}
	  api:
	    image: ${PROBE}:${TAG}
	    depends_on: [migrate]
	    x-stackop:
	      rollout:
	        steps: [{weight: 10, soak: 1s, pause: true}, {weight: 50, soak: 1h}]
	        checks: [{http: {port: 8080, path: /healthz}}]
	        preview: {host: next.shop.example, header: X-Canary, ports: [{target: 8080, mode: host}]}
	    deploy:
	      replicas: 2
	      endpoint_mode: dnsrr
	      update_config: *quick
	      labels:
	        traefik.http.routers.${STACK}.rule: Host("shop.example")
	        traefik.http.services.${STACK}.loadbalancer.server.port: 8080
	        traefik.http.services.${STACK}.loadbalancer.server.weight: 100
	  web:
	    image: ${PROBE}:${TAG}
	    depends_on: [api]
	    x-stackop: {rollout: {strategy: Rolling, bake: ${BAKE:-0s}}}
	    deploy: {update_config: *quick}`

func TestARolloutIsWatchedAndPromoted(t *testing.T) {
	s := sideBySide(t)
	s.AllowWrites(40, "the clock of a soak and of a bake is stored while the browser is driven")
	tab := browser.Start(t).Open(s.WithEnv("GITHUB_TRIGGERING_ACTOR=owner").StartPage(t).URL)
	tab.Await(".who", "owner")
	if path := tab.Path(); path != "/" {
		t.Errorf("the address still has the token: %s", path)
	}
	tab.Go("/stacks/" + s.Name)
	tab.Await("h1", "There is no stack")
	tab.Audit()
	sameDocument := markDocument(t, tab)

	s.Deploy(waves, "TAG=1")
	tab.Await("#phase", "Ready")
	s.Stackop(append(s.ApplyArgs(waves, "TAG=2", "BAKE=1h"), "--detach", "--author", "ci", "-m", "the second version")...).OK(t)
	tab.Await("#notice", "Revision 2 waits for a person")
	tab.Await(".facts", "Revision 2", "1 is in force", "by ci", "the second version")
	tab.Await("#waves", "Wave 1", "Done", "migrate", "Run probe:2", "complete",
		"Wave 2", "Waits for a person", "api", "Wave 3", "Waiting", "web")
	tab.Await("#rest", "Not changed", "cache", "Ready 1/1")
	nodeOf := func(task swarm.Task) *lab.Node { return s.Lab.Node(t, task.NodeID) }
	canary := s.Running("api-canary")[0]
	for _, task := range s.Running("api") {
		tab.Await("#service-api .version:not(.canary)", "probe:1", nodeOf(task).Name)
	}
	tab.Await("#service-api .version.canary", "probe:2", nodeOf(canary).Name, "running")
	tab.Await("#service-api", "header X-Canary", "Soak", "Traffic 10% canary, 90% stable", "Check Passed", "/healthz")
	links := browser.Eval[[]string](tab, `[...document.querySelectorAll(".previews a")].map((a) => a.href)`)
	if len(links) != 2 || links[1] != "http://next.shop.example/" || lab.Fetch(s.Lab.HTTP(), links[0]) != "2" {
		t.Errorf("the preview's links are %q", links)
	}
	sameDocument()
	tab.Audit()

	tab.Click("#notice", "Promote")
	confirm(tab, "Promote revision 2", "api goes on to step 2 of 2", "50%", "web: rolled out afterwards", "probe:1", "probe:2")
	tab.Await("#service-api", "of 1h", "50% canary")
	soak := `document.querySelector("progress[aria-label=Soak]").value`
	tab.Until(fmt.Sprint(soak, " > ", browser.Eval[int](tab, soak)))
	tab.Click("#notice", "Promote")
	confirm(tab, "Promote revision 2", "The stable tasks of api are replaced", "the soak is cut short")
	tab.Await("#service-web", "Rolling", "Stable probe:2", "Bake", "of 1h")
	tab.Click("#notice", "Promote")
	confirm(tab, "Promote revision 2", "The rest of the bake is left out")
	tab.Await("#phase", "Ready")
	s.Runs("api", 2, "2")

	tab.Click(".tabs", "History")
	tab.Await(".timeline", "Revision 2", "in force", "by ci", "the second version", "Changed api probe:2",
		"promote --revision 2", "by owner", "because of Promote revision 2", "Revision 1", "was Ready", "Added")
	tab.Audit()
	tab.Click("#revision-2", "What it changes")
	tab.Await(".change", "api", "image", "was", "probe:1", "becomes", "probe:2")
	tab.Audit()
	tab.Fill("From", kb.ArrowUp)
	tab.Await(".empty", "Both sides are revision 2")
	tab.Fill("to", kb.ArrowDown)
	tab.Await(".change", "was", "probe:2", "becomes", "probe:1")
	if path := tab.Path(); !strings.HasSuffix(path, "/diff?from=2&to=1") {
		t.Errorf("the view is at %s", path)
	}
}

func TestTheListPutsTroubleFirstAndIsSearched(t *testing.T) {
	s := sideBySide(t)
	calm, failed := s.Lab.NewStack(t), s.Lab.NewStack(t)
	calm.Name, failed.Name = "a-"+calm.Name, "z-"+failed.Name
	inBoth, _, _ := strings.Cut(s.Name, "-")
	b := browser.Start(t)
	tab := b.Open(s.StartPage(t).URL)
	tab.Await("h1", "Stacks")
	sameDocument := markDocument(t, tab)
	tab.Press("/")
	tab.Until(`document.activeElement.id === "search"`)
	tab.Fill("Search the stacks", inBoth)
	tab.Await(".empty", "No stack matches", inBoth)
	tab.Audit()

	calm.Deploy(web, "REPLICAS=0")
	failed.Store(`services: {web: {image: "${PROBE}:1", environment: {MODE: crash}, deploy: {mode: replicated-job, restart_policy: {condition: none}}}}`)
	tab.Await("main", "Needs a person "+failed.Name+" Failed", "exit", "At rest "+calm.Name+" Ready")
	tab.Press(" failed")
	tab.AwaitGone("#stack-" + calm.Name)
	sameDocument()
	tab.Audit()

	// A browser gives a host six connections, so these would stall if each tab kept one.
	tabs := []*browser.Tab{tab}
	for range 7 {
		tabs = append(tabs, b.Open(browser.Eval[string](tab, "location.href")))
	}
	failed.Do(v1alpha1.VerbHold)
	for _, tab := range tabs {
		tab.Await("#stack-"+failed.Name, "Failed Held")
	}
	failed.Do(v1alpha1.VerbRelease)
	tab.TabTo(failed.Name)
	tab.Press(kb.Enter)
	tab.Await("#notice", "Revision 1 failed", "crashing on purpose")

	const background = `getComputedStyle(document.body).backgroundColor`
	light := browser.Eval[string](tab, background)
	tab.Click(".who", "Switch between light and dark")
	tab.Go("/")
	if dark := browser.Eval[string](tab, background); dark == light {
		t.Errorf("the background is still %s", dark)
	}
}

func TestAServiceThatWasPutBackShowsItsLog(t *testing.T) {
	s := sideBySide(t)
	rolling := strings.Replace(web, "retries: 0", "strategy: Rolling", 1)
	rolling = strings.Replace(rolling, "monitor: 1s", "monitor: 5s", 1)
	s.Deploy(rolling)
	tab := asOperator(t, s)
	s.Store(rolling, "TAG=2", "MODE=crash")
	tab.Await("#notice", "Revision 2 failed. Revision 1 stays in force", "crashing on purpose", "Next:")
	tab.Await("#wave-1", "Put back", "Stable probe:1")
}
