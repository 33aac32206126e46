package spec

import (
	"fmt"
	"slices"
	"strings"
)

// aliases are other names that people know a field by.
var aliases = map[string]string{
	"env":              fieldEnvironment,
	"args":             "command",
	"mounts":           "volumes",
	"container_labels": fieldLabels,
	"service_labels":   fieldServiceLabels,
	"scale":            FieldReplicas,
	"restart":          "deploy.restart_policy",
	"constraints":      "deploy.placement.constraints",
}

// ParseField normalises an entry of `ignore`. An entry covers all that is
// under it, so deploy.labels.traefik covers every label that starts with
// "traefik.". The word "deploy." may be left out, and a final ".*" added.
func ParseField(entry string) (string, error) {
	name := strings.TrimSuffix(strings.TrimSpace(entry), ".*")
	head, _, _ := strings.Cut(name, ".")
	if alias, found := aliases[head]; found {
		name = alias + name[len(head):]
	}
	if strings.Contains(name, "*") {
		return "", fmt.Errorf("%q: a wildcard can only follow the last dot, as in deploy.labels.traefik.*", entry)
	}
	for _, candidate := range []string{name, "deploy." + name} {
		if isField(candidate) {
			return candidate, nil
		}
	}
	legal := each(fields, func(f field) string {
		if f.entries != nil {
			return f.name + "[.KEY]"
		}
		return f.name
	})
	slices.Sort(legal)
	return "", fmt.Errorf("%q is not a field; use one of these, or a parent such as deploy.resources: %s",
		entry, strings.Join(legal, ", "))
}

func isField(name string) bool {
	return !strings.HasSuffix(name, ".") && slices.ContainsFunc(fields, func(f field) bool {
		return covers(name, f.name) || (f.entries != nil && covers(f.name, name))
	})
}

// covers reports whether name is parent, or is under it.
func covers(parent, name string) bool {
	rest, found := strings.CutPrefix(name, parent)
	return found && (rest == "" || rest[0] == '.')
}

func (s *Service) ignores(name string) bool {
	return slices.ContainsFunc(s.Ignore, func(entry string) bool { return covers(entry, name) })
}
