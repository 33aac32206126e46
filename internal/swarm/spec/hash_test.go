package spec

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"pgregory.net/rapid"
)

// effect is which hashes a change moves.
type effect string

const (
	movesBoth    effect = "both hashes"
	movesSpec    effect = "only the spec hash"
	movesNothing effect = "neither hash"
)

const inContainer = "TaskTemplate.ContainerSpec."

// exceptions are the only parts of the Docker types that the task hash leaves out.
var exceptions = map[string]effect{
	"Annotations.Labels": movesSpec,
	"Mode":               movesSpec,
	"UpdateConfig":       movesSpec,
	"RollbackConfig":     movesSpec,

	// Identity, and what is not the manifest's to say.
	"Annotations.Name":                 movesNothing,
	"TaskTemplate.Runtime":             movesNothing,
	"TaskTemplate.ForceUpdate":         movesNothing,
	"TaskTemplate.Placement.Platforms": movesNothing,
	inContainer + "Secrets.SecretID":   movesNothing,
	inContainer + "Configs.ConfigID":   movesNothing,

	// The engine does not pass these on to Swarm.
	inContainer + "Mounts.Consistency":                        movesNothing,
	inContainer + "Mounts.ImageOptions.Subpath":               movesNothing,
	inContainer + "Mounts.BindOptions.CreateMountpoint":       movesNothing,
	inContainer + "Mounts.BindOptions.ReadOnlyNonRecursive":   movesNothing,
	inContainer + "Mounts.BindOptions.ReadOnlyForceRecursive": movesNothing,
}

func expectedOf(path string) effect {
	for parent, e := range exceptions {
		if covers(parent, path) {
			return e
		}
	}
	return movesBoth
}

func effectOf(a, b swarm.ServiceSpec) effect {
	specA, taskA := Hashes(a)
	specB, taskB := Hashes(b)
	switch {
	case specA != specB && taskA != taskB:
		return movesBoth
	case specA != specB:
		return movesSpec
	case taskA != taskB:
		return "only the task hash"
	default:
		return movesNothing
	}
}

// checkEffect also holds Compare and Restarts to what the hashes say.
func checkEffect(t rapid.TB, what string, a, b swarm.ServiceSpec, want effect) {
	t.Helper()
	if got := effectOf(a, b); got != want {
		t.Fatalf("%s moves %s, want %s", what, got, want)
	}
	if differences := Compare(a, b); (len(differences) == 0) != (want == movesNothing) || Restarts(a, b) != (want == movesBoth) {
		t.Fatalf("%s moves %s, but Compare = %v and Restarts = %v", what, want, differences, Restarts(a, b))
	}
}

// everyLeaf calls f for each leaf of the Docker types, with two specs that differ in it alone.
func everyLeaf(f func(path string, a, b swarm.ServiceSpec)) {
	for _, l := range leavesOf(&swarm.ServiceSpec{}, true) {
		var pair [2]swarm.ServiceSpec
		for i := range pair {
			s := &pair[i]
			leavesOf(s, true)
			if strings.HasPrefix(l.path, "Mode.ReplicatedJob") {
				s.Mode.Replicated = nil
			}
			if strings.HasPrefix(l.path, "Networks") {
				s.TaskTemplate.Networks = nil
			}
			if strings.Contains(l.path, "NamedResourceSpec") {
				theReservations.read(s).GenericResources[0].DiscreteResourceSpec = nil
			}
			makeValid(s)
		}
		leaves := leavesOf(&pair[1], false)
		alter(leaves[slices.IndexFunc(leaves, func(m leaf) bool { return m.path == l.path })].value)
		f(l.path, pair[0], pair[1])
	}
}

// A field that a newer Docker library adds fails here until it is hashed, or listed among the exceptions.
func TestEveryFieldOfTheDockerTypesIsAccountedFor(t *testing.T) {
	var paths []string
	everyLeaf(func(path string, a, b swarm.ServiceSpec) {
		paths = append(paths, path)
		t.Run(path, func(t *testing.T) {
			want := expectedOf(path)
			checkEffect(t, "changing it", a, b, want)
			if left := Compare(Merge(a, wanting(a), wanting(b)), b); len(left) > 0 {
				t.Errorf("Merge does not carry it over: %v", left)
			}
			seenBySwarm := want == movesBoth || strings.HasSuffix(path, "ID") || strings.HasSuffix(path, "ForceUpdate")
			inTask := covers("TaskTemplate", path) && !covers("TaskTemplate.Placement", path)
			if seenBySwarm && inTask && SameTask(a.TaskTemplate, b.TaskTemplate) {
				t.Error("SameTask overlooks it")
			}
		})
	})
	for exception := range exceptions {
		if !slices.ContainsFunc(paths, func(path string) bool { return covers(exception, path) }) {
			t.Errorf("the exception %s names no field", exception)
		}
	}
}

