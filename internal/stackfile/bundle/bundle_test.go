package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/hostfs"
	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// files maps a path to its content.
type files map[string]string

// load writes the files to a new working directory, and loads stack shop from
// compose.yml unless the options say otherwise.
func (f files) load(t *testing.T, options Options) (*Bundle, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, content := range f {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if options.Files == nil {
		options.Files, options.Stack = []string{"compose.yml"}, "shop"
	}
	options.FS = hostfs.FS{}
	return Load(options)
}

// mustLoad also checks that a controller reads the manifest as the files were read.
func (f files) mustLoad(t *testing.T, options Options) *Bundle {
	t.Helper()
	b, err := f.load(t, options)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(b.Stack, stored(t, b), cmpopts.IgnoreFields(spec.Stack{}, "Warnings")); diff != "" {
		t.Fatalf("the manifest means something else (-files +stored):\n%s\n%s", diff, b.Manifest)
	}
	return b
}

func stored(t *testing.T, b *Bundle) *spec.Stack {
	t.Helper()
	doc, err := manifest.ParseStack(b.Manifest, nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, b.Manifest)
	}
	stack, err := compose.Convert(doc, "")
	if err != nil {
		t.Fatalf("%v\n%s", err, b.Manifest)
	}
	return stack
}

// web is a file with one service, whose fields start on line 4.
func web(fields ...string) string {
	return "services:\n  web:\n    image: app:1\n    " + strings.Join(fields, "\n    ") + "\n"
}

func containerOf(b *Bundle) *swarm.ContainerSpec {
	return b.Stack.Service("web").Spec.TaskTemplate.ContainerSpec
}

func wantWords(t *testing.T, got string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			t.Errorf("%q lacks %q", got, word)
		}
	}
}

func want[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantFault(t *testing.T, err error, words ...string) {
	t.Helper()
	if _, ok := errors.AsType[*manifest.Error](err); !ok {
		t.Fatalf("error = %v, want a fault in the input", err)
	}
	wantWords(t, err.Error(), words...)
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%q repeats a password", err)
	}
}

const shopManifest = `apiVersion: stackop.swarm/v1alpha1
kind: Stack
metadata: {name: shop}
spec:
  prune: true
  variables: {TAG: 1.10, WHO: file}
  rollout: {soak: 5s}
  compose:
    services:
      web: {image: "app:${TAG}", user: $WHO}
`

func TestFlagsOverrideTheFiles(t *testing.T) {
	f := files{"compose.yml": shopManifest}
	stack := f.mustLoad(t, Options{}).Stack
	want(t, fmt.Sprintln(stack.Adopt, stack.Prune, stack.Services[0].Images, stack.Services[0].Rollout.Soak.Duration), "false true Pinned 5s\n")

	never, err := ImagePolicy("never")
	if err != nil {
		t.Fatal(err)
	}
	stack = f.mustLoad(t, Options{Adopt: ptr.To(true), Prune: ptr.To(false), Images: never}).Stack
	if !stack.Adopt || stack.Prune || stack.Services[0].Images != v1alpha1.ImagesUnresolved {
		t.Errorf("stack = %+v", stack)
	}
	if _, err := ImagePolicy("sometimes"); err == nil {
		t.Error("an unknown --resolve-image was accepted")
	}
}

func TestTheEnvironmentOverridesEnvFilesAndTheyTheManifest(t *testing.T) {
	f := files{"compose.yml": shopManifest, "a.env": "WHO=a", "b.env": "WHO=b"}
	for user, options := range map[string]Options{
		"file":  {},
		"b":     {EnvFiles: []string{"a.env", "b.env"}},
		"shell": {EnvFiles: []string{"a.env"}, Environ: []string{"WHO=shell", "=C:=C:\\"}},
	} {
		b := f.mustLoad(t, options)
		want(t, containerOf(b).User+" "+containerOf(b).Image, user+" app:1.10")
		want(t, len(b.Warnings) == 1, user == "shell")
	}
}

