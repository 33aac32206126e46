package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// GiteaRepository is a private repository on a Gitea, and a work tree that pushes to it.
type GiteaRepository struct {
	// Path is owner/name.
	Path string
	// HTTPS and SSH are the URLs to clone. Neither has a login in it, except SSH's user.
	HTTPS, SSH string
	// DeployKey is an OpenSSH private key that may only read this repository, and DeployKeyFile holds it.
	DeployKey     []byte
	DeployKeyFile string
	// KnownHosts is the server's line for a known_hosts file, and KnownHostsFile holds it.
	KnownHosts, KnownHostsFile string
	// Dir is the work tree. Its branch is main, and its remote is origin.
	Dir string
	// Home is a home directory whose .gitconfig lets git push.
	Home string

	gitea *Gitea
}

// CommitStatus is one status of a commit. State is in Gitea's words: pending, success, failure or error.
type CommitStatus struct {
	State, Context, Description string
}

// NewRepository makes a private repository with no commit.
func (g *Gitea) NewRepository(t testing.TB, name string) *GiteaRepository {
	t.Helper()
	path, home := GiteaUser+"/"+name, t.TempDir()
	r := &GiteaRepository{
		Path: path, HTTPS: g.URL + "/" + path + ".git", SSH: "ssh://git@" + g.sshAddress + "/" + path + ".git",
		DeployKeyFile: filepath.Join(home, "deploy_key"),
		KnownHosts:    g.knownHosts, KnownHostsFile: filepath.Join(home, "known_hosts"),
		Dir: t.TempDir(), Home: home, gitea: g,
	}
	settings := map[string]any{"name": name, "private": true, "default_branch": "main"}
	g.must(t, http.MethodPost, "/user/repos", settings, nil)

	var public string
	r.DeployKey, public = g.makeSSHKey(t, r.DeployKeyFile)
	r.AddDeployKey(t, public)
	writePrivate(t, r.KnownHostsFile, []byte(r.KnownHosts+"\n"))

	config := fmt.Sprintf(giteaGitConfig, GiteaUser, g.URL, g.CAFile, g.Token, r.DeployKeyFile, r.KnownHostsFile)
	writePrivate(t, filepath.Join(home, ".gitconfig"), []byte(config))
	r.Git(t, "init", "--initial-branch", "main")
	r.Git(t, "remote", "add", "origin", r.HTTPS)
	return r
}

const giteaGitConfig = `[user]
name = %[1]s
email = %[1]s@git.example
[http %[2]q]
sslCAInfo = %[3]q
extraHeader = Authorization: token %[4]s
[core]
sshCommand = "ssh -F none -i '%[5]s' -o IdentitiesOnly=yes -o BatchMode=yes -o 'UserKnownHostsFile=%[6]s'"
[push]
default = current
`

func (r *GiteaRepository) api(path string) string {
	return "/repos/" + r.Path + path
}

// AddDeployKey lets an SSH public key read the repository.
func (r *GiteaRepository) AddDeployKey(t testing.TB, public string) {
	t.Helper()
	key := map[string]any{"title": rand.Text(), "key": public, "read_only": true}
	r.gitea.must(t, http.MethodPost, r.api("/keys"), key, nil)
}

// SetPrivate sets whether reading the repository needs a login.
func (r *GiteaRepository) SetPrivate(t testing.TB, private bool) {
	t.Helper()
	r.gitea.must(t, http.MethodPatch, r.api(""), map[string]any{"private": private}, nil)
}

// Git runs git in the work tree, on the lab's network and with none of the developer's settings. It ends the test
// if git fails, and returns the trimmed output. Over HTTPS git has Token, and over SSH it has DeployKey.
func (r *GiteaRepository) Git(t testing.TB, args ...string) string {
	t.Helper()
	git := []string{
		"env", "-i", "PATH=" + os.Getenv("PATH"), "HOME=" + r.Home,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "git", "-C", r.Dir,
	}
	return r.gitea.lab.Exec(append(git, args...)...).OK(t)
}

// Push writes files, commits all that the work tree has, pushes the current branch, and returns the commit's hash.
// An empty content removes the file. With no change, the commit is empty.
func (r *GiteaRepository) Push(t testing.TB, message string, files map[string]string) (hash string) {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(r.Dir, name)
		if content != "" {
			writePrivate(t, file, []byte(content))
		} else if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
	}
	r.Git(t, "add", "--all", "--force")
	r.Git(t, "commit", "--allow-empty", "--message", message)
	r.Git(t, "push", "origin", "HEAD")
	r.awaitContent(t)
	return r.Git(t, "rev-parse", "HEAD")
}

// awaitContent waits for Gitea to notice a first push. Until then, its API takes the repository for empty.
func (r *GiteaRepository) awaitContent(t testing.TB) {
	t.Helper()
	Eventually(t, "Gitea has seen the push", func() error {
		var repository struct{ Empty bool }
		if err := r.gitea.call(http.MethodGet, r.api(""), nil, &repository); err != nil || !repository.Empty {
			return err
		}
		return errors.New("the repository is empty")
	})
}

// AddWebhook has Gitea post to url at each push, and when a branch or tag is created or deleted.
// Gitea works through pushes in the background, so one from just before may be delivered too.
func (r *GiteaRepository) AddWebhook(t testing.TB, url, secret string) {
	t.Helper()
	r.gitea.must(t, http.MethodPost, r.api("/hooks"), map[string]any{
		"type": "gitea", "active": true, "events": []string{"push", "create", "delete"},
		"config": map[string]string{"url": url, "secret": secret, "content_type": "json"},
	}, nil)
}

// Statuses returns all of a commit's statuses, the oldest first.
func (r *GiteaRepository) Statuses(t testing.TB, hash string) []CommitStatus {
	t.Helper()
	var statuses []CommitStatus
	for page := 1; ; page++ {
		var listed []struct{ Status, Context, Description string }
		// The index counts a commit's statuses. The sort "highestindex" is the one that puts the highest last.
		path := fmt.Sprintf("/statuses/%s?sort=highestindex&page=%d", hash, page)
		r.gitea.must(t, http.MethodGet, r.api(path), nil, &listed)
		if len(listed) == 0 {
			return statuses
		}
		for _, status := range listed {
			statuses = append(statuses, CommitStatus{status.Status, status.Context, status.Description})
		}
	}
}
