package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
)

func aliasExplosion() string {
	text := "    x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("    x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

func TestInvalidManifestsHarmNothing(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(webStack)
	stable := s.Mark()
	const head = "apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nmetadata: {name: ${STACK}}\nspec:\n"
	const web = "  compose:\n    services:\n      web:\n        image: ${PROBE}:2\n"

	for _, c := range []struct {
		name, spec string
		words      []string
	}{
		{"cut short", web + `        command: ["serve", "--po`, []string{"line 9"}},
		{"misspelt field of ours", "  prnue: true\n" + web, []string{"line 5", "prnue"}},
		{"misspelt Compose field", web + "        volumse: [data]\n", []string{"line 9", "volumse"}},
		{"bad duration", "  rollout: {soak: soon}\n" + web, []string{"line 5", "soak"}},
		{"no services", "  compose:\n    services: {}\n", []string{"services"}},
		{"alias explosion", web + aliasExplosion(), []string{"line", "alias"}},
		{"the controller's env file", web + "        env_file: /etc/hostname\n", []string{"line 9", "env_file"}},
		{"the controller's file as a config", web + "        configs: [host]\n    configs:\n      host: {file: /etc/hostname}\n", []string{"line 11", "file"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := s.For(t)
			s.Create(s.Expand(head+c.spec)).Await(v1alpha1.PhaseInvalid, c.words...)
		})
	}

	stable.Untouched()
	if status := s.Status(); status.Revision != 1 || status.StableRevision != 1 {
		t.Errorf("revision %d is the target and %d is in force, want the valid one", status.Revision, status.StableRevision)
	}
	s.Deploy(webStack, "TAG=2")
}

func TestBareComposeFileIsAStack(t *testing.T) {
	s := sideBySide(t)
	s.Create(s.Expand(`services: {web: {image: "${PROBE}:1"}}`), "-l", v1alpha1.LabelStack+"="+s.Name).Await(v1alpha1.PhaseReady)
	s.Runs("web", 1, "1")
}
