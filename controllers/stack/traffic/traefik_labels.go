package traffic

import (
	"cmp"
	"maps"
	"regexp"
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
func (t traefikLabels) settings() traefikLabels {
	settings := maps.Clone(t)
	maps.DeleteFunc(settings, func(key, _ string) bool {
		return slices.ContainsFunc([]string{"http.", "tcp.", "udp.", "tls."}, func(kind string) bool {
			return under(key, "traefik."+kind)
		})
	})
	return settings
}

// list splits an option that has several values.
func (t traefikLabels) list(key string) []string {
	return strings.FieldsFunc(t.get(key), func(r rune) bool { return r == ',' || r == ' ' })
}

// router is one of Traefik's HTTP routers.
type router struct {
	name    string
	options traefikLabels
}

// routers lists them as Traefik reads them: one that names no service gets the only one there is, or is dropped.
func (t traefikLabels) routers() (all []router) {
	services := t.names(servicesPrefix)
	for _, name := range t.names(routersPrefix) {
		options := t.options(routersPrefix, name)
		if options.get("service") == "" && len(services) == 1 {
			options.set("service", services[0])
		}
		if options.get("service") != "" || len(services) == 0 {
			all = append(all, router{name, options})
		}
	}
	return all
}

func (r router) rule() string { return r.options.get("rule") }

// priority is the length of the rule, unless the router gives one.
func (r router) priority() int {
	given, _ := strconv.Atoi(r.options.get("priority"))
	return cmp.Or(given, len(r.rule()))
}

// outranking returns a copy with the next priority. The order among such copies is that of their originals.
func (r router) outranking(suffix string) router {
	above := router{r.name + suffix, maps.Clone(r.options)}
	above.options.set("priority", strconv.Itoa(cmp.Or(r.priority()+1, 1)))
	return above
}

// hostMatcher finds Host(...) and HostRegexp(...) in a rule.
var hostMatcher = regexp.MustCompile(
	`(?i)\bHost(Regexp|Header)?\s*\(((?:"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|[\s,])*)\)`)

// hosts returns the only hosts that the router can match, or nothing if that is not plain from its rule.
func (r router) hosts() (hosts []string) {
	rest := hostMatcher.ReplaceAllString(r.rule(), "")
	if strings.Contains(rest, "!") || (strings.Contains(rest, "||") && strings.Trim(rest, "|() ") != "") {
		return nil
	}
	for _, match := range hostMatcher.FindAllStringSubmatch(r.rule(), -1) {
		if strings.EqualFold(match[1], "Regexp") || strings.Contains(match[2], "*") {
			return nil
		}
		hosts = append(hosts, strings.FieldsFunc(strings.ToLower(match[2]), func(c rune) bool {
			return strings.ContainsRune("`\", ", c)
		})...)
	}
	return hosts
}

// mayOverlap reports whether one request could match both routers.
func (r router) mayOverlap(other router) bool {
	// An empty list stands for all.
	meet := func(a, b []string) bool {
		return len(a) == 0 || len(b) == 0 ||
			slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
	}
	return meet(r.hosts(), other.hosts()) && meet(r.options.list("entrypoints"), other.options.list("entrypoints"))
}

func isTCPOrUDP(key string) bool { return under(key, "traefik.tcp.") || under(key, "traefik.udp.") }

func hasRouter(s swarm.ServiceSpec, suffix string) bool {
	return slices.ContainsFunc(traefikOf(s).names(routersPrefix), func(name string) bool {
		return strings.HasSuffix(name, suffix)
	})
}
