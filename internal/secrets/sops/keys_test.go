package sops_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/test/realsops"
)

const pluginKey = "AGE-PLUGIN-YUBIKEY-1QQQQQQ\n"

func lockedSSHKey(t *testing.T) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "id")
	// One round of key derivation keeps the test fast.
	runErr := exec.Command(realsops.Program(t, "ssh-keygen"), "-t", "ed25519", "-a", "1", "-N", "passphrase", "-f", file).Run()
	key, readErr := os.ReadFile(file)
	if err := errors.Join(runErr, readErr); err != nil {
		t.Fatal(err)
	}
	return string(key)
}

func TestParseKeys(t *testing.T) {
	key := realsops.NewKey(t)
	one, two := string(key.Private), string(realsops.NewKey(t).Private)
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	curveKey, curveErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	curveBlock, blockErr := ssh.MarshalPrivateKey(curveKey, "")
	passphrase, passphraseErr := age.NewScryptRecipient("x")
	if err := errors.Join(rsaErr, curveErr, blockErr, passphraseErr); err != nil {
		t.Fatal(err)
	}
	passphrase.SetWorkFactor(1)
	rsaBlock := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)}

	for name, c := range map[string]struct {
		text  string
		count int
		cause string
	}{
		"keys.txt":         {text: "# created: today\n" + one + "\n# another\n" + two, count: 2},
		"from Windows":     {text: string(windowsText([]byte("# created\n" + one + two))), count: 2},
		"on one line":      {text: " " + strings.TrimSpace(one) + " " + two, count: 2},
		"beside a plugin":  {text: pluginKey + one, count: 1},
		"PEM":              {text: string(pem.EncodeToMemory(rsaBlock)), count: 1},
		"empty":            {text: "# nothing\n", cause: "no private key"},
		"only a plugin":    {text: pluginKey, cause: "plugin"},
		"public":           {text: key.Recipient, cause: "line 1 is a public key"},
		"cut short":        {text: "\n" + one[:40], cause: "line 2 is not a valid age key"},
		"ECDSA":            {text: string(pem.EncodeToMemory(curveBlock)), cause: "ed25519 or RSA"},
		"locked SSH key":   {text: lockedSSHKey(t), cause: "passphrase"},
		"locked age key":   {text: seal(t, one, passphrase), cause: "passphrase"},
		"SSH key, damaged": {text: lockedSSHKey(t)[:100], cause: "not a valid"},
	} {
		t.Run(name, func(t *testing.T) {
			keys, err := sops.ParseKeys([]byte(c.text))
			wantKeys(t, keys, err, c.count, c.cause)
		})
	}
}

func wantKeys(t *testing.T, keys []age.Identity, err error, count int, cause string) {
	t.Helper()
	if len(keys) != count || (err == nil) != (cause == "") {
		t.Fatalf("got %d keys and %v; want %d and %q", len(keys), err, count, cause)
	}
	if err != nil && (!strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "AGE-SECRET-KEY-1")) {
		t.Errorf("got %v; want %q, and no key", err, cause)
	}
}

func TestLocalKeys(t *testing.T) {
	ageKey, sshKey := string(realsops.NewKey(t).Private), string(realsops.NewSSHKey(t, "ed25519").Private)
	locked := lockedSSHKey(t)
	const keysFile = "config/sops/age/keys.txt"
	type set = map[string]string
	for name, c := range map[string]struct {
		files, env set
		count      int
		cause      string
	}{
		"nothing": {},
		"everywhere": {
			files: set{"a": ageKey, "s": sshKey, keysFile: ageKey, ".ssh/id_ed25519": sshKey, ".ssh/id_rsa": sshKey},
			env:   set{"SOPS_AGE_KEY": ageKey, "SOPS_AGE_KEY_FILE": "a", "SOPS_AGE_SSH_PRIVATE_KEY_FILE": "s"},
			count: 6,
		},
		"defaults that need a person": {files: set{".ssh/id_ed25519": locked, keysFile: pluginKey}},
		"a damaged default":           {files: set{keysFile: "x", ".ssh/id_rsa": sshKey}, count: 1, cause: "keys.txt: line 1"},
		"a named file is missing": {
			files: set{keysFile: ageKey}, env: set{"SOPS_AGE_KEY_FILE": "gone"},
			count: 1, cause: "SOPS_AGE_KEY_FILE: cannot read",
		},
		"a named file is locked": {
			files: set{"s": locked}, env: set{"SOPS_AGE_SSH_PRIVATE_KEY_FILE": "s"}, cause: "passphrase",
		},
		"a key in place of a path": {env: set{"SOPS_AGE_KEY_FILE": ageKey}, cause: "cannot read"},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			t.Chdir(home)
			for path, content := range c.files {
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			base := set{"HOME": home, "XDG_CONFIG_HOME": filepath.Join(home, "config")}
			keys, err := sops.LocalKeys(func(name string) string { return base[name] + c.env[name] })
			wantKeys(t, keys, err, c.count, c.cause)
		})
	}
}
