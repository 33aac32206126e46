package secrets_test

import (
	"testing"

	"github.com/stackop/stackop/internal/secrets"
)

func TestDropEndsOnlyOlderLoginsOfItsRegistries(t *testing.T) {
	k := newKeyed(t)
	sealed := k.publish("shop", "sealed", "a.example", "b.example", "c.example", "d.example")
	must(0, secrets.Drop(t.Context(), k, "shop", []string{"a.example", "b.example", "d.example"}))
	drop := k.created[len(k.created)-1]
	renewed := k.publish("shop", "renewed", "d.example")
	ring := must(load(t, map[string]string{secrets.KeyTarget: k.private, secrets.RegistryAuthTarget: dockerConfig("a.example", "me:mounted")}))

	logins := must(ring.Open([][]byte{sealed.Data, drop.Data, renewed.Data}))

	for image, want := range map[string]string{"a.example/app": "mounted", "b.example/app": "", "c.example/app": "sealed", "d.example/app": "renewed"} {
		if got := password(logins, image); got != want {
			t.Errorf("%s gets the password %q, want %q", image, got, want)
		}
	}
	if auth, fingerprint := logins.For("b.example/app"); auth == "" || fingerprint == "" {
		t.Error("nothing would be sent in place of the dropped login, so Swarm would keep it")
	}
	if _, err := (*secrets.Keyring)(nil).Open([][]byte{drop.Data}); err != nil {
		t.Errorf("a drop needs no key, and got %v", err)
	}
}
