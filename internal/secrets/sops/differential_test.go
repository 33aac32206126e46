package sops_test

import (
	"bytes"
	"flag"
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/test/realsops"
)

var (
	cases     = flag.Int("sops.cases", 8, "how many files to generate in each format")
	firstSeed = flag.Int("sops.seed", 0, "the seed of the first generated file")
)

var extensions = []string{"yaml", "json", "env", "ini", "bin"}

// For a longer run: go test ./internal/secrets/sops -run Generated -sops.cases 1000 -v
func TestGeneratedFilesDecryptAsWithSops(t *testing.T) {
	key, other := realsops.NewKey(t), realsops.NewKey(t)
	realsops.Program(t, "sops")
	for _, extension := range extensions {
		t.Run(extension, func(t *testing.T) {
			t.Parallel()
			compared := 0
			for seed := *firstSeed; seed < *firstSeed+*cases; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					g := newGenerator(seed)
					recipients := g.pick(key.Recipient, other.Recipient+","+key.Recipient)
					if compareWithSops(t, "file."+extension, g.file(extension), key, recipients, g.rule()) {
						compared++
					}
				})
			}
			t.Logf("%d of %d files were compared; sops cannot read the others itself", compared, *cases)
			if compared < *cases*2/3 {
				t.Error("too few files were compared")
			}
		})
	}
}

// compareWithSops reports whether sops could encrypt and decrypt the file. If only decryption fails, so must ours.
func compareWithSops(t *testing.T, name string, plain []byte, key realsops.Key, recipients string, flags []string) bool {
	t.Helper()
	data, err := realsops.Run(t, name, plain, key, append([]string{"--encrypt", "--age", recipients}, flags...)...)
	if err != nil {
		t.Log(err)
		return false
	}
	if !sops.IsEncrypted(name, data) || sops.IsEncrypted(name, plain) {
		t.Errorf("IsEncrypted is wrong about\n%s\nor\n%s", plain, data)
	}
	keys := []age.Identity{key.Identity}
	got, err := sops.Decrypt(name, data, keys)
	want, sopsErr := realsops.Run(t, name, data, key, "decrypt")
	if sopsErr != nil {
		if err == nil {
			t.Errorf("decrypted\n%s\nthough %v", data, sopsErr)
		}
		return false
	}
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("with %s\n%s\ngot %v\n%s\nwant\n%s", strings.Join(flags, " "), data, err, got, want)
	}
	if got, err := sops.Decrypt(name, windowsText(data), keys); err != nil || !bytes.Equal(got, want) {
		t.Errorf("with CRLF and a BOM, got %v\n%s\nwant\n%s", err, got, want)
	}
	return true
}

func windowsText(data []byte) []byte {
	return append([]byte("\uFEFF"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)
}
