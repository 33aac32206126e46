package sops_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/test/realsops"
)

// secret is in every sample, and must be in no error.
const secret = "hunter2"

// samples has a plain file for each extension. Each has the entries first, second and third on lines of their own.
var samples = map[string]string{
	"yaml": "# note\nfirst: hunter2\nsecond: 2\nthird: [c, d]\nopen_unencrypted: visible\n",
	"json": `{"first": "hunter2", "second": 2, "third": ["c", "d"], "open_unencrypted": "visible"}`,
	"env":  "# note\nfirst=hunter2\nsecond=2\nthird=c\nopen_unencrypted=visible\n",
	"ini":  "; note\n[db]\nfirst = hunter2\nsecond = 2\nthird = c\nopen_unencrypted = visible\n",
	"bin":  "hunter2\x00\xff\r\n",
}

func identities(keys ...realsops.Key) []age.Identity {
	var all []age.Identity
	for _, key := range keys {
		all = append(all, key.Identity)
	}
	return all
}

func wantPlain(t *testing.T, name string, data []byte, keys []age.Identity, want []byte) {
	t.Helper()
	if !sops.IsEncrypted(name, data) {
		t.Errorf("%s is not seen as encrypted", name)
	}
	if got, err := sops.Decrypt(name, data, keys); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
	}
}

// wantError checks that Decrypt gives no content, and an error that has the cause and quotes nothing.
func wantError(t *testing.T, name string, data []byte, keys []age.Identity, cause string) error {
	t.Helper()
	got, err := sops.Decrypt(name, data, keys)
	if err == nil || got != nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("%s: got %.80q, %v; want an error with %q", name, got, err, cause)
	}
	for _, quoted := range []string{secret, "visible", "ENC[", "AGE-SECRET", name, "\n"} {
		if strings.Contains(err.Error(), quoted) {
			t.Errorf("the error %q quotes %q", err, quoted)
		}
	}
	return err
}

// kimdre/doco-cd#1487
func TestDotenvFileForAge(t *testing.T) {
	key := realsops.NewKey(t)
	data := realsops.Encrypt(t, "prod.env", []byte(samples["env"]), key.Recipient)
	wantPlain(t, "prod.env", data, identities(key), []byte(samples["env"]))
}

// getsops/sops#2256
func TestYAMLListThatHoldsAComment(t *testing.T) {
	key := realsops.NewKey(t)
	const plain = "hosts:\n    # the primary\n    - a\n    # the standby\n    - b\n"
	data := realsops.Encrypt(t, "x.yaml", []byte(plain), key.Recipient)
	wantPlain(t, "x.yaml", data, identities(key), []byte(plain))
}

// fluxcd/kustomize-controller#1195
func TestMACOnlyEncrypted(t *testing.T) {
	key := realsops.NewKey(t)
	for _, extension := range []string{"yaml", "json", "env", "ini"} {
		name := "x." + extension
		data := realsops.Encrypt(t, name, []byte(samples[extension]), key.Recipient, "--mac-only-encrypted")
		data = bytes.Replace(data, []byte("visible"), []byte("edited"), 1)
		wantPlain(t, name, data, identities(key), realsops.Decrypt(t, name, data, key))

		// To change the rule must not pass the ciphertext off as a readable value.
		exposed := bytes.Replace(data, []byte("unencrypted_suffix"), []byte("encrypted_regex"), 1)
		exposed = bytes.ReplaceAll(exposed, []byte("open_unencrypted"), []byte("open"))
		_ = wantError(t, name, exposed, identities(key), "MAC does not match")
	}
}

// fluxcd/flux2#4945
func TestWrongKeyOrEditedValue(t *testing.T) {
	key, second, wrong := realsops.NewKey(t), realsops.NewKey(t), realsops.NewKey(t)
	for extension, plain := range samples {
		name := "x." + extension
		data := realsops.Encrypt(t, name, []byte(plain), key.Recipient+","+second.Recipient)
		for _, keys := range [][]age.Identity{nil, identities(wrong)} {
			if err := wantError(t, name, data, keys, key.Recipient+", "+second.Recipient); !errors.Is(err, sops.ErrNoKey) {
				t.Errorf("%s: %v is not ErrNoKey", name, err)
			}
		}
		edited := replace(`(ENC\[AES256_GCM,data:)([^]]*type:str)`, "${1}AAAA$2")(string(data))
		_ = wantError(t, name, []byte(edited), identities(wrong, second), "was edited or moved")
	}
}

// kimdre/doco-cd#1439
func TestSSHKeyAsTheIdentity(t *testing.T) {
	for _, kind := range []string{"ed25519", "rsa"} {
		key := realsops.NewSSHKey(t, kind)
		data := realsops.Encrypt(t, "x.env", []byte(samples["env"]), key.Recipient)
		keys, err := sops.ParseKeys(windowsText(key.Private))
		if err != nil {
			t.Fatal(err)
		}
		wantPlain(t, "x.env", data, keys, realsops.Decrypt(t, "x.env", data, key))
		_ = wantError(t, "x.env", data, identities(realsops.NewSSHKey(t, "ed25519")), "encrypted for ssh-"+kind+" AAAA")
	}
}

