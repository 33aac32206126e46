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

func hasRouter(s swarm.ServiceSpec, suffix string) bool {
	return slices.ContainsFunc(traefikOf(s).names(routersPrefix), func(name string) bool {
		return strings.HasSuffix(name, suffix)
	})
}
