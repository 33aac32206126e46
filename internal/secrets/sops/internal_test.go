package sops

import (
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/stackop/stackop/test/realsops"
)

func TestDefaultKeyFile(t *testing.T) {
	env := map[string]string{"HOME": "/home", "USERPROFILE": "/profile", "AppData": "/data"}
	for goos, want := range map[string]string{
		"linux":   "/home/.config/sops/age/keys.txt",
		"darwin":  "/home/Library/Application Support/sops/age/keys.txt",
		"windows": "/data/sops/age/keys.txt",
	} {
		if got := defaultKeyFiles(goos, func(name string) string { return env[name] }); filepath.ToSlash(got[0]) != want {
			t.Errorf("%s: got %v; want %s first", goos, got, want)
		}
		if got := defaultKeyFiles(goos, func(string) string { return "" }); got != nil {
			t.Errorf("%s: with no home, got %v", goos, got)
		}
	}
}

// fuzzKey is fixed, because each of the fuzzer's processes must open the same files. It protects nothing.
const fuzzKey = "AGE-SECRET-KEY-1DY5T2W8VSTVV2UFMAX4TQUV8LMQ9LKHH0GHN6GFYTSUS944252KSXV6V8U"

// FuzzDecrypt checks that no edit of a file changes the values that it decrypts to, or gets one into an error.
func FuzzDecrypt(f *testing.F) {
	identity, err := age.ParseX25519Identity(fuzzKey)
	if err != nil {
		f.Fatal(err)
	}
	for name, plain := range map[string]string{
		"x.yaml": "# note\na:\n  - hunter2\n  # note\n  - {b: 1}\n",
		"x.json": `{"a": ["hunter2", {"b": 1}]}`,
		"x.env":  "# note\na=hunter2\nb=1\n",
		"x.ini":  "; note\n[s]\na = hunter2\nb = 1\n",
		"x":      "hunter21",
	} {
		f.Add(name, realsops.Encrypt(f, name, []byte(plain), identity.Recipient().String()))
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		file, err := load(name, data)
		if err == nil {
			err = file.decrypt([]age.Identity{identity})
		}
		if err != nil {
			if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
				t.Fatalf("the error is %q", err)
			}
			return
		}
		values := ""
		for _, l := range file.leaves {
			if l.kind == scalarNode {
				values += l.value.text
			}
		}
		if _, err := file.format.print(file.documents); err != nil || values != "hunter21" {
			t.Fatalf("decrypted to %q, %v", values, err)
		}
	})
}

// fuzzFormat checks that whatever parses can be printed, and that any error is one of ours.
func fuzzFormat(f *testing.F, format *format, seed string) {
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, text []byte) {
		documents, err := format.parse(text)
		if err == nil && len(documents) > 0 {
			_, err = format.print(documents)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "the SOPS file") {
			t.Fatalf("a library's error came through: %v", err)
		}
	})
}

func FuzzYAML(f *testing.F) {
	fuzzFormat(f, yamlFormat, "# a\nb: &c\n  - 1 # d\n  - {e: 2001-02-03}\nf: *c\n---\ng: |\n  h\n")
}

func FuzzJSON(f *testing.F) {
	fuzzFormat(f, jsonFormat, `{"a": [1, -0, 1e400, null, {"b": "\u00e9"}], "c": true}`)
}

func FuzzDotenv(f *testing.F) {
	fuzzFormat(f, dotenvFormat, "# a\nb=c\\nd\nsops_mac=e\n")
}

func FuzzINI(f *testing.F) {
	fuzzFormat(f, iniFormat, "a = b ; c\n# d\n[e] ; f\n`g=h` = \"\"\"i\nj\"\"\"\nk: l \\\n m\n")
}

func FuzzParseKeys(f *testing.F) {
	f.Add([]byte("# comment\r\n" + fuzzKey + "\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		keys, err := ParseKeys(data)
		if (err == nil) != (len(keys) > 0) || (err != nil && strings.Contains(err.Error(), fuzzKey[16:24])) {
			t.Fatalf("got %d keys and %v", len(keys), err)
		}
	})
}
