package gitserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// Key is a pair of SSH keys.
type Key struct {
	// Path is the private key's file, and Private is its content.
	Path    string
	Private []byte
	// Public is like "ssh-ed25519 AAAA...", and Fingerprint like "SHA256:...".
	Public, Fingerprint string
}

// NewKey makes an ed25519 key with ssh-keygen. Arguments such as "-t", "rsa" or "-N", "passphrase" change that.
func NewKey(t testing.TB, args ...string) Key {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	args = append([]string{"-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path}, args...)
	if output, err := exec.Command(program(t, "ssh-keygen"), args...).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v\n%s", err, output)
	}
	private, err := os.ReadFile(path)
	check(t, err)
	public, err := os.ReadFile(path + ".pub")
	check(t, err)
	parsed, _, _, _, err := ssh.ParseAuthorizedKey(public)
	check(t, err)
	return Key{Path: path, Private: private, Public: strings.TrimSpace(string(public)), Fingerprint: ssh.FingerprintSHA256(parsed)}
}