func TestTheStacksName(t *testing.T) {
	f := files{"named.yml": web() + "name: ${P:-own}", "bare.yml": web(), "manifest.yml": shopManifest}
	for _, tc := range []struct{ file, argument, fallback, name, fault string }{
		{file: "named.yml", fallback: "last", name: "own"},
		{file: "named.yml", argument: "given", name: "given"},
		{file: "bare.yml", fallback: "last", name: "last"},
		{file: "manifest.yml", name: "shop"},
		{file: "bare.yml", fault: "the stack has no name"},
		{file: "bare.yml", argument: "stackop", fault: "reserved for the controllers"},
		{file: "manifest.yml", argument: "other", fault: "make the two agree"},
	} {
		b, err := f.load(t, Options{Files: []string{tc.file}, Stack: tc.argument, DefaultStack: tc.fallback})
		if tc.fault != "" {
			wantFault(t, err, tc.fault)
		} else if err != nil || b.Name != tc.name {
			t.Errorf("%+v gives %q, %v", tc, b.Name, err)
		}
	}
}

func TestPathsStartFromTheFirstFile(t *testing.T) {
	b := files{
		"a/compose.yml": web(`volumes: ["./x:/x", "~/y:/y", "/z:/z"]`),
		"b/more.yml":    "services: {web: {env_file: web.env}}",
		"a/web.env":     "FROM=a",
	}.mustLoad(t, Options{Files: []string{"a/compose.yml", "b/more.yml"}, Stack: "shop", Environ: []string{"HOME=/home/me"}})
	beside, _ := filepath.Abs("a/x")
	c := containerOf(b)
	want(t, []string{c.Mounts[0].Source, c.Mounts[1].Source, c.Mounts[2].Source, c.Env[0]}, []string{beside, "/home/me/y", "/z", "FROM=a"})
}

func TestStandardInput(t *testing.T) {
	options := Options{Files: []string{"-"}, Stack: "shop", Stdin: strings.NewReader(web("env_file: web.env", "pid: host"))}
	b := files{"web.env": "A=1"}.mustLoad(t, options)
	want(t, containerOf(b).Env, []string{"A=1"})
	wantWords(t, b.Warnings[0], "standard input: line 5")
}

func TestADollarSurvivesBeingStored(t *testing.T) {
	b := files{
		"compose.yml": web("env_file: web.env", `environment: ["B=$V", "C=$$V", "${K}=1"]`),
		"web.env":     "A=$2y$05$abc",
	}.mustLoad(t, Options{Environ: []string{"V=${W}$", "K=k$K"}})
	want(t, containerOf(b).Env, []string{"A=$2y$05$abc", "B=${W}$", "C=$V", "k$K=1"})
}

func TestEqualInputGivesEqualBytes(t *testing.T) {
	one := files{"compose.yml": web("environment: [A=1, B=2]", "ports: [80]", "x-note: 1")}.mustLoad(t, Options{Environ: []string{"PWD=/a"}})
	other := files{"compose.yml": "# A comment.\nversion: '3'\n" + web("ports: ['80/tcp']", "environment: {B: 2, A: 1}")}.mustLoad(t, Options{})
	if !bytes.Equal(one.Manifest, other.Manifest) {
		t.Errorf("the manifests differ:\n%s\n%s", one.Manifest, other.Manifest)
	}
}

func TestProfiles(t *testing.T) {
	f := files{"compose.yml": web() + "  debug: {image: a, profiles: [dev]}\n  lost: {image: a, profiles: [x], env_file: absent.env}"}
	want(t, len(f.mustLoad(t, Options{}).Stack.Services), 1)
	want(t, len(f.mustLoad(t, Options{Profiles: []string{"dev"}, Strict: true}).Stack.Services), 2)
	want(t, len(f.mustLoad(t, Options{Environ: []string{"COMPOSE_PROFILES=a,dev"}}).Stack.Services), 2)
	_, err := f.load(t, Options{Profiles: []string{"*"}})
	wantFault(t, err, "line 6", "absent.env cannot be read")
}

