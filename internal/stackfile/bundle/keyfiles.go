package bundle

import (
	"strings"
	"unicode"

	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// readKeyFiles adds the entries of the files that a service names under one field, such as env_file, to another,
// such as environment. The service's own entries win.
func (l *loader) readKeyFiles(service *tree.Node, from, to string) {
	if isReset(service) {
		return
	}
	var entries []*tree.Node
	for _, file := range service.Take(from).Children() {
		read, err := l.readKeyFile(file, l.variablesOf(service))
		if err != nil {
			l.envFileErrors[service.Key] = err
			return
		}
		entries = append(entries, read...)
	}
	if len(entries) > 0 {
		own := service.Ensure(to)
		own.SetMapping(append(entries, own.Children()...))
	}
}

func (l *loader) readKeyFile(file *tree.Node, variables manifest.Variables) ([]*tree.Node, error) {
	path := file.Get("path")
	if required := file.Get("required"); required != nil && !required.IsTrue() && l.isMissing(path.Text) {
		return nil, nil
	}
	data, err := l.readNamed(path)
	if err != nil {
		return nil, err
	}
	data, decrypted, err := l.decryptVariables(path.Text, data)
	if err != nil {
		return nil, err
	}
	warnings := &l.warnings
	if file.Get("format").String() == "raw" {
		warnings = nil
	}
	entries, err := parseKeyFile(path.Text, data, variables.Lookup, warnings)
	if decrypted {
		for _, entry := range entries {
			l.decrypted.addValue(entry.Text)
		}
	}
	return entries, err
}

// parseKeyFile reads an env_file as `docker stack deploy` does: a value is all
// that follows the first =, and a name alone takes the variable's value, if it is
// set. docker/cli's own reader knows no lines, and its errors repeat the values.
func parseKeyFile(
	file string, data []byte, lookup func(string) (string, bool), warnings *tree.Warnings,
) ([]*tree.Node, error) {
	text, err := readText(file, data)
	if err != nil {
		return nil, err
	}
	var entries []*tree.Node
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimLeftFunc(line, unicode.IsSpace)
		if line == "" || line[0] == '#' {
			continue
		}
		entry := &tree.Node{Kind: tree.String, Position: tree.Position{File: file, Line: i + 1}}
		var given bool
		entry.Key, entry.Text, given = strings.Cut(line, "=")
		// Docker refuses `export`, so no running stack depends on another reading of it.
		entry.Key = strings.TrimPrefix(entry.Key, "export ")
		if entry.Key == "" || strings.ContainsAny(entry.Key, " \t") {
			return nil, entry.Errorf("the line is not NAME=VALUE; put each on one line, with no space before the =")
		}
		if given {
			warnOfShellSyntax(entry, warnings)
		} else {
			entry.Text, given = lookup(entry.Key)
		}
		if given {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// warnOfShellSyntax points out what a shell and Docker Compose would take out of a value, and Docker keeps.
func warnOfShellSyntax(entry *tree.Node, warnings *tree.Warnings) {
	value := entry.Text
	switch trimmed := strings.TrimSpace(value); {
	case len(trimmed) > 1 && strings.ContainsAny(trimmed[:1], `"'`) && trimmed[len(trimmed)-1] == trimmed[0]:
		warnings.Add(entry, "the quotes become part of the value of %s, as with `docker stack deploy`; remove them",
			entry.Key)
	case strings.Contains(value, " #"):
		warnings.Add(entry, "the # and what follows become part of the value of %s; put a comment on its own line",
			entry.Key)
	case trimmed != value:
		warnings.Add(entry, "the spaces around the value of %s become part of it; remove them", entry.Key)
	case strings.Contains(value, "${"):
		warnings.Add(entry, "no variable is replaced in an env_file; set %s under environment if that is meant",
			entry.Key)
	}
}
