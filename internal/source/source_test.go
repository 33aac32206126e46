package source_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/stackfile/manifest"
)

const (
	head    = "apiVersion: source.stackop.swarm/v1alpha1\nkind: Source\nmetadata: {name: infra}\nspec:\n"
	https   = "git: {url: 'https://git.example/ops/infra.git'}"
	pattern = "discover: apps/*/compose.yml"
	hostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
)

// sealed has the form of a sealed value, and unseal opens it.
func sealed(value string) string {
	return fmt.Sprintf("%q", "-----BEGIN AGE ENCRYPTED FILE-----|"+value+"|-----END AGE ENCRYPTED FILE-----")
}

func unseal(text string) ([]byte, error) { return []byte(strings.Split(text, "|")[1]), nil }

func manifestOf(spec ...string) []byte {
	return []byte(head + "  " + strings.Join(spec, "\n  ") + "\n")
}

func says(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error with %q", err, word)
		}
	}
}

func TestFaultsInAManifest(t *testing.T) {
	git := func(fields string) string { return "git: {url: 'https://git.example/ops/infra.git', " + fields + "}" }
	ssh := func(fields string) string { return "git: {url: 'git@git.example:ops/infra.git', " + fields + "}" }
	for name, c := range map[string]struct{ spec, says []string }{
		"no URL":             {[]string{"git: {branch: main}", pattern}, []string{"line 5", "spec.git.url", "missing"}},
		"a local path":       {[]string{"git: {url: /srv/git}", pattern}, []string{"line 5", "spec.git.url"}},
		"a password in it":   {[]string{"git: {url: 'https://me:hunter2@git.example/a/b'}", pattern}, []string{"spec.git.url"}},
		"a plain token":      {[]string{git("token: hunter2"), pattern}, []string{"spec.git.token", "not sealed"}},
		"a plain secret":     {[]string{https, pattern, "webhook: {secret: hunter2}"}, []string{"line 7", "not sealed"}},
		"a plain key":        {[]string{https, pattern, "sopsKeys: [hunter2]"}, []string{"sopsKeys[0]", "not sealed"}},
		"two refs":           {[]string{git("branch: main, tag: v1"), pattern}, []string{"only one of"}},
		"a short hash":       {[]string{git("commit: a1b2c3d"), pattern}, []string{"whole hash"}},
		"a bad range":        {[]string{git("semver: newest"), pattern}, []string{"git.semver"}},
		"a short interval":   {[]string{git("interval: 500ms"), pattern}, []string{"too short"}},
		"a bad authority":    {[]string{git("ca: words"), pattern}, []string{"git.ca"}},
		"no host key":        {[]string{ssh("sshKey: " + sealed("k")), pattern}, []string{"knownHosts", "ssh-keyscan"}},
		"no deploy key":      {[]string{ssh("knownHosts: ['" + hostKey + "']"), pattern}, []string{"sshKey", "missing"}},
		"a key over HTTPS":   {[]string{git("sshKey: " + sealed("k")), pattern}, []string{"needs an SSH URL"}},
		"a misspelt field":   {[]string{https, "discovr: a/*/b"}, []string{"line 6", "did you mean discover"}},
		"no stack":           {[]string{https}, []string{"list the stacks, or set discover"}},
		"no files":           {[]string{https, "stacks: [{name: shop}]"}, []string{"stacks[0].files"}},
		"a path that leaves": {[]string{https, "stacks: [{name: shop, files: [../x.yml]}]"}, []string{"not a path in the repository"}},
		"an absolute path":   {[]string{https, pattern, "defaults: {envFiles: [/run/secrets/key]}"}, []string{"not a path in"}},
		"a stack twice":      {[]string{https, pattern, "stacks: [{name: shop}, {name: Shop}]"}, []string{"listed twice"}},
		"no directory":       {[]string{https, "discover: '*.yml'"}, []string{"has no directory"}},
		"two stars":          {[]string{https, "discover: '**/compose.yml'"}, []string{"not a pattern"}},
		"an unknown after":   {[]string{https, "stacks: [{name: a, files: [a], after: [b]}]"}, []string{`"b" is not a stack`}},
		"a cycle":            {[]string{https, pattern, "stacks: [{name: a, after: [b]}, {name: b, after: [a]}]"}, []string{"comes after itself"}},
		"a cycle by default": {[]string{https, pattern, "defaults: {after: [a]}", "stacks: [{name: a, after: [b]}]"}, []string{"comes after itself"}},
		"no signer":          {[]string{https, pattern, "verify: {allowedSigners: []}"}, []string{"allowedSigners"}},
		"an empty verify":    {[]string{https, pattern, "verify:"}, []string{"allowedSigners"}},
		"a bad signer":       {[]string{https, pattern, "verify: {allowedSigners: [me]}"}, []string{"allowedSigners"}},
		"an unknown forge":   {[]string{git("token: " + sealed("t")), pattern, "commitStatus: {}"}, []string{"commitStatus.forge"}},
		"no token for it":    {[]string{https, pattern, "commitStatus: {forge: Gitea}"}, []string{"needs a token"}},
		"the token for another host": {
			[]string{git("token: " + sealed("t")), pattern, "commitStatus: {forge: Gitea, api: 'https://other.example/api/v1'}"},
			[]string{"another host"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := source.Parse("", manifestOf(c.spec...))
			says(t, err, c.says...)
			if _, isFault := errors.AsType[*manifest.Error](err); !isFault || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%v is no fault in the input, or repeats a credential", err)
			}
		})
	}
}

