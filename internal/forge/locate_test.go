package forge

import (
	"net/url"
	"strings"
	"testing"
)

func parts(t *testing.T, gitURL string) (scheme, host, port, path string) {
	t.Helper()
	u, err := url.Parse(gitURL)
	if err != nil {
		t.Fatal(err)
	}
	return u.Scheme, u.Hostname(), u.Port(), u.Path
}

func TestKindOfHost(t *testing.T) {
	for host, want := range map[string]Kind{
		"github.com": GitHub, "GitLab.com": GitLab, "codeberg.org": Gitea, "gitea.com": Gitea,
		"github.com.example": "", "gitlab.example": "", "gİthub.com": "", "": "",
	} {
		if got := KindOfHost(host); got != want {
			t.Errorf("KindOfHost(%q) = %q, want %q", host, got, want)
		}
	}
}

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		kind           Kind
		git, api, want string
	}{
		{GitHub, "https://GitHub.com/ops/infra.git", "", "https://api.github.com ops/infra"},
		{GitHub, "ssh://git@github.com/ops/infra", "", "https://api.github.com ops/infra"},
		{GitHub, "ssh://git@ssh.github.com:443/ops/infra", "", "https://api.github.com ops/infra"},
		{GitHub, "https://git.example:8443/ops/infra.git/", "", "https://git.example:8443/api/v3 ops/infra"},
		{GitHub, "https://git.example/x/ops/infra", "https://api.example/", "https://api.example ops/infra"},
		{GitLab, "https://gitlab.com:443/a/b/c.git", "", "https://gitlab.com/api/v4 a/b/c"},
		{GitLab, "ssh://git@git.example:2222/a/b/c.git", "", "https://git.example/api/v4 a/b/c"},
		{GitLab, "https://git.example/x/a/b/c", "https://git.example/x/api/v4", "https://git.example/x/api/v4 a/b/c"},
		{GitLab, "https://git.example/xy/a/b", "https://git.example/x/api/v4", "https://git.example/x/api/v4 xy/a/b"},
		{GitLab, "ssh://git.example/x/a/b", "https://git.example/x/api/v4", "https://git.example/x/api/v4 x/a/b"},
		{Gitea, "http://git.example:3000/ops/infra.git", "", "http://git.example:3000/api/v1 ops/infra"},
		{Gitea, "https://git.example/x/y/ops/infra.git", "", "https://git.example/x/y/api/v1 ops/infra"},
		{Gitea, "https://[2001:db8::1]/ops/infra", "", "https://[2001:db8::1]/api/v1 ops/infra"},
		{Gitea, "ssh://git.example:2222/ops/infra", "http://web.example/api/v1", "http://web.example/api/v1 ops/infra"},
	} {
		scheme, host, port, path := parts(t, c.git)
		r, err := Locate(c.kind, scheme, host, port, path, c.api)
		if got := r.API + " " + r.Path; err != nil || got != c.want || r.Kind != c.kind {
			t.Errorf("%s at %s, %q: got %q, %v; want %q", c.kind, c.git, c.api, got, err, c.want)
		}
	}
}

func TestLocateNamesTheFieldAtFault(t *testing.T) {
	const git = "https://git.example/ops/infra"
	for name, c := range map[string]struct {
		kind           Kind
		git, api, want string
	}{
		"no kind":           {"", git, "", "commitStatus.forge"},
		"no owner":          {Gitea, "https://git.example/infra.git", "", "git.url"},
		"dots":              {GitLab, "https://git.example/ops/../infra", "", "git.url"},
		"another scheme":    {Gitea, "git://git.example/ops/infra", "", "git.url"},
		"no host":           {Gitea, "https:///ops/infra", "", "git.url"},
		"groups on GitHub":  {GitHub, "https://git.example/a/b/c", "", "git.url"},
		"an API, no scheme": {Gitea, git, "git.example/api/v1", "commitStatus.api"},
		"an API, a login":   {Gitea, git, "https://ops:s3cret@git.example/api/v1", "commitStatus.api"},
		"an API, a query":   {Gitea, git, "https://git.example/api/v1?token=s3cret", "commitStatus.api"},
	} {
		scheme, host, port, path := parts(t, c.git)
		_, err := Locate(c.kind, scheme, host, port, path, c.api)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %s named", name, err, c.want)
		}
	}
}

func TestSharesHost(t *testing.T) {
	for _, c := range []struct {
		git, api string
		want     bool
	}{
		{"https://git.example", "https://GIT.example:443/api/v1", true},
		{"http://git.example:3000", "http://git.example:3000/api/v1", true},
		{"ssh://git.example:2222", "https://git.example/api/v1", true},
		{"https://github.com", "https://api.github.com", true},
		{"ssh://github.com", "https://api.github.com", true},
		{"https://git.example", "http://git.example/api/v1", false},
		{"https://git.example", "https://git.example:8443/api/v1", false},
		{"https://git.example", "https://api.git.example", false},
		{"https://git.example", "https://git.example@other.example", false},
		{"ssh://git.example", "https://other.example", false},
		{"https://git.example", "https://api.github.com", false},
		{"https://github.com", "http://api.github.com", false},
		{"https://github.com", "https://api.github.com.example", false},
		{"ssh://", "", false},
	} {
		scheme, host, port, _ := parts(t, c.git)
		if got := (Repository{API: c.api}).SharesHost(scheme, host, port); got != c.want {
			t.Errorf("a token for %s may go to %s: got %t", c.git, c.api, got)
		}
	}
}
