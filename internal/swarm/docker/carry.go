package docker

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
)

// A newer engine stores fields that our types lack, and an update replaces the whole
// spec. This file lays those fields over a spec that is about to be written. It works on
// decoded JSON, since no type describes them.

// object is a decoded JSON object.
type object = map[string]any

// stored is one place in a spec that the engine holds. Both halves are nil if the spec has nothing there.
type stored struct {
	// whole is as the engine sent it, and known is what our types keep of that.
	whole, known any
}

// readStored takes the JSON of a service's spec. It may be empty.
func readStored(text json.RawMessage) (stored, error) {
	if len(text) == 0 {
		return stored{}, nil
	}
	var spec swarm.ServiceSpec
	if err := json.Unmarshal(text, &spec); err != nil {
		return stored{}, err
	}
	whole, err := decodeObject(text)
	if err != nil {
		return stored{}, err
	}
	known, err := asObject(spec)
	return stored{whole, known}, err
}

func asObject(spec swarm.ServiceSpec) (object, error) {
	text, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	return decodeObject(text)
}

func decodeObject(text []byte) (decoded object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // A float64 would round a large count of bytes or nanoseconds.
	err = decoder.Decode(&decoded)
	return decoded, err
}

func (s stored) field(name string) stored {
	whole, _ := s.whole.(object)
	known, _ := s.known.(object)
	return stored{whole[name], known[name]}
}

// only is s with no field but one.
func (s stored) only(name string) stored {
	field := s.field(name)
	return stored{object{name: field.whole}, object{name: field.known}}
}

func (s stored) elements() []stored {
	whole, _ := s.whole.([]any)
	known, _ := s.known.([]any)
	elements := make([]stored, min(len(whole), len(known)))
	for i := range elements {
		elements[i] = stored{whole[i], known[i]}
	}
	return elements
}

// carrier lays unknown fields over a spec, and notes the names of those that are set.
type carrier struct{ kept []string }

// carry returns next, the value of the field called name, with the unknown fields that now has in the same place.
//
// before is that place in the service's previous spec. It serves where next brings back exactly what the
// last write removed, so that a service which is put back gets its old bytes, and keeps its old tasks.
func (c *carrier) carry(name string, next any, now, before stored) any {
	if now.known == nil && next != nil && reflect.DeepEqual(next, before.known) {
		now = before
	}
	switch next := next.(type) {
	case object:
		c.carryFields(next, now, before)
	case []any:
		nows, befores := match(name, next, now.elements()), match(name, next, before.elements())
		for i := range next {
			next[i] = c.carry(name, next[i], nows[i], befores[i])
		}
	}
	return next
}

func (c *carrier) carryFields(next object, now, before stored) {
	for name, value := range next {
		next[name] = c.carry(name, value, now.field(name), before.field(name))
	}
	whole, _ := now.whole.(object)
	known, _ := now.known.(object)
	for name, value := range whole {
		switch {
		case value == nil, next[name] != nil:
		case known[name] != nil:
			c.keepSection(name, next, now.field(name))
		case !hasInAnyCase(known, name) && !hasInAnyCase(next, name):
			next[name] = value
			if isSet(value) {
				c.kept = append(c.kept, name)
			}
		}
	}
}

// emptySections are the structs that hold settings which are independent of each other, each with
// the value that means the same as its absence. Any other struct, such as a LogDriver, is one
// setting, and the fields that we do not know go when it does.
var emptySections = map[string]object{
	"Resources": {}, "Limits": {}, "Reservations": {}, "Placement": {}, "RestartPolicy": {}, "EndpointSpec": {},
	"DNSConfig": {}, "Privileges": {}, "Healthcheck": {}, "BindOptions": {}, "VolumeOptions": {}, "TmpfsOptions": {},
	"UpdateConfig": {"Parallelism": 1}, "RollbackConfig": {"Parallelism": 1},
}

// keepSection gives parent back a struct that we left out, if it has an unknown field that is set.
func (c *carrier) keepSection(name string, parent object, now stored) {
	empty, isSection := emptySections[name]
	if !isSection {
		return
	}
	section, found := maps.Clone(empty), len(c.kept)
	if c.carryFields(section, now, stored{}); len(c.kept) > found {
		parent[name] = section
	}
}

// hasInAnyCase matches names as the engine's decoder does.
func hasInAnyCase(o object, name string) bool {
	for other := range o {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}

// isSet is false for the zero values that an engine shows of fields which nobody has set.
func isSet(value any) bool {
	switch value := value.(type) {
	case object:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), isSet)
	case []any:
		return len(value) > 0
	default:
		return value != nil && value != false && value != "" && value != json.Number("0")
	}
}

// identities say, for each list, which fields make an element the same one after an edit. The strictest comes first.
var identities = map[string][][]string{
	"Mounts":   {{"Target", "Type"}},
	"Networks": {{"Target"}},
	"Ports": {
		{"TargetPort", "Protocol", "PublishedPort"}, {"TargetPort", "Protocol"}, {"PublishedPort", "Protocol"},
	},
	"Configs":          {{"File.Name"}, {"ConfigName"}},
	"Secrets":          {{"File.Name"}, {"SecretName"}},
	"Ulimits":          {{"Name"}},
	"GenericResources": {{"DiscreteResourceSpec.Kind"}, {"NamedResourceSpec.Kind"}},
}

// filledIn are the values that Swarm gives to the fields of an identity that a spec leaves out.
var filledIn = object{"Protocol": "tcp", "Type": "bind"}

// match finds, for each element of next, the stored one that it continues. Position says nothing,
// because a list can be reordered. No stored element is used twice.
func match(list string, next []any, candidates []stored) []stored {
	matched := make([]stored, len(next))
	pair := func(same func(a, b any) bool) {
		for i, element := range next {
			if matched[i].known != nil {
				continue
			}
			if j := slices.IndexFunc(candidates, func(s stored) bool { return same(element, s.known) }); j >= 0 {
				matched[i] = candidates[j]
				candidates = slices.Delete(candidates, j, j+1)
			}
		}
	}
	pair(reflect.DeepEqual)
	for _, paths := range identities[list] {
		pair(func(a, b any) bool {
			return !slices.ContainsFunc(paths, func(path string) bool {
				value := valueAt(a, path)
				return value == nil || value != valueAt(b, path)
			})
		})
	}
	return matched
}

// valueAt follows a path of names, with dots between them, to a string or a number.
func valueAt(value any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		parent, _ := value.(object)
		value = parent[name]
	}
	if value == nil {
		return filledIn[path]
	}
	return value
}
