package bundle

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestInclude(t *testing.T) {
	user := web("user: ${WHO:-nobody}")
	for _, tc := range []struct {
		name    string
		files   files
		want    string
		warning string
	}{
		{name: "the short form", files: files{"compose.yml": "include: [a/c.yml]", "a/c.yml": user + "name: other"}, want: "user: nobody"},
		{name: "the .env beside it", files: files{"compose.yml": "include: [a/c.yml]", "a/c.yml": user, "a/.env": "WHO=a"}, want: "user: a"},
		{name: "a directory named .env", files: files{"compose.yml": "include: [a/c.yml]", "a/c.yml": user, "a/.env/bin": ""}, want: "user: nobody"},
		{name: "env files in place of .env", want: "user: one-two", files: files{
			"compose.yml": "include: [{path: a/c.yml, env_file: [1.env, 2.env]}]",
			"a/c.yml":     user, "a/.env": "WHO=a", "1.env": "WHO=one", "2.env": "WHO=${WHO}-two",
		}},
		{name: "no env file", want: "user: nobody", files: files{
			"compose.yml": "include: [{path: a/c.yml, env_file: /dev/null}]", "a/c.yml": user, "a/.env": "WHO=a",
		}},
		{name: "the including file's variables win", want: "user: outer", files: files{
			"compose.yml": "include: [a/c.yml]\nx-stackop: {variables: {WHO: outer}}", "a/c.yml": user, "a/.env": "WHO=a",
		}},
		{name: "its variables stay its own", want: "user: nobody", files: files{
			"compose.yml": user + "include: [a/c.yml]", "a/c.yml": "services: {db: {image: db}}", "a/.env": "WHO=a",
		}},
		{name: "names alone", want: "environment: [A=1, B=2]", files: files{
			"compose.yml": "include: [a/c.yml]", "a/c.yml": web("environment: [A]", "env_file: e"), "a/e": "B", "a/.env": "A=1\nB=2",
		}},
		{name: "project_directory", want: "user: b\n    environment: [A=b]", files: files{
			"compose.yml": "include: [{path: a/c.yml, project_directory: b}]",
			"a/c.yml":     web("user: $WHO", "env_file: e"), "b/.env": "WHO=b", "b/e": "A=b",
		}},
		{name: "later paths start from the first", want: "environment: [A=a]", files: files{
			"compose.yml": "include: [{path: [a/c.yml, b/c.yml]}]", "a/c.yml": web(), "b/c.yml": web("env_file: e"), "a/e": "A=a",
		}},
		{name: "nesting", want: "user: a-b", files: files{
			"compose.yml": "include: [a/c.yml]", "a/c.yml": "include: [../b/c.yml]", "b/c.yml": web("user: $A-$B"),
			"a/.env": "A=a", "b/.env": "A=b\nB=b",
		}},
		{name: "a variable in the path", want: "user: nobody", files: files{
			"compose.yml": "include: ['${A:-${B:-a}}/c.yml']", "a/c.yml": user,
		}},
		{name: "one file by two ways", want: "dns: 10.0.0.1", files: files{
			"compose.yml": "include: [a.yml, b.yml]", "a.yml": "include: [c.yml]", "b.yml": "include: [c.yml]", "c.yml": web("dns: 10.0.0.1"),
		}},
		{name: "extending an included service", want: "user: base", files: files{
			"compose.yml": web("extends: base") + "include: [c.yml]", "c.yml": "services: {base: {image: b, user: base}}",
		}},
		{name: "one base under two sets of variables", want: "user: b", files: files{
			"compose.yml": "include: [a/c.yml, b/c.yml]", "base.yml": user, "a/.env": "WHO=a", "b/.env": "WHO=b",
			"a/c.yml": "services: {db: {extends: {file: ../base.yml, service: web}}}",
			"b/c.yml": "services: {web: {extends: {file: ../base.yml, service: web}}}",
		}},
		{name: "the including file wins", want: "user: own\n    hostname: h", files: files{
			"compose.yml": web("user: own") + "include: [c.yml]", "c.yml": web("user: theirs", "hostname: h"),
		}, warning: "compose.yml: line 2: services.web: is merged over line 2 of c.yml"},
		{name: "the earlier entry wins", want: "user: a", files: files{
			"compose.yml": "include: [a.yml, b.yml]", "a.yml": web("user: a"), "b.yml": web("user: b"),
		}, warning: "a.yml: line 2: services.web: is merged over line 2 of b.yml"},
		{name: "a service that is overridden", files: files{
			"compose.yml": "include: [c.yml]\nservices: {web: !override {image: 'app:1'}}", "c.yml": user,
		}},
		{name: "the stack's settings", files: files{"compose.yml": "include: [c.yml]", "c.yml": web() + "x-stackop: {prune: true}"},
			warning: "c.yml: line 5: x-stackop: is ignored"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			b := tc.files.mustLoad(t, Options{})
			if got := strings.Join(b.Warnings, "\n"); !strings.Contains(got, tc.warning) || (got == "") != (tc.warning == "") {
				t.Errorf("warnings = %q, want %q", got, tc.warning)
			}
			want(t, b.Stack.Prune, false)
			wantWeb(t, b, tc.want)
		})
	}
}

