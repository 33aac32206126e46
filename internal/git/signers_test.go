package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/test/gitserver"
)

func TestVerify(t *testing.T) {
	t.Parallel()
	key, rsa := gitserver.NewKey(t), gitserver.NewKey(t, "-t", "rsa", "-b", "2048")
	repo := gitserver.NewRepo(t)
	remote := transport{}.serve(repo)
	unsigned := repo.Commit("Unsigned", nil)
	signed := repo.CommitSigned(key, "Signed\n\ngpgsig in the body", gitserver.Files{"a.yml": "a"})
	signedRSA := repo.CommitSigned(rsa, "Signed with RSA", nil)
	// altered stores the signed commit with some of its text replaced.
	altered := func(old, replacement string) string {
		path := filepath.Join(t.TempDir(), "commit")
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(repo.Git("cat-file", "commit", signed)+"\n", old, replacement)), 0o600))
		return repo.Git("hash-object", "-t", "commit", "-w", path)
	}
	otherTree := altered(repo.Git("rev-parse", signed+"^{tree}"), repo.Git("rev-parse", unsigned+"^{tree}"))

	for name, test := range map[string]struct {
		hash    string
		signers []string
		want    string
	}{
		"a public key":        {signed, []string{rsa.Public, key.Public + " ops@laptop"}, ""},
		"an RSA key":          {signedRSA, []string{rsa.Public}, ""},
		"a file":              {signed, []string{"# ops\r\nci@example.com " + rsa.Public + "\r\n\"ops team\" " + key.Public}, ""},
		"the namespace":       {signed, []string{`a@example.com,b@example.com namespaces="file,g*" ` + key.Public}, ""},
		"another namespace":   {signed, []string{`* namespaces="*,!git" ` + key.Public, rsa.Public}, key.Fingerprint},
		"another key":         {signed, []string{rsa.Public}, key.Fingerprint},
		"nobody":              {signed, nil, key.Fingerprint},
		"no signature":        {unsigned, []string{key.Public}, "is not signed"},
		"GPG":                 {altered("SSH SIGNATURE", "PGP SIGNATURE"), []string{key.Public}, "GPG"},
		"X.509":               {altered("SSH SIGNATURE", "SIGNED MESSAGE"), []string{key.Public}, "not an SSH one"},
		"other files":         {otherTree, []string{key.Public}, "does not match"},
		"a damaged signature": {altered("U1NIU0lH", "AAAAAAAA"), []string{key.Public}, "does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			commit, _ := fetch(t, git.Client{}, remote, git.Ref{Commit: test.hash})
			if err := commit.Verify(test.signers); test.want == "" {
				must(t, err)
			} else {
				wantError(t, err, test.want, test.hash[:7], "verify.allowedSigners")
			}
		})
	}
}

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"

var badSigners = map[string]string{
	"ops@example.com":                                 "neither",
	"ssh-ed25519 AAAA":                                "neither",
	"# only a comment":                                "no key",
	`ops namespaces="file" ` + publicKey:              "no key",
	`namespaces="file" ` + publicKey:                  "no key",
	"ops cert-authority " + publicKey:                 "not supported",
	"cert-authority " + publicKey:                     "not supported",
	`ops valid-before="20200101" ` + publicKey:        "not supported",
	`valid-before=20200101 ` + publicKey:              "not supported",
	`ops namespaces="git",made-up="x y" ` + publicKey: "not supported",
}

func TestSignersWithOptionsAreHonouredOrRefused(t *testing.T) {
	must(t, git.ValidateSigners([]string{publicKey}))
	for line, want := range badSigners {
		t.Run(line, func(t *testing.T) { wantError(t, git.ValidateSigners([]string{line}), want) })
	}
}

func FuzzValidateSigners(f *testing.F) {
	for line := range badSigners {
		f.Add(line)
	}
	f.Add("ops " + publicKey)
	f.Fuzz(func(t *testing.T, entry string) {
		if err := git.ValidateSigners([]string{entry}); err != nil {
			wantError(t, err, "verify.allowedSigners")
		} else {
			wantError(t, git.Commit{}.Verify([]string{entry}), "is not signed")
		}
	})
}

func FuzzKnownHosts(f *testing.F) {
	for _, hosts := range []string{"", "git.example", "[git.example]:2222", "*.example,!a", "|1|AAAA|AAAA", "@revoked *"} {
		f.Add(hosts + " " + publicKey + " comment\n# more")
	}
	f.Fuzz(func(t *testing.T, entry string) {
		err := git.Remote{URL: "ssh://git@git.example:2222/x", KnownHosts: []string{entry}}.Validate()
		if err != nil {
			wantError(t, err, "git.knownHosts")
		} else if !strings.Contains(entry, "AAAA") {
			t.Errorf("%q was taken to pin a key", entry)
		}
	})
}
