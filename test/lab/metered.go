package lab

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
)

// MeteredRegistry stands in front of the lab's Registry. It counts requests for manifests, as Docker Hub does,
// and can refuse them.
type MeteredRegistry struct {
	Host string

	mu           sync.Mutex
	heads, pulls int
	refusal      Refusal
}

// Refusal is an answer that a MeteredRegistry gives in place of a manifest.
type Refusal struct {
	Status            int
	ContentType, Body string
	// Pulls is how many GETs it lasts for.
	Pulls int
}

// RateLimit is Docker Hub's answer to too many pulls.
func RateLimit(pulls int) Refusal {
	return Refusal{
		Status: http.StatusTooManyRequests, ContentType: "application/json", Pulls: pulls,
		Body: `{"errors": [{"code": "TOOMANYREQUESTS", "message": "You have reached your pull rate limit."}]}`,
	}
}

// StartMeteredRegistry starts one that ends with the test.
func (l *Lab) StartMeteredRegistry(t testing.TB) *MeteredRegistry {
	t.Helper()
	listener := l.Listen(t)
	r := &MeteredRegistry{Host: listener.Addr().String()}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: Registry})
	proxy.Transport = l.HTTP().Transport
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if refusal, refused := r.count(request); refused {
				w.Header().Set("Content-Type", refusal.ContentType)
				w.WriteHeader(refusal.Status)
				fmt.Fprint(w, refusal.Body)
				return
			}
			proxy.ServeHTTP(w, request)
		}))
	}()
	return r
}

func (r *MeteredRegistry) count(request *http.Request) (refusal Refusal, refused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !strings.Contains(request.URL.Path, "/manifests/") {
		return Refusal{}, false
	}
	refusal = r.refusal
	if request.Method == http.MethodHead {
		r.heads++
	} else {
		r.pulls++
		r.refusal.Pulls--
	}
	return refusal, refusal.Pulls > 0
}

// Probe is the package's Probe, by way of this registry.
func (r *MeteredRegistry) Probe(tag string) string { return r.Host + "/probe:" + tag }

// Refuse sets the answer to the next requests for manifests.
func (r *MeteredRegistry) Refuse(refusal Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = refusal
}

// Requests returns the HEADs and the GETs of manifests since the last call. Only a GET counts as a pull.
func (r *MeteredRegistry) Requests() (heads, pulls int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	heads, pulls, r.heads, r.pulls = r.heads, r.pulls, 0, 0
	return heads, pulls
}

// StackopNearby is Stackop on the nodes' network, from where it can reach the lab's registries.
func (s *Stack) StackopNearby(args ...string) Result {
	s.t.Helper()
	return s.Run("nsenter", append([]string{"--net=" + s.Lab.namespace("hub"), s.Lab.Binary(s.t)}, args...)...)
}
