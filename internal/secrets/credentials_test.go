package secrets_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// keyed is a swarm with a key, which it remembers as a controller's mount would show it.
type keyed struct {
	*model.Swarm
	t       *testing.T
	private string
	created []swarm.ConfigSpec
}

func newKeyed(t *testing.T) *keyed {
	k := &keyed{Swarm: model.New(model.Options{}), t: t}
	must(secrets.EnsureKey(t.Context(), k))
	return k
}

func (k *keyed) CreateSecret(ctx context.Context, spec swarm.SecretSpec) (string, error) {
	k.private = string(spec.Data)
	return k.Swarm.CreateSecret(ctx, spec)
}

func (k *keyed) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	k.created = append(k.created, spec)
	return k.Swarm.CreateConfig(ctx, spec)
}

func (k *keyed) publish(stack, password string, hosts ...string) swarm.ConfigSpec {
	c := secrets.Credentials{}
	for _, host := range hosts {
		c[host] = registry.AuthConfig{Username: "me", Password: password}
	}
	must(0, secrets.Publish(k.t.Context(), k, stack, c))
	return k.created[len(k.created)-1]
}

func load(t *testing.T, files map[string]string) (*secrets.Keyring, error) {
	dir := t.TempDir()
	for name, content := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return secrets.LoadKeyring(dir)
}

func dockerConfig(host, pair string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(pair)))
}

func password(l secrets.Logins, image string) string {
	auth, _ := l.For(image)
	return must(registry.DecodeAuthConfig(auth)).Password
}

func TestRegistryOf(t *testing.T) {
	for image, want := range map[string]string{
		"nginx":                       "docker.io",
		"team/app:1":                  "docker.io",
		"index.docker.io/team/app":    "docker.io",
		"registry-1.docker.io/a/b":    "docker.io",
		"localhost/app":               "localhost",
		"Registry.example:5000/app:1": "registry.example:5000",
		"not an image":                "",
	} {
		if got := secrets.RegistryOf(image); got != want {
			t.Errorf("RegistryOf(%q) = %q, want %q", image, got, want)
		}
	}
}

func TestNewestLoginWinsForEachRegistry(t *testing.T) {
	k := newKeyed(t)
	older := k.publish("shop", "older-password", "a.example", "https://index.docker.io/v1/")
	newer := k.publish("shop", "newer-password", "a.example")
	if text := fmt.Sprint(older.Labels, string(older.Data)); strings.Contains(text, "older-password") {
		t.Fatalf("the password can be read in %q", text)
	}
	ring := must(load(t, map[string]string{
		secrets.KeyTarget:          k.private + "\n",
		secrets.RegistryAuthTarget: "\uFEFF" + `{"auths": {"a.example": {"username": "me", "password": "x"}, "b.example": {"auth": "bWU6YTpi"}}}`,
	}))

	logins := must(ring.Open([][]byte{older.Data, newer.Data}))

	for image, want := range map[string]string{
		"a.example/app": "newer-password", "team/app": "older-password", "b.example/app": "a:b", "a.example:5000/app": "", "c.example/app": "",
	} {
		if got := password(logins, image); got != want {
			t.Errorf("%s gets the password %q, want %q", image, got, want)
		}
	}
	if got := password(must(ring.Open(nil)), "team/app"); got != "" {
		t.Errorf("another stack gets the password %q", got)
	}
}

func TestFingerprintFollowsThePlaintext(t *testing.T) {
	k := newKeyed(t)
	sealed := func(password string) string {
		ring := must(load(t, map[string]string{secrets.KeyTarget: k.private}))
		_, fingerprint := must(ring.Open([][]byte{k.publish("shop", password, "a.example").Data})).For("a.example/app")
		return fingerprint
	}
	mounted := func(password string) string {
		ring := must(load(t, map[string]string{secrets.RegistryAuthTarget: dockerConfig("a.example", "me:"+password)}))
		_, fingerprint := must(ring.Open(nil)).For("a.example/app")
		return fingerprint
	}
	for name, of := range map[string]func(string) string{"sealed": sealed, "mounted, with no key": mounted} {
		if first, again, other := of("one"), of("one"), of("two"); first == "" || first != again || first == other {
			t.Errorf("%s: one password gives %q and %q, and another %q", name, first, again, other)
		}
	}
}

func TestOpenKeepsWhatItCan(t *testing.T) {
	k, stranger := newKeyed(t), newKeyed(t)
	good := k.publish("shop", "good", "a.example").Data
	ring := must(load(t, map[string]string{secrets.KeyTarget: k.private}))

	for name, bad := range map[string][]byte{
		"another key": stranger.publish("shop", "bad", "a.example").Data,
		"cut short":   good[:len(good)-5],
		"not sealed":  []byte("{}"),
	} {
		logins, err := ring.Open([][]byte{good, bad})
		if err == nil || !strings.Contains(err.Error(), "--with-registry-auth") || password(logins, "a.example/app") != "good" {
			t.Errorf("%s: got the password %q and the error %v", name, password(logins, "a.example/app"), err)
		}
	}
	if _, err := (*secrets.Keyring)(nil).Open([][]byte{good}); !errors.Is(err, secrets.ErrNoKey) {
		t.Errorf("with no keyring, got %v", err)
	}
}

func TestBadSecretsAreNamedAndNeverQuoted(t *testing.T) {
	for _, c := range []struct{ target, content, want string }{
		{secrets.KeyTarget, "hunter2", "not an age identity"},
		{secrets.RegistryAuthTarget, "hunter2", "not a Docker config.json"},
		{secrets.RegistryAuthTarget, `{"auths": {"a.example": {}}, "credsStore": "hunter2"}`, "credential helper"},
		{secrets.RegistryAuthTarget, dockerConfig("a.example", "hunter2"), "NAME:PASSWORD"},
	} {
		_, err := load(t, map[string]string{c.target: c.content})
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || !strings.Contains(text, c.target) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %v, want %q", c.content, err, c.want)
		}
	}
}

func TestPublishNeedsAKeyOnlyForALogin(t *testing.T) {
	s := model.New(model.Options{})
	if err := secrets.Publish(t.Context(), s, "shop", secrets.Credentials{"a.example": {ServerAddress: "a.example"}}); err != nil {
		t.Errorf("with no login, got %v", err)
	}
	if err := secrets.Publish(t.Context(), s, "shop", secrets.Credentials{"a.example": {IdentityToken: "x"}}); !errors.Is(err, secrets.ErrNoKey) {
		t.Errorf("with a login, got %v", err)
	}
	if writes := s.Writes(); len(writes) > 0 {
		t.Errorf("wrote %q", writes.Strings())
	}
}

func TestObsolete(t *testing.T) {
	k := newKeyed(t)
	covered := k.publish("shop", "1", "a.example", "b.example")
	k.publish("blog", "2", "a.example")
	k.publish("shop", "3", "a.example", "c.example")
	k.publish("shop", "4", "a.example", "b.example")
	newerFormat := k.publish("shop", "5", "c.example")
	configs := must(k.Configs(t.Context(), engine.Filter{}))
	configs[slices.IndexFunc(configs, func(c swarm.Config) bool { return c.Spec.Name == newerFormat.Name })].Spec.Labels[v1alpha1.LabelFormat] = "999"

	if got := secrets.Obsolete(configs); len(got) != 1 || got[0].Spec.Name != covered.Name {
		t.Errorf("got %d obsolete configs, want only the first: %v", len(got), got)
	}
}
