package lab

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackop/stackop/internal/stackfile/manifest"
)

// quickSoak is the soak of every test that names none.
const quickSoak = "2s"

var placeholder = regexp.MustCompile(`\$\{([A-Z_]+)(:-[^}]*)?\}`)

// Expand makes a text of a template. It takes the tabs of Go's indentation off
// each line, and fills ${NAME} and ${NAME:-default} from vars, each NAME=VALUE.
// ${PROBE} is the probe's repository, and ${STACK} the stack's name.
func (s *Stack) Expand(template string, vars ...string) string {
	values := map[string]string{"PROBE": Registry + "/probe", "STACK": s.Name}
	for _, pair := range vars {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	var text strings.Builder
	for line := range strings.Lines(strings.TrimPrefix(template, "\n")) {
		text.WriteString(strings.TrimLeft(line, "\t"))
	}
	return placeholder.ReplaceAllStringFunc(text.String(), func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		if value, set := values[parts[1]]; set {
			return value
		}
		if fallback, has := strings.CutPrefix(parts[2], ":-"); has {
			return fallback
		}
		return match
	})
}

// Compose expands the template of a Compose file, and gives it a short soak unless it has one.
func (s *Stack) Compose(template string, vars ...string) string {
	s.t.Helper()
	return s.encode(s.parse(template, vars))
}

// Manifest is Compose as a Stack manifest, whose spec is the file's top-level x-stackop.
func (s *Stack) Manifest(template string, vars ...string) string {
	s.t.Helper()
	compose := s.parse(template, vars)
	spec := entry(compose, manifest.Extension)
	for i := 0; i < len(compose.Content); i += 2 {
		if compose.Content[i].Value == manifest.Extension {
			compose.Content = append(compose.Content[:i], compose.Content[i+2:]...)
		}
	}
	spec.Style = 0
	*entry(spec, "compose") = *compose
	root := &yaml.Node{Kind: yaml.MappingNode}
	entry(root, "apiVersion").SetString("stackop.swarm/v1alpha1")
	entry(root, "kind").SetString("Stack")
	entry(entry(root, "metadata"), "name").SetString(s.Name)
	*entry(root, "spec") = *spec
	return s.encode(root)
}

func (s *Stack) parse(template string, vars []string) *yaml.Node {
	s.t.Helper()
	text := s.Expand(template, vars...)
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		s.t.Fatalf("the test's own Compose file does not parse: %v\n%s", err, text)
	}
	root := document.Content[0]
	if soak := entry(entry(entry(root, manifest.Extension), "rollout"), "soak"); soak.Value == "" {
		soak.SetString(quickSoak)
	}
	return root
}

func (s *Stack) encode(root *yaml.Node) string {
	s.t.Helper()
	text, err := yaml.Marshal(root)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(text)
}

// entry returns a mapping's value for key, and adds an empty mapping if there is none.
func entry(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	value := &yaml.Node{Kind: yaml.MappingNode}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

// Write puts a file in Dir, and returns its path.
func (s *Stack) Write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}
