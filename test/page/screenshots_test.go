//go:build screenshots

package page

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/browser"
	"github.com/stackop/stackop/test/gitserver"
	"github.com/stackop/stackop/test/lab"
)

var screenshotsDir = flag.String("out", ".", "the directory to write the screenshots to")

const shop = `
	x-stackop: {rollout: {retries: 0, soak: 1s, proxyDelay: 0s}}
	x-quick: &quick {parallelism: 0, order: start-first, monitor: 1s}
	services:
	  db: {image: "${IMAGES}/db:16.4", volumes: [data:/data], deploy: {placement: {constraints: [node.hostname==n1]}}}
	  migrate:
	    image: ${IMAGES}/migrate:${TAG}
	    environment: {MODE: job}
	    deploy: {mode: replicated-job}
	  api:
	    image: ${IMAGES}/api:${TAG}
	    depends_on: [migrate]
	    environment: {API_KEY: "key of ${TAG}"}
	    configs: [settings]
	    x-stackop:
	      rollout:
	        steps: [{weight: 25, soak: ${SOAK:-1s}, pause: ${PAUSE:-false}}]
	        checks: [{http: {port: 8080, path: /healthz}}]
	        preview: {host: next.shop.example, header: X-Canary}
	    deploy:
	      replicas: 4
	      endpoint_mode: dnsrr
	      update_config: *quick
	      labels:
	        traefik.http.routers.api.rule: Host("shop.example")
	        traefik.http.services.api.loadbalancer.server.port: 8080
	        traefik.http.services.api.loadbalancer.server.weight: 100
	  web:
	    image: ${IMAGES}/web:${TAG}
	    depends_on: [api]
	    deploy: {replicas: 3, update_config: *quick}
	volumes: {data: {}}
	configs: {settings: {content: "[cart]\nlimit = 50\ntimeout = ${TIMEOUT:-30s}\n"}}`

// TestScreenshots sets a scene on a real swarm, and photographs each view of it: light, dark and on a phone.
func TestScreenshots(t *testing.T) {
	l := shared.Get(t)
	images := lab.Registry + "/shop"
	for _, image := range []string{"db:16.4", "migrate:2.3", "migrate:2.4", "api:2.3", "api:2.4", "web:2.3", "web:2.4"} {
		l.PushProbeAs(t, images+"/"+image, image)
	}
	named := func(name string) *lab.Stack {
		s := l.NewStack(t)
		s.Name = name
		s.AllowWrites(200, "the scene is no test of writes")
		return s
	}
	apply := func(s *lab.Stack, template, note string, vars ...string) {
		args := s.ApplyArgs(template, append(vars, "IMAGES="+images)...)
		s.Stackop(append(args, "--detach", "--author", "ci", "--message", note)...).OK(t)
	}
	s, billing, search, docs := named("shop"), named("billing"), named("search"), named("docs")
	tab := browser.Start(t).Open(teamPage(t, s).URL)
	shoot := func(name string) {
		for _, look := range []struct {
			suffix, scheme string
			width          int64
		}{{"-phone", "light", 390}, {"-dark", "dark", 1180}, {"", "light", 1180}} {
			tab.Resize(look.width, 600, chromedp.EmulateScale(1.5))
			tab.Prefer(look.scheme)
			if err := os.WriteFile(filepath.Join(*screenshotsDir, name+look.suffix+".png"), tab.Screenshot(), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	view := func(name, path, selector string, words ...string) {
		tab.Go(path)
		tab.Await(selector, words...)
		shoot(name)
	}
	shoot("login")
	logIn(tab, "operator")
	shoot("empty")

	apply(s, shop, "Open the shop", "TAG=2.3")
	for _, other := range []*lab.Stack{billing, search, named("mail"), named("metrics")} {
		apply(other, web, "First deploy", "REPLICAS=2")
	}
	repo := gitserver.NewRepo(t)
	commit := repo.Commit("Publish the handbook", gitserver.Files{"compose.yml": docs.Compose(web)})
	source := docs.NewSource()
	source.Store(`
		git: {url: "${URL}", interval: 1h}
		stacks: [{name: docs, files: [compose.yml]}]`,
		"URL="+repo.StartHTTP(gitserver.HTTPOptions{Listener: l.Listen(t)}).URL)
	source.Await(commit, v1alpha1.PhaseReady)
	for _, stack := range []*lab.Stack{s, billing, search} {
		stack.Await(v1alpha1.PhaseReady)
	}
	s.Stackop("scale", "shop", "web=5", "--author", "operator", "--message", "The sale starts at noon").OK(t)
	s.Stackop("scale", "shop", "--reset", "--author", "operator", "--message", "The sale is over").OK(t)
	apply(billing, web, "Read rates from the new table", "TAG=2", "MODE=crash", "REPLICAS=2")
	apply(search, web, "Rank by recent sales", "TAG=2", "PROMOTE=Manual", "REPLICAS=2")
	billing.Await(v1alpha1.PhaseFailed)
	search.Await(v1alpha1.PhaseAwaitingPromotion)
	apply(s, shop, "Keep carts for a week", "TAG=2.4", "SOAK=1m", "PAUSE=true", "TIMEOUT=7d")

	view("stack", "/stacks/shop", "#service-api", "Soak", "22s of")
	view("stacks", "/", "#stack-shop")
	view("failed", "/stacks/billing", "#notice pre")
	view("waiting", "/stacks/search", "#notice")
	view("history", "/stacks/shop/history", "#revision-2")
	view("diff", "/stacks/shop/diff", ".change")
	view("promote", "/stacks/shop/actions/promote?seen=2", "#preview")
	view("rollback", "/stacks/billing/actions/rollback?seen=2", "#preview")
	view("scale", "/stacks/shop/actions/scale?seen=2&service=web&replicas=0", "#preview")
	view("sources", "/sources", ".rows")
	view("source", "/sources/docs", "#stacks")
	view("controllers", "/controllers", ".findings")
	l.Docker("service", "scale", "--detach", "stackop=0").OK(t)
	view("stale", "/", "#stale")
}
