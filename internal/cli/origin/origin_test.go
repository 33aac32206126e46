package origin

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/swarm/store"
)

// alone takes away all that says who runs the test.
func alone(t *testing.T) {
	for _, name := range slices.Concat(authorVariables, commitVariables, subjectVariables, loginVariables) {
		t.Setenv(name, "")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("USER", "login")
	t.Chdir(t.TempDir())
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// checkout makes one that is not the working directory.
func checkout(t *testing.T) (file, head string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("SKIPPED: git is not installed")
	}
	file = filepath.Join(t.TempDir(), "compose.yml")
	write(t, file, "committed")
	for _, command := range []string{
		"init -q", "config user.name committer", "config user.email committer@example.com", "add .", "commit -qm Subject",
		"rev-parse HEAD",
	} {
		out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", filepath.Dir(file)}, strings.Fields(command)...)...).Output()
		if err != nil {
			t.Fatalf("git %s: %v", command, err)
		}
		head = strings.TrimSpace(string(out))
	}
	return file, head
}

func want(t *testing.T, got, want store.Provenance) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFlagsComeFirstThenCIThenGitThenTheLogin(t *testing.T) {
	alone(t)
	file, head := checkout(t)
	of := func(given store.Provenance, file string) store.Provenance {
		return OfFiles(t.Context(), given, []string{file})
	}
	none := store.Provenance{}

	want(t, of(none, "-"), store.Provenance{Author: "login"})
	want(t, of(none, "elsewhere.yml"), store.Provenance{Author: "login"})
	want(t, of(none, file), store.Provenance{Author: "committer", Commit: head, Note: "Subject"})
	write(t, file, "edited")
	want(t, of(none, file), store.Provenance{Author: "committer", Commit: head})

	t.Setenv("GITLAB_USER_LOGIN", "pipeline")
	t.Setenv("CI_COMMIT_SHA", "abc")
	t.Setenv("CI_COMMIT_MESSAGE", "First line\n\nBody")
	want(t, of(none, file), store.Provenance{Author: "pipeline", Commit: "abc", Note: "First line"})
	want(t, of(store.Provenance{Author: "flag", Note: "why"}, file), store.Provenance{Author: "flag", Commit: "abc", Note: "why"})
}

func TestAnActionTakesNoCommitFromACheckout(t *testing.T) {
	alone(t)
	file, _ := checkout(t)
	t.Chdir(filepath.Dir(file))
	want(t, OfAction(t.Context(), store.Provenance{}), store.Provenance{Author: "committer"})
	t.Setenv("PATH", "")
	want(t, OfAction(t.Context(), store.Provenance{}), store.Provenance{Author: "login"})
}
