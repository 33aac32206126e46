package secrets_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/api/types/registry"

	"github.com/stackop/stackop/internal/secrets"
)

// packed replaces each <NAME:PASSWORD> with its base64.
func packed(file string) string {
	return regexp.MustCompile(`<[^>]*>`).ReplaceAllStringFunc(file, func(pair string) string {
		return `"` + base64.StdEncoding.EncodeToString([]byte(strings.Trim(pair, "<>"))) + `"`
	})
}

func TestMountedLoginIsTheOneThatDockerSends(t *testing.T) {
	t.Setenv("DOCKER_AUTH_CONFIG", "")
	const tokens = `"https://index.docker.io/v1/access-token": {"auth": <me:access>},
		"https://index.docker.io/v1/refresh-token": {"auth": <me:refresh..id>}`
	for name, c := range map[string]struct{ auths, image string }{
		"the browser login":         {`"https://index.docker.io/v1/": {"auth": <me:pat>}, ` + tokens, "team/app"},
		"only its tokens":           {`"a.example": {"auth": <me:a>}, ` + tokens, "team/app"},
		"other names of Docker Hub": {`"https://index.docker.io/v1/": {"auth": <me:pat>}, "registry-1.docker.io": {"auth": <me:old>}, "docker.io": {"auth": <me:older>}`, "nginx"},
		"a host and its URL":        {`"a.example": {"auth": <me:new>}, "https://a.example/v1/": {"auth": <me:old>}`, "a.example/app"},
		"a host and a repository":   {`"a.example": {"auth": <me:host>}, "a.example/team": {"auth": <me:team>}`, "a.example/other/app"},
		"only a URL, with a port":   {`"http://a.example:5000/v2/": {"auth": <me:port>}, "a.example": {"auth": <me:bare>}`, "a.example:5000/app"},
		"a URL with a user":         {`"https://me@a.example": {"auth": <me:a>}`, "a.example/app"},
		"an identity token":         {`"a.example": {"auth": <0000:>, "identitytoken": "token"}`, "a.example/app"},
		"a registry token":          {`"a.example": {"registrytoken": "token"}`, "a.example/app"},
		"a name beside auth":        {`"a.example": {"username": "me", "auth": <me:a:b>}`, "a.example/app"},
		"a padded password":         {`"a.example": {"auth": <me:a` + "\x00" + `>}`, "a.example/app"},
	} {
		file := packed(`{"auths": {` + c.auths + `}}`)
		want := must(registry.DecodeAuthConfig(must(command.RetrieveAuthTokenFromImage(must(config.LoadFromReader(strings.NewReader(file))), c.image))))
		want.ServerAddress = ""

		ring, _ := load(t, map[string]string{secrets.RegistryAuthTarget: file})
		auth, _ := must(ring.Open(nil)).For(c.image)

		if got := must(registry.DecodeAuthConfig(auth)); *got != *want {
			t.Errorf("%s: got %+v, and docker sends %+v", name, got, want)
		}
	}
}

func TestLoginsThatAHelperKeepsAreNamed(t *testing.T) {
	ring, err := load(t, map[string]string{secrets.RegistryAuthTarget: packed(
		`{"auths": {"a.example": {"auth": <me:a>}, "https://b.example": {}}, "credHelpers": {"c.example": "pass"}}`)})

	if text := fmt.Sprint(err); !strings.Contains(text, "no login for b.example, c.example") {
		t.Errorf("got %v", err)
	}
	if got := password(must(ring.Open(nil)), "a.example/app"); got != "a" {
		t.Errorf("the login that is in the file has the password %q", got)
	}
}