func TestSampleReadsTheSameHoweverItWasSaved(t *testing.T) {
	data, err := os.ReadFile("../../config/samples/source.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want, err := source.Parse("", data)
	if err != nil || len(want.Spec.Stacks) != 2 {
		t.Fatal(want, err)
	}
	encoded, err := manifest.EncodeSource(*want)
	if err != nil {
		t.Fatal(err)
	}
	suspended, _ := manifest.WithSuspend(data, true)
	resumed, _ := manifest.WithSuspend(suspended, false)
	for name, data := range map[string][]byte{
		"on Windows": []byte("\uFEFF" + strings.ReplaceAll(string(data), "\n", "\r\n")), "encoded": encoded, "resumed": resumed,
	} {
		if got, err := source.Parse("", data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s, it reads as %+v, %v", name, got, err)
		}
		if kind, source := manifest.IdentifySource(data); kind != "Source" || source != "infra" || manifest.Identify(data, nil).Ours {
			t.Errorf("%s, it is taken for %q %q, or for a Stack", name, kind, source)
		}
	}
	if got, err := source.Parse("", suspended); err != nil || !got.Spec.Suspend {
		t.Errorf("suspended, it reads as %+v, %v", got, err)
	}
}

func TestOpenTrimsTokensAndChoosesTheForges(t *testing.T) {
	for status, want := range map[string]string{"{}": "for-git", "{token: " + sealed("own\n") + "}": "own"} {
		parsed, err := source.Parse("", manifestOf(pattern, "commitStatus: "+status,
			"git: {url: 'https://github.com/ops/infra', token: "+sealed("for-git\r\n")+"}"))
		if err != nil {
			t.Fatal(err)
		}
		access, err := source.Open(parsed.Spec, unseal)
		if err != nil || access.Remote.Token != "for-git" || access.Forge.Token != want || access.Forge.Path != "ops/infra" {
			t.Errorf("got %+v, %v", access, err)
		}
	}
}

func TestPlainHTTPGetsAWarning(t *testing.T) {
	for url, want := range map[string]int{"http://git.example/a/b": 1, "https://git.example/a/b": 0} {
		parsed, err := source.Parse("", manifestOf(pattern, "git: {url: '"+url+"'}"))
		if err != nil || len(source.Warnings(parsed.Spec)) != want {
			t.Errorf("%s: %v, want %d warnings", url, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(manifestOf(https, pattern, "stacks: [{name: a, after: [b], variables: {A: 1}}]", "commitStatus: {forge: GitLab}"))
	f.Add([]byte("apiVersion: source.stackop.swarm/v1alpha1\nkind: Sync\nspec: {source: infra, resubmit: [a]}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, name := manifest.IdentifySource(data)
		_, _ = manifest.ParseSync(data)
		parsed, err := source.Parse("", data)
		if err != nil {
			return
		}
		// A manifest that spells its group with escapes is valid, and is not recognised at all.
		if name != "" && name != parsed.Name {
			t.Errorf("the Source %q is filed under %q", parsed.Name, name)
		}
		suspended, err := manifest.WithSuspend(data, !parsed.Spec.Suspend)
		if err != nil {
			t.Fatal(err)
		}
		parsed.Spec.Suspend = !parsed.Spec.Suspend
		if again, err := source.Parse("", suspended); len(suspended) <= manifest.MaxSourceBytes && (err != nil || !reflect.DeepEqual(again, parsed)) {
			t.Errorf("suspending it gives %+v, %v", again, err)
		}
	})
}
