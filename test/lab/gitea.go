package lab

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// GiteaUser is the one account of a Gitea. It owns every repository.
const GiteaUser = "ops"

// giteaAccount is the system's user that Gitea runs as, since it refuses to run as root.
const giteaAccount = "nobody"

// Gitea is a real Gitea at Gateway, which serves HTTPS on one port and SSH on another.
type Gitea struct {
	// URL is https://HOST:PORT, and API is the base URL of its API.
	URL, API string
	// CA is the PEM of the authority that signed the server's certificate, and CAFile holds it.
	CA     []byte
	CAFile string
	// Token is GiteaUser's, and has the scope write:repository. It can clone, push and post statuses.
	Token string

	lab        *Lab
	dir        string
	password   string
	sshAddress string
	knownHosts string
	client     *http.Client
}

// StartGitea starts a Gitea that ends with the test. It makes no call out, except webhooks to the lab's subnet.
func (l *Lab) StartGitea(t testing.TB) *Gitea {
	t.Helper()
	for _, name := range []string{"gitea", "git", "ssh", "ssh-keygen", "setpriv"} {
		Program(t, name)
	}
	g := &Gitea{lab: l, dir: giteaDir(t), password: rand.Text(), sshAddress: l.FreeAddress(t)}
	address := l.FreeAddress(t)
	for address == g.sshAddress {
		address = l.FreeAddress(t)
	}
	g.URL = "https://" + address
	g.API = g.URL + "/api/v1"

	g.makeCertificate(t)
	g.makeHostKey(t)
	g.configure(t, address)
	// The installed binary may be under a home directory that giteaAccount cannot enter.
	l.Run("install", Program(t, "gitea"), g.path("gitea")).OK(t)
	l.Run("chown", "-R", giteaAccount+":", g.dir).OK(t)
	g.serve(t)

	l.Exec(g.command(t, "admin", "user", "create", "--username", GiteaUser, "--password", g.password,
		"--email", GiteaUser+"@git.example", "--must-change-password=false")...).OK(t)
	g.Token = g.NewToken(t, "write:repository")
	return g
}

// NewToken returns another token of GiteaUser's, with scopes such as read:repository.
func (g *Gitea) NewToken(t testing.TB, scopes ...string) string {
	t.Helper()
	var token struct{ SHA1 string }
	settings := map[string]any{"name": rand.Text(), "scopes": scopes}
	g.must(t, http.MethodPost, "/users/"+GiteaUser+"/tokens", settings, &token)
	return token.SHA1
}

// giteaDir is not t.TempDir, whose parent only root may enter.
func giteaDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "gitea")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// A git that Gitea started may still be writing, for a moment after Gitea is killed.
		Eventually(t, "Gitea's files are removed", func() error { return os.RemoveAll(dir) })
	})
	return dir
}

func (g *Gitea) path(name string) string {
	return filepath.Join(g.dir, name)
}

const giteaConfig = `RUN_USER = $account
WORK_PATH = $dir
[server]
PROTOCOL = https
DOMAIN = $host
HTTP_ADDR = $host
HTTP_PORT = $port
ROOT_URL = $url/
LOCAL_ROOT_URL = $url/
CERT_FILE = $dir/server.pem
KEY_FILE = $dir/server.key
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = $host
SSH_PORT = $sshPort
SSH_SERVER_HOST_KEYS = $dir/host_key
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[migrations]
ALLOWED_DOMAINS = $host
[mirror]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = $subnet
DELIVER_TIMEOUT = 60
[log]
LEVEL = Warn
`

func (g *Gitea) configure(t testing.TB, address string) {
	t.Helper()
	_, port, _ := net.SplitHostPort(address)
	_, sshPort, _ := net.SplitHostPort(g.sshAddress)
	values := map[string]string{
		"account": giteaAccount, "dir": g.dir, "url": g.URL, "subnet": subnet + "0/24",
		"host": Gateway, "port": port, "sshPort": sshPort,
	}
	writePrivate(t, g.path("app.ini"), []byte(os.Expand(giteaConfig, func(name string) string { return values[name] })))
}

// command runs Gitea's binary with none of the developer's variables, such as a proxy.
func (g *Gitea) command(t testing.TB, args ...string) []string {
	t.Helper()
	group := g.lab.Run("id", "-g", giteaAccount).OK(t)
	return slices.Concat(
		[]string{"setpriv", "--reuid", giteaAccount, "--regid", group, "--clear-groups"},
		[]string{"env", "-i", "-C", g.dir, "PATH=" + os.Getenv("PATH"), "HOME=" + g.dir, "USER=" + giteaAccount},
		[]string{g.path("gitea"), "--config", g.path("app.ini")},
		args,
	)
}

func (g *Gitea) serve(t testing.TB) {
	t.Helper()
	process := g.lab.Spawn(t, g.command(t, "web")...)
	Eventually(t, "Gitea answers over HTTPS and SSH", func() error {
		select {
		case <-process.done:
			t.Fatalf("Gitea ended: %s", process.Wait())
		default:
		}
		response, err := g.client.Get(g.API + "/version")
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		conn, err := g.lab.DialContext(t.Context(), "tcp", g.sshAddress)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (g *Gitea) must(t testing.TB, method, path string, body map[string]any, answer any) {
	t.Helper()
	if err := g.call(method, path, body, answer); err != nil {
		t.Fatal(err)
	}
}

// call calls the API as GiteaUser, and decodes the response into answer unless that is nil.
func (g *Gitea) call(method, path string, body map[string]any, answer any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, g.API+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.SetBasicAuth(GiteaUser, g.password)
	request.Header.Set("Content-Type", "application/json")
	response, err := g.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		said, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, strings.TrimSpace(string(said)))
	}
	if answer == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
