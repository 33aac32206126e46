// Package release gives tests the last release of stackop, from the repository's own history.
// The upgrade test and the API check compare the working tree with it.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Commit is the last release. Move it at each release, and at no other time.
const Commit = "db89473c384c2c01ba2c02bbfde802efc8bd03c9"

// Version is what the binary from Build reports. No build of the working tree reports the same.
const Version = "release-" + Commit

// versionVariable is where the Makefile of Commit has the linker put the version.
const versionVariable = "github.com/stackop/stackop/internal/version.release"

// Source unpacks the release into a directory that is removed when the test ends.
func Source(t testing.TB) string {
	t.Helper()
	root, err := exec.Command("git", "rev-parse", "--show-toplevel").Output()
	if err != nil {
		t.Fatalf("the release comes from git's history, so this test needs git and a clone: %v", err)
	}
	archive, dir := filepath.Join(t.TempDir(), "release.tar"), t.TempDir()
	git := exec.Command("git", "-C", strings.TrimSpace(string(root)), "archive", "--output", archive, Commit)
	if output, err := git.CombinedOutput(); err != nil {
		t.Fatalf("cannot read the released commit %s; if this clone is shallow, run `git fetch --unshallow`: %v\n%s",
			Commit, err, output)
	}
	if output, err := exec.Command("tar", "-xf", archive, "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("unpack the release: %v\n%s", err, output)
	}
	return dir
}

// Build returns the path of a static stackop of the release, which is removed when the test ends.
// It leaves out -trimpath, as `make build` does, so that the two share Go's cache of compiled dependencies.
func Build(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "stackop")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w -X "+versionVariable+"="+Version,
		"-o", binary, "./cmd/stackop")
	build.Dir, build.Env = Source(t), append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the release: %v\n%s", err, output)
	}
	return binary
}
