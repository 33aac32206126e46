package cli

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/spf13/pflag"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func TestLoginsComeFromWhereDockerKeepsThem(t *testing.T) {
	auth := func(password string) string {
		return `{"auth": "` + base64.StdEncoding.EncodeToString([]byte("me:"+password)) + `"}`
	}
	const hub = `"https://index.docker.io/v1/`
	browser := `{"auths": {` + hub + `": ` + auth("pat") + `, ` + hub + `access-token": ` + auth("access") + `, ` + hub + `refresh-token": ` + auth("refresh") + `}}`
	for name, c := range map[string]struct {
		file, env string
		images    []string
		want      string
	}{
		"the browser login":       {file: browser, images: []string{"team/app"}, want: "pat"},
		"two names of Docker Hub": {file: browser, images: []string{"registry-1.docker.io/team/db", "team/app"}, want: "pat"},
		"a store":                 {file: `{"credsStore": "test"}`, images: []string{"a.example/app"}, want: "kept"},
		"a helper":                {file: `{"auths": {"a.example": ` + auth("stale") + `}, "credHelpers": {"a.example": "test"}}`, images: []string{"a.example/app"}, want: "kept"},
		"DOCKER_AUTH_CONFIG":      {file: `{"credsStore": "test"}`, env: `{"auths": {"a.example": ` + auth("env") + `}}`, images: []string{"a.example/app"}, want: "env"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, content := range map[string]string{
				"config.json": c.file, "docker-credential-test": "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"kept\"}'\n",
			} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			t.Setenv("PATH", dir)
			t.Setenv("DOCKER_AUTH_CONFIG", c.env)
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			settings := dockerFromFlags(flags, t.Output())
			if err := flags.Set("config", dir); err != nil {
				t.Fatal(err)
			}
			var stack spec.Stack
			for _, image := range c.images {
				stack.Services = append(stack.Services, spec.Service{Spec: swarm.ServiceSpec{
					Annotations: swarm.Annotations{Labels: map[string]string{v1alpha1.LabelImage: image}},
				}})
			}

			logins, err := client.LoginsFor(&stack, settings.authFor)

			if got := logins[secrets.RegistryOf(c.images[0])].Password; err != nil || got != c.want {
				t.Errorf("got the password %q, want %q: %v", got, c.want, err)
			}
		})
	}
}

func TestLogout(t *testing.T) {
	u := newUser(t).withShop()
	u.run("logout shop", exitOK, "no login of its own")
	if _, err := secrets.EnsureKey(t.Context(), u.swarm); err != nil {
		t.Fatal(err)
	}
	logins := secrets.Credentials{"a.example": {Password: "a"}, "b.example": {Password: "b"}, "docker.io": {Password: "c"}}
	if err := secrets.Publish(t.Context(), u.swarm, "shop", logins); err != nil {
		t.Fatal(err)
	}
	has := func(want ...string) {
		t.Helper()
		if got, err := client.New(u.swarm).SealedLogins(t.Context(), "shop"); err != nil || !slices.Equal(got, want) {
			t.Errorf("the stack has logins for %q, want %q: %v", got, want, err)
		}
	}

	u.run("logout", exitOther, "For example: stackop logout shop")
	u.run("logout shpo", exitOther, "did you mean shop?")
	u.run("logout shop a.example c.example", exitOther, `no login of its own for "c.example"`)
	has("a.example", "b.example", "docker.io")
	u.run("logout shop https://index.docker.io/v1/", exitOK, "for docker.io")
	has("a.example", "b.example")
	u.run("logout shop", exitOK, "for a.example, b.example")
	has()
}
