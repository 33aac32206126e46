package secrets_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/test/model"
	"github.com/stackop/stackop/test/realsops"
)

func keyringOf(t *testing.T, target string, content []byte) *secrets.Keyring {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, target), content, 0o600); err != nil {
		t.Fatal(err)
	}
	keyring, err := secrets.LoadKeyring(dir)
	if err != nil {
		t.Fatal(err)
	}
	return keyring
}

func TestValueSealedToABackupKeyOutlivesTheSwarm(t *testing.T) {
	swarm, value := model.New(model.Options{}), []byte("a value\x00\r\n")
	if _, err := secrets.EnsureKey(t.Context(), swarm); err != nil {
		t.Fatal(err)
	}
	for _, backup := range []realsops.Key{realsops.NewKey(t), realsops.NewSSHKey(t, "ed25519")} {
		sealer, err := secrets.NewSealer(t.Context(), swarm, []string{backup.Recipient})
		if err != nil {
			t.Fatal(err)
		}
		sealed, err := sealer.Seal(value)
		if err != nil || !v1alpha1.IsSealed(sealed) {
			t.Fatal(sealed, err)
		}
		if got, err := keyringOf(t, secrets.KeysTarget, backup.Private).Unseal(sealed); err != nil || !bytes.Equal(got, value) {
			t.Errorf("other controllers with the backup key read %q, %v", got, err)
		}

		key := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(key, backup.Private, 0o600); err != nil {
			t.Fatal(err)
		}
		decrypt := exec.Command(realsops.Program(t, "age"), "-d", "-i", key)
		decrypt.Stdin = strings.NewReader(sealed)
		if got, err := decrypt.Output(); err != nil || !bytes.Equal(got, value) {
			t.Errorf("age reads %q, %v", got, err)
		}
	}
}

func TestUnsealReadsWhatAgeWritesHoweverItIsWrapped(t *testing.T) {
	key := realsops.NewKey(t)
	keyring := keyringOf(t, secrets.KeyTarget, []byte(key.Identity.(*age.X25519Identity).String()))
	encrypt := exec.Command(realsops.Program(t, "age"), "-a", "-r", key.Recipient)
	encrypt.Stdin = strings.NewReader("a value")
	output, err := encrypt.Output()
	if err != nil {
		t.Fatal(err)
	}
	sealed := string(output)
	for _, lineEnd := range []string{"\n", "\r\n", " ", "\n    "} {
		if got, err := keyring.Unseal(strings.ReplaceAll(sealed, "\n", lineEnd)); err != nil || string(got) != "a value" {
			t.Errorf("with %q between lines: %q, %v", lineEnd, got, err)
		}
	}

	lines := strings.Split(sealed, "\n")
	for want, open := range map[string]func() ([]byte, error){
		"another key": func() ([]byte, error) {
			return keyringOf(t, secrets.KeysTarget, realsops.NewKey(t).Private).Unseal(sealed)
		},
		"no key":  func() ([]byte, error) { return (*secrets.Keyring)(nil).Unseal(sealed) },
		"damaged": func() ([]byte, error) { return keyring.Unseal(strings.Replace(sealed, lines[len(lines)-3], "", 1)) },
	} {
		if got, err := open(); err == nil || got != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, %v; want an error with %q", got, err, want)
		}
	}
}

func TestPrivateKeyAsARecipientIsNotRepeated(t *testing.T) {
	private := realsops.NewKey(t).Identity.(*age.X25519Identity).String()
	_, err := secrets.NewSealer(t.Context(), model.New(model.Options{}), []string{private})
	if err == nil || strings.Contains(err.Error(), private[20:]) {
		t.Errorf("got %v", err)
	}
}
