package traffic

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"
)

// Where Traefik's labels define each kind of thing, by name.
const (
	routersPrefix     = "traefik.http.routers."
	servicesPrefix    = "traefik.http.services."
	middlewaresPrefix = "traefik.http.middlewares."
)

// traefikLabels are a service's Traefik labels. Their option names ignore case.
type traefikLabels map[string]string

func traefikOf(s swarm.ServiceSpec) traefikLabels { return labelsWhere(s, traefik{}.Owns) }

func under(key, prefix string) bool {
	return len(key) >= len(prefix) && strings.EqualFold(key[:len(prefix)], prefix)
}

func (t traefikLabels) get(key string) string {
	if value, found := t[key]; found {
		return value
	}
	for candidate, value := range t {
		if strings.EqualFold(candidate, key) {
			return value
		}
	}
	return ""
}

func (t traefikLabels) enabled() bool {
	enable, err := strconv.ParseBool(t.get(traefikEnable))
	return len(t) > 0 && (enable || err != nil)
}

// names lists what is defined under a prefix such as "traefik.http.routers.".
func (t traefikLabels) names(prefix string) []string {
	var names []string
	for key := range t {
		if under(key, prefix) {
			name, _, _ := strings.Cut(key[len(prefix):], ".")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t traefikLabels) remove(key string) {
	maps.DeleteFunc(t, func(candidate, _ string) bool { return strings.EqualFold(candidate, key) })
}

func (t traefikLabels) set(key, value string) {
	t.remove(key)
	t[key] = value
}

// options returns those of one router, service or middleware, without the start of their keys.
func (t traefikLabels) options(prefix, name string) traefikLabels {
	options := traefikLabels{}
	for key, value := range t {
		if under(key, prefix) {
			if option, found := strings.CutPrefix(key[len(prefix):], name+"."); found {
				options[option] = value
			}
		}
	}
	return options
}

// define undoes options.
func (t traefikLabels) define(prefix, name string, options traefikLabels) {
	for option, value := range options {
		t[prefix+name+"."+option] = value
	}
}

// settings are the labels that define nothing, such as the choice of a network or a tag for a constraint.
func (t traefikLabels) settings() traefikLabels { return t.without("http", "tcp", "udp", "tls") }

// without returns a copy that lacks some sections, such as "tcp".
func (t traefikLabels) without(sections ...string) traefikLabels {
	rest := maps.Clone(t)
	maps.DeleteFunc(rest, func(key, _ string) bool {
		return slices.ContainsFunc(sections, func(section string) bool { return under(key, "traefik."+section+".") })
	})
	return rest
}

// list splits an option that has several values.
func (t traefikLabels) list(key string) []string {
	return strings.FieldsFunc(t.get(key), func(r rune) bool { return r == ',' || r == ' ' })
}
