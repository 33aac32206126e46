// Package realsops runs the real sops, to make encrypted files for tests and to say what they decrypt to.
package realsops

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/agessh"
)

// Key is a key pair that sops can use.
type Key struct {
	// Recipient is the public half, as `sops --age` takes it.
	Recipient string
	// Private is the content of the private key's file.
	Private  []byte
	Identity age.Identity
}

// NewKey makes an age key.
func NewKey(t testing.TB) Key {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	return Key{Recipient: identity.Recipient().String(), Private: []byte(identity.String() + "\n"), Identity: identity}
}

// NewSSHKey makes a key with ssh-keygen. The kind is ed25519 or rsa.
func NewSSHKey(t testing.TB, kind string) Key {
	t.Helper()
	file := filepath.Join(t.TempDir(), "id")
	cmd := exec.Command(Program(t, "ssh-keygen"), "-q", "-t", kind, "-N", "", "-C", "me@example", "-f", file)
	_, err := output(cmd)
	must(t, err)
	private, err := os.ReadFile(file)
	must(t, err)
	public, err := os.ReadFile(file + ".pub")
	must(t, err)
	identity, err := agessh.ParseIdentity(private)
	must(t, err)
	return Key{Recipient: strings.TrimSpace(string(public)), Private: private, Identity: identity}
}

// Encrypt returns what `sops encrypt` makes of a file with this name and content.
// The recipients are separated by commas. It runs `sops --encrypt`, which takes more flags than the subcommand.
func Encrypt(t testing.TB, name string, plain []byte, recipients string, flags ...string) []byte {
	t.Helper()
	data, err := Run(t, name, plain, Key{}, append([]string{"--encrypt", "--age", recipients}, flags...)...)
	must(t, err)
	return data
}

// Decrypt returns what `sops decrypt` prints for a file with this name and content.
func Decrypt(t testing.TB, name string, data []byte, key Key, flags ...string) []byte {
	t.Helper()
	plain, err := Run(t, name, data, key, append([]string{"decrypt"}, flags...)...)
	must(t, err)
	return plain
}

// Run runs `sops ARGS NAME` in a directory that holds only that file. It sees none of the user's keys or settings.
func Run(t testing.TB, name string, content []byte, key Key, args ...string) ([]byte, error) {
	t.Helper()
	home, dir := t.TempDir(), t.TempDir()
	file, keyFile := filepath.Join(dir, filepath.Base(name)), filepath.Join(home, "key")
	must(t, os.WriteFile(file, content, 0o600))
	must(t, os.WriteFile(keyFile, key.Private, 0o600))
	keyVariable := "SOPS_AGE_KEY_FILE"
	if bytes.HasPrefix(key.Private, []byte("-----BEGIN")) {
		keyVariable = "SOPS_AGE_SSH_PRIVATE_KEY_FILE"
	}

	cmd := exec.Command(Program(t, "sops"), args...)
	cmd.Args = append(cmd.Args, file)
	cmd.Dir = dir
	cmd.Env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "SOPS_DISABLE_VERSION_CHECK=true", keyVariable + "=" + keyFile,
	}
	return output(cmd)
}

// Program returns the path of a program that hack/setup installs.
// If it is missing, the test skips loudly, but fails under CI, where a skip would pass unseen.
func Program(t testing.TB, name string) string {
	t.Helper()
	base := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	cache := cmp.Or(os.Getenv("STACKOP_CACHE"), filepath.Join(base, "stackop"))
	for _, candidate := range []string{filepath.Join(cache, "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	reason := name + " is not installed; run `sudo hack/setup`"
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run: %s", reason)
	}
	fmt.Fprintf(os.Stderr, "*** %s DID NOT RUN: %s ***\n", t.Name(), reason)
	t.Skip(reason)
	return ""
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return out, nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
