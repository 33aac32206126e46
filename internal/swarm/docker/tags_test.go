package docker

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/registry"

	"github.com/stackop/stackop/internal/swarm/engine"
)

func TestWhichRegistryAnswersMayChangeSoon(t *testing.T) {
	const page = ` response body: invalid character '<' looking for beginning of value: "<b>no</b>"`
	for text, want := range map[string]bool{
		"toomanyrequests: You have reached your pull rate limit.":                      true,
		"error parsing HTTP 429" + page:                                                true,
		"error parsing HTTP 408" + page:                                                true,
		"received unexpected HTTP status: 503 Service Unavailable":                     true,
		`Get "https://a.example/v2/": net/http: TLS handshake timeout`:                 true,
		`Get "http://a.example/v2/": dial tcp: connect: connection refused`:            true,
		`Get "https://a.example/v2/": dial tcp: lookup a.example: i/o timeout`:         true,
		"manifest unknown: manifest unknown":                                           false,
		"unauthorized: authentication required":                                        false,
		"unknown: <b>no</b>":                                                           false,
		"error parsing HTTP 403" + page:                                                false,
		"error parsing HTTP 404" + page:                                                false,
		`Get "https://a.example/v2/": dial tcp: lookup a.example: no such host`:        false,
		`Get "https://a.example/v2/": dial udp: connect: network is unreachable`:       false,
		`Get "https://a.example/v2/": x509: certificate signed by unknown authority`:   false,
		`Get "https://a.example/v2/": http: server gave HTTP response to HTTPS client`: false,
	} {
		_, err := serve(t, answer(http.StatusInternalServerError, text)).ResolveImage(t.Context(), "app:1", "")
		if got := engine.MayAnswerLater(err); got != want || len(kindsOf(err)) != 1 {
			t.Errorf("%s: got %t, and the kinds %q", text, got, kindsOf(err))
		}
	}
}

func TestHeadTag(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests = append(requests, r.Method+" "+r.URL.Path)
		switch _, password, _ := r.BasicAuth(); {
		case password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/busy"):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			w.Header().Set("Docker-Content-Digest", digest)
			w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
			w.Header().Set("Content-Length", "1")
		}
	}))
	defer server.Close()
	head := func(tag, password string, insecure bool) (string, error) {
		requests = nil
		auth, _ := registry.EncodeAuthConfig(registry.AuthConfig{Username: "me", Password: password})
		found, err := headTag(t.Context(), fmt.Sprint(server.Listener.Addr(), "/app:", tag), auth, insecure)
		return found, headAnswer(err)
	}

	if got, err := head("1", "right", true); got != digest || !slices.Equal(requests, []string{"GET /v2/", "HEAD /v2/app/manifests/1"}) {
		t.Errorf("got %q, %v, by %q", got, err, requests)
	}
	if _, err := head("1", "wrong", true); !errors.Is(err, engine.ErrRefused) {
		t.Errorf("with a wrong password, got %v", err)
	}
	if _, err := head("busy", "right", true); !engine.MayAnswerLater(err) || len(requests) != 2 {
		t.Errorf("from a busy registry, got %v, by %q", err, requests)
	}
	if _, err := head("1", "right", false); !errors.Is(err, engine.ErrNoRegistry) || len(requests) > 0 {
		t.Errorf("a registry that should have TLS got %q: %v", requests, err)
	}
}

func TestLocalhostOfARemoteManagerIsNotOurs(t *testing.T) {
	remote := serve(t, answer(http.StatusOK, ""))
	for _, host := range []string{"localhost:5000", "127.0.0.1:5000", "[::1]:5000"} {
		if remote.sharesAddress(addressOf(host)) {
			t.Errorf("%s would be asked", host)
		}
	}
	if !remote.sharesAddress(addressOf("a.example")) {
		t.Error("a name in DNS would not be asked")
	}
}

func TestInsecureRegistriesAreTheEngines(t *testing.T) {
	_, network, _ := net.ParseCIDR("10.0.0.0/8")
	settings := &registry.ServiceConfig{
		InsecureRegistryCIDRs: []*registry.NetIPNet{(*registry.NetIPNet)(network)},
		IndexConfigs:          map[string]*registry.IndexInfo{"docker.io": {Secure: true}, "a.example:5000": {}},
	}
	for host, want := range map[string]bool{"10.1.2.3:5000": true, "a.example:5000": true, "a.example": false, "docker.io": false, "192.168.0.1": false} {
		if got := isInsecure(host, settings); got != want || isInsecure(host, nil) {
			t.Errorf("%s: got %t", host, got)
		}
	}
}
