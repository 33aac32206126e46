package web

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/web/access"
	"github.com/stackop/stackop/internal/web/steer"
	"github.com/stackop/stackop/internal/web/view"
	"github.com/stackop/stackop/test/lab"
)

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
}

// paths has a path for every route, and for every verb and asset that one takes. The stack and the Source exist.
func (s *site) paths() (paths []string) {
	s.store("shop", "1", "")
	s.await("shop", v1alpha1.PhaseReady)
	source := "apiVersion: source.stackop.swarm/v1alpha1\nkind: Source\nmetadata: {name: infra}\n" +
		"spec: {git: {url: 'https://git.example/infra.git'}, discover: '*/compose.yml', suspend: true}"
	if _, err := client.New(s.swarm).SubmitSource(s.t.Context(), "infra", []byte(source)); err != nil {
		s.t.Fatal(err)
	}
	synctest.Wait()
	for _, route := range s.routes() {
		for _, verb := range append(steer.Verbs, v1alpha1.VerbDelete, v1alpha1.VerbRestart) {
			for asset := range view.Assets {
				paths = append(paths, strings.NewReplacer("GET ", "", "POST ", "", "{$}", "", "{stack}", "shop", "{source}", "infra",
					"{verb}", string(verb), "{name}", asset).Replace(route.pattern))
			}
		}
	}
	if paths = text.Distinct(paths); strings.Contains(fmt.Sprint(paths), "{") {
		s.t.Fatalf("a route has a part that this test does not fill: %s", paths)
	}
	return append(paths, "/healthz", "/metrics", "/assets/", "//stacks/shop", "/login/../stacks/shop", "/%2e%2e/sources")
}

func TestNoRouteAnswersWithoutALogin(t *testing.T) {
	withSite(t, func(s *site) {
		paths, loggedOut := s.paths(), s.as("operator")
		loggedOut.ask(http.MethodPost, "/logout", nil).is(http.StatusSeeOther)
		for _, stranger := range []*visitor{{site: s}, {s, &http.Cookie{Name: "stackop", Value: "GUESS"}}, loggedOut} {
			for _, path := range paths {
				for _, method := range methods {
					for _, query := range []string{"?seen=1", "?token="} {
						got := stranger.ask(method, path+query, nil)
						if got.Code == http.StatusTooManyRequests && path == "/login" {
							continue
						}
						got.is(http.StatusUnauthorized, `action="/login"`)
						if policy := got.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") ||
							strings.Contains(policy, "unsafe") || got.Header().Get("Set-Cookie") != "" {
							t.Fatalf("%s %s has the headers %v", method, path, got.Header())
						}
					}
				}
			}
		}
		if reads, writes := s.reads.Load(), s.writes.Load(); reads+writes > 0 {
			t.Errorf("strangers caused %d reads and %d writes", reads, writes)
		}
	})
}

func TestNoRouteLetsAViewerWrite(t *testing.T) {
	withSite(t, func(s *site) {
		paths, operator := s.paths(), s.as("operator")
		const hold = "/stacks/shop/actions/hold?seen=1"
		form := operator.get(hold).agreed()
		for _, path := range paths {
			for _, method := range methods {
				got := s.as("viewer").ask(method, path+"?seen=1", form)
				acts := strings.Contains(path, "/actions/") || strings.HasSuffix(path, "/sync")
				switch {
				case acts && (method == http.MethodGet || method == http.MethodPost):
					got.is(http.StatusForbidden, "You may only look")
				case got.Code >= http.StatusInternalServerError, method != http.MethodGet && method != http.MethodHead && got.Code == http.StatusOK:
					t.Errorf("%s %s gets %d", method, path, got.Code)
				}
			}
			// Nor does an operator write by only looking.
			if got := operator.get(path + "?seen=1&" + form.Encode()); got.Code >= http.StatusInternalServerError {
				t.Errorf("GET %s gets %d: %s", path, got.Code, got.Body)
			}
		}
		for _, route := range s.routes() {
			if strings.HasPrefix(route.pattern, "POST") && !route.forOperators && route.pattern != "POST /logout" {
				t.Errorf("a viewer can reach %s", route.pattern)
			}
		}
		if writes := s.writes.Load(); writes > 0 {
			t.Fatalf("there were %d writes", writes)
		}
		operator.ask(http.MethodPost, hold, form).is(http.StatusSeeOther)
		if writes := s.writes.Load(); writes != 1 {
			t.Errorf("the same form from an operator made %d writes", writes)
		}
	})
}

