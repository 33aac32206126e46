package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/test/realsops"
)

const sourceFile = `apiVersion: source.stackop.swarm/v1alpha1
kind: Source
metadata: {name: infra}
spec:
  git: {url: 'https://git.example/ops/infra.git'}
  discover: apps/*/compose.yml
  stacks: [{name: shop, envFiles: [prod.env], sops: true}]
`

// withCheckout writes two stacks, one with an encrypted env file, and returns the key. The user does not have it.
func (u *user) withCheckout() realsops.Key {
	key := realsops.NewKey(u.t)
	u.write("prod.env", string(realsops.Encrypt(u.t, "prod.env", []byte("PASSWORD=hunter2\n"), key.Recipient)))
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME"} {
		u.t.Setenv(name, u.t.TempDir())
	}
	u.t.Setenv("SOPS_AGE_KEY", "")
	for _, dir := range []string{"shop", "blog"} {
		if err := os.MkdirAll(filepath.Join("apps", dir), 0o755); err != nil {
			u.t.Fatal(err)
		}
	}
	u.write("source.yaml", sourceFile)
	u.write("apps/blog/compose.yml", webFile)
	u.write("apps/shop/compose.yml", webFile+"    command: ['--password=${PASSWORD}']\n    environment: [PASSWORD]\n")
	return key
}

func TestValidateChecksAWholeRepositoryWithNoSwarmAndNoKey(t *testing.T) {
	u := newUser(t)
	u.withCheckout()
	u.swarm = nil
	u.run("validate --strict -c source.yaml", exitOK, "blog: 1 service", "for lack of a key: prod.env", "Valid: 2 stacks")
	u.run("validate --discover apps/b*/compose.yml", exitOK, "Valid: 1 stack")
	u.run("validate -c source.yaml --repository apps", exitInvalid, "matches no file")
	u.stdin = sourceFile
	u.run("validate -c -", exitOK, "Valid: 2 stacks")
	u.stdin = webFile
	u.run("validate -c -", exitOK, "Valid: 1 service")

	u.write("apps/blog/compose.yml", webFile+"    volumes: ['./data:/data']\n")
	u.write("apps/shop/compose.yml", webFile+"    environmnt: {}\n")
	u.run("validate -c source.yaml", exitInvalid,
		"apps/blog/compose.yml: line 4", "is relative", "did you mean environment", "2 of 2 stacks cannot be deployed")
	u.write("source.yaml", strings.Replace(sourceFile, "discover", "discovery", 1))
	u.run("validate -c source.yaml", exitInvalid, "source.yaml: line 6")
	u.run("apply -c source.yaml", exitInvalid, "docker config create")
}

func TestDecryptedVariableIsPrintedNowhere(t *testing.T) {
	u := newUser(t)
	key := u.withCheckout()
	const files = " --sops --env-file prod.env -c apps/shop/compose.yml shop"
	u.run("plan"+files, exitInvalid, "prod.env: cannot be decrypted", key.Recipient)

	t.Setenv("SOPS_AGE_KEY", string(key.Private))
	printed := u.run("plan --show-env"+files, exitOK, "(hidden)") + u.run("plan --show-env -o json"+files, exitOK) +
		u.run("render"+files, exitInvalid, "never printed")
	if strings.Contains(printed, "hunter2") {
		t.Errorf("the value is in\n%s", printed)
	}
}

func TestSealAndRenderSeal(t *testing.T) {
	u, backup := newUser(t), realsops.NewKey(t)
	u.stdin = "a value\n"
	u.run("seal", exitOther, "stackop install")
	if _, err := secrets.EnsureKey(t.Context(), u.swarm); err != nil {
		t.Fatal(err)
	}
	sealed := u.run("seal -r "+backup.Recipient, exitOK)
	if value, err := secrets.Unseal(sealed, []age.Identity{backup.Identity}); err != nil || string(value) != u.stdin {
		t.Errorf("the backup key reads %q, %v", value, err)
	}
	u.run("seal hunter2", exitOther, "reads standard input")
	u.stdin = ""
	u.run("seal", exitOther, "empty")

	u.write("db.txt", "hunter2")
	u.write("compose.yml", webFile+"    secrets: [db]\nsecrets: {db: {file: db.txt}}\n")
	manifest := u.run("render --seal -c compose.yml shop", exitOK, "sealed: |")
	if strings.Contains(manifest, "hunter2") || strings.Contains(manifest, "db.txt") {
		t.Errorf("the manifest holds the value, or needs the file:\n%s", manifest)
	}
	u.write("stack.yaml", manifest)
	u.run("validate --strict -c stack.yaml", exitOK)
}
