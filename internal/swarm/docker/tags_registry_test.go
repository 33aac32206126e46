package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/registry"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// engineThatTrusts returns an Engine whose insecure registries are these networks.
func engineThatTrusts(t *testing.T, networks ...string) *Engine {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]map[string][]string{"RegistryConfig": {"InsecureRegistryCIDRs": networks}})
	})
}

func trustingEngine(t *testing.T) *Engine { return engineThatTrusts(t, "127.0.0.0/8") }

func startServer(t *testing.T, handle http.HandlerFunc) (host string) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// privateRegistry returns the repository of a registry that wants the login "me:secret", and that login.
func privateRegistry(t *testing.T, handle http.HandlerFunc) (repository, auth string) {
	host := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handle(w, r)
	})
	auth, _ = registry.EncodeAuthConfig(registry.AuthConfig{Username: "me", Password: "secret"})
	return host + "/team/app", auth
}

// paged lists the tags 1 to total, size at a time.
func paged(total, size int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		last, _ := strconv.Atoi(r.URL.Query().Get("last"))
		var page []string
		for tag := last + 1; tag <= min(last+size, total); tag++ {
			page = append(page, strconv.Itoa(tag))
		}
		if last+size < total {
			w.Header().Set("Link", fmt.Sprintf(`</first>; rel="prev", <%s?last=%d>; rel="next"`, r.URL.Path, last+size))
		}
		_ = json.NewEncoder(w).Encode(map[string][]string{"tags": page})
	}
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if wantKind(t, err, kind); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%v does not say %q", err, words)
	}
}

// fluxcd/image-reflector-controller#159
func TestEveryPageOfTagsIsRead(t *testing.T) {
	repository, auth := privateRegistry(t, paged(2501, 100))
	tags, err := trustingEngine(t).ListTags(t.Context(), repository, auth)
	if err != nil || len(tags) != 2501 || tags[2500] != "2501" {
		t.Errorf("got %d tags, %v", len(tags), err)
	}
}

func TestListingThatCannotBeReadWholeFails(t *testing.T) {
	for words, handle := range map[string]http.HandlerFunc{
		"more than 50000 tags": paged(maxTags+1, 1000),
		"more than 1000 pages": paged(maxTagPages+1, 1),
		"is not JSON":          func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"over 8 MiB":           func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxAnswerBytes+1)) },
	} {
		repository, auth := privateRegistry(t, handle)
		_, err := trustingEngine(t).ListTags(t.Context(), repository, auth)
		wantError(t, err, engine.ErrRefused, words)
	}
}

func TestLinkToAnotherHostIsNotFollowed(t *testing.T) {
	other := startServer(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other host got %s", r.URL) })
	repository, auth := privateRegistry(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `<http://`+other+`/v2/team/app/tags/list?last=1>; rel="next"`)
		_, _ = io.WriteString(w, `{"tags": ["1"]}`)
	})
	_, err := trustingEngine(t).ListTags(t.Context(), repository, auth)
	wantError(t, err, engine.ErrRefused, "on another host, "+other)
}

func TestRedirectIsFollowedWithoutTheLogin(t *testing.T) {
	mirror := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if login := r.Header.Get("Authorization"); login != "" {
			t.Errorf("the other host got %q", login)
		}
		paged(3, 2)(w, r)
	})
	repository, auth := privateRegistry(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+mirror+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	})
	if tags, err := trustingEngine(t).ListTags(t.Context(), repository, auth); !slices.Equal(tags, []string{"1", "2", "3"}) {
		t.Errorf("got %q, %v", tags, err)
	}
}

func TestTokenServiceGetsTheLoginAndCannotPassItOn(t *testing.T) {
	other := startServer(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other host got %s", r.URL) })
	tokens := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "secret" && r.URL.Query().Get("scope") == "repository:app:pull" {
			_, _ = io.WriteString(w, `{"token": "granted"}`)
		} else {
			http.Redirect(w, r, "http://"+other, http.StatusTemporaryRedirect)
		}
	})
	repository := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer granted" {
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+tokens+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		paged(1, 1)(w, r)
	}) + "/app"

	auth, _ := registry.EncodeAuthConfig(registry.AuthConfig{Username: "me", Password: "secret"})
	if tags, err := trustingEngine(t).ListTags(t.Context(), repository, auth); len(tags) != 1 {
		t.Errorf("got %q, %v", tags, err)
	}
	auth, _ = registry.EncodeAuthConfig(registry.AuthConfig{IdentityToken: "secret"})
	_, err := trustingEngine(t).ListTags(t.Context(), repository, auth)
	wantError(t, err, engine.ErrRefused, "redirects to another host")
}

func TestTagDigestDownloadsTheManifestOnlyIfHeadIsOfNoUse(t *testing.T) {
	const manifest = `{"schemaVersion": 2}`
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest)))
	for name, c := range map[string]struct {
		status       int
		header, want string
		gets         int32
		kind         error
	}{
		"HEAD works":      {status: http.StatusOK, header: digest, want: digest},
		"is refused":      {status: http.StatusMethodNotAllowed, want: digest, gets: 1},
		"has no digest":   {status: http.StatusOK, want: digest, gets: 1},
		"has a bad one":   {status: http.StatusOK, header: "sha256:nonsense", want: digest, gets: 1},
		"finds no tag":    {status: http.StatusNotFound, kind: engine.ErrNotFound},
		"is one too many": {status: http.StatusTooManyRequests, kind: engine.ErrUnknownOutcome},
	} {
		var gets atomic.Int32
		repository, auth := privateRegistry(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead {
				w.Header().Set("Docker-Content-Digest", c.header)
				w.WriteHeader(c.status)
			} else if r.URL.Path == "/v2/team/app/manifests/1" {
				gets.Add(1)
				_, _ = io.WriteString(w, manifest)
			}
		})
		got, err := trustingEngine(t).TagDigest(t.Context(), repository+":1", auth)
		if got != c.want || gets.Load() != c.gets || !errors.Is(err, c.kind) || errors.Is(err, engine.ErrNoRegistry) {
			t.Errorf("%s: got %q and %v, after %d downloads", name, got, err, gets.Load())
		}
	}
}

func TestWhyARegistryGaveNoTags(t *testing.T) {
	repository, auth := privateRegistry(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := trustingEngine(t).ListTags(t.Context(), repository, "")
	wantError(t, err, engine.ErrRefused, "answered 401 Unauthorized")

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err = trustingEngine(t).ListTags(ctx, repository, auth)
	wantError(t, err, engine.ErrUnknownOutcome, "no answer in time")

	secure := httptest.NewTLSServer(paged(1, 1))
	defer secure.Close()
	for words, repository := range map[string]string{"insecure registry": repository, "unknown authority": secure.Listener.Addr().String() + "/app"} {
		_, err = engineThatTrusts(t).ListTags(t.Context(), repository, auth)
		if wantError(t, err, engine.ErrUnknownOutcome, words); !errors.Is(err, engine.ErrNoRegistry) {
			t.Errorf("the engine would not be asked after %q", err)
		}
	}
}
