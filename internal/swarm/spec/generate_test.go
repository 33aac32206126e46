package spec

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"
)

// rich is a spec that sets nearly every field.
func rich(t testing.TB) swarm.ServiceSpec {
	t.Helper()
	data, err := os.ReadFile("testdata/rich.json")
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(data))
}

func parse(t testing.TB, text string) (s swarm.ServiceSpec) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return s
}

// wanting is a manifest's service that asks for s.
func wanting(s swarm.ServiceSpec, ignore ...string) *Service {
	want := &Service{Name: "web", Spec: s}
	want.Ignore = ignore
	want.SpecHash, want.TaskHash = Hashes(s)
	return want
}

// otherRuntimes are the parts of a spec that no container service has.
var otherRuntimes = []string{"PluginSpec", "NetworkAttachmentSpec"}

// awkward strings hold every separator of the canonical form.
var awkward = rapid.SampledFrom([]string{"", "a", "b", "B", "a b", "a, b", "a=b", `"a"`, "[a]", "/a", "é", "a\x00"})

// anySpec draws from the Docker types by reflection, so that it also fills the fields they gain.
var anySpec = rapid.Custom(func(t *rapid.T) (s swarm.ServiceSpec) {
	fill(t, reflect.ValueOf(&s).Elem())
	makeValid(&s)
	return s
})

func fill(t *rapid.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if !slices.Contains(otherRuntimes, v.Type().Field(i).Name) && rapid.IntRange(0, 4).Draw(t, "set") > 0 {
				fill(t, v.Field(i))
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case reflect.Slice:
		n := rapid.IntRange(0, 3).Draw(t, "length")
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(t, v.Index(i))
		}
	case reflect.Map:
		v.Set(reflect.ValueOf(rapid.MapOfN(awkward, awkward, 0, 3).Draw(t, "map")))
	case reflect.String:
		v.SetString(awkward.Draw(t, "string"))
	default:
		for range rapid.IntRange(0, 3).Draw(t, "number") {
			alter(v)
		}
	}
}

// makeValid settles the choices of which Swarm takes only one.
func makeValid(s *swarm.ServiceSpec) {
	switch m := s.Mode; {
	case m.Replicated != nil:
		s.Mode = swarm.ServiceMode{Replicated: m.Replicated}
	case m.ReplicatedJob != nil:
		s.Mode = swarm.ServiceMode{ReplicatedJob: m.ReplicatedJob}
	case m.Global != nil:
		s.Mode = swarm.ServiceMode{Global: m.Global}
	}
	if IsJob(*s) {
		*s = Unparked(*s)
		s.UpdateConfig = nil
	}
	if len(s.TaskTemplate.Networks) > 0 {
		*legacyNetworks(s) = nil
	}
	for i, r := range theReservations.read(s).GenericResources {
		if r.DiscreteResourceSpec != nil {
			theReservations.read(s).GenericResources[i].NamedResourceSpec = nil
		}
	}
	c := theContainer.write(s)
	for _, ref := range c.Configs {
		ref.Runtime = nil
	}
	// Only among distinct names is order meaningless.
	for i := range c.Env {
		c.Env[i] = string(rune('A'+i)) + "=" + c.Env[i]
	}
	for i := range c.Hosts {
		c.Hosts[i] = "10.0.0.1 " + string(rune('a'+i)) + c.Hosts[i]
	}
}

// alter gives a scalar, or a map, a value that it did not have and that is no default.
func alter(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		v.SetMapIndex(reflect.ValueOf("new"), reflect.ValueOf(""))
	case v.Kind() == reflect.String:
		v.SetString(v.String() + "x")
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.CanInt():
		v.SetInt(v.Int() + 7)
	case v.CanUint():
		v.SetUint(v.Uint() + 7)
	default:
		v.SetFloat(v.Float() + 0.25)
	}
}

// leaf is a scalar or a map inside a spec. Its path has no indexes.
type leaf struct {
	path  string
	value reflect.Value
}

// leavesOf lists the leaves that s has. With grow, it first gives s every one that it can have.
func leavesOf(s *swarm.ServiceSpec, grow bool) (leaves []leaf) {
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				if name := v.Type().Field(i).Name; !slices.Contains(otherRuntimes, name) {
					walk(path+"."+name, v.Field(i))
				}
			}
		case reflect.Pointer:
			if grow && v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			if !v.IsNil() {
				walk(path, v.Elem())
			}
		case reflect.Slice:
			if grow && v.Len() == 0 {
				v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			}
			for i := range v.Len() {
				walk(path, v.Index(i))
			}
		default:
			leaves = append(leaves, leaf{path[1:], v})
		}
	}
	walk("", reflect.ValueOf(s).Elem())
	return leaves
}

// shuffled is s with every list reordered whose order means nothing.
func shuffled(t *rapid.T, s swarm.ServiceSpec) swarm.ServiceSpec {
	s = Clone(s)
	c := theContainer.read(&s)
	for _, list := range [][]string{c.Env, c.Groups, c.Hosts, c.CapabilityAdd, c.CapabilityDrop, thePlacement.read(&s).Constraints} {
		shuffle(t, list)
	}
	shuffle(t, c.Mounts)
	shuffle(t, c.Secrets)
	shuffle(t, c.Configs)
	shuffle(t, c.Ulimits)
	shuffle(t, theReservations.read(&s).GenericResources)
	shuffle(t, theEndpoint.read(&s).Ports)
	shuffle(t, Networks(s))
	for _, n := range Networks(s) {
		shuffle(t, n.Aliases)
	}
	return s
}

func shuffle[T any](t *rapid.T, list []T) {
	if len(list) > 1 {
		copy(list, rapid.Permutation(list).Draw(t, "order"))
	}
}
