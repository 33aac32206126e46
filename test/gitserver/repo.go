// Package gitserver gives tests a git repository, served by the real git http-backend or the real OpenSSH.
//
//	repo := gitserver.NewRepo(t)
//	hash := repo.Commit("Add the shop", gitserver.Files{"shop/compose.yml": "services: {}"})
//	server := repo.StartHTTP(gitserver.HTTPOptions{TLS: true, Token: "secret"})
//
// Whatever it starts ends with the test.
package gitserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Author is the name on every commit.
const Author = "ops"

// Files maps paths, written with slashes, to content.
type Files map[string]string

// Repo is a repository that starts empty, on the branch main. Its servers serve it in place, so a commit is as good
// as pushed. A method that fails ends the test.
type Repo struct {
	// Dir is the working directory.
	Dir string

	t testing.TB
}

// NewRepo makes a repository that allows filters, as forges do. The arguments go to git init.
func NewRepo(t testing.TB, initArgs ...string) *Repo {
	t.Helper()
	r := &Repo{Dir: t.TempDir(), t: t}
	r.Git(append([]string{"init", "--quiet", "--template=", "--initial-branch=main"}, initArgs...)...)
	r.AllowFilter(true)
	return r
}

// AllowFilter sets whether the servers let a client leave files out of a fetch, and ask for them later.
func (r *Repo) AllowFilter(allow bool) {
	r.t.Helper()
	r.Git("config", "uploadpack.allowFilter", strconv.FormatBool(allow))
	r.Git("config", "uploadpack.allowAnySHA1InWant", strconv.FormatBool(allow))
}

// Git runs git in the repository, and returns its output without the space around it.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	command := exec.Command(program(r.t, "git"), args...)
	command.Dir, command.Env = r.Dir, Env()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// Write writes files for the next commit.
func (r *Repo) Write(files Files) {
	r.t.Helper()
	for path, content := range files {
		check(r.t, os.WriteFile(r.makeRoomFor(path), []byte(content), 0o644))
	}
}

// Remove removes files or directories in the next commit.
func (r *Repo) Remove(paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		check(r.t, os.RemoveAll(filepath.Join(r.Dir, path)))
	}
}

// Symlink makes path a symbolic link to target in the next commit.
func (r *Repo) Symlink(path, target string) {
	r.t.Helper()
	check(r.t, os.Symlink(target, r.makeRoomFor(path)))
}

// Submodule makes path a submodule in the next commit. The commit that it points to exists nowhere.
func (r *Repo) Submodule(path string) {
	r.t.Helper()
	check(r.t, os.Mkdir(r.makeRoomFor(path), 0o755))
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+","+path)
}

func (r *Repo) makeRoomFor(path string) string {
	r.t.Helper()
	r.Remove(path)
	path = filepath.Join(r.Dir, path)
	check(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// Commit commits files, which may be nil, with every other change since the last commit. It returns the hash.
func (r *Repo) Commit(message string, files Files) string {
	r.t.Helper()
	return r.commit(message, files, "commit")
}

// CommitSigned is Commit with an SSH signature.
func (r *Repo) CommitSigned(key Key, message string, files Files) string {
	r.t.Helper()
	return r.commit(message, files, "-c", "gpg.format=ssh", "-c", "user.signingKey="+key.Path, "commit", "-S")
}

// ForcePush is Commit in place of the branch's last commit, which it then deletes from the repository.
func (r *Repo) ForcePush(message string, files Files) string {
	r.t.Helper()
	hash := r.commit(message, files, "commit", "--amend")
	r.Git("reflog", "expire", "--expire=now", "--all")
	r.Git("gc", "--quiet", "--prune=now")
	return hash
}

func (r *Repo) commit(message string, files Files, command ...string) string {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all", "--force")
	r.Git(append(command, "--quiet", "--allow-empty", "--message", message)...)
	return r.Git("rev-parse", "HEAD")
}

// Switch sends later commits to a branch, which starts at the last commit if it is new. HEAD moves with it.
func (r *Repo) Switch(branch string) {
	r.t.Helper()
	if r.Git("branch", "--list", branch) == "" {
		r.Git("switch", "--quiet", "--create", branch)
		return
	}
	r.Git("switch", "--quiet", branch)
}

// Tag puts a lightweight tag on the last commit, moving it if it exists.
func (r *Repo) Tag(name string) {
	r.t.Helper()
	r.Git("tag", "--force", name)
}

// AnnotatedTag is Tag with a tag object.
func (r *Repo) AnnotatedTag(name string) {
	r.t.Helper()
	r.Git("tag", "--force", "--message", name, name)
}

// Env is an environment in which git reads none of the user's or the machine's configuration.
func Env() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0",
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		// A collection in the background would outlive the test.
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=gc.auto", "GIT_CONFIG_VALUE_0=0",
		"GIT_AUTHOR_NAME=" + Author, "GIT_AUTHOR_EMAIL=ops@example.com",
		"GIT_COMMITTER_NAME=" + Author, "GIT_COMMITTER_EMAIL=ops@example.com",
	}
}

// program finds a program. Without it the test skips loudly, but fails under CI, where a skip would pass unseen.
func program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	cannotRun(t, name+" is not installed; run `sudo hack/setup`")
	return ""
}

func cannotRun(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run: %s", reason)
	}
	fmt.Fprintf(os.Stderr, "*** %s DID NOT RUN: %s ***\n", t.Name(), reason)
	t.Skip(reason)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