func TestAnIncludedFilesPathsStartFromItsDirectory(t *testing.T) {
	b := files{
		"shop/compose.yml": "include: [../lib/c.yml]",
		"prod.yml":         "services: {web: {user: prod}}",
		"lib/c.yml":        web("volumes: ['./data:/data']", "configs: [site]") + "configs: {site: {file: site.conf}}",
		"lib/site.conf":    "listen 80",
	}.mustLoad(t, Options{Files: []string{"shop/compose.yml", "prod.yml"}, Stack: "shop", Strict: true})
	data, _ := filepath.Abs("lib/data")
	want(t, []string{containerOf(b).Mounts[0].Source, string(b.Configs[0].Data), containerOf(b).User}, []string{data, "listen 80", "prod"})
}

func TestEachIncludedSecretGetsItsOwnFilesVariable(t *testing.T) {
	f := files{
		"compose.yml": web("secrets: [a, b]") + "include: [a/c.yml, b/c.yml]",
		"a/c.yml":     "secrets: {a: {environment: PASSWORD}}", "a/.env": "PASSWORD=hunter2-a",
		"b/c.yml": "secrets: {b: {environment: PASSWORD}}", "b/.env": "PASSWORD=hunter2-b",
	}
	b := f.mustLoad(t, Options{})
	want(t, []string{string(b.Secrets[0].Data), string(b.Secrets[1].Data)}, []string{"hunter2-a", "hunter2-b"})
	want(t, strings.Contains(string(b.Manifest), "hunter2"), false)

	f["b/.env"] = ""
	_, err := f.load(t, Options{})
	wantFault(t, err, "b/c.yml: line 1", "names no variable that is set")
}

func TestALaterPathChangesWhereAConfigComesFrom(t *testing.T) {
	b := files{
		"compose.yml": "include: [{path: [a.yml, b.yml]}]",
		"a.yml":       web("configs: [c]") + "configs: {c: {file: absent, labels: [team=shop]}}",
		"b.yml":       "configs: {c: {content: later}}",
	}.mustLoad(t, Options{Strict: true})
	want(t, string(b.Configs[0].Data)+" "+b.Configs[0].Labels["team"], "later shop")
}

// chain is a row of files, each of which includes the next as often as given.
func chain(length, times int, last string) files {
	f := files{"compose.yml": "include: [0.yml]", fmt.Sprint(length, ".yml"): last}
	for i := range length {
		f[fmt.Sprint(i, ".yml")] = "include:\n" + strings.Repeat(fmt.Sprint("- ", i+1, ".yml\n"), times)
	}
	return f
}

func TestAFaultInAnInclude(t *testing.T) {
	for _, tc := range []struct {
		name  string
		files files
		want  string
	}{
		{"no list", files{"compose.yml": "include: c.yml"}, "line 1: include: is text; write a list"},
		{"no path", files{"compose.yml": "include: [{env_file: e}]"}, "include[0]: has no path"},
		{"an empty list of paths", files{"compose.yml": "include: [{path: []}]"}, "include[0]: has no path"},
		{"an empty path", files{"compose.yml": "include: ['${NONE}']"}, "NONE is not set"},
		{"a misspelt field", files{"compose.yml": "include: [{path: c.yml, envfile: e}]"}, "did you mean env_file?"},
		{"an absent file", files{"compose.yml": "include:\n- c.yml"}, "compose.yml: line 2: include[0].path[0]: c.yml cannot be read"},
		{"an absent env file", files{"compose.yml": "include: [{path: c.yml, env_file: e}]", "c.yml": web()}, "include[0].env_file[0]: e cannot be read"},
		{"a faulty .env", files{"compose.yml": "include: [c.yml]", "c.yml": web(), ".env": "\nA='hunter2"}, ".env: line 2: a quote is never closed"},
		{"a faulty field", files{"compose.yml": "include: [c.yml]", "c.yml": web("usre: a")}, "c.yml: line 4: services.web.usre"},
		{"a missing network", files{"compose.yml": "include: [c.yml]", "c.yml": web("networks: [n]")}, "c.yml: line 4: services.web.networks.n"},
		{"a required variable", files{"compose.yml": "include: [c.yml]", "c.yml": web("user: ${A:?a-b}")}, "c.yml: line 4: services.web.user: A is required (a-b)"},
		{"a manifest", files{"compose.yml": "include: [c.yml]", "c.yml": shopManifest}, "c.yml is a manifest"},
		{"an address", files{"compose.yml": "include: ['oci://registry.example/app:1']"}, "only files can be included"},
		{"itself", files{"compose.yml": "include: [./compose.yml]"}, "the cycle compose.yml > compose.yml"},
		{"a cycle", chain(2, 1, "include: [{path: [absent.yml, 1.yml]}]"), "2.yml: line 1: include[0].path[1]: closes the cycle 1.yml > 2.yml > 1.yml"},
		{"too deep", chain(70, 1, web()), "nested more than 64 deep"},
		{"too many", chain(30, 2, web()), "more than 1000 times"},
		{"too large", chain(5, 2, web("user: "+strings.Repeat("x", 2<<20))), "split the stack"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Load(Options{FS: tc.files.inMemory(), Files: []string{"compose.yml"}, Stack: "shop"})
			wantFault(t, err, tc.want)
		})
	}
}
