package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

const contentStack = `
	x-stackop: {historyLimit: ${LIMIT:-10}}
	services:
	  web:
	    image: ${PROBE}:1
	    environment: {MODE: ${MODE:-serve}}
	    configs: [site]
	  api:
	    image: ${PROBE}:1
	    secrets: [token]
	configs: {site: {file: ./site.conf}}
	secrets: {token: {file: ./token.txt}}`

func writeContent(s *lab.Stack, site, token string) {
	s.Write("site.conf", site)
	s.Write("token.txt", token)
}

// mounted returns the content of the config that web mounts.
func mounted(t *testing.T, s *lab.Stack) string {
	t.Helper()
	config, err := s.Lab.Engine(t).Config(t.Context(), containerOf(s, "web").Configs[0].ConfigID)
	if err != nil {
		t.Fatal(err)
	}
	return string(config.Spec.Data)
}

// wantHidden fails the test if a config, a service or a controller's log has text.
func wantHidden(t *testing.T, s *lab.Stack, text string) {
	t.Helper()
	places := map[string]string{"the controllers' logs": s.Lab.ControllerLogs()}
	configs, err := s.Lab.Engine(t).Configs(t.Context(), engine.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	for _, config := range configs {
		places["the config "+config.Spec.Name] = fmt.Sprint(config.Spec.Labels, string(config.Spec.Data))
	}
	services, err := json.Marshal(s.Services())
	if err != nil {
		t.Fatal(err)
	}
	places["a service"] = string(services)
	for place, content := range places {
		if strings.Contains(content, text) || strings.Contains(content, base64.RawStdEncoding.EncodeToString([]byte(text))) {
			t.Errorf("%q can be read in %s", text, place)
		}
	}
}

// moby/moby#35048
func TestEditedFileRollsOnlyItsConsumer(t *testing.T) {
	s := sideBySide(t)
	writeContent(s, "first", "the-first-token")
	s.Apply(contentStack).OK(t)

	api := s.Mark("api")
	s.Write("site.conf", "second")
	apply := s.Background(t, s.Lab.Binary(t), s.ApplyArgs(contentStack)...)
	s.AwaitRunning("web-canary", 1)
	apply.Wait().OK(t)
	api.Untouched()
	if got := mounted(t, s); got != "second" {
		t.Errorf("web mounts %q", got)
	}

	web, before := s.Mark("web"), containerOf(s, "api").Secrets[0].SecretID
	s.Write("token.txt", "the-second-token")
	output := s.Apply(contentStack).Exits(t, 0).Output()
	web.Untouched()
	if s.AwaitRunning("api", 1)[0].Spec.ContainerSpec.Secrets[0].SecretID == before {
		t.Error("api still has the old secret")
	}
	if strings.Contains(output, "the-second-token") {
		t.Errorf("apply printed the secret:\n%s", output)
	}
	wantHidden(t, s, "the-second-token")
}

// terraform-provider-docker#381
func TestOldConfigOutlivesARotationThatFails(t *testing.T) {
	s := sideBySide(t)
	writeContent(s, "first", "token")
	s.Apply(contentStack).OK(t)
	s.Write("site.conf", "second")
	s.Apply(contentStack).OK(t)

	s.Write("site.conf", "third")
	s.Apply(contentStack, "MODE=crash").Exits(t, 3)
	if got := mounted(t, s); got != "second" {
		t.Errorf("after the failure web mounts %q", got)
	}

	s.Stackop("rollback", s.Name, "--revision", "1").OK(t)
	s.AwaitStatus("the rollback is in force", func(status v1alpha1.StackStatus) bool { return status.StableRevision == 4 })
	if got := mounted(t, s); got != "first" {
		t.Errorf("after the rollback web mounts %q", got)
	}
}

func TestContentIsCollectedWithItsRevision(t *testing.T) {
	s := sideBySide(t)
	compose := strings.ReplaceAll(contentStack, "image: ${PROBE}:1", "image: ${PROBE}:1\n    deploy: {replicas: 0}")
	secrets := func() []string { return strings.Fields(s.Docker("secret", "ls", "-q", "-f", "name="+s.Name).OK(t)) }
	for n := range 4 {
		writeContent(s, fmt.Sprint("site ", n), fmt.Sprint("token ", n))
		s.Apply(compose, "LIMIT=1").OK(t)
	}

	lab.Eventually(t, "only the content of two revisions is left", func() error {
		var left []string
		for _, config := range s.Configs(v1alpha1.KindContent) {
			left = append(left, string(config.Spec.Data))
		}
		slices.Sort(left)
		if n := len(secrets()); n != 2 || !slices.Equal(left, []string{"site 2", "site 3"}) {
			return fmt.Errorf("there are %d secrets, and the configs %q", n, left)
		}
		return nil
	})

	s.Do(v1alpha1.VerbDelete)
	if configs, secrets := s.Configs(v1alpha1.KindContent), secrets(); len(configs)+len(secrets) > 0 {
		t.Errorf("delete left %d configs and %d secrets", len(configs), len(secrets))
	}
}

// moby/moby#29293
func TestApplyStraightAfterDelete(t *testing.T) {
	s := sideBySide(t)
	const compose = `services: {web: {image: "${PROBE}:1", environment: {DRAIN: 5s}}}`
	s.Apply(compose).OK(t)
	old := s.AwaitRunning("web", 1)[0]

	deletion := s.Act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	apply := s.Background(t, s.Lab.Binary(t), s.ApplyArgs(compose)...)

	lab.Eventually(t, "a new task exists", func() error {
		ids := lab.IDs(s.Tasks("web"))
		if len(ids) > 1 {
			t.Fatalf("a new task was made before the old one had exited: %s", ids)
		}
		if len(ids) == 0 || ids[0] == old.ID {
			return fmt.Errorf("the tasks are %s", ids)
		}
		return nil
	})
	apply.Wait().OK(t)
	deletion.Await(v1alpha1.PhaseDone)
	s.Runs("web", 1, "1")
}