func TestPostQuantumKey(t *testing.T) {
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		t.Fatal(err)
	}
	keys, err := sops.ParseKeys([]byte(identity.String()))
	if err != nil {
		t.Fatal(err)
	}
	data := realsops.Encrypt(t, "x.bin", []byte(secret), identity.Recipient().String())
	wantPlain(t, "x.bin", data, keys, []byte(secret))
}

func TestKeyGroups(t *testing.T) {
	a, b, c := realsops.NewKey(t), realsops.NewKey(t), realsops.NewKey(t)
	config := filepath.Join(t.TempDir(), "sops.yaml")
	rules := "creation_rules:\n- shamir_threshold: 2\n  key_groups:\n"
	for _, key := range []realsops.Key{a, b, c} {
		rules += "  - age: [" + key.Recipient + "]\n"
	}
	if err := os.WriteFile(config, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	for extension, plain := range samples {
		name := "x." + extension
		data, err := realsops.Run(t, name, []byte(plain), a, "--config", config, "encrypt")
		if err != nil {
			t.Fatal(err)
		}
		want := realsops.Decrypt(t, name, data, realsops.Key{Private: append(bytes.Clone(a.Private), b.Private...)})
		for _, keys := range [][]age.Identity{identities(a, b), identities(c, a), identities(a, b, c)} {
			wantPlain(t, name, data, keys, want)
		}
		err = wantError(t, name, data, identities(b), "1 more of its key groups")
		if !errors.Is(err, sops.ErrNoKey) || !strings.Contains(err.Error(), a.Recipient+", "+c.Recipient) {
			t.Errorf("%s: %v is not ErrNoKey with the other recipients", name, err)
		}
		lowered := replace(`(shamir_threshold\W+)2`, "${1}1")(string(data))
		_ = wantError(t, name, []byte(lowered), identities(b), "shamir_threshold")
	}
}

func TestContentDecidesTheFormat(t *testing.T) {
	key := realsops.NewKey(t)
	for extension, plain := range samples {
		data := realsops.Encrypt(t, "x."+extension, []byte(plain), key.Recipient)
		want := realsops.Decrypt(t, "x."+extension, data, key)
		for _, name := range []string{"prod.env.enc", ".env.prod", "secret", "x.env", "x.yml", "x.ini", "x.json"} {
			if extension == "bin" && name == "x.json" {
				// An envelope is also a JSON file with the one key "data", so here the name decides.
				wantPlain(t, name, data, identities(key), realsops.Decrypt(t, name, data, key))
			} else {
				wantPlain(t, name, data, identities(key), want)
			}
		}
	}
}

func TestFilesSavedAgain(t *testing.T) {
	key := realsops.NewKey(t)
	for extension, plain := range samples {
		name := "x." + extension
		data := realsops.Encrypt(t, name, []byte(plain), key.Recipient)
		want := realsops.Decrypt(t, name, data, key)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windowsText(data)[3:])
		if err != nil {
			t.Fatal(err)
		}
		for variant, saved := range map[string][]byte{
			"BOM":              append([]byte("\uFEFF"), data...),
			"CRLF":             windowsText(data)[3:],
			"CR":               bytes.ReplaceAll(data, []byte("\n"), []byte("\r")),
			"PowerShell":       wide,
			"no final newline": bytes.TrimSpace(data),
			"blank lines":      []byte("\n" + string(data) + "\n  \n"),
		} {
			t.Run(extension+"/"+variant, func(t *testing.T) { wantPlain(t, name, saved, identities(key), want) })
		}
	}
}

func TestRareFiles(t *testing.T) {
	key := realsops.NewKey(t)
	const typed = "b: true\nf: 1.0\ng: 1.5e+30\ni: 7\nt: 2001-02-03T04:05:06.7Z\n"
	for name, c := range map[string]struct{ plain, from, to string }{
		"empty binary":        {"", "binary", "binary"},
		"only empty values":   {"A=\n", "dotenv", "dotenv"},
		"BOM before sops":     {"\uFEFFA=1\r\nB_unencrypted=2\r\n", "dotenv", "dotenv"},
		"dotenv from YAML":    {typed, "yaml", "dotenv"},
		"INI from YAML":       {"s:\n  a: true\n  f: 2.0\n  k`: ' x'\n", "yaml", "ini"},
		"JSON from YAML":      {typed + "l:\n- a\n# comment\n- b\n", "yaml", "json"},
		"YAML from JSON":      {`{"b": [1, 2.5, null], "a": {}}`, "json", "yaml"},
		"an empty document":   {"a: 1\n---\n---\nb: 2\n", "yaml", "yaml"},
		"a nested sops key":   {"a:\n  sops:\n    mac: x\n    lastmodified: y\n", "yaml", "yaml"},
		"repeated JSON keys":  {`{"a": 1, "a": 2}`, "json", "json"},
		"a number named data": {`{"data": 5}`, "json", "json"},
	} {
		t.Run(name, func(t *testing.T) {
			data := realsops.Encrypt(t, "x", []byte(c.plain), key.Recipient, "--input-type", c.from, "--output-type", c.to)
			want := realsops.Decrypt(t, "x", data, key, "--input-type", c.to, "--output-type", c.to)
			wantPlain(t, "x", data, identities(key), want)
		})
	}
}

