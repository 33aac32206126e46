package bundle

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func salt(text string) func() ([]byte, error) {
	return func() ([]byte, error) { return []byte(text), nil }
}

func withSecret(value string) files {
	return files{"compose.yml": web("secrets: [db]") + "secrets: {db: {file: the password}}", "the password": value}
}

func TestASecretsValueIsOnlyInTheSecret(t *testing.T) {
	f := files{"the password": "hunter2", "compose.yml": web("secrets: [db, api]") +
		"secrets: {db: {file: the password, template_driver: golang}, api: {environment: TOKEN, labels: [a=it's]}}"}
	for _, inline := range []bool{false, true} {
		b := f.mustLoad(t, Options{Environ: []string{"TOKEN=hunter2"}, Salt: salt("s"), Inline: inline, Strict: true})
		api, db := b.Secrets[0], b.Secrets[1]
		want(t, []string{string(api.Data), string(db.Data)}, []string{"hunter2", "hunter2"})
		want(t, db.Labels, compose.ContentLabels("shop", nil))
		if bytes.Contains(b.Manifest, []byte("hunter2")) {
			t.Errorf("the manifest holds the value:\n%s", b.Manifest)
		}
		const labels = "-l com.docker.stack.namespace=shop -l stackop.kind=Content -l stackop.stack=shop "
		want(t, db.Command, "docker secret create "+labels+"--template-driver golang "+db.Name+" 'the password'")
		want(t, api.Command, `printf %s "$TOKEN" | docker secret create -l 'a=it'\''s' `+labels+api.Name+" -")
		want(t, b.Stack.Objects[1], spec.Object{Kind: spec.Secret, Name: db.Name, Content: db.Name, Stock: "shop_db"})
	}
}

func TestASecretsNameFollowsItsValueAndTheSalt(t *testing.T) {
	name := func(value string, salt func() ([]byte, error)) string {
		return withSecret(value).mustLoad(t, Options{Salt: salt}).Secrets[0].Name
	}
	// The name pins the hash's parameters: others would restart every consumer.
	const pinned = "shop_db-04f043bd508d09c5"
	want(t, name("a", salt("one")), pinned)
	if name("b", salt("one")) == pinned || name("a", salt("two")) == pinned {
		t.Error("the name ignores the value or the salt")
	}
	if name("a", nil) != name("b", nil) {
		t.Error("with no salt, the name tells values apart")
	}
}

func TestTheSaltIsAskedForOnlyWhenNeeded(t *testing.T) {
	down := errors.New("no leader")
	options := Options{Salt: func() ([]byte, error) { return nil, down }}
	files{"compose.yml": web("secrets: [s]") + "secrets: {s: {external: true}}"}.mustLoad(t, options)
	if _, err := withSecret("a").load(t, options); !errors.Is(err, down) {
		t.Errorf("error = %v, want the salt's", err)
	}
}

func TestAConfigKeepsItsBytesAndItsNameInBothModes(t *testing.T) {
	for _, content := range []string{
		"plain\n", "no end", "$HOME ${A} $$\n", "crlf\r\n", "\uFEFFmark", "  indented\n\n\n", "\ttab \n trailing \n",
		"\n", "null", "1.10", "a: b\n---\n...\n", "\x00\xff binary", "\x1b[0m\u0085\u2028", strings.Repeat("long line ", 500),
	} {
		f := files{"compose.yml": web("configs: [c]") + "configs: {c: {file: c, name: page}}", "c": content}
		applied, rendered := f.mustLoad(t, Options{}), f.mustLoad(t, Options{Inline: true})
		inline := stored(t, rendered).Objects[0]
		want(t, []string{string(applied.Configs[0].Data), string(inline.Inline.Data)}, []string{content, content})
		want(t, []string{inline.Name, inline.Stock}, []string{applied.Configs[0].Name, "page"})
		want(t, len(rendered.Configs), 0)

		again := files{"compose.yml": string(rendered.Manifest)}.mustLoad(t, Options{})
		want(t, string(again.Manifest), string(applied.Manifest))
	}
}

func TestAnUnusedObjectIsNeitherReadNorCreated(t *testing.T) {
	b := files{"compose.yml": web() + "secrets: {s: {file: absent}}"}.mustLoad(t, Options{})
	want(t, len(b.Secrets), 0)
	wantWords(t, strings.Join(b.Warnings, "\n"), "line 5: secrets.s: is not created")
}
