package git_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

// kimdre/doco-cd#1176
func TestTheHostKeyIsFoundOnAnotherPort(t *testing.T) {
	t.Parallel()
	server := oneFileRepo(t).StartSSH(gitserver.SSHOptions{})
	withPort, key, _ := strings.Cut(server.KnownHosts()[0], " ")
	for name, entry := range map[string]string{
		"with the port":    withPort + " " + key,
		"without the port": "127.0.0.1 " + key,
		"hashed":           knownhosts.HashHostname(withPort) + " " + key,
		"bare":             key + " a comment",
		"in a file":        "# 127.0.0.1 SSH-2.0\r\nother " + server.Key.Public + "\r\nother,127.0.0.* " + key + " a b c\r\n",
	} {
		remote := overSSH(server)
		remote.KnownHosts = []string{entry}
		if _, err := (git.Client{}).Resolve(t.Context(), remote, git.Ref{}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func threeHostKeys(t *testing.T) []gitserver.Key {
	return []gitserver.Key{
		gitserver.NewKey(t), gitserver.NewKey(t, "-t", "ecdsa"), gitserver.NewKey(t, "-t", "rsa", "-b", "2048"),
	}
}

// fluxcd/flux2#5385
func TestOneOfSeveralHostKeysIsEnough(t *testing.T) {
	t.Parallel()
	server := oneFileRepo(t).StartSSH(gitserver.SSHOptions{HostKeys: threeHostKeys(t)})
	for _, line := range server.KnownHosts() {
		remote := overSSH(server)
		remote.KnownHosts = []string{line}
		if _, err := (git.Client{}).Resolve(t.Context(), remote, git.Ref{}); err != nil {
			t.Errorf("%.40s: %v", line, err)
		}
	}
}

// fluxcd/source-controller#490
func TestAChangedHostKeyIsRefused(t *testing.T) {
	t.Parallel()
	old := gitserver.NewKey(t)
	server := oneFileRepo(t).StartSSH(gitserver.SSHOptions{HostKeys: []gitserver.Key{old}})
	remote := overSSH(server)
	fetch(t, git.Client{}, remote, git.Ref{})
	for _, kind := range []string{"ed25519", "ecdsa"} {
		changed := gitserver.NewKey(t, "-t", kind)
		server.SetHostKeys(changed)
		wantError(t, failure(t, git.Client{}, remote), old.Fingerprint, changed.Fingerprint, "git.knownHosts")
	}
}

func TestSSHFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	server := oneFileRepo(t).StartSSH(gitserver.SSHOptions{})
	line, other := server.KnownHosts()[0], gitserver.NewKey(t)
	_, hostKey, _ := strings.Cut(line, " ")
	for name, test := range map[string]struct {
		key        []byte
		knownHosts []string
		want       string
	}{
		"no pinned key":      {server.Key.Private, nil, "ssh-keyscan -p"},
		"another port's pin": {server.Key.Private, []string{"[127.0.0.1]:1 " + hostKey}, "ssh-keyscan -p"},
		"an excluded host":   {server.Key.Private, []string{"*,!127.0.0.1 " + hostKey}, "ssh-keyscan -p"},
		"a revoked key":      {server.Key.Private, []string{line, "@revoked * " + hostKey}, "is revoked"},
		"an authority":       {server.Key.Private, []string{"@cert-authority * " + hostKey}, "not supported"},
		"a fingerprint":      {server.Key.Private, []string{line + "\n" + other.Fingerprint}, "line 2 of git.knownHosts[0]"},
		"no key":             {nil, []string{line}, "needs git.sshKey"},
		"a public key":       {[]byte(other.Public), []string{line}, "not a private key"},
		"a passphrase":       {gitserver.NewKey(t, "-N", "passphrase", "-a", "1").Private, []string{line}, "has a passphrase"},
		"a refused key":      {other.Private, []string{line}, other.Fingerprint},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, failure(t, git.Client{}, git.Remote{URL: server.URL, SSHKey: test.key, KnownHosts: test.knownHosts}), test.want)
		})
	}
}

func TestOneLoginServesAResolveItsFetchAndItsLoad(t *testing.T) {
	t.Parallel()
	for _, v0 := range []bool{false, true} {
		server := oneFileRepo(t).StartSSH(gitserver.SSHOptions{V0: v0})
		_, tree := fetch(t, git.Client{}, overSSH(server), git.Ref{})
		wantContent(t, tree, "a.yml", "a")
		if got := server.Connections(); got != 1 {
			t.Errorf("with v0=%t there were %d connections", v0, got)
		}
	}
}

func TestThePathIsQuotedForTheServersShell(t *testing.T) {
	t.Parallel()
	repo := oneFileRepo(t)
	must(t, os.Symlink(".", filepath.Join(repo.Dir, "it's $HOME!")))
	remote := transport{ssh: true}.serve(repo)
	remote.URL += "/it's%20$HOME!"
	_, tree := fetch(t, git.Client{}, remote, git.Ref{})
	wantContent(t, tree, "a.yml", "a")
}

func TestScanHostKeys(t *testing.T) {
	t.Parallel()
	keys := threeHostKeys(t)
	server := oneFileRepo(t).StartSSH(gitserver.SSHOptions{})
	for _, keys := range [][]gitserver.Key{keys, keys[1:2]} {
		server.SetHostKeys(keys...)
		var want []git.HostKey
		for i, key := range keys {
			want = append(want, git.HostKey{Line: server.KnownHosts()[i], Type: strings.Fields(key.Public)[0], Fingerprint: key.Fingerprint})
		}
		if got, err := git.ScanHostKeys(t.Context(), server.URL); !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	_, err := git.ScanHostKeys(t.Context(), "https://git.example/x.git")
	wantError(t, err, "SSH URL")
}
