package bundle_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"filippo.io/age"

	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/test/realsops"
)

// vault is some files, which a test reads both in the clear and encrypted by the real sops.
type vault struct {
	t                *testing.T
	key              realsops.Key
	plain, encrypted fstest.MapFS
}

func newVault(t *testing.T, files map[string]string) vault {
	t.Parallel()
	v := vault{t, realsops.NewKey(t), fstest.MapFS{}, fstest.MapFS{}}
	for name, content := range files {
		data := realsops.Encrypt(t, name, []byte(content), v.key.Recipient)
		v.encrypted[name], v.plain[name] = &fstest.MapFile{Data: data}, &fstest.MapFile{Data: realsops.Decrypt(t, name, data, v.key)}
	}
	return v
}

func (v vault) load(files fstest.MapFS, compose string, edit func(*bundle.Options)) (*bundle.Bundle, error) {
	files["compose.yml"] = &fstest.MapFile{Data: []byte(compose)}
	options := bundle.Options{
		FS: files, Files: []string{"compose.yml"}, Stack: "shop", EnvFiles: []string{"prod.env"},
		SOPS: bundle.SOPS{Decrypt: true, Keys: []age.Identity{v.key.Identity}},
		Salt: func() ([]byte, error) { return []byte("salt"), nil },
	}
	if edit != nil {
		edit(&options)
	}
	return bundle.Load(options)
}

const everyKindOfFile = `services:
  web:
    image: app:${TAG}
    env_file: [web.env]
    label_file: [web.env]
    secrets: [yaml, json, ini, binary, variable]
    configs: [site]
secrets:
  yaml: {file: s.yaml}
  json: {file: s.json}
  ini: {file: s.ini}
  binary: {file: s.key}
  variable: {environment: DB}
configs:
  site: {file: site.conf}
`

var everyFile = map[string]string{
	"prod.env": "TAG=2\nDB=\"quoted value\"\n", "web.env": "MODE=fast\n", "s.yaml": "a: [1, b]\n", "s.json": `{"a": "b"}`,
	"s.ini": "[a]\nb = c\n", "s.key": "\x00\x01bytes", "site.conf": "listen 80\n",
}