// sops 3.13.0 and 3.13.1 write the data key over several lines. Other releases escape its newlines.
func TestINIFromOtherReleases(t *testing.T) {
	key := realsops.NewKey(t)
	data := realsops.Encrypt(t, "x.ini", []byte(samples["ini"]), key.Recipient)
	escaped := data
	if parts := strings.Split(string(data), `"""`); len(parts) == 3 {
		escaped = []byte(parts[0] + strings.ReplaceAll(parts[1], "\n", `\n`) + parts[2])
	}
	if !bytes.Contains(escaped, []byte(`-----\n`)) {
		t.Fatalf("no escaped newline in\n%s", escaped)
	}
	wantPlain(t, "x.ini", escaped, identities(key), realsops.Decrypt(t, "x.ini", data, key))
}

// The format has this type, though sops 3 writes binary data as a string.
func TestValueOfTypeBytes(t *testing.T) {
	key := realsops.NewKey(t)
	data := realsops.Encrypt(t, "x.bin", []byte(samples["bin"]), key.Recipient)
	data = bytes.Replace(data, []byte("type:str"), []byte("type:bytes"), 1)
	wantPlain(t, "x.bin", data, identities(key), []byte(samples["bin"]))
}

// sops prints null in place of such a value.
func TestYAMLValueWhoseLinesStartWithATab(t *testing.T) {
	key := realsops.NewKey(t)
	const plain = "a: \"\\tone\\n\\ttwo\"\n"
	wantPlain(t, "x.yaml", realsops.Encrypt(t, "x.yaml", []byte(plain), key.Recipient), identities(key), []byte(plain))
}

func TestVariableNames(t *testing.T) {
	key := realsops.NewKey(t)
	const plain = "A=\"it's\" $HOME # kept\n# note\nB=one\\ntwo\nEMPTY=\nC_unencrypted=a=b\n"
	want := []sops.Variable{
		{Name: "A", Line: 1, Encrypted: true},
		{Name: "B", Line: 3, Encrypted: true},
		{Name: "EMPTY", Line: 4, Encrypted: true},
		{Name: "C_unencrypted", Value: "a=b", Line: 5},
	}
	data := realsops.Encrypt(t, "x.env", []byte(plain), key.Recipient)
	for variant, data := range map[string][]byte{
		"as written":          data,
		"Windows after sops":  windowsText(data),
		"Windows before sops": realsops.Encrypt(t, "x.env", windowsText([]byte(plain)), key.Recipient),
	} {
		got, err := sops.VariableNames(".env.prod", data)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: VariableNames: %v\n%s", variant, err, diff)
		}
	}
}

func TestVariablesNeedDotenv(t *testing.T) {
	key := realsops.NewKey(t)
	for _, extension := range []string{"yaml", "json", "ini", "bin"} {
		data := realsops.Encrypt(t, "x."+extension, []byte(samples[extension]), key.Recipient)
		if _, err := sops.VariableNames("x.env", data); err == nil || !strings.Contains(err.Error(), "need dotenv") {
			t.Errorf("%s: got %v", extension, err)
		}
	}
}

func TestOtherFilesAreNotEncrypted(t *testing.T) {
	key := realsops.NewKey(t)
	yaml := string(realsops.Encrypt(t, "x.yaml", []byte(samples["yaml"]), key.Recipient))
	dotenv := string(realsops.Encrypt(t, "x.env", []byte(samples["env"]), key.Recipient))
	for name, content := range map[string]string{
		"empty":          "",
		"image.png":      "\x89PNG\x00\xff",
		"values.yaml":    "sops:\n  version: 3.9.0\n  age:\n    keyFile: /keys.txt\n",
		".sops.yaml":     "creation_rules:\n  - age: " + key.Recipient + "\n",
		"tools.env":      "sops_version=3.9.0\nSOPS_AGE_KEY_FILE=/keys.txt\n",
		"tools.ini":      "[sops]\nversion = 3.9.0\n",
		"package.json":   `{"lastmodified": "2020-01-01", "sops": {"version": "3.9.0"}}`,
		"comment.yaml":   "# Values look like ENC[AES256_GCM,data:...]\na: 1\n",
		"README.md":      "# Secrets\n\nA file looks like this:\n\n```yaml\n" + yaml + "```\n",
		"setup.sh":       "#!/bin/sh\ncat <<EOF\n" + dotenv + "EOF\n",
		"configmap.yaml": "data:\n  inner.yaml: |\n    " + strings.ReplaceAll(yaml, "\n", "\n    "),
		"embedded.json":  `{"file": ` + quote(yaml) + "}",
	} {
		if sops.IsEncrypted(name, []byte(content)) {
			t.Errorf("%s is seen as encrypted", name)
		}
		_ = wantError(t, name, []byte(content), identities(key), "not a SOPS file")
	}
}
