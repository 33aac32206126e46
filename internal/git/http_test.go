package git_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

// instead answers the requests that match with handler.
func instead(matches func(*http.Request) bool, handler http.HandlerFunc) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if matches(r) {
				handler(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
}

func always(*http.Request) bool { return true }

func hasOldName(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/old/") }

func withOldName(url string) string { return strings.Replace(url, gitserver.Path, "/old", 1) }

func redirectTo(url *string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, *url+"/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
	}
}

func TestHTTPFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	server := repo.StartHTTP(gitserver.HTTPOptions{TLS: true, Token: token})
	misnamed := repo.StartHTTP(gitserver.HTTPOptions{TLS: true, Host: "git.example"})
	plain := repo.StartHTTP(gitserver.HTTPOptions{})
	for name, test := range map[string]struct {
		remote git.Remote
		want   string
	}{
		"no token":          {git.Remote{URL: server.URL, CA: server.CA}, "set git.token"},
		"a wrong token":     {git.Remote{URL: server.URL, CA: server.CA, Token: token + "x"}, "refused the login (401"},
		"no authority":      {git.Remote{URL: server.URL}, "git.ca"},
		"another authority": {git.Remote{URL: server.URL, CA: misnamed.CA}, "unknown authority"},
		"a bad authority":   {git.Remote{URL: server.URL, CA: []byte("ca.pem")}, "git.ca holds no certificate"},
		"another name":      {git.Remote{URL: strings.Replace(misnamed.URL, "git.example", "127.0.0.1", 1), CA: misnamed.CA}, "for another host"},
		"no TLS":            {git.Remote{URL: strings.Replace(plain.URL, "http", "https", 1)}, "does not speak TLS"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, failure(t, git.Client{}, test.remote), test.want) })
	}
}

func TestATokenMayEndInANewlineAndHaveAUser(t *testing.T) {
	t.Parallel()
	isOtherUser := func(r *http.Request) bool { user, _, _ := r.BasicAuth(); return user != "deploy" }
	server := oneFileRepo(t).StartHTTP(gitserver.HTTPOptions{Token: token, Wrap: instead(isOtherUser, http.NotFound)})
	fetch(t, git.Client{}, git.Remote{URL: server.URL + "/", Username: "deploy", Token: token + "\n"}, git.Ref{})
}

func TestNothingThatAnHTTPServerSaysIsRepeated(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	var count atomic.Int64
	said := func() string { return fmt.Sprint(token, "-request-", count.Add(1)) }
	packet := func(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }
	asGit := func(body func() string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			fmt.Fprint(w, body())
		}
	}
	raw := func(prefix string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, prefix, said(), "\r\n\r\n")
				_ = conn.Close()
			}
		}
	}
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"an error page":   {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, said(), http.StatusInternalServerError) }, "500 Internal Server Error"},
		"a web page":      {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, said()) }, "clone URL"},
		"a login page":    {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login/"+said(), http.StatusFound) }, "such as a login"},
		"a reason phrase": {raw("HTTP/1.1 429 "), "less often"},
		"no HTTP":         {raw(""), "could not be read"},
		"a bad location":  {raw("HTTP/1.1 302 Found\r\nLocation: ://"), "could not be read"},
		"an error packet": {asGit(func() string { return packet("ERR " + said()) }), "refused the request"},
		"a bad ref":       {asGit(func() string { return packet(said()) }), "corrupt"},
		"no packet":       {asGit(said), "could not be read"},
	} {
		t.Run(name, func(t *testing.T) {
			server := repo.StartHTTP(gitserver.HTTPOptions{Wrap: instead(always, test.handler)})
			wantError(t, failure(t, git.Client{}, overHTTP(server)), test.want)
		})
	}
}

func TestARenamedRepositoryIsFollowed(t *testing.T) {
	t.Parallel()
	renamed := gitserver.Path
	server := oneFileRepo(t).StartHTTP(gitserver.HTTPOptions{TLS: true, Token: token, Wrap: instead(hasOldName, redirectTo(&renamed))})
	remote := overHTTP(server)
	remote.URL = withOldName(remote.URL)
	_, tree := fetch(t, git.Client{}, remote, git.Ref{})
	wantContent(t, tree, "a.yml", "a")
}

func TestTheTokenGoesToNoOtherOrigin(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	hasToken := func(r *http.Request) bool { return r.Header.Get("Authorization") != "" }
	leak := instead(hasToken, func(http.ResponseWriter, *http.Request) { t.Error("another origin got the token") })
	// redirected returns a remote that redirects to url.
	redirected := func(tls bool, url *string) git.Remote {
		remote := overHTTP(repo.StartHTTP(gitserver.HTTPOptions{TLS: tls, Token: token, Wrap: instead(hasOldName, redirectTo(url))}))
		remote.URL = withOldName(remote.URL)
		return remote
	}
	public := repo.StartHTTP(gitserver.HTTPOptions{Wrap: leak}).URL

	t.Run("a public repository on another port is read", func(t *testing.T) {
		_, tree := fetch(t, git.Client{}, redirected(false, &public), git.Ref{})
		wantContent(t, tree, "a.yml", "a")
	})
	t.Run("a private one is refused", func(t *testing.T) {
		private := repo.StartHTTP(gitserver.HTTPOptions{Token: token, Wrap: leak}).URL
		wantError(t, failure(t, git.Client{}, redirected(false, &private)), "gets no token", "git.url")
	})
	t.Run("https does not lead to http", func(t *testing.T) {
		wantError(t, failure(t, git.Client{}, redirected(true, &public)), "plain http")
	})
	t.Run("another server cannot aim the token", func(t *testing.T) {
		var home string
		away := repo.StartHTTP(gitserver.HTTPOptions{Wrap: instead(always, redirectTo(&home))}).URL
		remote := redirected(false, &away)
		home = strings.TrimSuffix(remote.URL, "/old") + gitserver.Path
		wantError(t, failure(t, git.Client{}, remote), "gets no token")
	})
	t.Run("a loop ends", func(t *testing.T) {
		old := "/old"
		wantError(t, failure(t, git.Client{}, redirected(false, &old)), "keeps redirecting")
	})
}

// net/http reads the proxy's variables once, so the client runs in a process of its own.
func TestHTTPSProxyIsHonoured(t *testing.T) {
	if url := os.Getenv("TEST_GIT_URL"); url != "" {
		_, tree := fetch(t, git.Client{}, git.Remote{URL: url, CA: []byte(os.Getenv("TEST_GIT_CA")), Token: token}, git.Ref{})
		wantContent(t, tree, "a.yml", "a")
		return
	}
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := oneFileRepo(t).StartHTTP(gitserver.HTTPOptions{Listener: listener, Host: "git.example", TLS: true, Token: token})
	proxy := httptest.NewServer(tunnelTo(listener.Addr().String()))
	defer proxy.Close()

	client := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	client.Env = []string{
		"HTTPS_PROXY=" + proxy.URL, "TEST_GIT_URL=" + server.URL, "TEST_GIT_CA=" + string(server.CA),
		"GORACE=atexit_sleep_ms=0",
	}
	if output, err := client.CombinedOutput(); err != nil || server.Fetches() != 2 {
		t.Errorf("%v after %d fetches\n%s", err, server.Fetches(), output)
	}
}

func tunnelTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = server.Close() }()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}
}