func TestABuildIsNotStoredAndNamesAMissingImage(t *testing.T) {
	b := files{"compose.yml": web("build: {args: {TOKEN: hunter2}}") + "  Api: {build: .}"}.mustLoad(t, Options{})
	if bytes.Contains(b.Manifest, []byte("hunter2")) {
		t.Errorf("the manifest holds a build's argument:\n%s", b.Manifest)
	}
	want(t, b.Stack.Service("Api").Reference(), "shop-api")
	want(t, len(b.Warnings), 2)
}

func TestAFaultPointsAtTheUsersOwnFile(t *testing.T) {
	two := Options{Files: []string{"compose.yml", "more.yml"}, Stack: "shop"}
	for _, tc := range []struct {
		files   files
		options Options
		want    string
	}{
		{files{}, Options{}, "compose.yml: cannot be read (no such file or directory)"},
		{files{"compose.yml/x": ""}, Options{}, "is a directory"},
		{files{}, Options{Files: []string{}}, "no file is given"},
		{files{"compose.yml": web()}, Options{EnvFiles: []string{"absent"}}, "check the path after --env-file"},
		{files{"compose.yml": web(`volumes: ["~:/home"]`)}, Options{}, "compose.yml: line 4: services.web.volumes[0].source: starts with ~"},
		{files{"compose.yml": web("env_file: e"), "e": "A=1\nB = hunter2"}, Options{}, "e: line 2: the line is not NAME=VALUE"},
		{files{"compose.yml": web("env_file: e"), "e": "A=1\nB=hunter2\xe9"}, Options{}, "e: line 2: this is not UTF-8"},
		{files{"compose.yml": web(), "more.yml": web("networks: [back]")}, two, "more.yml: line 4: services.web.networks.back"},
		{files{"compose.yml": web("networks: [back]"), "more.yml": web()}, two, "compose.yml: line 4: services.web.networks.back"},
		{files{"compose.yml": web(), "more.yml": shopManifest}, two, "only the first file may be a manifest"},
		{files{"compose.yml": shopManifest, "more.yml": "x-stackop: {prune: no}"}, two, "more.yml: line 1: x-stackop"},
		{files{"compose.yml": strings.Replace(shopManifest, "user:", "usre:", 1)}, Options{}, "compose.yml: line 10: services.web.usre"},
		{files{"compose.yml": web("extends: base")}, Options{}, `compose.yml has no service "base"`},
		{files{"compose.yml": web("extends: b") + "  b: {extends: web}"}, Options{}, "leads back to web"},
		{files{"compose.yml": web("extends: {file: compose.yml, service: web}")}, Options{}, "leads back to web"},
		{files{"compose.yml": web("secrets: [s]") + "secrets: {s: {file: s}}", "s": ""}, Options{}, "no empty secret"},
		{files{"compose.yml": web("secrets: [s]") + "secrets: {s: {file: s}}", "s": strings.Repeat("x", 512000)}, Options{}, "511999 bytes"},
		{files{"compose.yml": web("secrets: [s]") + "secrets: {s: {environment: $T}}"}, Options{Environ: []string{"T=hunter2"}}, "without a $"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := tc.files.load(t, tc.options)
			wantFault(t, err, tc.want)
		})
	}
}

func BenchmarkLoad500Services(b *testing.B) {
	file := "services:\n"
	for i := range 500 {
		file += fmt.Sprintf("  s%d:\n    image: app:1\n    environment: [A=1, B=2]\n    deploy: {replicas: 0}\n", i)
	}
	for b.Loop() {
		if _, err := Load(Options{Files: []string{"-"}, Stdin: strings.NewReader(file), Stack: "shop"}); err != nil {
			b.Fatal(err)
		}
	}
}
