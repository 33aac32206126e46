package compose

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/internal/swarm/spec"
)

func TestObjects(t *testing.T) {
	stack := mustConvert(t, web(`configs: [inline, stored]
secrets: [theirs, vault]
credential_spec: {config: inline}

configs:
  inline: {content: "a $$b", labels: [team=x], template_driver: golang}
  stored: {external: true, name: shop_stored-01, x-stackop: {stock: shop_stored}}
secrets:
  theirs: {external: true}
  vault: {driver: vault, driver_opts: {path: db}}`))

	// The names pin the digest's format: another would restart every consumer.
	const inline, vault = "shop_inline-64fcc991d79a7600", "shop_vault-aa9f7ef778ad7432"
	want := []spec.Object{
		{Kind: spec.Config, Name: inline, Content: inline, Stock: "shop_inline", Inline: &spec.Inline{
			Data: []byte("a $b"),
			Labels: map[string]string{
				"team": "x", "stackop.kind": "Content", "stackop.stack": "shop", "com.docker.stack.namespace": "shop",
			},
			Templating: &swarm.Driver{Name: "golang"},
		}},
		{Kind: spec.Config, Name: "shop_stored-01", Content: "shop_stored-01", Stock: "shop_stored"},
		{Kind: spec.Secret, Name: vault, Content: vault, Stock: "shop_vault", Inline: &spec.Inline{
			Labels: ContentLabels("shop", nil),
			Driver: &swarm.Driver{Name: "vault", Options: map[string]string{"path": "db"}},
		}},
		{Kind: spec.Secret, Name: "theirs"},
	}
	if diff := cmp.Diff(want, stack.Objects); diff != "" {
		t.Error(diff)
	}

	file := func(name string) *swarm.ConfigReferenceFileTarget {
		return &swarm.ConfigReferenceFileTarget{Name: name, UID: "0", GID: "0", Mode: 0o444}
	}
	c := containerOf(stack)
	if diff := cmp.Diff([]*swarm.ConfigReference{
		{ConfigName: inline, Runtime: &swarm.ConfigReferenceRuntimeTarget{}},
		{ConfigName: inline, File: file("inline")},
		{ConfigName: "shop_stored-01", File: file("stored")},
	}, c.Configs); diff != "" {
		t.Error(diff)
	}
	if got := c.Privileges.CredentialSpec.Config; got != inline || c.Secrets[0].SecretID != "" {
		t.Errorf("the credential spec is %q and a secret's ID %q; want names alone", got, c.Secrets[0].SecretID)
	}
}

func TestAContentNameFollowsAllThatCannotBeEdited(t *testing.T) {
	seen := map[string]string{}
	for _, declaration := range []string{
		"content: a",
		"content: b",
		"content: a, labels: {x: y}",
		"content: a, template_driver: golang",
		"content: a, name: " + strings.Repeat("n", 64),
		"content: a, name: " + strings.Repeat("n", 63) + "m",
	} {
		name := mustConvert(t, web("configs: [c]\n\nconfigs: {c: {"+declaration+"}}")).Objects[0].Name
		if other := seen[name]; other != "" || len(name) > maxObjectName {
			t.Errorf("%q is named %s, which is too long or also names %q", declaration, name, other)
		}
		seen[name] = declaration
	}
	encoded := mustConvert(t, web("configs: [c]\n\nconfigs: {c: {content: YQ==, x-stackop: {encoding: base64}}}"))
	if got := seen[encoded.Objects[0].Name]; got != "content: a" {
		t.Errorf("base64 of a has the name of %q", got)
	}
}
