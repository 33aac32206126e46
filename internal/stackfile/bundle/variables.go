package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/stackfile/compose"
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
			return tree.Position{File: name}.Errorf("cannot be read (%v); check the path %s", err,
				cmp.Or(l.Wording.EnvFiles, "after --env-file"))
		}
		if err := l.readDotEnv(name, data, values, environment); err != nil {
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
	if l.Wording.SetVariable != "" {
		return func(string) string { return l.Wording.SetVariable }
	}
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

// devNull, as the env_file of an include, keeps its .env from being read.
const devNull = "/dev/null"

// includedVariables gives those of one entry under s's include. Its env files, or else the .env in its directory,
// set only what the including file's variables do not.
func (l *loader) includedVariables(s *source, entry *tree.Node, dir string) (manifest.Variables, error) {
	files := entry.Get("env_file").Children()
	for _, file := range files {
		s.locate(file)
	}
	if dotEnv := filepath.Join(dir, ".env"); len(files) == 0 && l.isFile(dotEnv) {
		files = append(files, entry.NewText(dotEnv))
	}
	variables := manifest.Variables{
		Values: maps.Clone(s.variables.Values),
		Advice: func(string) string { return "export it, or give it with --env-file or the include's env_file" },
		Origin: manifest.Included,
	}
	for _, file := range files {
		if file.Text == devNull {
			continue
		}
		data, err := l.readNamed(file)
		if err == nil {
			err = l.readDotEnv(file.Text, data, variables.Values, s.variables.Values)
		}
		if err != nil {
			return variables, err
		}
		l.included.bytes += len(data)
	}
	for name, value := range variables.Values {
		if _, isOuter := s.variables.Lookup(name); !isOuter {
			l.included.bytes += len(value)
		}
	}
	return variables, l.included.check(entry)
}

// variablesOf returns the variables of the file that declares a service, a config or a secret.
func (l *loader) variablesOf(n *tree.Node) manifest.Variables {
	if p := l.includedIn[declarationOf(n)]; p != nil {
		return p.variables
	}
	return l.variables
}

// exportIncludedVariables adds to l.variables those that included configs and secrets take their content from.
// Two included files may give one name different values, so a name that is taken gets a number.
func (l *loader) exportIncludedVariables(root *tree.Node) {
	type export struct {
		variable *tree.Node
		value    string
	}
	var exports []export
	taken := map[string]bool{compose.ProfilesVariable: true}
	for _, object := range slices.Concat(root.Get("configs").Children(), root.Get("secrets").Children()) {
		variable := object.Get("environment")
		_, isOuter := l.variables.Lookup(variable.String())
		if value, set := l.variablesOf(object).Lookup(variable.String()); set && !isOuter {
			exports = append(exports, export{variable, value})
		} else {
			taken[variable.String()] = true
		}
	}
	for _, e := range exports {
		name := e.variable.Text
		for i := 2; ; i++ {
			if value, set := l.variables.Lookup(name); !taken[name] && (!set || value == e.value) {
				break
			}
			name = fmt.Sprintf("%s_%d", e.variable.Text, i)
		}
		e.variable.Text, l.variables.Values[name] = name, e.value
	}
}