func TestChangingAnyFieldMovesItsHashes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := anySpec.Draw(t, "spec")
		for range 20 {
			after := Clone(before)
			leaves := leavesOf(&after, false)
			l := leaves[rapid.IntRange(0, len(leaves)-1).Draw(t, "leaf")]
			alter(l.value)
			checkEffect(t, "changing "+l.path, before, after, expectedOf(l.path))
		}
	})
}

func TestShufflingMovesNoHash(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySpec.Draw(t, "spec")
		checkEffect(t, "shuffling", s, shuffled(t, s), movesNothing)
	})
}

func TestCloneSharesNothing(t *testing.T) {
	var original, untouched swarm.ServiceSpec
	for _, s := range []*swarm.ServiceSpec{&original, &untouched} {
		for _, l := range leavesOf(s, true) {
			if l.value.Kind() == reflect.Map {
				l.value.Set(reflect.MakeMap(l.value.Type()))
			}
		}
	}
	clone := Clone(original)
	if !reflect.DeepEqual(clone, original) {
		t.Fatal("the clone differs")
	}
	for _, l := range leavesOf(&clone, false) {
		if alter(l.value); !reflect.DeepEqual(original, untouched) {
			t.Fatalf("the clone shares %s", l.path)
		}
	}
}

func TestWhatASpecMeans(t *testing.T) {
	task := func(fields string) string { return `{"TaskTemplate": {` + fields + `}}` }
	c := func(fields string) string { return task(`"ContainerSpec": {` + fields + `}`) }
	for _, test := range []struct {
		name, a, b string
		want       effect
	}{
		{"the engine's own defaults", `{}`, `{"Labels": {}, "Mode": {"Replicated": {"Replicas": 1}}, "EndpointSpec": {"Mode": "vip"},
			"RollbackConfig": {"Parallelism": 1, "FailureAction": "pause", "Monitor": 5000000000, "Order": "stop-first"},
			"TaskTemplate": {"Runtime": "container", "Resources": {"Limits": {}, "Reservations": {}}, "Placement": {},
			"RestartPolicy": {"Condition": "any", "Delay": 5000000000, "MaxAttempts": 0},
			"ContainerSpec": {"Isolation": "default", "StopGracePeriod": 10000000000, "DNSConfig": {}, "Privileges": {}}}}`, movesNothing},
		{"a port's defaults", `{"EndpointSpec": {"Ports": [{"TargetPort": 80}]}}`,
			`{"EndpointSpec": {"Ports": [{"TargetPort": 80, "Protocol": "tcp", "PublishMode": "ingress"}]}}`, movesNothing},
		{"our labels", `{}`, `{"Labels": {"stackop.spec-hash": "x", "com.docker.stack.image": "y"}}`, movesNothing},
		{"another tag for a digest", c(`"Image": "app:1@sha256:1"`), c(`"Image": "app:2@sha256:1"`), movesNothing},
		{"an image's long name", c(`"Image": "nginx"`), c(`"Image": "docker.io/library/nginx:latest"`), movesNothing},
		{"a registry's port", c(`"Image": "host:5000/app"`), c(`"Image": "host:5000/app:latest"`), movesNothing},
		{"a signal's spelling", c(`"StopSignal": "usr1"`), c(`"StopSignal": "SIGUSR1"`), movesNothing},
		{"a capability's spelling", c(`"CapabilityAdd": ["net_admin"]`), c(`"CapabilityAdd": ["CAP_NET_ADMIN"]`), movesNothing},
		{"a variable given twice", c(`"Env": ["A=1", "A=2"]`), c(`"Env": ["A=2"]`), movesNothing},
		{"a secret's full path", c(`"Secrets": [{"File": {"Name": "a"}}]`), c(`"Secrets": [{"File": {"Name": "/run/secrets/a"}}]`), movesNothing},
		{"a target's last slash", c(`"Mounts": [{"Target": "/a/"}]`), c(`"Mounts": [{"Type": "bind", "Target": "/a"}]`), movesNothing},
		{"spaces in a constraint", task(`"Placement": {"Constraints": ["a == b"]}`), task(`"Placement": {"Constraints": ["a==b"]}`), movesNothing},
		{"networks in their old place", `{"Networks": [{"Target": "a"}]}`, task(`"Networks": [{"Target": "a"}]`), movesNothing},
		{"a credential spec by ID", c(`"Privileges": {"CredentialSpec": {"Config": "id"}}, "Configs": [{"ConfigID": "id", "ConfigName": "a", "Runtime": {}}]`),
			c(`"Privileges": {"CredentialSpec": {"Config": "a"}}, "Configs": [{"ConfigName": "a", "Runtime": {}}]`), movesNothing},

		{"a moved tag", c(`"Image": "app:1@sha256:1"`), c(`"Image": "app:1@sha256:2"`), movesBoth},
		{"the order of arguments", c(`"Args": ["a", "b"]`), c(`"Args": ["b", "a"]`), movesBoth},
		{"how arguments are split", c(`"Args": ["a", "b"]`), c(`"Args": ["a, b"]`), movesBoth},
		{"an empty argument", c(``), c(`"Args": [""]`), movesBoth},
		{"entrypoint or command", c(`"Command": ["a"]`), c(`"Args": ["a"]`), movesBoth},
		{"empty or unset", c(`"Env": ["A="]`), c(`"Env": ["A"]`), movesBoth},
		{"the order of name servers", c(`"DNSConfig": {"Nameservers": ["a", "b"]}`), c(`"DNSConfig": {"Nameservers": ["b", "a"]}`), movesBoth},
		{"the order of one host's addresses", c(`"Hosts": ["1 a", "2 a"]`), c(`"Hosts": ["2 a", "1 a"]`), movesBoth},
		{"init off or unsaid", c(``), c(`"Init": false`), movesBoth},
		{"no grace at all", c(``), c(`"StopGracePeriod": 0`), movesBoth},
		{"no restart delay", task(`"RestartPolicy": {}`), task(`"RestartPolicy": {"Delay": 0}`), movesBoth},
		{"a config for the runtime", c(`"Configs": [{"ConfigName": "a"}]`), c(`"Configs": [{"ConfigName": "a", "Runtime": {}}]`), movesBoth},

		{"no replicas", `{}`, `{"Mode": {"Replicated": {"Replicas": 0}}}`, movesSpec},
		{"global", `{}`, `{"Mode": {"Global": {}}}`, movesSpec},
		{"a job", `{}`, `{"Mode": {"ReplicatedJob": {}}}`, movesSpec},
		{"a global job", `{"Mode": {"Global": {}}}`, `{"Mode": {"GlobalJob": {}}}`, movesSpec},
		{"Swarm's update config or ours", `{}`, `{"UpdateConfig": {"Parallelism": 1}}`, movesSpec},
	} {
		t.Run(test.name, func(t *testing.T) { checkEffect(t, "it", parse(t, test.a), parse(t, test.b), test.want) })
	}
}

