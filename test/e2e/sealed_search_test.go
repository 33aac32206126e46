package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

// transcript is all that some commands have printed.
type transcript struct{ strings.Builder }

func (t *transcript) add(result lab.Result) lab.Result {
	t.WriteString(result.Output())
	return result
}

// privatePart returns a line of an OpenSSH ed25519 key that is not also part of the public key.
func privatePart(key []byte) string {
	return strings.Split(string(key), "\n")[4]
}

// spellings returns text, and what base64 makes of it at each of the three offsets that it can have in a longer text.
func spellings(text string) []string {
	all := []string{text}
	for skip := range 3 {
		rest := text[skip:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return all
}

// reports returns, by where it is, all that is meant for people to read: labels, logs and the output of commands.
func reports(t *testing.T, s *lab.Stack, said *transcript) map[string]string {
	t.Helper()
	for _, command := range [][]string{
		{"source", "status", s.Name}, {"source", "ls", "-o", "json"}, {"doctor"},
		{"status", s.Name, "-o", "json"}, {"history", s.Name, "-o", "json"},
		{"show", s.Name, "--show-env"}, {"show", s.Name, "--revision", "1", "--show-env", "-o", "json"},
		{"diff", s.Name, "1", "--show-env"}, {"rollback", s.Name, "--dry-run", "--show-env"},
	} {
		said.add(s.Stackop(command...))
	}
	places := map[string]string{"the controllers' logs": s.Lab.ControllerLogs(), "the output of a command": said.String()}
	configs, err := s.Lab.Engine(t).Configs(t.Context(), engine.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	for _, config := range configs {
		places["the labels of the config "+config.Spec.Name] = fmt.Sprint(config.Spec.Labels)
	}
	return places
}

// specs returns, by where it is, the data of every config, every service, and what can be read of every secret.
func specs(t *testing.T, s *lab.Stack) map[string]string {
	t.Helper()
	e := s.Lab.Engine(t)
	configs, configsErr := e.Configs(t.Context(), engine.Filter{})
	services, servicesErr := e.Services(t.Context(), engine.Filter{})
	secrets, secretsErr := e.Secrets(t.Context(), engine.Filter{})
	encoded, err := json.Marshal([]any{services, secrets})
	if err := errors.Join(configsErr, servicesErr, secretsErr, err); err != nil {
		t.Fatal(err)
	}
	places := map[string]string{"a service, or a secret's labels": string(encoded)}
	for _, config := range configs {
		places["the config "+config.Spec.Name] = string(config.Spec.Data)
	}
	return places
}

// placesWith names the places that have text in any spelling.
func placesWith(places map[string]string, text string) (found []string) {
	for place, content := range places {
		if slices.ContainsFunc(spellings(text), func(spelling string) bool { return strings.Contains(content, spelling) }) {
			found = append(found, place)
		}
	}
	return found
}

// wantNoPlaintext fails the test if any of the secrets can be read in the swarm, in a log or in a command's output.
func wantNoPlaintext(t *testing.T, s *lab.Stack, said *transcript, secrets ...string) {
	t.Helper()
	places := reports(t, s, said)
	maps.Copy(places, specs(t, s))
	for _, secret := range secrets {
		if found := placesWith(places, secret); len(found) > 0 {
			t.Errorf("%q can be read in %q", secret, found)
		}
	}
}