func TestEveryRouteRefusesOtherSitesAndNames(t *testing.T) {
	withSite(t, func(s *site) {
		paths, operator := s.paths(), s.as("operator")
		for _, path := range paths {
			for _, method := range methods {
				for _, headers := range [][]string{
					{"Origin", "https://other.example"}, {"Origin", "null"}, {"Origin", "http://ops.example:81"},
					{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"}, {"Sec-Fetch-Site", "same-site"},
				} {
					operator.ask(method, path, nil, headers...).is(http.StatusForbidden, "another site")
				}
				for _, host := range []string{"other.example", "ops.example.other.example", "localhost.other.example", "192.0.2.1"} {
					operator.ask(method, "http://"+host+path, nil, "X-Forwarded-Host", "ops.example").is(http.StatusMisdirectedRequest)
				}
			}
		}
		link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
		operator.get("/stacks/shop", link...).is(http.StatusOK)
		operator.ask(http.MethodPost, "/logout", nil, link...).is(http.StatusForbidden)
	})
}

func TestALoginLeadsOnlyToThePage(t *testing.T) {
	withSite(t, func(s *site) {
		for next, want := range map[string]string{
			"/stacks/shop/diff?from=1&to=2": "/stacks/shop/diff?from=1&to=2", "/?q=a+b": "/?q=a+b", "": "/",
			"//other.example": "/", `/\other.example`: "/", "/\t/other.example": "/", "https://other.example": "/",
			"javascript:alert(1)": "/", "/a\r\nSet-Cookie: a=b": "/",
		} {
			form := url.Values{"name": {"viewer"}, "password": {lab.Password("viewer")}, "next": {next}}
			if got := (&visitor{site: s}).ask(http.MethodPost, "/login", form).Header().Get("Location"); got != want {
				t.Errorf("%q leads to %q", next, got)
			}
		}
		v := &visitor{site: s}
		v.logIn("viewer", lab.Password("viewer"), "X-Forwarded-Proto", "https")
		if c := v.cookie; c.Name != "__Host-stackop" || !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode {
			t.Errorf("behind TLS the cookie is %s", c)
		}
	})
}

func TestLoginsAreLimited(t *testing.T) {
	withSite(t, func(s *site) {
		v := &visitor{site: s}
		allowed := func(name, address func(i int) string) (n int) {
			time.Sleep(time.Minute)
			for n < 100 && v.logIn(name(n), "guess", "X-Forwarded-For", "10.9.9.9, "+address(n)).Code == http.StatusUnauthorized {
				n++
			}
			return n
		}
		many := func(i int) string { return fmt.Sprint("10.0.0.", i) }
		one := func(text string) func(int) string { return func(int) string { return text } }
		if got := []int{allowed(many, many), allowed(many, one("10.0.0.1")), allowed(one("operator"), many)}; !slices.Equal(got, []int{60, 15, 5}) {
			t.Errorf("in all, for an address and for a name, %v guesses were allowed", got)
		}
		v.logIn("operator", lab.Password("operator")).is(http.StatusTooManyRequests, "try again in a minute")
		s.as("viewer")
		time.Sleep(time.Minute)
		s.as("operator")
	})
}

func TestSessionsEnd(t *testing.T) {
	for name, end := range map[string]func(s *site, file string){
		"taken out":    func(s *site, file string) { s.writeUsers(regexp.MustCompile(`viewer.*`).ReplaceAllString(file, "")) },
		"new password": func(s *site, _ string) { s.writeUsers(lab.Htpasswd(s.t, "viewer")) },
		"faulty file":  func(s *site, file string) { s.writeUsers(file + "slip") },
		"no file":      func(s *site, _ string) { _ = os.Remove(s.users) },
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, func(s *site) {
				viewer := s.as("viewer")
				viewer.get("/").is(http.StatusOK)
				file, _ := os.ReadFile(s.users)
				end(s, string(file))
				viewer.get("/").is(http.StatusUnauthorized)
			})
		})
	}
}

func TestTheTokenIsTradedForASession(t *testing.T) {
	withSite(t, func(s *site) {
		var token string
		s.Gate, token = access.ForToken("owner", clock.RealClock{})
		v := &visitor{site: s}
		v.get("/").is(http.StatusUnauthorized, "Open the address")
		v.get("/?token=" + token[1:]).is(http.StatusUnauthorized)
		v.logIn("owner", token).is(http.StatusUnauthorized)
		if to := v.get("/?q=shop&token=" + token).is(http.StatusSeeOther).Header().Get("Location"); to != "/?q=shop" {
			t.Errorf("the token leads to %s", to)
		}
		v.get("/").is(http.StatusOK)
	})
}
