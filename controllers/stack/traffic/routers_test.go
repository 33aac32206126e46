package traffic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
)

// labelled takes Traefik's labels, one on each line, without "traefik.http.".
func labelled(name, lines string) swarm.ServiceSpec {
	s := swarm.ServiceSpec{Annotations: swarm.Annotations{Name: name, Labels: map[string]string{}}}
	for line := range strings.Lines(lines) {
		if key, value, found := strings.Cut(strings.TrimSpace(line), "="); found {
			if !strings.HasPrefix(key, "traefik.") {
				key = "traefik.http." + key
			}
			s.Labels[key] = strings.ReplaceAll(value, "'", "`")
		}
	}
	return s
}

func wantLabels(t *testing.T, got map[string]string, want string) {
	t.Helper()
	if diff := cmp.Diff(labelled("", want).Labels, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const guarded = `
	traefik.swarm.network=edge
	routers.web.rule=Host('a')
	routers.web.middlewares=all@swarm, limit@file
	routers.web.tls.certresolver=acme
	middlewares.all.chain.middlewares=login
	middlewares.login.basicauth.users=u:p
	services.web.loadbalancer.server.port=80
	services.web.loadbalancer.server.weight=100
`

func TestSwitchNeedsNothingOfTheStableService(t *testing.T) {
	stable := labelled("web", guarded+"traefik.tcp.routers.db.rule=HostSNI('*')")
	next := labelled("web", guarded+"services.web.loadbalancer.server.port=81")
	wantLabels(t, Switch(stable, next), `
		traefik.swarm.network=edge
		routers.web-stackop-green.rule=Host('a')
		routers.web-stackop-green.priority=10
		routers.web-stackop-green.service=web-stackop-green
		routers.web-stackop-green.middlewares=all-stackop-green,limit@file
		routers.web-stackop-green.tls.certresolver=acme
		middlewares.all-stackop-green.chain.middlewares=login-stackop-green
		middlewares.login-stackop-green.basicauth.users=u:p
		services.web-stackop-green.loadbalancer.server.port=81`)
}

func TestSwitchOutranksTheRoutesFromBeforeAndAfterPromotion(t *testing.T) {
	stable := labelled("web", "routers.web.rule=Host('a')\nrouters.web.priority=-1\nservices.old.loadbalancer.server.port=80")
	next := labelled("web", "routers.web.rule=Host('new')\nservices.new.loadbalancer.server.port=81")
	wantLabels(t, Switch(stable, next), `
		routers.web-stackop-green.rule=Host('new')
		routers.web-stackop-green.priority=12
		routers.web-stackop-green.service=new-stackop-green
		services.new-stackop-green.loadbalancer.server.port=81
		routers.web-former-stackop-green.rule=Host('a')
		routers.web-former-stackop-green.priority=1
		routers.web-former-stackop-green.service=old-former-stackop-green
		services.old-former-stackop-green.loadbalancer.server.port=81`)
}

func TestPreviewCopiesEveryRouterWithItsMiddlewares(t *testing.T) {
	stable := labelled("web", guarded+"routers.deny.rule=Host('a') || Path('/x')\nrouters.deny.service=noop@internal\nrouters.deny.ruleSyntax=v2")
	wantLabels(t, WithPreview(Leave(), stable, stable, v1alpha1.Preview{Header: "X-Canary", Host: "next"}), `
		traefik.swarm.network=edge
		routers.web-stackop-preview.rule=(Host('a')) && HeaderRegexp('X-Canary', '.*')
		routers.web-stackop-preview.priority=10
		routers.web-stackop-preview.service=web-stackop-preview
		routers.web-stackop-preview.middlewares=all@swarm, limit@file
		routers.web-stackop-preview.tls.certresolver=acme
		routers.web-host-stackop-preview.rule=(Host('next')) && Host('next')
		routers.web-host-stackop-preview.priority=10
		routers.web-host-stackop-preview.service=web-stackop-preview
		routers.web-host-stackop-preview.middlewares=all@swarm, limit@file
		routers.web-host-stackop-preview.tls.certresolver=acme
		routers.deny-stackop-preview.rule=(Host('a') || Path('/x')) && HeadersRegexp('X-Canary', '.*')
		routers.deny-stackop-preview.priority=24
		routers.deny-stackop-preview.service=noop@internal
		routers.deny-stackop-preview.ruleSyntax=v2
		routers.deny-host-stackop-preview.rule=(Host('next') || Path('/x')) && Host('next')
		routers.deny-host-stackop-preview.priority=24
		routers.deny-host-stackop-preview.service=noop@internal
		routers.deny-host-stackop-preview.ruleSyntax=v2
		services.web-stackop-preview.loadbalancer.server.port=80`)
}

func TestPreviewLeavesASharedRouterItsService(t *testing.T) {
	stable := labelled("web", guarded)
	labels := WithPreview(Join(stable, stable, Share{}), stable, stable, v1alpha1.Preview{Header: "X-Canary"})
	if service := labels[routersPrefix+"web.service"]; service != "web" {
		t.Errorf("the router's service is %q, and Traefik cannot choose between two", service)
	}
}

func TestRoutersThatCannotBeCopied(t *testing.T) {
	for labels, words := range map[string]string{
		"":                                        "has no HTTP router",
		guarded + "traefik.enable=false":          "has no HTTP router",
		"routers.web.rule=Host('a')":              "no explicit service",
		guarded + "routers.api.tls=true":          "no explicit rule",
		guarded + "traefik.swarm.lbswarm=true":    "use a VIP",
		guarded + "routers.web.parentRefs=outer":  "has parentRefs",
		guarded + "routers.lan.rule=Host('lan')":  "could bypass a login",
		guarded + "routers.web.rule=!Host('lan')": "whose rule has a !",
		guarded + "routers.lan.rule=Host('lan')\nrouters.lan.entrypoints=lan\nrouters.web.entrypoints=https": "<nil>",
		guarded + "routers.open.rule=Host('a') && Path('/open')":                                             "<nil>",
	} {
		if err := ValidatePreview(labelled("web", labels), v1alpha1.Preview{Host: "next"}); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%s\ngives %v, want %q", labels, err, words)
		}
	}
}

func TestARouterThatWouldTieWithAnotherServicesIsFound(t *testing.T) {
	stable := labelled("web", guarded)
	for rule, tied := range map[string]bool{
		"Host('a') && Path('/api')": true, "Path('/api')": true, "HostRegexp('.+')": true, "Host('b') || Path('/api')": true,
		"Host('b')": false, "Host('b') || Host('c')": false,
	} {
		for priority, near := range map[string]bool{"10": true, "11": false} {
			other := labelled("api", "routers.api.rule="+rule+"\nrouters.api.priority="+priority)
			why := NewSurvey([]swarm.Service{{Spec: stable}, {Spec: other}}).WhyTied(stable, Switch(stable, stable))
			if (why != "") != (tied && near) {
				t.Errorf("%s at %s gives %q", rule, priority, why)
			}
		}
	}
}

func TestOnlyWeightedRoundRobinTakesSteps(t *testing.T) {
	for strategy, refused := range map[string]bool{"wrr": false, "p2c": true, "hrw": true, "leasttime": true} {
		stable := labelled("web", guarded+"services.web.loadBalancer.strategy="+strategy)
		if err := Validate(v1alpha1.Rollout{Steps: []v1alpha1.Step{{Weight: 5}}}, stable, 4); (err != nil) != refused {
			t.Errorf("%s gives %v", strategy, err)
		}
	}
}

func TestCaddysNetworkIsCopiedAndIsNoSite(t *testing.T) {
	stable := labelled("web", "")
	if stable.Labels["caddy_ingress_network"] = "edge"; Routed(stable) {
		t.Error("the label alone is taken for a site")
	}
	stable.Labels["caddy"] = "shop.example"
	if got := Join(stable, stable, Share{})["caddy_ingress_network"]; got != "edge" {
		t.Errorf("the canary has %q", got)
	}
}
