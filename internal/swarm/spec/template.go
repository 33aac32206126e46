package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
)

var templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// UsesTemplate reports whether text has a template, which Swarm fills for each task, with one of the fields.
func UsesTemplate(text string, fields ...string) bool {
	return strings.Contains(text, "{{") && slices.ContainsFunc(templateAction.FindAllString(text, -1),
		func(action string) bool {
			return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(action, field) })
		})
}

// TaskUsesTemplate is UsesTemplate for every part of a spec in which Swarm fills templates.
func TaskUsesTemplate(s swarm.ServiceSpec, fields ...string) bool {
	container := theContainer.read(&s)
	texts := append([]string{container.Hostname}, container.Env...)
	for _, m := range container.Mounts {
		texts = append(texts, m.Source, m.Target)
		for _, value := range valueOf(valueOf(m.VolumeOptions).DriverConfig).Options {
			texts = append(texts, value)
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool { return UsesTemplate(text, fields...) })
}