// These are on users' services. If they must move, so must hashVersion.
func TestGoldenHashes(t *testing.T) {
	for _, test := range []struct {
		name        string
		spec        swarm.ServiceSpec
		whole, task string
	}{
		{"an image alone", parse(t, `{"TaskTemplate": {"ContainerSpec": {"Image": "nginx"}}}`),
			"v1-810ce4767938f1acd9ca4e3b95a62e22", "v1-648f92bbf8447544bf033fbc893e0270"},
		{"a job", parse(t, `{"Mode": {"ReplicatedJob": {"TotalCompletions": 3}},
			"TaskTemplate": {"ContainerSpec": {"Image": "migrate:1"}, "RestartPolicy": {"Condition": "none"}}}`),
			"v1-639fa92808fc771eab8fef8eab168912", "v1-630f1b16085f0cd534bde326089cca5b"},
		{"nearly every field", rich(t),
			"v1-5c40e9532247bede0a7db5570372b1db", "v1-0ca34e6768ca6962c6aea07bcde0bcf1"},
	} {
		if whole, task := Hashes(test.spec); whole != test.whole || task != test.task {
			t.Errorf("%s: Hashes = %s, %s; want %s, %s", test.name, whole, task, test.whole, test.task)
		}
	}
}

func BenchmarkSpec(b *testing.B) {
	plain := parse(b, `{"Labels": {"com.docker.stack.namespace": "shop"}, "TaskTemplate": {"Networks": [{"Target": "shop_default", "Aliases": ["web"]}],
		"ContainerSpec": {"Image": "app:1@sha256:1", "Env": ["A=1", "B=2"], "Labels": {"com.docker.stack.namespace": "shop"}}}}`)
	for name, s := range map[string]swarm.ServiceSpec{"plain": plain, "rich": rich(b)} {
		want := wanting(s)
		live := Fresh(want)
		for operation, run := range map[string]func(){
			"Hashes":  func() { Hashes(s) },
			"Drifted": func() { Drifted(live, want) },
			"Merge":   func() { Merge(live, want, want) },
		} {
			b.Run(operation+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
			})
		}
	}
}
