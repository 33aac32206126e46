package bundle

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// readVariables collects the variables. The env files override the files' own, and the environment overrides both.
func (l *loader) readVariables(doc *manifest.Document, sources []*source) error {
	values := map[string]string{}
	if doc != nil {
		maps.Copy(values, doc.Stack.Spec.Variables)
	}
	for _, s := range sources {
		own, err := manifest.TakeVariables(s.settings)
		if err != nil {
			return err
		}
		maps.Copy(values, own)
	}
	environment := map[string]string{}
	for _, entry := range l.Environ {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			environment[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		// A shell sets USER or HOSTNAME unasked, and the same file stored directly would not see them.
		if value, set := environment[name]; set && value != values[name] {
			l.warnings.Add(sources[0].root,
				"the environment overrides the file's own variable %s; unset it, or override it with --env-file", name)
		}
	}
	maps.Copy(values, environment)

	for _, name := range l.EnvFiles {
		data, err := l.readFile(name)
		if err != nil {
			return tree.Position{File: name}.Errorf("cannot be read (%v); check the path after --env-file", err)
		}
		if err := parseDotEnv(name, data, values, environment, &l.warnings); err != nil {
			return err
		}
	}
	l.variables = manifest.Variables{
		Values: values, Advice: l.variableAdvice(filepath.Join(sources[0].dir, ".env")), Origin: manifest.Given,
	}
	return nil
}

// variableAdvice says how to set a variable. Docker Compose reads the .env beside a
// file unasked and `docker stack deploy` does not, so it looks there first.
func (l *loader) variableAdvice(dotEnv string) func(name string) string {
	var beside map[string]string
	return func(name string) string {
		if beside == nil {
			beside = map[string]string{}
			if data, err := l.readFile(dotEnv); err == nil {
				_ = parseDotEnv(dotEnv, data, beside, nil, nil) // the variables before a faulty line still count
			}
		}
		if _, there := beside[name]; there {
			return "it is in " + dotEnv + ", which is read only with `--env-file " + dotEnv + "`"
		}
		return "export it, or give it with --env-file"
	}
}