func TestEncryptedFilesGiveWhatTheirPlaintextDoes(t *testing.T) {
	v := newVault(t, everyFile)
	want, err := v.load(v.plain, everyKindOfFile, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := v.load(v.encrypted, everyKindOfFile, nil)
	if err != nil || !bytes.Equal(got.Manifest, want.Manifest) {
		t.Fatalf("got\n%s\nwant\n%s\n%v", got.Manifest, want.Manifest, err)
	}
	for i, secret := range got.Secrets {
		if !bytes.Equal(secret.Data, want.Secrets[i].Data) {
			t.Errorf("%s holds %q", secret.Name, secret.Data)
		}
	}
	if command := got.Secrets[0].Command; !strings.HasPrefix(command, "sops decrypt s.key | ") {
		t.Errorf("%q would store the ciphertext", command)
	}
}

func TestWithoutDecryptionBytesAreUsedAsTheyAre(t *testing.T) {
	v := newVault(t, everyFile)
	const compose = "services: {web: {image: app, env_file: [web.env], secrets: [s]}}\nsecrets: {s: {file: s.yaml}}\n"
	off := func(o *bundle.Options) { o.SOPS.Decrypt, o.EnvFiles, o.Strict = false, nil, true }
	got, err := v.load(v.encrypted, compose, off)
	if err != nil || !bytes.Equal(got.Secrets[0].Data, v.encrypted["s.yaml"].Data) || !strings.Contains(got.Warnings[0], "--sops") {
		t.Errorf("got %q, %v", got.Warnings, err)
	}
	_, err = v.load(v.encrypted, compose, func(o *bundle.Options) { off(o); o.SOPS.RefuseEnvFiles = true })
	if err == nil || !strings.Contains(err.Error(), "web.env: is encrypted") {
		t.Errorf("got %v", err)
	}
}

func TestWithoutAKeyTheRestCanBeChecked(t *testing.T) {
	v := newVault(t, everyFile)
	keyless := func(o *bundle.Options) { o.SOPS.Keys, o.SOPS.KeyOptional = nil, true }
	if got, err := v.load(v.encrypted, everyKindOfFile, keyless); err != nil || len(got.Unopened) != len(everyFile) || len(got.Warnings) > 0 {
		t.Errorf("got %q and %q, %v", got.Unopened, got.Warnings, err)
	}
	if _, err := v.load(v.encrypted, everyKindOfFile+"netwerks: {}\n", keyless); err == nil || !strings.Contains(err.Error(), "netwerks") {
		t.Errorf("a misspelt field gives %v", err)
	}
	_, err := v.load(v.encrypted, "services: {web: {image: app, stop_grace_period: '${TAG}'}}\n", keyless)
	if _, unchecked := errors.AsType[*bundle.UncheckedError](err); !unchecked {
		t.Errorf("a field that the stand-in does not fit gives %v", err)
	}
	if _, err := v.load(v.encrypted, everyKindOfFile, func(o *bundle.Options) { o.SOPS.Keys = nil }); err == nil {
		t.Error("a stand-in was used unasked")
	}
}

func TestNoMessageQuotesADecryptedValue(t *testing.T) {
	v := newVault(t, map[string]string{
		"prod.env": "A=Zebra:Quartz/Nymph\nB=Zebra${Quartz}x\n", "bad.env": "A=\"Zebra Quartz\n",
	})
	v.encrypted["more.env"] = &fstest.MapFile{Data: []byte("C=x${A}\n")}
	var files []string
	for _, field := range []string{
		"ports: ['%s']", "volumes: ['%s']", "stop_grace_period: '%s'", "deploy: {replicas: '%s'}", "deploy: {mode: '%s'}",
		"networks: ['%s']", "secrets: ['%s']", "env_file: ['%s']", "environment: ['%s']", "depends_on: ['%s']",
		"x-stackop: {images: '%s'}", "mem_limit: '%s'", "restart: '%s'", "extends: '%s'", "extra_hosts: ['%s']",
	} {
		for _, variable := range []string{"${A}", "$C"} {
			files = append(files, "services:\n  web:\n    image: app\n    "+fmt.Sprintf(field, variable)+"\n")
		}
	}
	files = append(files, "services: {web: {image: '${A}'}}\n", "x-stackop: {drift: '${A}'}\nservices: {web: {image: app}}\n",
		"x-a: &a '${A}'\nservices:\n  web:\n    image: app\n    ports: [*a]\n")
	for _, compose := range files {
		for _, envFiles := range [][]string{{"prod.env", "more.env"}, {"bad.env"}} {
			got, err := v.load(v.encrypted, compose, func(o *bundle.Options) { o.EnvFiles, o.Strict = envFiles, true })
			said := strings.ToLower(fmt.Sprint(got.Warnings, err))
			leaks := func(word string) bool { return strings.Contains(said, word) }
			if err == nil || slices.ContainsFunc([]string{"zebra", "quartz", "nymph"}, leaks) {
				t.Errorf("%s\ngives %s", compose, said)
			}
		}
	}
}

func TestManifestForPrintingHoldsNothingDecrypted(t *testing.T) {
	v := newVault(t, everyFile)
	inline := func(o *bundle.Options) { o.Inline = true }
	for compose, want := range map[string]string{
		"services: {web: {image: app, command: ['${DB}']}}\n":                          "decrypted variable in services.web.command",
		"services: {web: {image: app, environment: [DB]}}\n":                           "decrypted variable",
		"services: {web: {image: app, env_file: [web.env]}}\n":                         "decrypted variable",
		"services: {web: {image: app, configs: [c]}}\nconfigs: {c: {file: site.conf}}": "decrypted config shop_c",
		"services: {web: {image: app, secrets: [s]}}\nsecrets: {s: {environment: DB}}": "<nil>",
	} {
		if _, err := v.load(v.encrypted, compose, inline); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngives %v, want %q", compose, err, want)
		}
	}
}

func TestSealedValueIsCheckedForItsForm(t *testing.T) {
	const sealed = `"-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n-----END AGE ENCRYPTED FILE-----"`
	v := newVault(t, everyFile)
	for declaration, want := range map[string]string{
		"{x-stackop: {sealed: " + sealed + "}}":                 "<nil>",
		"{x-stackop: {sealed: hunter2}}":                        "is not sealed",
		"{x-stackop: {sealed: " + sealed + "}, file: s.key}":    "cannot be given with file",
		"{x-stackop: {sealed: " + sealed + "}, external: true}": "cannot be given with external",
	} {
		_, err := v.load(v.plain, "services: {web: {image: app, secrets: [s]}}\nsecrets: {s: "+declaration+"}\n", nil)
		if said := fmt.Sprint(err); !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("%s gives %v, want %q", declaration, err, want)
		}
	}
}
