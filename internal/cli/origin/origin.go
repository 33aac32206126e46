// Package origin works out who runs a command, and on which commit: from the usual CI variables, git, or the
// login name. All of that is the caller's to set, so it is a claim and not proof.
package origin

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// gitTimeout keeps a slow disk or a hook of the user's from holding a deploy up.
const gitTimeout = 2 * time.Second

// These are set by GitHub and Gitea Actions, GitLab, Woodpecker, Drone, Buildkite, CircleCI, Azure Pipelines,
// Jenkins and Bitbucket.
var (
	authorVariables = []string{
		"GITHUB_TRIGGERING_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN", "GITLAB_USER_NAME", "CI_COMMIT_AUTHOR",
		"DRONE_COMMIT_AUTHOR", "BUILDKITE_BUILD_CREATOR", "CIRCLE_USERNAME", "BUILD_REQUESTEDFOR", "BUILD_USER_ID",
	}
	commitVariables = []string{
		"GITHUB_SHA", "CI_COMMIT_SHA", "DRONE_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "BUILD_SOURCEVERSION",
		"GIT_COMMIT", "BITBUCKET_COMMIT",
	}
	subjectVariables = []string{
		"CI_COMMIT_TITLE", "CI_COMMIT_MESSAGE", "DRONE_COMMIT_MESSAGE", "BUILDKITE_MESSAGE",
		"BUILD_SOURCEVERSIONMESSAGE",
	}
	loginVariables = []string{"SUDO_USER", "USER", "LOGNAME", "USERNAME"}
)

// OfAction fills in what given lacks. The checkout that a person happens to be in says nothing of an action.
func OfAction(ctx context.Context, given store.Provenance) store.Provenance {
	given.Commit = firstSet(commitVariables)
	given.Author = cmp.Or(given.Author, author(ctx, "."))
	return given
}

// OfFiles fills in what given lacks, for a revision that is made from files. The name - is standard input.
func OfFiles(ctx context.Context, given store.Provenance, files []string) store.Provenance {
	var paths []string
	for _, file := range files {
		if path, err := filepath.Abs(file); err == nil && file != "-" {
			paths = append(paths, path)
		}
	}
	directory, head, subject := ".", "", ""
	if len(paths) > 0 {
		directory = filepath.Dir(paths[0])
		out, _ := git(ctx, directory, "log", "-1", "--no-show-signature", "--format=%H %s")
		head, subject, _ = strings.Cut(out, " ")
	}
	given.Author, given.Commit = cmp.Or(given.Author, author(ctx, directory)), cmp.Or(firstSet(commitVariables), head)
	given.Note = cmp.Or(given.Note, text.FirstLine(firstSet(subjectVariables)))
	// A commit's subject is not the reason for files that have been edited since.
	if given.Note == "" && head != "" && given.Commit == head {
		edited, ok := git(ctx, directory, append([]string{"status", "--porcelain", "--"}, paths...)...)
		if ok && edited == "" {
			given.Note = subject
		}
	}
	return given
}

func author(ctx context.Context, directory string) string {
	if name := firstSet(authorVariables); name != "" {
		return name
	}
	if name, _ := git(ctx, directory, "config", "user.name"); name != "" {
		return name
	}
	if name := firstSet(loginVariables); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
}

func firstSet(variables []string) string {
	for _, name := range variables {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// git asks the user's own, which knows their includes and work trees. It need not be installed.
func git(ctx context.Context, directory string, args ...string) (out string, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	args = append([]string{"-C", directory, "--no-optional-locks", "-c", "core.fsmonitor=false"}, args...)
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.WaitDelay = gitTimeout
	printed, err := cmd.Output()
	if err != nil {
		return "", false
	}
	return strings.TrimSpace(string(printed)), true
}
